import re
import time

import pytest

from privsdk_server._store.schema import participants, records, researchers, sign_ins, studies
from privsdk_server._studies import accounts
from privsdk_server._web import home
from privsdk_server._web.app import STUDY_ROUTERS

from ..world import MODEL, PASSWORD, Site, bearer, client, hidden_fields, links_in, record

MODEL_FILES = ("model.json", "extractor.onnx", "head.onnx")


def requests_of(routers, link):
    """Every route of the routers, so that a new one cannot be forgotten here."""
    for route in (route for router in routers for route in router.routes):
        (method,) = route.methods
        yield method, route.path.format(study_id=link.study, participant=link.participant, key="0" * 32)


def test_a_participants_token_opens_no_page(sqlite_site):
    link = sqlite_site.enrol()
    headers = bearer(link) | {"Cookie": f"privsdk_session={link.token}"}
    for method, path in requests_of([home.router, *STUDY_ROUTERS], link):
        answer = sqlite_site.http.request(method, path, headers=headers)
        assert (answer.status_code, answer.next_request.url.path, answer.text) == (303, "/sign-in", "")
    assert sqlite_site.http.get("/v1/records", headers=headers).status_code == 405


def test_no_study_sees_anothers_data(site):
    link = site.enrol(site.add_study(name="Secret study"), "P-secret")
    site.upload(link, record())
    site.add_researcher("bob")
    bob, own = site.sign_in("bob"), site.add_study("bob")
    before = site.rows(participants), site.rows(records), site.rows(studies)
    form = {"confirmation": "P-secret", "pseudonyms": "intruder", "consent": "v9"}
    absent = bob.get(f"/studies/{'0' * 32}").text
    for method, path in requests_of(STUDY_ROUTERS, link):
        answer = bob.request(method, path, data=form)
        assert (answer.status_code, answer.text) == (404, absent)
        if link.participant in path:
            assert bob.request(method, path.replace(link.study, own.id), data=form).status_code == 404
    for path in ("/", f"/studies/{own.id}", f"/studies/{own.id}/export.csv"):
        assert "secret" not in bob.get(path).text.lower()
    assert (site.rows(participants), site.rows(records), site.rows(studies)) == before
    assert site.upload(link).status_code == 200


def test_a_session_needs_the_password_and_ends(site):
    wrong = [site.http.post("/sign-in", data={"name": name, "password": "x"}) for name in ("alice", "nobody")]
    assert all(answer.status_code == 403 and "wrong name or password" in answer.text for answer in wrong)
    assert site.http.post("/sign-in", data={"name": "a\0", "password": "x"}).status_code == 400
    signed_out, expired, reset = (site.sign_in(" Alice ") for _ in range(3))
    cookie = signed_out.cookies["privsdk_session"]
    assert cookie not in str(site.rows(sign_ins)) and PASSWORD not in str(site.rows(researchers))
    assert signed_out.get("/").status_code == 200
    signed_out.post("/sign-out")
    assert site.http.get("/", headers={"Cookie": f"privsdk_session={cookie}"}).status_code == 303
    assert reset.get("/").status_code == 200
    with site.database.write() as connection:
        accounts.set_password(connection, "alice", PASSWORD)
    assert reset.get("/").status_code == 303
    expired = site.sign_in()
    with site.database.write() as connection:
        connection.execute(sign_ins.update().values(expires_at=int(time.time())))
    assert expired.get("/").status_code == 303


def test_signing_in_leads_to_the_page_that_was_asked_for(sqlite_site):
    http, wanted = sqlite_site.http, f"/studies/{sqlite_site.add_study().id}?search=a+b&show=call"
    form = hidden_fields(http.get(wanted, follow_redirects=True)) | {"name": "alice"}
    form |= hidden_fields(http.post("/sign-in", data=form | {"password": "wrong"})) | {"password": PASSWORD}
    assert http.post("/sign-in", data=form).headers["Location"] == wanted
    for other in ("//example.org", "https://example.org", "/\\example.org", "/a\r\nb"):
        assert http.post("/sign-in", data=form | {"next": other}).headers["Location"] == "/"


def test_the_address_of_every_form_opens_a_page(sqlite_site):
    link, alice = sqlite_site.enrol(), sqlite_site.sign_in()
    for _, path in requests_of([home.router, *STUDY_ROUTERS], link):
        assert alice.get(path, follow_redirects=True).is_success, path


def test_guessing_passwords_is_slowed(sqlite_site):
    for password in ["wrong"] * accounts.SIGN_INS_PER_MINUTE + [PASSWORD]:
        answer = sqlite_site.http.post("/sign-in", data={"name": "alice", "password": password})
    assert answer.status_code == 429 and "Retry-After" in answer.headers and not answer.cookies


