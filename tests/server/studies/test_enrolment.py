"""Pseudonyms as they are pasted, and links that never arrive."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from privsdk._core.errors import PrivsdkError
from privsdk._protocol.link import parse_link
from privsdk_server._store.schema import participants, studies
from privsdk_server._store.withdrawals import Withdrawals
from privsdk_server._studies.pseudonyms import parse_pseudonyms
from privsdk_server._web import join

from ..world import Site, free_port, record


@pytest.mark.parametrize(
    "pasted",
    [
        "P01\nP02",
        "\ufeffP01\r\n\r\n \u200b\r\nP02\r\n",
        "P\u200b01\u00a0\n\u200eP0\u00ad2\u2060",
        "\uff30\uff10\uff11\u2028P02",
        "P01\t\t\n\t\n\tP02",
        '"P01"\r\u201cP02\u201d',
    ],
)
def test_a_pasted_list_gives_the_clean_result(pasted):
    assert parse_pseudonyms([pasted]) == ["P01", "P02"]


@pytest.mark.parametrize("names", [["Participant 1", "Participant 2"], ["heron", "otter", "P1"], ["被试甲"]])
def test_codes_of_any_style_pass(names):
    assert parse_pseudonyms(names) == names


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ("B01\tA Name", "tab"),
        ("A Name\tB01", "tab"),
        ("B01    A Name", "space"),
        ("B01,A Name", "comma"),
        ("B01;A Name", "semicolon"),
        ("| B01 | A Name |", "bar"),
        ("C01, C02, C03", "comma"),
        ("C01\uff0cC02", "comma"),
        ("C01\u3001C02", "comma"),
        ("C01 C02 C03", "space"),
        ("\u2022 C01", "bullet"),
        ("Pseudonym\nheron", "header"),
        ("Wave 2\nPARTICIPANT_ID\nP01", "header"),
        ("Teilnehmer\nP01\nP02", "header"),
        ("P01\np01", "letter case"),
        ("P01\nP\u200b01", "twice"),
        ("P01\n```", "no letter"),
        ("P01\nTotal", "total"),
        ("P" * 101, "100"),
    ],
)
def test_an_unclear_list_is_refused_with_its_cause(pasted, cause):
    with pytest.raises(PrivsdkError, match=cause) as refusal:
        parse_pseudonyms([pasted])
    assert "A Name" not in str(refusal.value)


def test_the_page_and_the_command_refuse_twins_and_tables(site, privsdk):
    study, alice = site.enrol(pseudonym="P01").study, site.sign_in()
    for pasted, cause in {"P02\np01": "letter case", "P\u200d01": "already", "B01\tA Name": "tab"}.items():
        page = alice.post(f"/studies/{study}/participants", data={"pseudonyms": pasted})
        assert page.status_code == 400 and cause in page.text
        assert privsdk("admin", "enrol", study, pasted, "--database", site.location).refused(cause)
    assert len(site.rows(participants)) == 1


def test_twins_from_before_the_rules_stay_apart_and_usable(sqlite_site, admin):
    site, study = sqlite_site, sqlite_site.add_study()
    old = {name: site.enrol(study, name) for name in ("P01", "p01", "P\u200e01", "C01, C02")}
    assert admin("enrol", study.id, "P02").status == 0
    assert admin("new-link", study.id, "P\u200b01").refused("did you mean")
    links = map(parse_link, admin("new-link", study.id, *old).out.split())
    assert [link.participant for link in links] == [link.participant for link in old.values()]
    path = f"/studies/{study.id}/participants/{list(old.values())[2].participant}/withdraw"
    assert site.sign_in().post(path, data={"confirmation": "P01"}).status_code == 303
    assert {row.pseudonym for row in site.rows(participants)} == {"P01", "p01", "C01, C02", "P02", None}


@pytest.fixture(params=["a closed pipe", "closed"])
def broken_output(request, monkeypatch):
    @contextmanager
    def broken():
        reader, writer = os.pipe()
        os.close(reader)
        with suppress(BrokenPipeError), os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
            patch.setattr("sys.stdout", None if request.param == "closed" else pipe)
            yield

    return broken


def test_what_cannot_be_printed_is_not_done(sqlite_site, admin, broken_output):
    link = sqlite_site.enrol()
    for arguments, outcome in [
        (("enrol", link.study, "P2", "P3"), "nobody was enrolled"),
        (("new-link", link.study, "P001"), "still work"),
        (("add-study", "Diary", "--researcher", "alice", "--consent", "1"), "not created"),
    ]:
        with broken_output():
            assert admin(*arguments).refused("standard output", outcome)
    assert len(sqlite_site.rows(participants)) == len(sqlite_site.rows(studies)) == 1
    assert sqlite_site.upload(link).status_code == 200


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_enrolling_onto_a_full_disk(sqlite_site):
    command = "admin", "enrol", sqlite_site.add_study().id, "P1", "--database", sqlite_site.location
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(
            [sys.executable, "-m", "privsdk", *command], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1) and "No space" in result.stderr
    assert sqlite_site.rows(participants) == []


def test_a_new_link_ends_the_old_one_for_good(site, privsdk):
    def admin(*arguments):
        return privsdk("admin", *arguments, "--database", site.location)

    old, made = site.enrol(), record()
    site.upload(old, made)
    Withdrawals(site.database, site.withdrawals).adopt()
    admin("backup", "before")
    assert admin("new-link", old.study, "P001", "p001").refused("did you mean 'P001'")
    assert admin("new-link", old.study, "P001", "P001").refused("once")
    assert admin("new-link", old.study, "P001", "--withdrawals", "typo").refused("typo")
    assert site.upload(old).status_code == 200
    new = parse_link(admin("new-link", old.study, "P001", "--url", site.url).out)
    assert new == old.model_copy(update={"token": new.token})
    assert (site.upload(old).status_code, site.upload(new, made).json()["duplicates"]) == (401, 1)
    privsdk("admin", "restore", "before", "--withdrawals", site.withdrawals, "--database", "restored.db")
    with Site("restored.db", site.withdrawals) as restored:
        assert restored.upload(old).status_code == 401


@pytest.mark.parametrize("is_built", [False, True])
def test_the_researcher_learns_of_a_missing_page_before_any_link_goes_out(
    sqlite_site, privsdk, tmp_path, monkeypatch, is_built
):
    monkeypatch.setattr(join, "PAGE", tmp_path)
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: None)
    if is_built:
        (tmp_path / "join.html").touch()
    http, here = sqlite_site.sign_in(), f"/studies/{sqlite_site.add_study().id}"
    texts = [
        privsdk("serve", "--port", free_port()).err,
        http.get(f"{here}/enrol").text,
        http.post(f"{here}/participants", data={"pseudonyms": "P1"}).text,
    ]
    assert ["install Node.js" in text for text in texts] == [not is_built] * 3
    assert "npm" not in http.get("/join").text
