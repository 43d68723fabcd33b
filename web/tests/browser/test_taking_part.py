"""From the link, through the microphone, to the row in the export."""

import gzip
import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import pytest
from tests.server.world import MODEL

from privsdk import measure
from privsdk._core import load_model
from privsdk._protocol import parse_change_record
from privsdk._protocol.link import parse_link
from privsdk_server._store.schema import session_records
from privsdk_server._studies.study import edit_study, set_closed
from privsdk_server._web import join

from .phone import ANDROID, HELLO
from .studies import READING, add_study, renew

WEEKLY = {
    "kind": "vowel",
    "name": "<b>Vokal</b>",
    "prompt": "Halten Sie „aah“.",
    "language": "de",
    "every_days": 7,
}


def assert_only_records_left(phone, site):
    """Every request went to the study, and only the agreement and small records carried anything."""
    sent = []
    for request in phone.requests:
        assert re.fullmatch(
            rf"{site.url}/(join(/[\w./-]+)?|v1/(study|records|consent|withdrawal))", request.url
        )
        assert len(str(request.headers)) < 1000
        if request.url.endswith("/v1/records"):
            assert request.post_data_json.keys() == {"records"}
            sent += request.post_data_json["records"]
        elif request.url.endswith("/v1/consent"):
            assert request.post_data_json.keys() == {"version", "with_text", "agreed_at"}
        else:
            assert not request.post_data_buffer
    assert all(
        len(json.dumps(record)) < 1000 and parse_change_record(record).measures is None for record in sent
    )
    assert {record["id"] for record in sent} == {row.id for row in site.rows(session_records)}


def assert_no_audio_is_stored(phone, site):
    storage = phone.storage()
    assert storage["stores"].keys() == {"privsdk/enrolments", "privsdk/records", "privsdk/files"}
    # A fifth of a second of 16-bit samples would not fit beside what belongs there.
    assert len("".join(storage["stores"].values())) < 8000 and storage["rest"] == ""
    assert all(
        file.endswith((".onnx", ".json")) for _, file in json.loads(storage["stores"]["privsdk/files"])
    )
    assert storage["cached"] and all(site.http.get(url).is_success for url in storage["cached"])