def test_a_form_from_another_site_is_refused(sqlite_site):
    link, alice = sqlite_site.enrol(), sqlite_site.sign_in()
    path = f"/studies/{link.study}/participants/{link.participant}/revoke"
    for headers in ({"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}):
        assert alice.post(path, headers=headers).status_code == 403
        assert (
            alice.post("/sign-in", data={"name": "alice", "password": PASSWORD}, headers=headers).status_code
            == 403
        )
    assert sqlite_site.upload(link).status_code == 200
    assert alice.post(path, headers={"Origin": sqlite_site.url}).status_code == 303
    assert sqlite_site.upload(link).status_code == sqlite_site.withdraw(link).status_code == 401


def test_a_new_link_ends_the_old_one_and_carries_the_new_consent(site):
    alice, made = site.sign_in(), site.add_study(listen=30, every=900, epsilon=0.5, budget=9, period_hours=48)
    (old,) = links_in(alice.post(f"/studies/{made.id}/participants", data={"pseudonyms": "\r\nP1\r\n\r\n"}))
    assert (old.server, old.model, old.hash) == (site.url, MODEL.card.id, MODEL.card.hash)
    assert (old.listen, old.every, old.epsilon, old.budget, old.period) == (30, 900, 0.5, 9, 48 * 3600)
    alice.post(f"/studies/{made.id}/settings", data={"consent": "v2"})
    site.upload(old, record(epsilon=0.5, hours=48))
    (new,) = links_in(alice.post(f"/studies/{made.id}/participants/{old.participant}/link"))
    assert new == old.model_copy(update={"token": new.token, "consent": "v2"})
    assert site.upload(old).status_code == 401
    site.upload(new, record(epsilon=0.5, hours=48, day=20_002))
    assert [row["consent"] for row in site.export(made.id)] == ["v1", "v2"]


def test_enrolling_is_all_or_nothing(site):
    alice, made = site.sign_in(), site.add_study()
    site.enrol(made, "Zo\u00eb")
    for typed, cause in {
        "P1\n Zoe\u0308 ": "enrolled already",
        "P1\nP1": "P1 is in this list twice",
        "P\a": "control",
        " ": "1 to 500",
    }.items():
        answer = alice.post(f"/studies/{made.id}/participants", data={"pseudonyms": typed})
        assert answer.status_code == 400 and cause in answer.text
    assert len(site.rows(participants)) == 1


def test_a_registered_model_is_checked_and_stays_its_owners(site):
    site.add_researcher("bob")
    alice, bob = site.sign_in(), site.sign_in("bob")
    files = {name: (MODEL.folder / name).read_bytes() for name in MODEL_FILES}

    def register(**changed):
        return alice.post("/models", files=[("files", item) for item in (files | changed).items() if item[1]])

    def card(**fields):
        return {"model.json": MODEL.card.model_copy(update=fields).model_dump_json().encode()}

    assert "do not match the hash" in register(**{"head.onnx": b"other"}).text
    assert "head.onnx is missing" in register(**{"head.onnx": None}).text
    assert "Error: model.json: is not JSON" in register(**{"model.json": b"{"}).text
    assert "basis" in register(**card(sealing=MODEL.card.sealing.model_copy(update={"basis": [[1.0]]}))).text
    first, second = (alice.get(register(**card(id="own-1")).headers["Location"]).text for _ in range(2))
    assert "is registered" in first and "in the list already" in second
    (key,) = re.findall(r'value="(\w+)" *data-own>own-1', alice.get("/new-study").text)
    assert "own-1" not in bob.get("/").text
    form = {"name": "Own", "consent": "1"}
    for choice in (key, str(MODEL.folder)):
        assert "no such model" in bob.post("/studies", data=form | {"model": choice}).text
    here = alice.post("/studies", data=form | {"model": key}).headers["Location"]
    assert "each participant needs a copy" in alice.get(f"{here}/enrol").text

    register(**card(id="own-1", health=MODEL.card.health.model_copy(update={"threshold": 0.25})))
    assert len(set(re.findall(r"own-1 \(yours, \w+\)", alice.get("/new-study").text))) == 2
    bob.post(f"/models/{key}/remove")
    assert key in alice.get("/").text
    assert key not in alice.post(f"/models/{key}/remove", follow_redirects=True).text
    assert "own-1" in alice.get(f"{here}/settings").text


@pytest.mark.parametrize("engine", ["postgresql"])
def test_bad_addresses_and_forms_get_a_4xx(site):
    alice, link = site.sign_in(), site.enrol()
    here = f"/studies/{link.study}"
    for path in ("/studies/%00", f"{here}?days=0", f"{here}?page=x", f"{here}/export.csv?vectors=x", "/docs"):
        assert alice.get(path).status_code in (400, 404)
    assert alice.post(f"{here}/participants/%00/revoke").status_code == 404
    assert alice.post(f"{here}/settings", data={"consent": "\0"}).status_code == 400
    good = {"name": "x", "consent": "1", "model": MODEL.card.id}
    for field in ({"name": " "}, {"listen": "601"}, {"every": "1e99"}, {"epsilon": "nan"}, {"epsilon": "1"}):
        assert alice.post("/studies", data=good | field).status_code == 400
    with client(site.url) as stranger:
        assert stranger.post("/sign-in", data={"name": "x" * 2**17}).status_code == 413
    assert len(site.rows(studies)) == 1


def test_every_address_keeps_the_path_of_the_public_url(new_location, tmp_path):
    with Site(new_location("sqlite"), tmp_path / "w", public_url="https://example.org/voice") as site:
        answer = site.http.post("/sign-in", data={"name": "alice", "password": PASSWORD})
        assert answer.headers["Location"] == "/voice/" and "Path=/voice;" in answer.headers["Set-Cookie"]
        site.http.headers["Cookie"] = answer.headers["Set-Cookie"].partition(";")[0]
        here = f"/studies/{site.add_study().id}"
        pages = [site.http.post(f"{here}/participants", data={"pseudonyms": "P1"})]
        pages += [site.http.get(path).raise_for_status() for path in ("/", here, "/join", "/sign-in")]
    assert links_in(pages[0])[0].server == "https://example.org/voice"
    addresses = {found for page in pages for found in re.findall('(?:href|src|action)="(.*?)"', page.text)}
    assert len(addresses) > 10 and all(address.startswith(("/voice/", "data:")) for address in addresses)
