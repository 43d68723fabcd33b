"""Designing a study of change, enrolling, and its team, form, date and trail."""

from playwright.sync_api import expect

from privsdk._protocol.link import parse_link
from privsdk_server._store.schema import studies

from ..world import PASSWORD, bearer, read_csv
from .browsing import MARKUP, fits_a_phone, follow, press, row_of


def test_designing_a_study_of_change_and_enrolling_forty(page, sqlite_site, tmp_path):
    follow(page, "New study")
    page.get_by_label("Name", exact=True).first.fill("Diary")
    page.get_by_label("Consent version").fill("1")
    page.get_by_label("Contact").fill("Study desk")
    page.get_by_label("Also listen").check()
    page.get_by_label("Listen for").fill("-1")
    page.get_by_label("Also listen").uncheck()
    page.get_by_label("Due every").nth(1).fill("0.5")
    page.get_by_label("Remove this task").nth(1).check()
    page.get_by_text("Add a task").first.click()
    added = page.get_by_role("group", name="Task 4")
    added.get_by_label("Name").fill("Frage")
    added.get_by_label("Kind").select_option("speech")
    added.get_by_label("Language").fill("de")
    added.get_by_label("What participants are asked").fill("Wie geht es?\nErzählen Sie.")
    page.get_by_label("Endpoint 1").select_option("pause_share")
    page.get_by_label("whom chance may flag").select_option("0.05")
    expect(page.get_by_label("Model, pinned")).to_be_hidden()
    assert fits_a_phone(page, tmp_path / "design")

    page.context.clear_cookies()
    page.get_by_role("button", name="Create the study").dblclick()
    page.get_by_label("Password of alice").fill("wrong")
    press(page, "Sign in and send")
    expect(page.get_by_text("That did not work")).to_be_visible()
    page.get_by_label("Password of alice").fill(PASSWORD)
    press(page, "Sign in and send")
    expect(page.locator("h1")).to_have_text("Diary")

    follow(page, "Enrol")
    rows = "".join(f"P{n},{'AB'[n % 2]},{30 + n},p{n}@example.org\n" for n in range(1, 41))
    (tmp_path / "people.csv").write_text(f"pseudonym,arm,age,Kontakt\n{rows}")
    page.get_by_label("A CSV file").set_input_files(tmp_path / "people.csv")
    assert fits_a_phone(page, tmp_path / "enrol")
    page.get_by_role("button", name="Read the table").dblclick()
    expect(page.locator("#refused")).to_contain_text("kontakt")
    page.get_by_label("age").check()
    assert fits_a_phone(page, tmp_path / "table")
    page.get_by_role("button", name="Take the table").dblclick()
    expect(page.get_by_role("heading", name="40 links")).to_be_visible()
    with page.expect_event("dialog") as question:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("link", name="Participants").click(no_wait_after=True)
    assert question.value.type == "beforeunload"
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").click()
    links = {
        row["pseudonym"]: parse_link(row["link"]) for row in read_csv(download.value.path().read_bytes())
    }
    assert page.pdf(path=tmp_path / "sheets.pdf").count(b"/Type /Page\n") == len(links) == 40
    tasks = sqlite_site.http.get("/v1/study", headers=bearer(links["P2"])).json()["tasks"]
    assert [task["name"] for task in tasks] == ["reading", "vowel", "Frage"]
    assert (links["P2"].endpoints, sqlite_site.rows(studies)[0].false_flags) == ("pause_share:reading", 0.05)
    assert tasks[2]["prompt"] == "Wie geht es?\nErzählen Sie." and len(sqlite_site.rows(studies)) == 1

    follow(page, "Participants")
    expect(page.locator(".people tbody bdi")).to_have_text(list(links))
    row_of(page, "P40").scroll_into_view_if_needed()
    expect(page.get_by_role("columnheader", name="Participant")).to_be_in_viewport()
    follow(page, "P2")
    press(page, "New link")
    assert sqlite_site.upload(links["P2"]).status_code == 200
    press(page, "Replace the link")
    new = parse_link(page.locator(".sheet code").inner_text())
    page.reload()
    assert parse_link(page.locator(".sheet code").inner_text()) == new
    assert fits_a_phone(page, tmp_path / "link")
    follow(page, "Participants")
    expect(page.locator(".people .badge").nth(1)).to_have_text("new link")
    assert [sqlite_site.upload(link).status_code for link in (links["P2"], new)] == [401, 200]
    follow(page, "P2")
    press(page, "Revoke")
    press(page, "Revoke the link")
    expect(page.get_by_role("status")).to_contain_text("The link is revoked")
    expect(page.locator("#person .badge")).to_have_text("revoked")
    press(page, "New link")
    press(page, "Replace the link")
    press(page, "Copy the link")
    page.go_back()
    expect(page.locator("#person .badge")).to_have_text("new link")
    expect(page.get_by_role("status")).to_have_count(0)

    follow(page, "Settings")
    page.get_by_label("Remove this task").nth(2).check()
    press(page, "Save")
    expect(page.locator("#removal")).to_contain_text("Remove Frage?")
    assert fits_a_phone(page, tmp_path / "removal")
    press(page, "Remove and save")
    page.get_by_label("Ask for Frage again").check()
    page.get_by_label("Name", exact=True).first.fill("Voices")
    sqlite_site.sign_in().post(f"/studies/{new.study}/settings", data={"consent": "2"})
    press(page, "Save")
    expect(page.get_by_label("Consent version")).to_have_value("2")
    assert fits_a_phone(page, tmp_path / "conflict")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("Voices")
    assert sqlite_site.http.get("/v1/study", headers=bearer(links["P1"])).json()["tasks"] == tasks
    press(page, "Close")
    press(page, "Close the study")
    expect(page.locator("h1 .badge")).to_have_text("closed")
    assert fits_a_phone(page, tmp_path / "settings")
    press(page, "Delete")
    page.get_by_label("type its name").fill("Voices")
    page.get_by_role("button", name="Delete the study").dblclick()
    expect(page.get_by_role("status")).to_contain_text("The study is deleted")
    assert sqlite_site.rows(studies) == []


