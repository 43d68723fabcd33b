import csv
import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from privsdk_server._results.analysis.correlation import correlate
from privsdk_server._results.analysis.series import Series
from privsdk_server._results.analysis.slopes import analyse, likely_control


def trial(people=6, weeks=10, effect=0.5, seed=0, arms=("placebo", "drug")):
    rng, rows = np.random.default_rng(seed), []
    for index, arm in enumerate(arms):
        for person in range(people):
            level, slope = rng.normal(100, 10), effect * index + rng.normal(0, 0.1)
            for week in range(weeks):
                day, value = (
                    date(2026, 1, 13) + timedelta(weeks=week),
                    level + slope * week + rng.normal(0, 0.5),
                )
                rows.append({"speaker": f"{arm}{person}", "date": day, "arm": arm, "rate": round(value, 2)})
    return rows


@pytest.fixture
def run(privsdk):
    def analyse_rows(rows, *options, endpoint="rate"):
        with Path("trial.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list({name: 0 for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)
        return privsdk("analyse", "trial.csv", "--endpoint", endpoint, *options)

    return analyse_rows


@pytest.fixture
def found(run):
    return lambda rows, *options, **named: json.loads(run(rows, "--json", *options, **named).out)


def test_a_balanced_trial_gives_welchs_test_of_peoples_slopes(found):
    rows = trial()
    slopes = [
        np.polyfit(range(10), values, 1)[0] for values in np.reshape([r["rate"] for r in rows], (12, 10))
    ]
    welch, result = stats.ttest_ind(slopes[6:], slopes[:6], equal_var=False), found(rows)
    (difference,) = result["differences"]
    assert (difference["arm"], result["control"], result["people"], result["sessions"]) == (
        "drug",
        "placebo",
        12,
        120,
    )
    assert (difference["low"], difference["high"]) == pytest.approx(welch.confidence_interval())
    assert difference["p"] == pytest.approx(welch.pvalue)
    assert found(rows, "--control", "DRUG")["differences"][0]["per_week"] == pytest.approx(
        -difference["per_week"]
    )


def test_an_unbalanced_trial_gives_the_mixed_models_estimate():
    from statsmodels.regression.mixed_linear_model import MixedLM

    rng = np.random.default_rng(1)
    person = np.repeat(np.arange(12), rng.integers(2, 20, 12))
    weeks = np.arange(len(person)) - np.searchsorted(person, person)
    value = (0.5 * (person % 2) + rng.normal(0, 0.3, 12)[person]) * weeks + rng.normal(size=len(person))
    design = np.column_stack([np.eye(12)[person], weeks, weeks * (person % 2)])
    expected = MixedLM(value, design, person, weeks[:, None]).fit().fe_params[-1]
    ours = analyse(Series.of(person, 0 * person, 7 * weeks, value), ["a", "b"] * 6, "a")
    assert ours.differences["b"].per_week == pytest.approx(expected, rel=1e-3)


def test_intervals_hold_their_level_with_few_people_correlated_days_and_drop_out():
    rng, held = np.random.default_rng(2), []
    person, day = np.indices((8, 40)).reshape(2, -1)
    for _ in range(200):
        wandering = rng.normal(size=(8, 40)).cumsum(axis=1).ravel()
        value = np.where(day < rng.integers(10, 60, 8)[person], wandering, np.nan)
        difference = analyse(Series.of(person, 0 * day, day, value), ["a", "b"] * 4, "a").differences["b"]
        held.append(difference.low < 0 < difference.high)
    assert 0.92 <= np.mean(held) < 1


def test_a_new_phone_biases_nothing(found):
    rows = [row | {"baseline": "2" if index % 10 > 4 else "1"} for index, row in enumerate(trial())]
    moved = [
        row | {"rate": row["rate"] - 5 * (row["baseline"] == "2" and row["arm"] == "drug")} for row in rows
    ]
    assert found(moved)["differences"][0] == pytest.approx(found(rows)["differences"][0])
    unmarked = [{name: cell for name, cell in row.items() if name != "baseline"} for row in moved]
    assert found(unmarked)["differences"][0]["high"] < 0


@pytest.mark.parametrize(
    "retype",
    [
        lambda rows: rows[::-1],
        lambda rows: rows + rows[:7],
        lambda rows: [row | {"date": (row["date"] - date(2026, 1, 1)).days} for row in rows],
        lambda rows: [row | {"date": f"{row['date']:%d/%m/%Y}"} for row in rows],
        lambda rows: [row | {"arm": "" if index % 10 else row["arm"]} for index, row in enumerate(rows)],
        lambda rows: [
            row | {"arm": row["arm"].title()} if index % 2 else row for index, row in enumerate(rows)
        ],
        lambda rows: [row | {"arm": row["arm"].replace("placebo", "None")} for row in rows],
        lambda rows: [{name.replace("speaker", "Pseudonym"): row[name] for name in row} for row in rows],
        lambda rows: [*rows, rows[0] | {"date": "", "rate": "NA"}, rows[0] | {"speaker": "once"}],
        lambda rows: [*(row | {"task": "reading"} for row in rows), rows[0] | {"task": "vowel", "rate": ""}],
    ],
)
def test_the_same_data_typed_otherwise_give_the_same_result(found, retype):
    assert found(retype(trial()))["differences"][0] == pytest.approx(found(trial())["differences"][0])


def test_tasks_are_never_mixed(found):
    reading = [row | {"task": "reading"} for row in trial()]
    both = reading + [row | {"task": "vowel"} for row in trial(effect=-3)]
    assert found(both, "--task", "Reading") == found(reading)


def test_a_measure_that_a_room_moves_leaves_out_other_rooms(found):
    rows = [row | {"hnr_change": row["rate"], "conditions_changed": 0} for row in trial()]
    rows[9] |= {"hnr_change": 90, "conditions_changed": 1}
    assert found(rows, endpoint="hnr_change")["sessions"] == 119
    assert found(rows)["sessions"] == 120


def test_a_manifests_own_columns_are_not_taken_for_the_added_ones(found):
    ours = {"privsdk_conditions_changed": 0, "privsdk_baseline": 1, "conditions_changed": "yes"}
    rows = [
        row | ours | {"hnr": row["rate"], "privsdk_hnr": row["rate"], "baseline": index}
        for index, row in enumerate(trial())
    ]
    rows[9]["privsdk_conditions_changed"] = 1
    assert [found(rows, endpoint=name)["sessions"] for name in ("hnr", "privsdk_hnr")] == [120, 119]


def test_a_column_that_marks_the_first_visit_is_not_taken_for_new_phones_silently(run):
    rows = [row | {"baseline": "no" if index % 10 else "yes"} for index, row in enumerate(trial())]
    assert "baseline changes in 12 participants" in run(rows).err and run(trial()).err == ""


def test_what_is_left_out_is_said(run):
    rows = trial(arms=("placebo", "drug", "pilot"))[:-40] + trial(1, arms=[""])
    rows[-10:] = [row | {"speaker": "unassigned"} for row in rows[-10:]]
    rows[3]["rate"] = 1034.5
    result = run(rows)
    assert "drug minus placebo" in result.out and "pilot" not in result.out
    assert all(
        words in result.err for words in ("1034.5 in row 5", "1 participant without an arm", "'pilot'")
    )


def test_arms_that_only_look_alike_stay_apart(found):
    assert [one["arm"] for one in found(trial(arms=("1-2 mg", "12 mg")))["differences"]] == ["12 mg"]


def test_one_group_gets_a_slope_and_no_difference(found):
    result = found([row | {"arm": ""} for row in trial()])
    assert result["differences"] == [] and result["arms"][0]["per_week"] == pytest.approx(0.25, abs=0.1)


def test_values_without_noise_give_the_exact_answer(found):
    rows = [row | {"rate": (index % 10) * (row["arm"] == "drug")} for index, row in enumerate(trial())]
    assert [found(rows)["differences"][0][key] for key in ("per_week", "low", "high")] == pytest.approx(
        [1, 1, 1]
    )


def changed(index, **cells):
    return [row | cells if place == index else row for place, row in enumerate(trial())]


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (changed(4, rate="fast"), [], "row 6: rate is 'fast'"),
        (changed(4, rate="inf"), [], "row 6: rate is 'inf'"),
        (changed(4, rate=-999), [], "row 6: rate is '-999': that looks like a code"),
        (changed(4, date="soon"), [], "row 6: date is 'soon'"),
        (changed(4, date=""), [], "row 6: date is ''"),
        (changed(4, date="2062-02-10"), [], "row 6: date is '2062-02-10': that is far"),
        (changed(4, date="2025-02-10"), [], "row 6: date is '2025-02-10': that is far"),
        (changed(4, speaker=""), [], "row 6: speaker is ''"),
        (changed(4, speaker="Placebo0"), [], "differ only in letter case"),
        (changed(4, arm="drug"), [], "placebo0 is also in 'placebo'"),
        (changed(4, baseline="b"), [], "row 2: baseline is ''"),
        (changed(4, task="vowel"), [], "row 2: task is ''"),
        (
            [row | {"task": "ab"[index % 2]} for index, row in enumerate(trial())],
            [],
            "choose one with --task",
        ),
        ([row | {"task": "a"} for row in trial()], ["--task", "b"], "give --task one of 'a'"),
        (trial(), ["--task", "b"], "no column named task"),
        (trial(), ["--control", "sham"], "one of 'placebo', 'drug'"),
        (trial(), ["--against", "rates"], "did you mean rate?"),
        (trial(), ["--against", "rate"], "the endpoint itself"),
        (trial(), ["--against", "date"], "an outcome"),
        ([row | {"score": 3} for row in trial()], ["--against", "score"], "a correlation needs 5 people"),
        (trial()[:80], [], "the arm 'drug' has 2 participants"),
        (trial(weeks=1), [], "nobody has rate on two dates"),
        ([row | {"rate": 0.1} for row in trial()], [], "never varies"),
        ([row | {"rate": ""} for row in trial()], [], "rate is empty in every row"),
        ([{"who": 1, "date": 1, "arm": "a", "rate": 1}], [], "no column named speaker or pseudonym"),
        ([{"speaker": 1, "date": 1, "rate": 1}], [], "no column named arm"),
        (trial(), ["--report", "trial.csv"], "is also an input"),
    ],
)
def test_bad_input_gets_one_line_and_no_number(run, rows, options, cause):
    result = run(rows, *options)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1) and cause in result.err


