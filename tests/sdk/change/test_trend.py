from datetime import date, timedelta

import numpy as np
import pytest

from privsdk import PrivsdkError, Trend
from privsdk._change import FALSE_FLAG_BUDGET, find_episodes, in_words
from privsdk._change.likeness import CohortLikeness
from privsdk._core import load_measures

NAMES = ["a", "b", "c", "d"]


def days(seed, count=25, likeness=0, width=4):
    """Changes from a baseline of seven days, whose own mean and spread are as uncertain as a real one's."""
    values = np.random.default_rng(seed).normal(size=(7 + count, width))
    for day in range(1, len(values)):
        values[day] = likeness * values[day - 1] + (1 - likeness**2) ** 0.5 * values[day]
    return (values[7:] - values[:7].mean(axis=0)) / np.sqrt(0.25 + 0.75 * values[:7].var(axis=0, ddof=1))


def follow(values, names=NAMES, **options):
    trend = Trend()
    return [trend.add(dict(zip(names, row, strict=True)), **options) for row in values.tolist()]


def at_once(values, names=NAMES, every=1, **options):
    count = len(values)
    return Trend(**options).follow(names, values, np.zeros(count), range(0, every * count, every))


@pytest.mark.parametrize("likeness", [0, 0.5])
def test_chance_keeps_to_the_budget_even_if_the_measures_are_less_alike_than_the_cards(likeness):
    names = load_measures("measures-1").card.task("vowel").measures
    flagged = [any(at_once(days(seed, 173, likeness, len(names)), names, tasks=1)) for seed in range(100)]
    assert np.mean(flagged) <= FALSE_FLAG_BUDGET


@pytest.mark.parametrize("likeness", [0, 0.3])
def test_a_cohort_tells_how_alike_its_weeks_are_and_daily_sessions_do_not(likeness):
    weekly = [(7 * np.arange(25), days(seed, 25, likeness) * (1 + seed)) for seed in range(60)]
    daily = [(np.arange(25), days(seed, 25, 0.8)) for seed in range(60, 120)]
    learned = CohortLikeness(weekly + daily)
    assert learned.before(170) == pytest.approx(likeness, abs=0.05) and learned.before(63) == 0
    early = CohortLikeness((times[:15], values[:15]) for times, values in weekly)
    assert early.before(105) == pytest.approx(learned.before(105))


def test_restless_days_in_all_measures_at_once_are_no_step():
    names = [f"m{number}" for number in range(16)]
    restless = np.where(np.arange(100) % 20 >= 17, 3, 0.8)[:, None]
    flagged = [any(at_once(days(seed, 100, width=16) * restless, names, tasks=1)) for seed in range(30)]
    assert np.mean(flagged) <= FALSE_FLAG_BUDGET


def test_a_larger_budget_flags_more_people_and_more_tasks_fewer():
    def flagged(**options):
        return sum(any(at_once(days(seed, 100, 0.4), **options)) for seed in range(40))

    assert flagged(budget=0.5, tasks=1) > flagged(budget=0.5, tasks=20) >= flagged(budget=0.001) == 0


@pytest.mark.parametrize("options", [{"budget": 0}, {"budget": 10}, {"budget": "0.1"}, {"tasks": 0}])
def test_a_budget_that_is_no_share_is_refused(options):
    with pytest.raises(PrivsdkError):
        Trend(**options)


def test_weekly_sessions_need_less_evidence_than_daily_ones():
    step = np.outer(np.arange(13) >= 8, [0, -3, 0, 0])
    weekly, daily = (
        np.mean([at_once(days(seed, 13) + step, every=every)[-1].get("b") == -1 for seed in range(40)])
        for every in (7, 1)
    )
    assert weekly > 0.8 > daily


@pytest.mark.parametrize("seed", range(4))
def test_sessions_give_the_same_one_by_one_and_at_once(seed):
    random, values = np.random.default_rng(seed), days(seed, 200)
    values[40:90, :2] += 4
    values[130:, 3] -= 3
    values[random.random(values.shape) < 0.15] = np.nan
    values[:20, 2] = np.nan
    dates = [date(2026, 1, 1) + timedelta(int(day)) for day in random.choice([0, 1, 1, 3], 200).cumsum()]
    trend = Trend()
    alone = [
        trend.add(dict(zip(NAMES, row, strict=True)), day=str(day))
        for row, day in zip(values, dates, strict=True)
    ]
    assert any(alone) and alone == Trend().follow(NAMES, values, np.zeros(200), dates)
    first, second, cut = Trend(), Trend(), random.integers(200)
    before = first.follow(NAMES, values[:cut], np.zeros(cut), dates[:cut])
    second._resume(first._save())
    assert before + second.follow(NAMES, values[cut:], np.zeros(200 - cut), dates[cut:]) == alone


