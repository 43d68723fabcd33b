import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from privsdk._protocol.link import parse_link
from privsdk_server._store.schema import agreements, trail
from privsdk_server._studies.consent import MAX_FORM_CHARACTERS

from ..world import DAY, links_in

TEXT = "Einwilligung für die Studie\n\nIch habe die Erklärung gelesen, und möchte teilnehmen. <b>Grüße</b>"


def spelled(seconds):
    return f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%dT%H:%M:%SZ}"


def test_each_link_shows_its_own_version_and_the_first_agreement_stays(site):
    study, alice = site.add_study(days=90), site.sign_in()
    here, link = f"/studies/{study.id}", site.enrol(study)
    assert site.describe(link)["consent"] == {"version": "v1", "text": None, "agreed_at": None}
    alice.post(f"{here}/consent", data={"consent": "v1", "form": TEXT.replace("\n", "\r\n")})
    alice.post(f"{here}/consent", data={"consent": "v2", "form": "Second.", "current": "on"})
    site.backdate(link, enrolled_at=3)
    earlier = spelled(time.time() - DAY)
    assert site.agree(link, version="v2").json()["error"] == "wrong_consent"
    assert site.agree(link, agreed_at=earlier).status_code == site.agree(link).status_code == 204
    assert site.describe(link)["consent"] == {"version": "v1", "text": TEXT, "agreed_at": earlier}
    assert site.describe(link)["days"] == 90

    (new,) = links_in(alice.post(f"{here}/participants/{link.participant}/link"))
    assert site.describe(new)["consent"] == {"version": "v2", "text": "Second.", "agreed_at": None}
    site.agree(new)
    assert [row.detail for row in site.rows(trail) if row.action == "agreed"] == ["version v1", "version v2"]
    page = alice.get(f"{here}/consent").text
    assert page.count("1 participant agreed") == 2 and "&lt;b&gt;Grüße" in page
    assert alice.get(f"{here}/participants/{link.participant}").text.count("Version <bdi>") == 2
    site.withdraw(new)
    assert site.rows(agreements) == [] and site.agree(new).status_code == 410


@pytest.mark.parametrize(
    "said", ["0001-01-01T00:00:00+14:00", "2020-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]
)
def test_a_time_that_cannot_be_true_and_a_text_that_is_not_there_are_not_believed(sqlite_site, said):
    link, began = sqlite_site.enrol(), int(time.time())
    assert sqlite_site.agree(link, agreed_at=said).status_code == 204
    (row,) = sqlite_site.rows(agreements)
    assert began <= row.agreed_at <= time.time() and not row.with_text


def test_a_text_never_changes_and_new_links_never_lose_it(site):
    alice, here = site.sign_in(), f"/studies/{site.add_study().id}"
    for path, form, cause in [
        ("/consent", {"consent": "v1", "form": "First."}, None),
        ("/consent", {"consent": "v1", "form": " First.\n"}, None),
        ("/consent", {"consent": "v1", "form": "Other."}, "cannot change"),
        ("/consent", {"consent": "v2", "form": " \n"}, "empty"),
        ("/consent", {"consent": "v2", "form": "\0"}, "control"),
        ("/consent", {"consent": "v2", "form": "😀" * (MAX_FORM_CHARACTERS + 1)}, "at most"),
        ("/settings", {"consent": "v2"}, "holds no text"),
        ("/consent", {"consent": "v2", "form": "😀" * MAX_FORM_CHARACTERS}, None),
        ("/settings", {"consent": "v2"}, None),
    ]:
        answer = alice.post(here + path, data=form)
        assert answer.status_code == (400 if cause else 303) and (cause or "") in answer.text


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_form_comes_from_a_file_as_people_save_it(sqlite_site, admin, codec):
    Path("form.txt").write_text(TEXT + "\n", codec, newline="\r\n")
    Path("form.rtf").write_text(r"{\rtf1 I agree.}")
    command = "add-study", "Diary", "--researcher", "alice", "--consent", "1", "--consent-form"
    assert admin(*command, "form.rtf").refused("form.rtf", "not plain text") and admin("studies").out == ""
    study = admin(*command, "form.txt").out.strip()
    assert admin("edit-study", study, "--consent", "2").refused("holds no text")
    assert admin("edit-study", study, "--consent", "2", "--consent-form", "form.txt").status == 0
    link = parse_link(admin("enrol", study, "P1").out)
    assert sqlite_site.describe(link)["consent"] == {"version": "2", "text": TEXT, "agreed_at": None}
