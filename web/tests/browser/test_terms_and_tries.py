"""The consent form, the two ways to leave, and a task that is tried more than once."""

from playwright.sync_api import expect

from privsdk_server._studies.consent import add_form

from .studies import READING, add_study

FORM = "We ask <b>you</b> to record.\nIt is voluntary.\n\n" + "A long paragraph follows. " * 30


def test_the_form_is_read_agreed_to_and_read_again_and_a_stop_keeps_what_was_sent(site, new_phone):
    study = add_study(site, READING, {"kind": "syllables", "every_days": 7}, days=90)
    with site.database.write() as connection:
        add_form(connection, study.id, study.consent, FORM)
    link, phone = site.enrol(study), new_phone()
    phone.open(f"{link.format()}&endpoints=speech_rate%3Areading")
    phone.tap("Continue", "Continue")
    phone.reads("“Speech rate” in “Read aloud”, also the change in percent")
    phone.inspect("What the study receives")
    phone.tap("Continue")
    phone.inspect("What you will do")
    for words in ("every day, for up to 5 seconds", "Repeat syllables: every 7 days", "Your last day is"):
        phone.reads(words)
    phone.tap("Continue")
    phone.inspect("Do you agree")
    phone.reads("We ask <b>you</b> to record.")
    assert site.describe(link)["consent"]["agreed_at"] is None
    phone.tap("Yes, I agree", "Not now")
    assert site.describe(link)["consent"]["agreed_at"]
    phone.record("Read aloud")
    phone.reads("Nothing is waiting")

    phone.tap("Settings and help", "Leave the study")
    phone.inspect("Leave the study?")
    phone.context.set_offline(True)
    phone.tap("Stop, and keep what I sent")
    phone.reads("has not been told yet")
    phone.inspect("You have stopped")
    assert "rows" not in phone.storage()["stores"]["privsdk/enrolments"]
    phone.reconnect()
    expect(phone.page.get_by_text("has not been told yet")).to_have_count(0)
    assert site.describe(link)["stopped"] and len(site.export(study.id)) == 1

    elsewhere = new_phone()
    elsewhere.open(link.format())
    elsewhere.inspect("You have stopped")
    phone.tap("Settings and help", "Read what I agreed to")
    phone.inspect("What you agreed to")
    phone.reads(f"You agreed to version {study.consent} of the consent form on")
    phone.reads("We ask <b>you</b> to record.")
    phone.tap("Back", "Delete my results")
    phone.inspect("Delete your results?")
    phone.tap("Yes, delete them")
    phone.shows("You have left the study")
    assert site.export(study.id) == []


def test_a_try_that_cannot_be_used_is_explained_and_a_task_can_be_redone(site, new_phone):
    study, phone = add_study(site, {"kind": "vowel", "seconds": 5}, READING), new_phone()
    phone.join(site.enrol(study))
    # The microphone plays a sentence.
    phone.tap("Start: Hold a sound", "Start recording")
    phone.inspect("That sounded like a different task")
    assert phone.page.get_by_text("fine to leave").count() == 0
    phone.tap("Try again", "Start recording")
    phone.reads("It is fine to leave this task for today")
    phone.inspect("That sounded like a different task")
    phone.tap("Back to today")
    phone.reads("You have tried this today")

    phone.record("Read aloud")
    phone.inspect("Today's tasks")
    phone.tap("Record again: Read aloud")
    phone.reads("It replaces today's recording")
    phone.inspect("Read aloud")
    phone.tap("Start recording")
    phone.inspect("That is saved")
    phone.tap("Continue")
    phone.reads("Learning your usual voice: 1 of 3")
    phone.reads("Nothing is waiting")
    posts = [each.post_data_json for each in phone.requests if each.url.endswith("/v1/records")]
    sent = {record["id"]: record for post in posts for record in post["records"]}.values()
    assert [each.get("reason") or each.get("redo") for each in sent] == ["wrong task"] * 2 + [None, True]
    phone.tap("Settings and help", "What was sent")
    expect(phone.page.locator(".state.sent")).to_have_count(4)
    models = {each.url.split("/")[-2] for each in phone.requests if "/join/models/" in each.url}
    assert models == {"measures-2"}
