"""What a table of participants may store and change."""

from pathlib import Path

import pytest

from privsdk._core import PrivsdkError
from privsdk_server._store.schema import participants, withdrawn_pseudonyms
from privsdk_server._store.withdrawals import Withdrawals
from privsdk_server._studies.identifiers import why_identifying
from privsdk_server._studies.pseudonyms import parse_pseudonyms

from ..world import Site, confirm, links_in, on_disk, send_table

NAMES = ["Anna", "Ben", "Chidi", "Dana", "Emil", "Fatima"]


def people(site):
    return {row.pseudonym: (row.arm, row.covariates) for row in site.rows(participants) if row.pseudonym}


@pytest.mark.parametrize(
    "values",
    [
        ["", "write to one@example.org"],
        ["192.0.2.1"],
        ["2001:db8::1"],
        ["943 476 5919"],
        ["9434765919"],
        ["+44 (0)20 7946 0000"],
        ["078-05-1120"],
        ["1954-03-02"],
        ["2.3.54"],
        ["2 March 1954"],
        ["12 High Street"],
        ["Hauptstraße 5"],
        ["SW1A 1AA"],
        ["51.50073, -0.12463"],
        ["https://example.org/me"],
        NAMES,
        [f"H{number}42871" for number in range(6)],
        [f"{number}428710" for number in range(1, 7)],
    ],
)
def test_identifiers_are_known_under_any_header(values):
    assert why_identifying("q7", values)


@pytest.mark.parametrize(
    "values",
    [
        [str(age) for age in range(60, 70)],
        [f"{number}.123456789012" for number in range(10)],
        [f"{number} mg" for number in range(10)],
        ["ALS", "PD", "MS"],
        ["Parkinson's disease", "Stroke"] * 5,
        ["iPhone 13", "Ward 5", "T2 N0", "2026-01", "120/80", "St Mary's", "Stage 2", "1-3"] * 2,
    ],
)
def test_usual_covariates_pass(values):
    assert why_identifying("q7", values) is None


@pytest.mark.parametrize(
    "text", ["one@example.org", "192.0.2.1", "07700900123", "Anna Placeholder", "1954-03-02"]
)
def test_a_pseudonym_identifies_nobody(text):
    with pytest.raises(PrivsdkError, match="pseudonym 2: looks like") as refusal:
        parse_pseudonyms(["01-02-03", text])
    assert text not in str(refusal.value)


def test_only_confirmed_columns_are_stored(sqlite_site, admin):
    site, alice, study = sqlite_site, sqlite_site.sign_in(), sqlite_site.add_study()
    rows = "".join(f"P{n},A,6{n},Lefty,{name},p{n}@example.org\n" for n, name in enumerate(NAMES))
    table = f"pseudonym,arm,age,hand,Imię,Kontakt\n{rows}Total,6,,,,\n"
    page = send_table(alice, study.id, table)
    assert people(site) == {} and "Anna" not in page.text and "example.org" not in page.text
    assert len(links_in(confirm(alice, page, "age", "imie"))) == 6
    assert people(site)["P1"] == ("A", '{"age": "61"}')

    Path("people.csv").write_text(table, "utf-8")
    enrol = "enrol", site.add_study().id, "--table", "people.csv"
    assert admin(*enrol, "--covariate", "Kontakt").refused("email")
    assert admin(*enrol, "--covariate", "agee").refused("no value")
    assert "--covariate hand" in admin(*enrol, "--covariate", "Age").err
    assert [row.covariates for row in site.rows(participants) if row.pseudonym == "P1"] == [
        '{"age": "61"}'
    ] * 2
    assert not any(word in on_disk(site.database.file) for word in (b"Lefty", b"Fatima", b"p1@example"))


def test_a_table_has_the_arms_that_analyse_would_find_in_it(sqlite_site):
    site, study = sqlite_site, sqlite_site.add_study()
    typed = ["Usual care", "usual_care", "2", "2.0", "NA", "#N/A", "-", "None"]
    rows = "".join(f"P{number},{arm}\n" for number, arm in enumerate(typed))
    send_table(site.sign_in(), study.id, f"pseudonym,arm\n{rows}")
    arms = [arm for _, (arm, _) in sorted(people(site).items())]
    assert arms == ["Usual care", "Usual care", "2", "2", None, None, None, "None"]


def test_changes_are_shown_before_they_are_made(site, privsdk):
    alice, study = site.sign_in(), site.add_study()
    send_table(alice, study.id, "pseudonym,arm\nP1,A\nP2,A\nP3,")
    table, before = "pseudonym,arm\nP1,B\nP2,\nP3,B\nP4,B\n", people(site)
    Path("people.csv").write_text(table)
    enrol = "admin", "enrol", study.id, "--table", "people.csv", "--database", site.location
    refusal, page = privsdk(*enrol), send_table(alice, study.id, table)
    assert refusal.status == 1 and refusal.err.startswith("P1: arm from A to B\nP2: arm from A to none\n")
    assert "2 changes" in page.text and people(site) == before

    Path("people.csv").write_text("pseudonym,arm\nP1,C\n")
    assert privsdk(*enrol, "--update").status == 0
    page = confirm(alice, page)
    assert "<td>C</td>" in page.text and "P4" not in people(site)
    assert links_in(confirm(alice, page)) == links_in(confirm(alice, page)) != []
    assert {name: arm for name, (arm, _) in people(site).items()} == {
        "P1": "B",
        "P2": None,
        "P3": "B",
        "P4": "B",
    }


def test_someone_who_withdrew_stays_out_even_after_a_restore(site, privsdk):
    def admin(*arguments, database=site.location):
        return privsdk("admin", *arguments, "--database", database)

    alice, study = site.sign_in(), site.add_study().id
    Withdrawals(site.database, site.withdrawals).adopt()
    admin("backup", "before")
    form, path = {"key": "k" * 43, "pseudonyms": "P01\nP02"}, f"/studies/{study}/participants"
    leaver, stayer = links_in(alice.post(path, data=form))
    site.withdraw(leaver)
    reloaded = alice.post(path, data=form)
    assert links_in(reloaded) == [stayer] and "have withdrawn: P01" in reloaded.text
    assert admin("enrol", study, "p1").refused("has withdrawn")
    table = "pseudonym,arm\nP01,A\nP02,B\n"
    assert "have withdrawn: P01" in send_table(alice, study, table).text and list(people(site)) == ["P02"]
    assert admin("enrol", site.add_study().id, "P01").status == 0

    Path("people.csv").write_text(table)
    admin("restore", "before", "--withdrawals", site.withdrawals, database="restored.db")
    assert (
        "P01, who has withdrawn" in admin("enrol", study, "--table", "people.csv", database="restored.db").err
    )
    with Site("restored.db", site.withdrawals) as restored:
        assert list(people(restored)) == ["P02"]
    alice.post(f"/studies/{study}/delete", data={"confirmation": "Voice diary"})
    assert site.rows(withdrawn_pseudonyms) == []
