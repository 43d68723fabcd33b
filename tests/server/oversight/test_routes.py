"""Every route of the application, against every role. A new route fails here until it is in a table."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from privsdk._core import load_measures
from privsdk_server._store.schema import metadata, models, rates, sign_ins, trail
from privsdk_server._web.access import RULES

from ..world import confirm, links_in, noisy_change, read_csv, record, send_table, session

OWNER, CARE, DATA = {"owner"}, {"owner", "coordinator"}, {"owner", "analyst"}
ALL = CARE | DATA
PERSON = "/participants/{participant}"
# Under /studies/{study_id}: who may, the entry that it leaves, and a form that works. They run in this order.
OF_A_STUDY = {
    "GET ": (ALL, "viewed the list", {}),
    "GET /arms": (ALL, "viewed the arms", {}),
    "GET /consent": (ALL, None, {}),
    f"GET {PERSON}": (ALL, "viewed", {}),
    "GET /exports": (DATA, None, {}),
    "GET /export.csv": (DATA, "exported", {}),
    "GET /dictionary.csv": (DATA, "exported", {}),
    "GET /vectors.parquet": (DATA, "exported", {}),
    "GET /enrol": (CARE, None, {}),
    "GET /scores": (ALL, None, {}),
    "POST /scores": (CARE, "imported scores", {"table": "pseudonym,date,phq9\nP1,2026-01-05,7\n"}),
    "POST /scores/remove": (OWNER, "removed a score", {"name": "phq9"}),
    "POST /participants": (CARE, "enrolled", {"pseudonyms": "P7"}),
    "POST /table": (CARE, "enrolled", {"table": "pseudonym\nP8\n"}),
    "POST /confirm-table": (CARE, "enrolled", {"rows": '[{"pseudonym": "P9"}]'}),
    f"POST {PERSON}/notes": (CARE, "wrote a note", {"note": "Called."}),
    f"POST {PERSON}/link": (CARE, "gave a new link", {}),
    f"POST {PERSON}/revoke": (CARE, "revoked the link", {}),
    f"POST {PERSON}/stop": (CARE, "stopped", {"confirmation": "P1"}),
    f"POST {PERSON}/withdraw": (OWNER, "withdrew", {"confirmation": "P1"}),
    "GET /settings": (OWNER, None, {}),
    "POST /settings": (OWNER, "changed the settings", {"contact": "The desk"}),
    "POST /consent": (OWNER, "added a consent form", {"consent": "v2", "form": "I agree."}),
    "GET /team": (OWNER, None, {}),
    "POST /team": (OWNER, "shared", {"name": "alice", "role": "analyst", "blinded": "on"}),
    "POST /team/remove": (OWNER, "took access away", {"name": "alice"}),
    "GET /trail": (OWNER, None, {}),
    "GET /trail.csv": (OWNER, None, {}),
    "POST /move": (OWNER, "moved to newer measures", {"measures": load_measures().card.id}),
    "POST /close": (OWNER, "closed the study", {}),
    "POST /reopen": (OWNER, "reopened the study", {}),
    "POST /deletion-date": (
        OWNER,
        "set the date of deletion",
        {"delete_on": "2999-01-01", "confirmation": "Voice diary"},
    ),
    "POST /delete": (OWNER, "deleted the study", {"confirmation": "Voice diary"}),
}
OF_AN_ACCOUNT = {"/", "/session", "/new-study", "/studies", "/models", "/models/{key}/remove"}
PUBLIC = {"/sign-in", "/sign-out", "/healthz", "/openapi.json", "/static"}
PUBLIC |= {"/join", "/join/app.json", "/join/models", "/join/{name:path}"}
STUDY = "/studies/{study_id}"
KINDS = {
    "change": ({"level": "change"}, session),
    "noisy change": ({"level": "change", "epsilon": 1, "budget": 100}, noisy_change),
    "vectors": ({}, lambda day: record(day=day)),
}
SECRETS = "zeta-arm", "zeta-dose", "zeta-note"


def send(http, route, link, form=None):
    method, path = route.split(" ")
    address = (STUDY + path).format(study_id=link.study, participant=link.participant)
    if form and "table" in form:
        return http.post(address, files={"table": ("table.csv", form["table"])})
    return http.request(method, address, data=form or None)


def stored(site):
    return [site.rows(table) for table in metadata.sorted_tables if table not in (trail, rates, sign_ins)]


def study_of_two_sites(site, kind="change"):
    """Return the links of P1 in the North, and of Far2 in the South. Their arms differ."""
    fields, make = KINDS[kind]
    alice, study = site.sign_in(), site.add_study(**fields)
    table = "pseudonym,arm,site,dose\nP1,zeta-arm-b,North,zeta-dose\nFar2,zeta-arm-a,South,\n"
    links = links_in(confirm(alice, send_table(alice, study.id, table), "dose"))
    for link in links:
        site.upload(link, make(20_000)).raise_for_status()
        send(alice, f"POST {PERSON}/notes", link, {"note": "zeta-note"})
    return links


def test_every_route_is_in_a_table_and_turns_a_stranger_away(sqlite_site):
    found = set()
    for route in iter_route_contexts(sqlite_site.app.routes):
        if route.path in PUBLIC:
            continue
        (method,) = route.methods
        answer = sqlite_site.http.request(method, re.sub("{.*?}", "0" * 32, route.path))
        if route.path.startswith("/v1/"):
            assert answer.status_code == 401, route.path
            continue
        assert route.endpoint in RULES, f"declare {route.path} with @needs"
        assert answer.headers["Location"].startswith("/sign-in"), route.path
        if route.path not in OF_AN_ACCOUNT:
            found.add(f"{method} {route.path.removeprefix(STUDY)}")
    assert found == OF_A_STUDY.keys()


def test_a_route_that_declares_nothing_is_open_to_nobody(sqlite_site):
    sqlite_site.app.add_api_route("/forgotten", lambda: "a secret")
    answer = sqlite_site.sign_in().get("/forgotten")
    assert answer.status_code == 403 and "secret" not in answer.text


@pytest.mark.parametrize("role", sorted(ALL))
def test_a_role_does_what_it_may_and_leaves_an_entry_and_can_do_nothing_else(site, role):
    link, _ = study_of_two_sites(site)
    with site.database.write() as connection:
        connection.execute(models.update().values(name="measures-1"))
    http = site.join(link.study, "bob", role)
    for route, (allowed, action, form) in OF_A_STUDY.items():
        before, entries = stored(site), set(site.rows(trail))
        status = send(http, route, link, form).status_code
        new = {(row.study_id, row.actor, row.action) for row in set(site.rows(trail)) - entries}
        if role in allowed:
            assert status in (200, 303), route
            assert new == ({(link.study, "bob", action)} if action else set()), route
            assert (stored(site) == before) == route.startswith("GET"), route
        else:
            assert (status, new) == (403, {(link.study, "bob", "was refused")}), route
            assert stored(site) == before, route
    assert not re.search("zeta|P1|Far2|Voice diary|The desk", str(site.rows(trail)))


@pytest.mark.parametrize("role", ["coordinator", "analyst"])
def test_no_page_offers_what_the_role_cannot_do(sqlite_site, role):
    link, _ = study_of_two_sites(sqlite_site)
    http, here = sqlite_site.join(link.study, "bob", role), f"/studies/{link.study}"
    for route, (allowed, _, _) in OF_A_STUDY.items():
        if role in allowed and route.startswith("GET") and "." not in route:
            page = send(http, route, link).text
            offered = re.findall(f'(href|"post" action)="{here}([^"?#]*)', page)
            for how, path in offered:
                path = re.sub("[0-9a-f]{32}", "{participant}", path)
                assert role in OF_A_STUDY[f"{'GET' if how == 'href' else 'POST'} {path}"][0], (route, path)


@pytest.mark.parametrize("kind", KINDS)
def test_a_blinded_owner_finds_no_arm_on_any_route(sqlite_site, kind):
    link, _ = study_of_two_sites(sqlite_site, kind)
    blind, alice = sqlite_site.join(link.study, "bob", "owner", blinded=True), sqlite_site.sign_in()
    seen = "".join(send(alice, route, link).text for route in OF_A_STUDY if route.startswith("GET"))
    assert all(secret in seen for secret in SECRETS)
    for route, (_, _, form) in OF_A_STUDY.items():
        if route.startswith("POST") and any(word in route for word in ("/notes", "/stop", "/withdraw")):
            assert "zeta" not in send(blind, route, link, {}).text, route
        answer = send(blind, route, link, form)
        expected = (400,) if route == "POST /move" and kind != "change" else (200, 303)
        assert answer.status_code in expected and not re.search("zeta|cov_dose", answer.text), route


def test_blinding_holds_in_searches_orders_and_tables(site):
    link, _ = study_of_two_sites(site)
    blind, alice = site.join(link.study, "bob", "owner", blinded=True), site.sign_in()
    send_table(alice, link.study, "pseudonym,arm\nP3,zeta-arm-a\n")

    def listed(http, **query):
        page = http.get(f"/studies/{link.study}", params=query).text
        return re.findall(r'/participants/\w+"><bdi>(\w+)', page)

    assert (listed(alice, search="arm-b"), listed(blind, search="arm-b")) == (["P1"], [])
    assert listed(alice, sort="arm") == ["Far2", "P3", "P1"]
    assert listed(blind, sort="arm") == listed(blind, sort="pseudonym") == ["Far2", "P1", "P3"]
    for guess in ("arm\nP1,zeta-arm-a", "arm\nP1,zeta-arm-b", "dose\nP1,x"):
        answer = send_table(blind, link.study, f"pseudonym,{guess}\n")
        assert answer.status_code == 400 and "you are blinded" in answer.text and "zeta" not in answer.text
    assert "zeta" not in send_table(blind, link.study, "pseudonym,site\nP1,East\n").text
    assert "covariates" in alice.get(f"/studies/{link.study}/trail.csv").text
    # Neither who has a dose, nor the order of the table that enrolled them.
    lines = read_csv(blind.get(f"/studies/{link.study}/trail.csv").content)
    about = {
        (one["participant"], one["detail"]) for one in lines if one["action"] in ("enrolled", "assigned")
    }
    assert about == {("", "")}
    send(blind, f"POST {PERSON}/notes", link, {"note": "Has a cold."})
    assert all("Has a cold." in send(http, f"GET {PERSON}", link).text for http in (blind, alice))


@pytest.mark.parametrize("kind", KINDS)
def test_a_coordinator_of_one_site_reaches_nobody_of_another(sqlite_site, kind):
    site = sqlite_site
    near, far = study_of_two_sites(site, kind)
    http = site.join(near.study, "bob", "coordinator", "north")
    before = stored(site)
    for route, (_, _, form) in OF_A_STUDY.items():
        if PERSON in route:
            assert send(http, route, far, form | {"confirmation": "Far2"}).status_code == 404, route
        elif route.startswith("GET"):
            assert not re.search(f"Far2|South|arm-a|{far.participant}", send(http, route, near).text), route
    for table in (
        "pseudonym,arm\nFar2,x",
        "pseudonym\nFar2",
        "pseudonym,site\nFar2,North",
        "site,pseudonym\nEast,P5",
    ):
        answer = send_table(http, near.study, table)
        assert "is not at your site" in answer.text and not re.search("South|arm-a", answer.text)
    assert stored(site) == before
    (listed,) = links_in(send(http, "POST /participants", near, {"pseudonyms": "P6"}))
    (tabled,) = links_in(send_table(http, near.study, "pseudonym,arm,site\nP7,x,\nP1,zeta-arm-b,NORTH"))
    assert [site.person(link).row.site for link in (listed, tabled, near)] == ["North"] * 3


def test_only_an_owner_changes_an_arm(sqlite_site):
    link, _ = study_of_two_sites(sqlite_site)
    for http, arm in [
        (sqlite_site.join(link.study, "bob", "coordinator"), "zeta-arm-b"),
        (sqlite_site.sign_in(), "other"),
    ]:
        page = send_table(http, link.study, "pseudonym,arm\nP1,other\n")
        assert ("only an owner" in confirm(http, page).text) == (arm != "other")
        assert sqlite_site.person(link).row.arm == arm
    changes = [
        (row.actor, row.participant_id) for row in sqlite_site.rows(trail) if row.detail == "changed arm"
    ]
    assert changes == [("alice", link.participant)]
