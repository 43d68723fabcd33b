import csv
import re
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
import soxr

from privsdk import Baseline, measure
from privsdk._change.report import repeatability
from privsdk._core import bundled_measures

from ..sounds import HELLO, HELLO_FILE, RATE, encode, noise, vowel
from .test_trend import days
from .voices import hello


def read(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows, **options):
    with Path(path).open("w", encoding=options.pop("encoding", "utf-8"), newline="") as file:
        csv.writer(file, **options).writerows(rows)


def study(spell=date.isoformat, number=str, people=("Zoë", "P2", "P3")):
    """Weekly rows, in which the first person's b falls from the thirteenth."""
    random, rows = np.random.default_rng(0), [["Speaker", "Date", "A", "b"]]
    for index, person in enumerate(people):
        for week in range(20):
            a, b = random.normal([100 + 30 * index, 5 - 6 * (index == 0 and week >= 12)], [3, 1]).round(2)
            rows.append([person, spell(date(2026, 1, 5) + timedelta(weeks=week)), number(a), number(b)])
    return rows


@pytest.fixture
def change(privsdk):
    def run(rows, *options, **how):
        write("table.csv", rows, **how)
        result = privsdk("change", "table.csv", "-o", "out.csv", "--measures", "a,B", *options)
        return read("out.csv") if result.status == 0 else result

    return run


def verdicts(rows):
    return [list(row.values())[4:] for row in rows]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_manifest_keeps_its_rows_and_a_bad_file_stops_nothing(privsdk, tmp_path, jobs):
    encode(tmp_path / "in" / "ah.flac", np.concatenate([vowel(2, 110), vowel(2, 200)]), RATE, "flac", "flac")
    encode(tmp_path / "in" / "hiss.wav", noise(2, 0.1))
    (tmp_path / "in" / "broken.wav").write_text("not audio")
    rows = [[HELLO_FILE, "=1+1", "", ""], ["ah.flac", "m²", "Vowel", "2,5"], ["hiss.wav", "-3", "", ""]]
    rows += [["broken.wav", "", "", ""], ["gone.wav", "", "", ""], ["ah.flac", "", "", "soon"]]
    write("in/list.csv", [["My study"], ["Path", "Note", "task", "start"], *rows], delimiter=";")
    result = privsdk("measure", "in/list.csv", "-o", "table.csv", "--jobs", jobs)
    table = read("table.csv")
    assert result.status == 1 and result.err.count("\n") == 3 and "2 measured, 1 without" in result.out
    assert [row["Note"] for row in table] == ["'=1+1", "m²", "-3", "", "", ""]
    assert float(table[0]["speech_rate"]) == pytest.approx(hello().values["speech_rate"], rel=1e-4)
    assert float(table[1]["pitch"]) == pytest.approx(200, abs=1)
    assert float(table[1]["phonation_time"]) == pytest.approx(1.5, abs=0.1)
    assert [row["reason"][:9] for row in table] == ["", "", "no speech", *["failed: i"] * 3]
    assert table[2]["pitch"] == table[0]["jitter"] == ""


def test_weeks_that_resemble_each_other_keep_to_the_budget(privsdk):
    names = [f"m{number}" for number in range(8)]
    rows = [
        [f"P{seed}", 7 * week, *(100 + values)]
        for seed in range(80)
        for week, values in enumerate(days(seed, 25, 0.3, len(names)))
    ]
    write("table.csv", [["speaker", "date", *names], *rows])
    privsdk("change", "table.csv", "-o", "out.csv", "--measures", ",".join(names))
    assert len({row["speaker"] for row in read("out.csv") if row["lasting"] == "true"}) <= 8


def test_folders_and_files_are_measured_and_no_input_is_overwritten(privsdk, tmp_path):
    encode(tmp_path / "in" / "deep" / "ah.wav", vowel(1))
    (tmp_path / "in" / "notes.pdf").write_text("notes")
    result = privsdk("measure", "in", HELLO_FILE, "-o", "table.csv", "--task", "vowel")
    assert result.status == 0 and "Ignored 1 file" in result.out
    assert [row["path"] for row in read("table.csv")] == ["in/deep/ah.wav", str(HELLO_FILE)]
    assert privsdk("measure", "in", "-o", "in/deep/ah.wav").refused("also an input")


