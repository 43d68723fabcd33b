import numpy as np
import pytest

from privsdk import Trend
from privsdk._change import find_episodes
from privsdk._core import FALSE_LASTING_SHARE

NAMES = ["a", "b", "c", "d"]


def days(seed, count=25):
    """Changes from a baseline of seven days, whose own mean and spread are as uncertain as a real one's."""
    values = np.random.default_rng(seed).normal(size=(7 + count, len(NAMES)))
    return (values[7:] - values[:7].mean(axis=0)) / np.sqrt(0.4 + 0.6 * values[:7].var(axis=0, ddof=1))


def follow(values, names=NAMES, **options):
    trend = Trend()
    return [trend.add(dict(zip(names, row, strict=True)), **options) for row in values.tolist()]


def test_few_people_change_by_chance_and_most_steps_are_found():
    assert np.mean([any(follow(days(seed, 18))) for seed in range(100)]) <= FALSE_LASTING_SHARE
    step = np.outer(np.arange(13) >= 8, [0, -3, 0, 0])
    assert np.mean([follow(days(seed, 13) + step)[-1].get("b") == -1 for seed in range(40)]) > 0.8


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


def test_a_slow_drift_is_found():
    values = days(0, 60) + np.outer(np.arange(60) / 15, [1, 0, 0, 0])
    assert follow(values)[-1].get("a") == 1


def test_many_sessions_of_one_day_are_one_day():
    assert not any(follow(np.full((12, 4), 6.0), day="monday"))
    assert any(follow(np.full((12, 4), 6.0)))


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
