import re
from pathlib import Path

import pytest

from privsdk_server._results.export import export
from privsdk_server._results.kinds import results_of
from privsdk_server._store.schema import clinical_scores, trail
from privsdk_server._studies.days import date_of, today
from privsdk_server._studies.models import newest_measures

from ..world import noisy_change, read_csv, record, send_table, session

# As REDCap exports a longitudinal project with two forms.
REDCAP = """\
record_id,redcap_event_name,redcap_repeat_instrument,dob,mrn,consent_date,phq9_timestamp,phq9_date,phq9_1,phq9_2,phq9_3,phq9_4,phq9_total,phq9_complete,gose_date,gose,gose_complete
P1,baseline_arm_1,,1960-02-03,55512345,2026-01-02,,,,,,,,,,,
P1,week_1_arm_1,,,,,2026-01-06 09:30:00,2026-01-05,1,1,2,0,12,2,2026-01-07,4,2
P1,week_4_arm_1,,,,,[not completed],2026-02-02,0,1,1,0,8,2,,,0
Jane Doe,week_1_arm_1,,,,,,2026-01-05,1,1,1,1,9,2,,,0
"""


@pytest.fixture
def study(sqlite_site):
    study = sqlite_site.add_study(level="change")
    send_table(sqlite_site.sign_in(), study.id, "pseudonym,arm,site\nP1,a,North\nP02,b,South\n")
    return study


@pytest.fixture
def take(admin, study):
    def run(text, *options):
        Path("scores.csv").write_text(text, "utf-8")
        return admin("import-scores", study.id, "scores.csv", *options)

    return run


def stored(site):
    return sorted((row.name, str(date_of(row.day)), row.value) for row in site.rows(clinical_scores))


def send(http, study_id, table, **fields):
    return http.post(f"/studies/{study_id}/scores", files={"table": ("s.csv", table)}, data=fields)


@pytest.mark.parametrize(
    "text",
    [
        "pseudonym,date,phq9\nP1,2026-01-15,7.5\n",
        "Scores;;\n\nRecord ID;Visit date;PHQ9\nP1;15.01.2026;7,5\nP02;16.01.2026;n/a\nTotal;;7,5\n",
        "pseudonym,date,phq9\nP1,2026-01-15,7.5E+00\n",
        "record_id,admission_date,date_administered,phq9\nP1,2025-12-20,2026-01-15,7.5\n",
        "pseudonym,date,scale,value\nP1,2026-01-15,PHQ9,7.5\nP1,2026-01-15,PHQ9,7.5\n",
        "pseudonym,arm,age,phone,comment,date,phq9\nP1,1,67,555123456,Feels well,2026-01-15 23:30,7.5\n",
    ],
)
def test_a_table_gives_its_scores_however_it_is_typed(take, sqlite_site, text):
    assert take(text).status == 0 and stored(sqlite_site) == [("phq9", "2026-01-15", 7.5)]


def test_redcaps_export_gives_the_named_scores_each_with_its_forms_date(take, sqlite_site):
    refusal = take(REDCAP)
    assert refusal.refused("'phq9_total', 'gose'") and not re.search("mrn|complete", refusal.err)
    result = take(REDCAP, "--score", "phq9_total", "--score", "GOSE")
    assert "1 pseudonym of nobody" in result.out and "row 5" in result.out and "Jane" not in result.out
    assert stored(sqlite_site) == [
        ("gose", "2026-01-07", 4),
        ("phq9_total", "2026-01-05", 12),
        ("phq9_total", "2026-02-02", 8),
    ]


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("P1,2026-01-16,high", [], "row 3: phq9 is 'high'"),
        ("P1,,3", [], "row 3: date is ''"),
        ("P1,2099-01-01,3", [], "not in the future"),
        ("P1,1961-01-01,3", [], "row 3: the date is over ten years before"),
        ("P1,03/04/2026,3", [], "may come first"),
        ("P1,2026-01-15,3", [], "row 3: an earlier row gives P1 another phq9"),
        ("P2,2026-01-15,3", [], "did you mean 'P02'?"),
        (",2026-01-15,3", [], "row 3: has no pseudonym"),
        ("P1,2026-01-16,1\nP1,2026-01-17,2\nP1,2026-01-18,3\nP1,2026-01-19,999", [], "a code for a missing"),
        ("", ["--score", "gose"], "of 'phq9'"),
        ("", ["--id-column", "code"], "no column named code"),
        ("", ["--date-column", "when"], "no column named when"),
    ],
)
def test_a_bad_table_gets_one_line_and_stores_nothing(take, sqlite_site, rows, options, cause):
    assert take(f"pseudonym,date,phq9\nP1,2026-01-15,7\n{rows}\n", *options).refused(cause)
    assert not stored(sqlite_site)


def test_what_identifies_or_unblinds_or_is_ambiguous_is_refused(take, sqlite_site):
    table = "pseudonym,visit_date,call_date,rand_group,mrn,phq9\nP1,2026-01-15,2026-01-19,1,5551,7\n"
    assert take(table, "--score", "rand_group").refused("may tell the arm")
    assert take(table, "--score", "mrn").refused("identifiers")
    assert take(table).refused("any of 'visit_date', 'call_date'")
    assert take("pseudonym,date,phq9\nP9,2026-01-15,7\n").refused("nor any other is enrolled")
    assert (
        "Left out the columns 'visit_date', 'rand_group', 'mrn'"
        in take(table, "--date-column", "call_date").out
    )
    assert stored(sqlite_site) == [("phq9", "2026-01-19", 7)]