def test_a_follow_up_that_many_have_is_no_wrong_date(found):
    rows = [row | {"date": "2027-06-01"} if index % 20 == 9 else row for index, row in enumerate(trial())]
    assert found(rows)["sessions"] == 120


def test_the_correlation_is_within_people_and_pairs_near_dates(found):
    rows = trial()
    levels = np.reshape([row["rate"] for row in rows], (12, 10)).mean(axis=1).repeat(10)
    # Between people the two rise together. Within a person, one falls as the other rises.
    scores = [
        row | {"rate": "", "score": 3 * level - row["rate"], "date": row["date"] + timedelta(2)}
        for row, level in zip(rows, levels, strict=True)
    ]
    late = scores[0] | {"date": "2026-04-20", "score": 180}
    against = found([*rows, *scores[::2], late], "--against", "score")["against"]
    assert (against["correlation"], against["people"], against["pairs"]) == (pytest.approx(-1), 12, 60)


def test_the_correlations_interval_holds_its_level_when_people_differ():
    rng, (person, day), held = np.random.default_rng(3), np.indices((8, 30)).reshape(2, -1), []
    for _ in range(300):
        both = rng.normal(size=(2, 8, 30)).cumsum(axis=2).reshape(2, -1)
        pair = correlate(*(Series.of(person, 0 * day, day, values) for values in both))
        held.append(pair.low < 0 < pair.high)
    assert 0.9 <= np.mean(held) < 1


@pytest.mark.parametrize(
    ("arms", "control"),
    [
        (["Active", "Usual_care"], "Usual_care"),
        (["10 mg", "5 mg"], "5 mg"),
        (["", "controlled", "sham"], "sham"),
        (["Therapy + usual care", "Usual care"], "Usual care"),
        (["CBT + TAU", "Treatment as usual"], "Treatment as usual"),
        (["Standard dose", "Waiting list", "High dose"], "Waiting list"),
        (["Breath control", "Standard of care"], "Standard of care"),
    ],
)
def test_the_default_control(arms, control):
    assert likely_control(arms) == control


def test_the_report_holds_the_result_and_keeps_names_as_text(run):
    rows = [row | {"score": index % 7} for index, row in enumerate(trial(arms=("placebo", "<b>drug")))]
    result = run(rows, "--against", "score", "--report", "report.html")
    page, difference = Path("report.html").read_text(), result.out.split("minus placebo: ")[1].split(";")[0]
    assert difference in page and "120 sessions of 12 participants" in page and page.count('role="img"') == 3
    assert "<b>drug" not in page and "placebo0" not in page and "nan" not in page
    assert run(rows, "--report", "report.html").status == 0