def test_from_recordings_to_who_changed(privsdk, tmp_path):
    rows = [["path", "speaker", "date"]]
    for number in range(12):
        pace = (0.72 if number >= 6 else 1) + 0.01 * (number % 3)
        encode(tmp_path / f"{number}.wav", soxr.resample(HELLO, RATE, RATE / pace) * (number != 1))
        rows.append([f"{number}.wav", "P1", f"2026-03-{number + 1:02}"])
    write("list.csv", rows)
    assert privsdk("measure", "list.csv", "-o", "table.csv").status == 0
    assert (
        "a lasting change in 1 of 1" in privsdk("change", "table.csv", "-o", "out.csv", "--baseline", 4).out
    )
    table = read("out.csv")
    assert [row["unusual"] for row in table] == [""] * 5 + ["false"] + ["true"] * 6
    assert [row["lasting"] for row in table[5:8]] == ["false"] * 3 and "pitch down" in table[-1]["lasting_in"]
    assert privsdk("change", "table.csv", "-o", "two.csv", "--baseline", 4, "--measures", "Pitch").status == 0
    assert [row["pitch_change"] for row in read("two.csv")] == [row["pitch_change"] for row in table]


def test_columns_made_elsewhere_say_who_changed_when_and_how(change):
    rows = change(study())
    assert [row["Speaker"] for row in rows] == [row[0] for row in study()[1:]]
    assert {row["distance"] for row in rows[:7]} == {""} and {row["unusual"] for row in rows[12:20]} == {
        "true"
    }
    lasting = [index for index, row in enumerate(rows) if row["lasting"] == "true"]
    assert lasting in (list(range(14, 20)), list(range(15, 20)))
    assert rows[19]["lasting_in"] == "b down" and float(rows[19]["b_change"]) < -3


@pytest.mark.parametrize("seed", range(3))
def test_neither_later_rows_nor_the_order_of_rows_matter(change, seed):
    random, (header, *rows) = np.random.default_rng(seed), study()
    whole = verdicts(change([header, *rows]))
    last = rows[random.integers(7, 19)][1]
    kept = [index for index in random.permutation(len(rows)) if rows[index][1] <= last]
    assert verdicts(change([header, *(rows[index] for index in kept)])) == [whole[index] for index in kept]


def test_each_task_has_its_own_baseline(change):
    header, *rows = study(people=["P1"])
    shifted = [[*row[:2], float(row[2]) + 500, row[3], "Vowel "] for row in rows]
    found = change([[*header, "task"], *([*row, "reading"] for row in rows), *shifted])
    assert [row["lasting"] for row in found[:20]] == [row["lasting"] for row in found[20:]]
    assert found[26]["distance"] == "" and found[27]["unusual"] == "false"


@pytest.mark.parametrize(
    ("rows", "how"),
    [
        (study(lambda day: day.strftime("%d/%m/%Y")), {}),
        (study(lambda day: f"{day.month}/{day.day}/26 9:30 AM"), {}),
        (study(lambda day: day.strftime("%d.%m.%Y"), lambda x: str(x).replace(".", ",")), {"delimiter": ";"}),
        (study(lambda day: day.strftime("%d-%b-%y")), {"encoding": "cp1252"}),
        (study(lambda day: day.strftime("%B %d, %Y")), {"encoding": "utf-16", "delimiter": "\t"}),
        (study(lambda day: day.strftime("%Y%m%d")), {"encoding": "utf-8-sig"}),
        (study(lambda day: day.strftime("%Y-%m-%dT08:00:00+01:00")), {}),
        (study(lambda day: day.toordinal() - 693_594), {}),
        (study(lambda day: day.strftime("%y-%m-%d")), {}),
        ([study()[0], ["Code", "When", "Score", "Other"], ['{"ImportId":"Q1"}'] * 4, *study()[1:]], {}),
        ([["Export"], [], *study()[:9], [], *study()[9:]], {}),
    ],
)
def test_a_table_as_people_save_it_gives_the_same(change, rows, how):
    found = change(rows, **how)
    assert found[0]["Speaker"] == "Zoë" and verdicts(found) == verdicts(change(study()))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (["P2", "01/02/2026", 1, 1], "the day or the month may come first"),
        (["P2", "March", 1, 1], "write a date as"),
        (["P2", "", 1, 1], "write a date as"),
        (["p2", "2026-07-01", 1, 1], "differ only in letter case"),
        (["P02", "2026-07-01", 1, 1], "differ only in zeros"),
        (["\u04202", "2026-07-01", 1, 1], "letters that look alike"),
        (["", "2026-07-01", 1, 1], "speaker is empty"),
        (["P2", "2026-07-01", "high", 1], "A is 'high'"),
        (["P2", "2026-07-01", "1e99", 1], "give a number within"),
        (["P2", "2026-07-01", "1,234", 1], "thousands or decimals"),
    ],
)
def test_a_bad_cell_is_named_with_its_row(change, row, cause):
    assert change([*study(), row]).refused("row 62", cause)
    assert not Path("out.csv").exists()


