"""The end of a person's time, of a study and of a link, as phones and coordinators see them."""

import time

import pytest

from privsdk._core import load_model
from privsdk._protocol.link import parse_link
from privsdk_server._store.schema import studies, tokens
from privsdk_server._studies.days import date_of, today

from ..world import DAY, bearer, links_in, noisy_change, record, session

STUDY = "add-study", "Diary", "--researcher", "alice", "--consent", "1"


def described(site, link):
    return site.http.get("/v1/study", headers=bearer(link)).json()


def refused(answer):
    return [(one["index"], one["error"]) for one in answer.json()["rejected"]]


def close(site, link, days_ago):
    with site.database.write() as connection:
        moment = int(time.time()) - days_ago * DAY
        connection.execute(studies.update().filter_by(id=link.study).values(closed_at=moment))


def test_no_answer_of_the_api_may_be_cached(sqlite_site):
    site, link, answers = sqlite_site, sqlite_site.enrol(), []
    routes = [
        ("GET", "study"),
        ("GET", "model/model.json"),
        ("GET", "model/x"),
        ("GET", "x"),
        ("GET", "records"),
    ]
    routes += [("POST", "records"), ("POST", "withdrawal")]
    answers.append(site.upload(link))
    for headers in ({}, bearer(link), bearer(link)):
        answers += [site.http.request(method, f"/v1/{path}", headers=headers) for method, path in routes]
    assert {answer.status_code for answer in answers} == {200, 204, 400, 401, 404, 405, 410}
    assert {answer.headers.get("Cache-Control") for answer in answers} == {"no-store"}


def test_a_persons_time_ends_on_their_last_day(site):
    link = site.enrol(site.add_study(level="change", days=10))
    assert (described(site, link)["last_day"], described(site, link)["closed"]) == (
        str(date_of(today() + 10)),
        False,
    )
    site.backdate(link, enrolled_at=12)
    last, later = session(today() - 2), session(today() - 1)
    assert (described(site, link)["last_day"], described(site, link)["closed"]) == (last["day"], True)
    assert refused(site.upload(link, last, later)) == [(1, "after_end")]
    assert site.upload(link, last).json()["stored"] == 1 and site.upload(link).json()["error"] == "closed"
    assert [row["date"] for row in site.export(link.study)] == [last["day"]]
    assert site.withdraw(link).status_code == 204


@pytest.mark.parametrize("level", ["change", "unordered"])
def test_what_was_recorded_before_the_close_arrives(sqlite_site, level):
    site, link = sqlite_site, sqlite_site.enrol(sqlite_site.add_study(level=level))
    batch = [session(today() - ago) if level == "change" else record(day=today() - ago) for ago in (5, 3, 1)]
    close(site, link, 3)
    assert refused(site.upload(link, *batch)) == [(2, "after_end")]
    assert site.upload(link, *batch[:2]).json()["stored"] == 2 and site.upload(link).status_code == 403


def test_with_noise_a_closed_study_answers_heartbeats_until_the_last_period_is_in(sqlite_site):
    site, link = sqlite_site, sqlite_site.enrol(sqlite_site.add_study(level="change", epsilon=1, budget=90))
    close(site, link, 2)
    for ago in (3, 2):
        assert (
            site.upload(link).status_code == site.upload(link, noisy_change(today() - ago)).status_code == 200
        )
    assert refused(site.upload(link, noisy_change(today() - 1))) == [(0, "after_end")]
    assert site.upload(link).status_code == 403


def test_an_old_phone_learns_of_a_newer_link_and_of_a_withdrawal(site):
    old, alice = site.enrol(), site.sign_in()
    theirs = f"/studies/{old.study}/participants/{old.participant}"
    site.upload(old)
    alice.post(f"{theirs}/revoke")
    assert described(site, old)["replaced"] is False
    (new,) = links_in(alice.post(f"{theirs}/link"))
    assert described(site, old)["replaced"] and site.withdraw(old).status_code == 401
    assert described(site, new)["started"] and site.withdraw(new).status_code == 204
    assert described(site, old)["error"] == site.upload(old).json()["error"] == "withdrawn"
    assert site.withdraw(old).status_code == 204


def test_a_new_link_has_two_days_and_a_closed_study_gives_none(sqlite_site, admin):
    site, link, alice = sqlite_site, sqlite_site.enrol(), sqlite_site.sign_in()
    theirs, long_ago = f"/studies/{link.study}/participants/{link.participant}", int(time.time()) - 9 * DAY
    site.backdate(link, enrolled_at=20)
    with site.database.write() as connection:
        connection.execute(tokens.update().values(revoked_at=long_ago))
    (new,) = links_in(alice.post(f"{theirs}/link"))
    assert (site.person(link).state, site.person(link).needs_call) == ("new link", False)
    assert "The link is revoked" not in alice.get(f"{theirs}?done=revoked").text
    site.backdate(link, enrolled_at=3)
    assert site.person(link).needs_call
    close(site, link, 0)
    assert "the study is closed" in alice.post(f"{theirs}/link").text
    assert admin("new-link", link.study, "P001").refused("closed") and described(site, new)["closed"]


def test_a_study_listens_or_takes_an_unsealed_model_only_if_asked_to(sqlite_site, admin):
    def told(*flags):
        link = parse_link(admin("enrol", admin(*STUDY, *flags).out.strip(), "P1").out)
        study = described(sqlite_site, link)
        assert link.unsealed == study["unsealed"]
        return link.level, study["listening"], len(study["tasks"]), link.unsealed

    assert told() == told("--epsilon", 1, "--budget", 8) == told("--days", 8) == ("change", False, 3, False)
    assert told("--model", "default") == ("unordered", True, 0, False)
    assert told("--model", "paper", "--allow-unsealed") == ("unordered", True, 0, True)
    alice, form = sqlite_site.sign_in(), {"name": "Form", "consent": "1"}
    alice.post("/studies", data=form)
    assert [(row.level, row.listening) for row in sqlite_site.rows(studies) if row.name == "Form"] == [
        ("change", False)
    ]
    form |= {"name": "Paper", "level": "pooled", "model": load_model("paper").card.id}
    assert "is not sealed" in alice.post("/studies", data=form).text
    assert alice.post("/studies", data=form | {"allow_unsealed": "on"}).status_code == 303