def test_an_owner_sets_up_the_team_the_form_and_the_date_and_reads_the_trail(page, sqlite_site, tmp_path):
    site, study = sqlite_site, sqlite_site.add_study(level="change")
    site.adopt()
    site.add_researcher(MARKUP)
    link = site.enrol(study)
    page.goto(f"/studies/{study.id}")
    follow(page, "Team")
    page.get_by_label("Their account's name").fill(MARKUP)
    page.locator("#add").get_by_label("Site").fill("North")
    press(page, "Give access")
    member = page.locator(".member").filter(has_text=MARKUP)
    press(member, "Change")
    member.get_by_label("Blinded").check()
    assert fits_a_phone(page, tmp_path / "change")
    press(member, "Save")
    expect(member).to_contain_text("coordinator at North, blinded · 0 participants")
    assert fits_a_phone(page, tmp_path / "team")

    follow(page, "Consent")
    page.get_by_label("Text of the form").fill(f"I have read this.\n\n{MARKUP}")
    press(page, "Save the form")
    expect(page.locator(".version")).to_contain_text(MARKUP)
    assert fits_a_phone(page, tmp_path / "consent")
    site.agree(link)

    follow(page, "Settings")
    press(page, "Set a date")
    page.get_by_label("Date of deletion").fill("2999-02-01")
    page.get_by_label("give the study's name").fill(study.name)
    assert fits_a_phone(page, tmp_path / "date")
    press(page, "Save the date")
    expect(page.locator("#delete-on")).to_contain_text("1 Feb 2999")

    page.goto(f"/studies/{study.id}/participants/{link.participant}")
    expect(page.locator("#consent")).to_contain_text("Version v1")
    press(page, "Stop, and keep the data")
    page.get_by_label("To stop, type").fill("P001")
    press(page, "Stop for good")
    expect(page.locator("#person .badge")).to_have_text("left")
    assert fits_a_phone(page, tmp_path / "left")

    follow(page, "Trail")
    expect(page.locator("#check h2")).to_have_text("The trail is whole")
    assert fits_a_phone(page, tmp_path / "trail")
    page.get_by_label("Search").fill(page.locator("#seal").inner_text())
    press(page, "Find")
    expect(page.locator(".trail tbody tr")).to_have_count(1)