def test_a_misspelt_speaker_is_cleaned_or_named(change, privsdk):
    rows = change([*study(), ["P\ufe0f2\u200b", "2026-07-01", 130, 5], ["P2.", "2026-07-02", 130, 5]])
    assert rows[-2]["distance"] and not rows[-1]["distance"]
    assert "such as 'P2.'" in privsdk("change", "table.csv", "-o", "out.csv", "--measures", "a").out


def test_gaps_and_constant_columns_are_no_fault(change):
    rows = [[*row[:2], "NA" if index % 4 == 0 else row[2], 7] for index, row in enumerate(study()[1:])]
    found = change([study()[0], *rows, ["P2", "2026-12-01", "", 8]])
    assert found[8]["A_change"] == "" and found[8]["b_change"] == "0" and found[-1]["unusual"] == "true"


def test_missing_columns_and_hurried_baselines_are_named(change, privsdk):
    assert change(study(), "--measures", "a,c").refused("no column named 'c'")
    assert privsdk("change", "table.csv", "-o", "out.csv").refused("give --measures")
    assert privsdk("change", "table.csv", "-o", "table.csv", "--measures", "a").refused("also an input")
    write("table.csv", study(lambda day: day.replace(day=1, month=1)))
    assert (
        "3 baselines came from fewer" in privsdk("change", "table.csv", "-o", "o.csv", "--measures", "a").err
    )