def test_a_change_is_said_in_a_clinicians_words():
    measures = load_measures().card.measures
    slower = {"speech_rate": -1, "articulation_rate": -1, "pause_share": 1}
    assert in_words(slower, measures) == ("slower and more pauses", "worse")
    assert in_words({name: -way for name, way in slower.items()}, measures)[1] == "better"
    assert in_words({"speech_rate": 1, "pause_share": 1}, measures) == ("more pauses and faster", "worse")
    assert in_words({"F1": 1}, measures) == ("higher F1", "neither")


@pytest.mark.parametrize("seed", range(5))
def test_a_change_holds_while_it_lasts_and_can_come_again(seed):
    values = days(seed, 90).clip(-0.6, 0.6)
    values[10:50, 2] += 5
    values[70:, 2] += 5
    flags = [found.get("c") for found in follow(values)]
    assert flags[:12] == [None] * 12 and flags[14:50] == [1] * 36
    assert flags[54:70] == [None] * 16 and flags[75:] == [1] * 15


@pytest.mark.parametrize("seed", range(5))
def test_two_wild_days_do_not_last(seed):
    values = days(seed).clip(-0.6, 0.6)
    values[10:12] = 20
    assert not any(follow(values))


def test_a_smaller_step_is_named_with_the_larger_one_that_raised_the_flag():
    values = days(0, 7).clip(-0.3, 0.3) + np.array([9, -2.8, 0, 0])
    assert follow(values)[-1] == {"a": 1, "b": -1} and not any(follow(values * [0, 1, 1, 1]))


def test_a_slow_drift_is_found():
    values = days(0, 60) + np.outer(np.arange(60) / 15, [1, 0, 0, 0])
    assert follow(values)[-1].get("a") == 1


def test_many_sessions_of_one_day_are_one_day():
    assert not any(follow(np.full((12, 4), 6.0), day="monday"))
    assert any(follow(np.full((12, 4), 6.0)))


@pytest.mark.parametrize("times", [[f"2026-03-02T10:{n:02}" for n in range(12)], 3 + np.arange(12) / 12])
def test_a_time_of_day_makes_no_new_day(times):
    assert not any(Trend().follow(NAMES, np.full((12, 4), 6.0), False, times))


@pytest.mark.parametrize("times", [1.77e9 + 86_400 * np.arange(13), [np.nan] * 13])
def test_numbers_that_count_no_days_are_taken_as_daily(times):
    steps = [days(seed, 13) + np.outer(np.arange(13) >= 8, [0, -3, 0, 0]) for seed in range(10)]
    found = [Trend().follow(NAMES, values, False, times) for values in steps]
    assert found == list(map(at_once, steps)) != [at_once(values, every=30) for values in steps]


def test_a_data_frames_names_and_blanks_are_taken_and_a_wrong_shape_is_refused():
    values, names = np.full((8, 2), -6.0), np.array(["hnr", "speech_rate"])
    assert Trend().follow(names, values, [np.nan] * 8, range(8))[-1] == {"hnr": -1, "speech_rate": -1}
    for changes, conditions in ((values.T, False), (values, ["false"] * 8), (values, [False] * 7)):
        with pytest.raises(PrivsdkError):
            Trend().follow(names, changes, conditions, range(8))


def test_another_room_hides_only_what_it_can_move():
    found = follow(np.full((8, 2), -6.0), ["hnr", "speech_rate"], conditions_changed=True)
    assert found[-1] == {"speech_rate": -1}


def test_absent_values_are_passed_over():
    trend = Trend()
    found = [trend.add({"a": 5.0 if index % 2 else None, "b": None}) for index in range(12)]
    assert found[-1] == {"a": 1}


def episodes(text):
    """One letter a day: a measure that is down, or in capitals up. A dot is a usual day."""
    lasting = ({} if letter == "." else {letter.lower(): 1 if letter.isupper() else -1} for letter in text)
    return find_episodes(enumerate(lasting))


def test_an_episode_ends_after_five_quiet_days_and_no_fewer():
    found = episodes("..aa....a.....aa....")
    assert [(each.first_day, each.last_day, each.ongoing) for each in found] == [
        (2, 8, False),
        (14, 15, True),
    ]
    assert find_episodes([(0, {"a": 1}), *[(1, {})] * 9])[0].ongoing


def test_an_episode_names_the_measures_of_its_end():
    assert episodes("abbbb")[0].directions == {"b": -1, "a": -1}
    assert episodes("abb..b....")[0].directions == {"b": -1}
    assert episodes("aaA")[0].directions == {"a": 1}


def test_a_measure_that_comes_back_starts_a_new_spell():
    (episode,) = episodes("abbbbbaabbbba")
    assert [(spell.first_day, spell.last_day) for spell in episode.spells if spell.name == "a"] == [
        (0, 0),
        (6, 12),
    ]