def test_a_coded_allocation_is_not_taken_for_a_score(take, sqlite_site):
    take("record_id,date,rand_code,trt,intervention,assigned,rand_36\nP1,2026-01-15,1,1,1,1,70\n")
    assert stored(sqlite_site) == [("rand_36", "2026-01-15", 70)]


def test_a_high_score_is_no_code_for_a_missing_one(take):
    rows = "".join(f"P1,2026-01-1{day},{value}\n" for day, value in enumerate((60, 62, 65, 70, 99)))
    assert take(f"pseudonym,date,clarity\n{rows}").status == 0


def test_a_second_import_replaces_values_and_a_score_can_be_removed(take, admin, study, sqlite_site):
    take("pseudonym,date,phq9,gose\nP1,2026-01-15,7,3\nP1,2026-01-16,6,\n")
    again = take("pseudonym,date,phq9\nP1,2026-01-15,7\nP1,2026-01-16,5\nP1,2026-01-17,4\n")
    assert "1 new value, 1 replaced, 1 unchanged" in again.out
    assert admin("remove-score", study.id, "gose").status == 0
    assert admin("remove-score", study.id, "gose").refused("no score named")
    assert [value for *_, value in stored(sqlite_site)] == [7, 5, 4]
    assert not re.search("phq9|gose|P1", str(sqlite_site.rows(trail)))


def test_a_score_with_a_mistyped_year_decides_no_slope(take, admin, privsdk, study, sqlite_site):
    alice, names = sqlite_site.sign_in(), [f"Q{number}" for number in range(6)]
    send_table(
        alice, study.id, "pseudonym,arm\n" + "".join(f"{name},{'ab'[name > 'Q2']}\n" for name in names)
    )
    rows = [f"{name},2026-0{month}-15,{month * int(name[1])}" for name in names for month in range(1, 5)]
    take("\n".join(["pseudonym,date,phq9", *rows]))
    assert "b minus a" in alice.get(f"/studies/{study.id}/arms").text
    take("pseudonym,date,phq9\nQ4,2025-05-15,20")
    page = alice.get(f"/studies/{study.id}/arms").text
    assert "<bdi>Q4</bdi> on 15 May 2025" in page and "b minus a" not in page
    admin("export", study.id, "-o", "export.csv")
    assert privsdk("analyse", "export.csv", "--endpoint", "score_phq9").refused("'2025-05-15': that is far")


def test_a_coordinator_of_one_site_reaches_no_score_of_another(take, study, sqlite_site):
    take("pseudonym,date,secret\nP02,2026-01-15,7\n")
    http = sqlite_site.join(study.id, "bob", "coordinator", "North")
    page = send(
        http, study.id, "pseudonym,date,phq9\nP1,2026-01-15,1\nP02,2026-01-15,2\nP2,2026-01-15,3\n"
    ).text
    assert (
        "Left out 2 pseudonyms" in page and "secret" not in page + http.get(f"/studies/{study.id}/arms").text
    )
    assert [value for name, _, value in stored(sqlite_site) if name == "phq9"] == [1]


@pytest.mark.parametrize(
    ("design", "make"),
    [
        ({"level": "change"}, session),
        ({"level": "change", "epsilon": 1, "budget": 100}, noisy_change),
        ({}, lambda day: record(day=day)),
    ],
)
def test_scores_are_drawn_exported_described_and_gone_at_withdrawal(site, design, make):
    alice, study, day = site.sign_in(), site.add_study(**design), today() - 3
    stays, leaves = site.enrol(study, "P1"), site.enrol(study, "P2")
    site.upload(stays, make(day)).raise_for_status()
    table = f"pseudonym,date,phq9\nP1,{date_of(day)},7\nP1,2025-01-01,-2.5\nP2,{date_of(day)},21\n"
    assert send(alice, study.id, table).status_code == 200
    page = alice.get(f"/studies/{study.id}/participants/{stays.participant}").text
    place = day - site.person(stays).charted_days.start + 0.5
    assert f'class="score" d="M{place} ' in page and "1 outside these dates" in page
    site.withdraw(leaves)
    assert [value for *_, value in stored(site)] == [-2.5, 7]
    rows = site.export(study.id)
    assert [(row["pseudonym"], row["score_phq9"]) for row in rows] == [
        ("P1", ""),
        ("P1", "-2.5"),
        ("P1", "7.0"),
    ]
    assert (rows[2].get("date") or rows[2]["period_start"]).startswith(str(date_of(day)))
    assert len({row["record_id"] for row in rows}) == 3
    described = read_csv(alice.get(f"/studies/{study.id}/dictionary.csv").content)
    assert [row["Variable / Field Name"] for row in described] == list(rows[0])


def test_a_slow_download_holds_no_score_of_someone_who_withdraws_meanwhile(sqlite_site):
    site, study = sqlite_site, sqlite_site.add_study(level="change")
    site.enrol(study, "P1")
    leaves = site.enrol(study, "P2")
    send(site.sign_in(), study.id, "pseudonym,date,phq9\nP1,2026-01-15,7\nP2,2026-01-15,21\n")
    chunks = export(results_of(site.database, study, newest_measures()), "records.csv")
    site.withdraw(leaves)
    assert [row["pseudonym"] for row in read_csv(b"".join(chunks))] == ["P1"]