def test_the_report_stands_alone_and_keeps_names_as_text(change):
    change(study(people=["<script>x</script>", "P2"]), "--report", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert (
        "1 of 2 people had a lasting change" in page
        and ">Lower b</b>" in page
        and page.count('class="band" d="M0 ') - page.count("h12v12") == 4
    )
    assert "&lt;script&gt;x" in page and not re.search(r"<script|src=|https?:", page)


def test_repeatability_is_that_of_the_planted_variances():
    random = np.random.default_rng(0)
    people = [random.normal(random.normal(0, 3), 1, random.integers(1, 9)).tolist() for _ in range(2000)]
    _, icc, smallest = repeatability(people)
    assert (icc, smallest) == pytest.approx((0.9, 2.77), rel=0.02)


def test_the_smallest_detectable_change_of_few_sessions_uses_students_t():
    assert repeatability([[9.0, 10.0, 11.0]])[2] == pytest.approx(4.303 * 2**0.5, abs=1e-3)


def test_the_report_dates_a_long_change_from_its_first_day_and_lists_each_episode(change):
    values = np.random.default_rng(0).normal(size=(170, 2)).clip(-1, 1)
    values[15:25, 0] += 8
    values[25:, 0] = np.median(values[:7, 0])
    values[60:, 1] -= 8
    values[[120, 121, 168, 169], 1] = 3
    days = [date(2026, 1, 1) + timedelta(day) for day in range(170)]
    rows = [["P1", day, *pair] for day, pair in zip(days, values, strict=True)]
    found = change([study()[0], *rows], "--report", "page.html")
    up, down = ([row["Date"] for row in found if way in row["lasting_in"]] for way in ("A up", "b down"))
    assert found[121]["lasting"] == found[-1]["lasting"] == "true", "two odd days do not end a change"
    page = " ".join(re.sub("<.*?>", "", Path("page.html").read_text("utf-8")).split())
    assert re.findall(r"Found on (\S+), ([a-z ]+), last seen on (\S+) (\w+: \w)", page) == [
        (up[0], "now over", up[-1], "Up: A"),
        (down[0], "still holds", down[-1], "Down: b"),
    ]


def test_another_programs_columns_keep_their_own_scales_under_our_names(privsdk):
    random, rows = np.random.default_rng(0), [["Speaker ", "Date", "Jitter (local)", "Speech Rate", "F1"]]
    for person, day in np.ndindex(4, 20):
        jitter, rate, formant = random.lognormal(np.log([0.004, 4, 500]), 0.1)
        rows.append([f"P{person}", day, jitter * (3 if person == 0 and day > 11 else 1), rate, formant])
    write("table.csv", rows)
    result = privsdk("change", "table.csv", "-o", "out.csv")
    table = read("out.csv")
    assert table[19]["lasting_in"] == "Jitter (local) up" and table[19]["Speech Rate_change"]
    assert "such as F1, went unused" in result.err


def test_rows_from_elsewhere_are_not_mixed_with_our_own(privsdk):
    rows = [["P1", 1, 0.4, "measures-1"], ["P1", 2, 0.004, ""]]
    write("table.csv", [["speaker", "date", "jitter", "measured_with"], *rows])
    assert privsdk("change", "table.csv", "-o", "out.csv").refused("row 3", "other scales")


def test_rows_that_are_no_sessions_are_kept_and_not_judged(change):
    header, *rows = study()
    found = change([header, ["P2", "", "", ""], *rows, ["", "NA", "--undefined--", "."]])
    assert verdicts(found)[1:-1] == verdicts(change(study())) and found[-1]["A"] == "'--undefined--"
    assert change([header, ["Code", "When", "Score", "Other"], *rows]).refused("row 2", "second header")


def test_a_table_past_the_limit_is_refused_before_its_cells_are_read(change):
    assert change([study()[0], *[["P1", "?", "x", "x"]] * 50_001], "--report", "page.html").refused(
        "50,000 rows"
    )


def test_only_an_earlier_result_is_replaced(change):
    assert change(study(), "--report", "page.html") == change(study(), "--report", "page.html")
    for name in ("page.html", "out.csv"):
        Path(name).write_text("path,speaker\n")
        assert change(study(), "--report", "page.html").refused(f"{name}: exists and is not")
        assert Path(name).read_text() == "path,speaker\n"


def test_a_task_is_measured_as_its_name_says(privsdk, tmp_path):
    encode(tmp_path / "ah.wav", vowel(2))
    names = ["Sustained vowel", "vowel_a", "Rainbow Passage", "read speech", "FreeSpeech2", "counting", "NA"]
    names += ["pataka", "DDK", "pa-pa-pa"]
    write("list.csv", [["path", "task"], *(["ah.wav", name] for name in names)])
    privsdk("measure", "list.csv", "-o", "table.csv")
    table = read("table.csv")
    assert [row["measured_as"] for row in table] == ["vowel"] * 2 + ["reading"] * 2 + ["speech"] * 3 + [
        "syllables"
    ] * 3
    assert [row["task"] for row in table if "was measured as speech" in row["warnings"]] == ["counting"]


def own_table(measures_id, days, slower_from=99):
    usual = measure(HELLO, RATE, measures=measures_id)
    for day in days:
        random = np.random.default_rng(day)
        values = {name: value and value * random.uniform(0.99, 1.01) for name, value in usual.values.items()}
        values["speech_rate"] *= 0.5 if day >= slower_from else 1
        about = {"speaker": "P1", "date": date(2026, 1, 1) + timedelta(day), "measured_with": measures_id}
        yield about | values | usual.conditions | {"seconds_speech": 20}


def write_rows(rows):
    titles = list(dict.fromkeys(title for row in rows for title in row))
    write("table.csv", [titles, *([row.get(title) for title in titles] for row in rows)])


@pytest.mark.parametrize("measures_id", bundled_measures())
def test_each_versions_table_gives_its_baselines_changes_in_spreads_percent_and_words(privsdk, measures_id):
    rows, baseline = list(own_table(measures_id, range(16), 9)), Baseline()
    write_rows(rows)
    assert privsdk("change", "table.csv", "-o", "out.csv").status == 0
    usual = measure(HELLO, RATE, measures=measures_id)
    sessions = [
        replace(usual, values={name: row[name] for name in usual.values}, seconds_speech=20) for row in rows
    ]
    list(map(baseline.add, sessions))
    for row, session in list(zip(read("out.csv"), sessions, strict=True))[7:]:
        expected = baseline.compare(session)
        assert float(row["distance"]) == pytest.approx(expected.distance, rel=1e-3)
        assert float(row["pitch_change"]) == pytest.approx(expected.values["pitch"], abs=1e-3)
        endpoints = baseline.endpoints(session, ["speech_rate", "hnr"])
        assert {name: float(row[name]) for name in endpoints} == pytest.approx(endpoints, abs=1e-3)
    assert float(row["speech_rate_percent"]) == pytest.approx(-50, abs=1) and "hnr_difference" in endpoints
    assert (row["lasting_words"], row["lasting_outlook"]) == ("slower", "worse")


def test_a_table_of_two_versions_has_a_baseline_in_each(privsdk):
    old, new = (
        list(own_table("measures-1", range(10))),
        list(own_table(bundled_measures()[-1], range(10, 20))),
    )
    write_rows([*old, *(row | {"pitch": 2 * row["pitch"]} for row in new)])
    assert (
        "cannot be compared" in privsdk("change", "table.csv", "-o", "out.csv", "--report", "page.html").out
    )
    table = read("out.csv")
    assert [row["unusual"] for row in table] == ([""] * 7 + ["false"] * 3) * 2
    assert [row["baseline"] for row in table] == [row["measured_with"] for row in table]
    assert (table[9]["hoarseness_change"], bool(table[19]["hoarseness_change"])) == ("", True)