def test_four_days_one_of_them_offline_reach_the_export_and_no_audio_leaves(site, new_phone):
    study = add_study(site, READING, WEEKLY)
    link, phone = site.enrol(study), new_phone(timezone_id="Pacific/Auckland")
    page, first = phone.page, datetime(2026, 3, 1, 20, tzinfo=UTC)
    page.clock.set_fixed_time(first)
    phone.open(link.format())
    phone.inspect("Welcome")
    phone.reads("take part in Voice diary")
    phone.reads("The study desk, 555 0100")
    for title in ("What stays on your phone", "What the study receives", "What you will do", "Do you agree"):
        phone.tap("Continue")
        phone.inspect(title)
    phone.tap("No, not now")
    phone.inspect("You have not joined")
    assert phone.storage()["stores"]["privsdk/enrolments"] == "[]"
    phone.tap("Back", "Yes, I agree")
    phone.inspect("Check the microphone")
    phone.tap("Start the check")
    phone.inspect("The microphone works well")
    assert page.get_by_text("adjusts the sound").count() == 0
    phone.tap("Continue")
    phone.inspect("Today's tasks")
    phone.reads("Start: <b>Vokal</b>")
    phone.tap("Start: Read aloud")
    phone.inspect("Read aloud")
    phone.tap("Start recording")
    phone.inspect("That is saved")
    phone.tap("Continue")
    phone.reads("Next on Tuesday")
    phone.reads("Nothing is waiting")

    phone.devtools("Network.clearBrowserCache")
    phone.context.set_offline(True)
    page.clock.set_fixed_time(first + timedelta(days=1))
    phone.open(f"{site.url}/join")
    phone.record("Read aloud")
    phone.reads("1 result is waiting to be sent")
    phone.reads("Learning your usual voice: 2 of 3")
    phone.inspect("Today's tasks")
    assert len(site.export(study.id)) == 1
    phone.reconnect()
    phone.reads("Nothing is waiting")

    for day in (2, 3):
        page.clock.set_fixed_time(first + timedelta(days=day))
        # On the last day, the page has stayed on the screen over midnight.
        if day == 2:
            page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        phone.record("Read aloud")
        phone.reads("Nothing is waiting")
    rows = site.export(study.id)
    assert [(row["date"], row["task"], row["status"]) for row in rows] == [
        *((f"2026-03-0{day}", "reading", "baseline") for day in (2, 3, 4)),
        ("2026-03-05", "reading", "compared"),
    ]
    assert abs(float(rows[3]["pitch_change"])) < 3
    assert_only_records_left(phone, site)
    assert_no_audio_is_stored(phone, site)
    assert phone.devtools("Page.getAppManifest")["errors"] == []
    faults = phone.devtools("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {fault["errorId"] for fault in faults} <= {"in-incognito"}

    phone.tap("Settings and help")
    phone.inspect("Settings and help")
    for label, title in {
        "What was sent": "What was sent",
        "Your privacy": "Your privacy",
        "home screen": "home screen",
    }.items():
        phone.tap(label)
        phone.inspect(title)
        phone.tap("Back")
    phone.tap("Get reminders")
    phone.inspect("Get reminders")
    with page.expect_download() as download:
        phone.tap("Get the calendar file")
    calendar = download.value.path().read_text()
    assert re.findall(r"DTSTART:\w+|INTERVAL=\d+", calendar) == ["DTSTART:20260305T100000", "INTERVAL=1"]
    assert link.token not in calendar.replace("\n ", "")

    phone.tap("Back", "Leave the study")
    phone.inspect("Leave the study?")
    phone.context.set_offline(True)
    phone.tap("Stop, and delete it")
    phone.inspect("One step is left")
    assert "rows" not in phone.storage()["stores"]["privsdk/enrolments"]
    phone.reconnect()
    phone.inspect("You have left the study")
    assert site.export(study.id) == [] and phone.storage()["stores"]["privsdk/enrolments"] == "[]"
    page.reload()
    phone.shows("You have left the study")
    phone.open(f"{site.url}/join")
    phone.inspect("You have left the study")
    phone.reads("you can delete it")


def test_an_interrupted_task_is_said_and_never_counts(site, new_phone):
    study = add_study(site, READING | {"seconds": 600})
    link, phone = site.enrol(study), new_phone(permissions=(), color_scheme="dark")
    page = phone.page
    phone.context.add_init_script(
        """const ask = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
        if (ask) navigator.mediaDevices.getUserMedia = async (wish) => {
          const stream = await ask(wish);
          window.track = stream.getTracks()[0];
          return stream;
        };"""
    )

    def speak(*labels):
        phone.tap(*labels, "Start recording")
        phone.reads("Speak now")

    def assert_released():
        page.wait_for_function("() => track.readyState === 'ended'")

    phone.join(link)
    phone.tap("Start: Read aloud", "Start recording")
    phone.inspect("The microphone is not allowed")
    phone.tap("Try again", "Start recording")
    phone.shows("The microphone is not allowed")
    phone.context.grant_permissions(["microphone"])

    # Headless Chromium has neither calls nor a lock, so these are the events that they send.
    speak("Try again")
    phone.inspect("Read aloud")
    page.evaluate("track.dispatchEvent(new Event('mute'))")
    phone.inspect("The recording was interrupted")
    assert_released()
    speak("Try again")
    phone.hide()
    phone.shows("The recording was interrupted")
    assert_released()

    speak("Try again")
    phone.tap("Start again")
    assert_released()
    speak()
    page.go_back()
    phone.shows("Today's tasks")
    assert_released()
    speak("Start: Read aloud")
    page.reload()
    phone.reads("Your last recording was cut short")
    phone.inspect("Today's tasks")

    speak("Start: Read aloud")
    second = phone.context.new_page()
    second.goto(link.format())
    phone.inspect("open in another tab")
    assert_released()
    phone.page = second
    phone.reads("Learning your usual voice: 0 of 3")
    speak("Start: Read aloud")
    phone.reads(re.compile(r"5([0-8]\d|9[0-5]) seconds left"))
    phone.tap("I have finished")
    phone.shows("That is saved")
    phone.tap("Continue")
    phone.inspect("You are done for today")
    phone.reads("Nothing is waiting")
    outcomes = [row["reason"] or row["status"] for row in site.export(study.id)]
    assert outcomes == ["no permission", "microphone busy", "paused", "baseline"]


def test_a_new_link_keeps_the_baseline_and_deleted_storage_starts_another(site, new_phone):
    study = add_study(site, level="measures")
    old, phone = site.enrol(study), new_phone()
    phone.join(old)
    new = renew(site, study, old)
    phone.record("Read aloud")
    phone.reads("Look for a newer link")
    phone.inspect("You are done for today")
    for link in (new, old):
        phone.open(link.format())
        phone.reads("Learning your usual voice: 1 of 3")
        phone.reads("Nothing is waiting")
    with site.database.write() as connection:
        edit_study(connection, study, consent="v2")
    new = renew(site, study, new)
    phone.open(new.format())
    phone.inspect("The study asks you again")

    phone.devtools("Storage.clearDataForOrigin", origin=site.url, storageTypes="all")
    phone.open(f"{site.url}/join")
    phone.page.get_by_label("Your link").fill(new.format()[:-5])
    phone.tap("Continue")
    phone.reads("not a whole study link")
    phone.inspect("Open your study link")
    phone.page.get_by_label("Your link").fill(f" <{new.format()}> ")
    phone.tap("Continue")
    phone.inspect("Welcome back")
    phone.reads("use only this phone from now on")
    phone.tap("Continue", "Continue")
    phone.reads("it can identify your voice")
    phone.tap("Back")
    phone.agree()
    phone.record("Read aloud")
    phone.reads("Nothing is waiting")
    rows = site.export(study.id)
    assert [row["baseline_filled"] for row in rows] == ["1", "1"] and rows[0]["baseline"] != rows[1][
        "baseline"
    ]
    assert float(rows[0]["pitch"]) == pytest.approx(measure(HELLO, 16_000).values["pitch"], rel=0.05)


def test_a_study_of_vectors_runs_its_own_model(site, new_phone, tmp_path):
    folder = shutil.copytree(MODEL.folder, tmp_path / "own")
    (folder / "model.json").write_text(MODEL.card.model_copy(update={"id": "own-1"}).model_dump_json())
    study, phone = site.add_study(model=load_model(folder)), new_phone()
    phone.open(site.enrol(study).format())
    phone.tap("Continue")
    phone.inspect("only part of this study")
    phone.tap("Continue in the browser")
    phone.agree()
    phone.record("Hold a sound")
    phone.reads("Nothing is waiting")
    (row,) = site.export(study.id)
    assert (row["model_id"], row["task"]) == ("own-1", "sustained vowel") and 0 < float(row["score"]) < 1


def test_a_link_that_cannot_be_used_here_says_why(site, new_phone):
    phone = new_phone(user_agent=ANDROID, viewport={"width": 320, "height": 568})
    closed, study = add_study(site), add_study(site)
    revoked, ended = site.enrol(study), site.enrol(closed)
    whole = renew(site, study, revoked).format()
    with site.database.write() as connection:
        set_closed(connection, closed, True)
    noisy = site.enrol(add_study(site, epsilon=1, budget=30))
    listening = site.enrol(site.add_study(level="change", tasks=[], listen=60))
    for address, title in [
        (whole[:-1], "This link is not complete"),
        (whole.replace("#v=2", "#v=3"), "needs an update"),
        (revoked.format(), "Look for a newer link"),
        (ended.format(), "This study has ended"),
        (listening.format(), "needs the Android app"),
        (noisy.format(), "needs the Android app"),
    ]:
        phone.open(address)
        phone.inspect(title)
    target = phone.page.get_by_role("link", name="Open in the Android app").get_attribute("href")
    assert target.startswith("privsdk://join?link=")
    assert parse_link(unquote(target.partition("=")[2])) == noisy
    assert phone.storage()["stores"]["privsdk/enrolments"] == "[]"


def test_safari_is_asked_to_install_first_and_its_icon_gets_the_link(site, new_phone):
    link, phone = site.enrol(add_study(site)), new_phone()
    phone.context.add_init_script("navigator.standalone = false")
    phone.open(link.format())
    phone.tap("Continue")
    phone.inspect("Put this on your home screen")
    assert link.token in phone.page.url and phone.page.locator("link[rel=manifest]").count() == 0


def test_a_new_release_of_the_page_takes_over_at_the_next_start(site, new_phone, tmp_path, monkeypatch):
    folder = shutil.copytree(join.PAGE, tmp_path / "page")
    monkeypatch.setattr(join, "PAGE", folder)
    phone = new_phone()
    phone.open(site.enrol(add_study(site)).format())
    phone.page.wait_for_function("() => navigator.serviceWorker.controller")
    html, worker = folder / "join.html", folder / "join" / "offline.js.gz"
    html.write_text(html.read_text().replace("<body>", '<body id="newer">'))
    worker.write_bytes(
        gzip.compress(gzip.decompress(worker.read_bytes()).replace(b'VERSION = "', b'VERSION = "2'))
    )
    phone.page.evaluate(
        "() => void navigator.serviceWorker.ready.then((ready) => (window.registration = ready).update())"
    )
    phone.page.wait_for_function("() => window.registration?.waiting", timeout=40_000)
    phone.page.reload()
    phone.page.locator("#newer").get_by_text("Welcome").wait_for()
    assert len(phone.page.evaluate("caches.keys()")) == 1
