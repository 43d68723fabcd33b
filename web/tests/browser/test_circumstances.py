"""A shared phone, a shaking hand, a small screen, a new link, an old iPhone and the study's end."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from privsdk._core import load_model
from privsdk_server._studies.study import edit_study, find_study

from .studies import add_study, renew

IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148"


def size(width, height):
    return {"viewport": {"width": width, "height": height}}


def test_two_people_on_one_phone_are_named_and_one_can_leave(site, new_phone):
    study, phone = add_study(site), new_phone()
    first, second = site.enrol(study, "P1"), site.enrol(study, "P2")
    page = phone.page
    phone.join(first)
    phone.record("Read aloud")
    phone.open(second.format())
    phone.tap("Continue", "Continue")
    phone.shows("What the study receives")
    page.go_back()
    phone.shows("What stays")
    phone.tap("Continue", "Continue", "Continue", "Yes, I agree")
    phone.inspect("Who are you?")
    page.get_by_label("Your first name").fill("<b>Ben")
    page.get_by_label("other person's").fill("Anna")
    phone.tap("Continue", "Not now", "Change person")
    phone.inspect("Whose turn is it?")
    page.get_by_role("link", name="<b>Ben · Voice diary").click()
    phone.inspect("Today's tasks")
    phone.tap("Settings and help", "Leave the study", "Stop, and delete it")
    phone.shows("You have left")
    for link, title in ((second, "You have left"), (first, "You are done for today")):
        phone.open(link.format())
        phone.shows(title)
    phone.reads("Anna · Voice diary")
    phone.reads("Learning your usual voice: 1 of 3")
    phone.reads("Nothing is waiting")
    assert "Ben" not in page.evaluate("JSON.stringify(localStorage)")
    assert not any("Anna" in f"{each.url}{each.post_data}" for each in phone.requests)


def test_a_second_tap_never_confirms(site, new_phone):
    phone = new_phone(**size(390, 664))
    page = phone.page

    def tap_twice(label, title, confirming):
        page.get_by_role("button", name=label).click(trial=True)
        page.evaluate("scrollTo(0, 0)")
        box = phone.box(label)
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.touchscreen.tap(x, y)
        page.wait_for_timeout(550)
        page.touchscreen.tap(x + 5, y + 10)
        phone.inspect(title)
        box = phone.box(confirming)
        assert not box["y"] - 30 < y < box["y"] + box["height"] + 30

    phone.open(site.enrol(add_study(site)).format())
    phone.tap("Continue", "Continue", "Continue")
    phone.shows("What you will do")
    tap_twice("Continue", "Do you agree", "Yes, I agree")
    phone.tap("Yes, I agree", "Not now", "Settings and help")
    tap_twice("Leave the study", "Leave the study?", "Stop, and delete it")


def test_a_new_link_is_kept_offline_and_its_form_can_be_declined(site, new_phone):
    study, phone = add_study(site), new_phone()
    old = site.enrol(study)
    phone.join(old)
    phone.context.set_offline(True)
    phone.record("Read aloud")
    new = renew(site, study, old)
    phone.open(new.format())
    phone.reads("Your new link is saved")
    phone.inspect("You are done for today")
    notice = phone.page.get_by_text("1 result is waiting").bounding_box()
    assert notice["y"] + notice["height"] < 700 and phone.page.locator(".mark.done").count() == 0
    assert new.token in phone.page.url
    phone.reconnect()
    phone.reads("Your new link works")
    phone.reads("Nothing is waiting")

    for consent, answer in (("v2", "Yes, I agree"), ("v3", "No, not now")):
        with site.database.write() as connection:
            edit_study(connection, find_study(connection, study.id, None), consent=consent)
        phone.open(renew(site, study, new).format())
        phone.shows("The study asks you again")
        phone.tap("Continue", "Continue", "Continue", "Continue", answer)
        phone.inspect("You are done" if consent == "v2" else "You have not agreed")
    assert len(site.export(study.id)) == 1
    phone.tap("Leave the study", "Stop, and delete it")
    phone.shows("You have left the study")
    assert site.export(study.id) == [] and phone.storage()["stores"]["privsdk/enrolments"] == "[]"


def test_the_page_and_the_reminders_end_with_the_persons_time(site, new_phone):
    link, phone = site.enrol(add_study(site, days=30)), new_phone(timezone_id="UTC")
    phone.join(link)
    phone.tap("Settings and help", "Get reminders")
    with phone.page.expect_download() as download:
        phone.tap("Get the calendar file")
    until = re.search(r"UNTIL=(\w+)", download.value.path().read_text())[1]
    last = datetime.fromisoformat(until).replace(tzinfo=UTC)
    assert 28 <= (last - datetime.now(UTC)).days <= 30
    phone.page.clock.set_fixed_time(last - timedelta(hours=1))
    phone.open(link.format())
    phone.record("Read aloud")
    phone.reads("That was the last time")
    phone.page.clock.set_fixed_time(last + timedelta(hours=1))
    phone.inspect("You have finished")
    assert phone.page.get_by_role("button", name="Start").count() == 0


def test_an_old_iphones_app_shows_the_whole_passage_and_keeps_a_task_that_its_lock_ends(site, new_phone):
    study, phone = add_study(site, {"kind": "reading"}), new_phone(user_agent=IPHONE, **size(375, 553))
    phone.context.add_init_script("navigator.standalone = true")
    phone.join(site.enrol(study))
    for label, text in (("Start: Read aloud", "Auto-Lock"), ("Start recording", "Speak now")):
        phone.tap(label)
        phone.reads(text)
        phone.inspect("Read aloud")
        prompt, bar = (phone.page.locator(part).bounding_box() for part in (".prompt", ".actions"))
        assert 0 < prompt["y"] < prompt["y"] + prompt["height"] <= bar["y"] <= 553.5 - bar["height"]
    phone.reads(re.compile(r"3[0-8] seconds left"))
    phone.hide()
    phone.shows("That is saved")
    phone.tap("Continue")
    phone.reads("Nothing is waiting")
    assert [row["status"] for row in site.export(study.id)] == ["baseline"]


def test_with_large_text_the_sign_to_speak_is_in_view_beside_the_start_of_the_passage(site, new_phone):
    phone = new_phone(**size(360, 640))
    phone.join(site.enrol(add_study(site, {"kind": "reading"})))
    devtools = phone.context.new_cdp_session(phone.page)
    devtools.send("Page.setFontSizes", {"fontSizes": {"standard": 32}})
    phone.tap("Start: Read aloud", "Start recording")
    expect(phone.page.get_by_text("Speak now")).to_be_in_viewport(ratio=0.9)
    phone.inspect("Read aloud")
    gauges, prompt = (phone.page.locator(part).bounding_box() for part in (".gauges", ".prompt"))
    assert gauges["y"] + gauges["height"] <= prompt["y"] < 640 < prompt["y"] + prompt["height"]


@pytest.mark.parametrize(
    ("defect", "title"),
    [
        ("Math.tanh = () => 0;", "This phone needs an update"),
        (
            """WebAssembly.Memory = new Proxy(WebAssembly.Memory, { construct(Memory, [wish]) {
              if (wish.maximum > 4096) throw new RangeError("Out of memory");
              return new Memory(wish);
            } });""",
            "Do you agree",
        ),
    ],
)
def test_the_runtime_is_tried_before_consent(site, new_phone, defect, title):
    phone = new_phone(service_workers="block")

    def spoil(route):
        response = route.fetch()
        route.fulfill(content_type="text/javascript", body=defect + response.text())

    phone.context.route("**/assets/worker-*.js", spoil)
    phone.open(site.enrol(add_study(site)).format())
    if title == "Do you agree":
        phone.tap("Continue", "Continue", "Continue", "Continue")
    phone.inspect(title)


def test_an_unsealed_model_is_said_before_consent(site, new_phone):
    study, phone = site.add_study(model=load_model("paper-2")), new_phone()
    phone.open(site.enrol(study).format())
    phone.tap("Continue", "Continue in the browser")
    for title, taps in (("What the study receives", 1), ("Do you agree", 2)):
        phone.tap(*["Continue"] * taps)
        phone.inspect(title)
        phone.reads("Treat it like a recording")
