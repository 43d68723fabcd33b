"""The pages in Chromium. Screenshots are left in pytest's temporary folder."""

import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from privsdk._protocol.link import parse_link
from privsdk_server._store.schema import participants, studies
from privsdk_server._web import join

from ..world import DAY, MODEL, PASSWORD, bearer, free_port, read_csv, record, serving, speech

MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE_MS = 120_000
CENTRES = "all => all.map(e => e.getBoundingClientRect()).map(r => [r.x + r.width / 2, r.y + r.height / 2])"


@pytest.fixture(scope="module")
def browser(require):
    require("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def page(browser, sqlite_site):
    """Signed in. Fails on a script error, a breach of the content policy, or a request to another site."""
    faults = []
    options = {
        "viewport": {"width": 1240, "height": 800},
        "permissions": ["clipboard-read", "clipboard-write"],
    }
    with browser.new_context(base_url=sqlite_site.url, **options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console",
            lambda message: re.search("status of 40[039]", message.text) or faults.append(message.text),
        )
        page.on(
            "request",
            lambda request: request.url.startswith((sqlite_site.url, "data:")) or faults.append(request.url),
        )
        page.goto("/")
        page.get_by_label("Name").fill("alice")
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Sign in")
        expect(page.get_by_role("link", name="New study")).to_be_visible()
        yield page
    assert faults == []


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def fits_a_phone(page, screenshot):
    desktop = page.viewport_size
    page.set_viewport_size({"width": 340, "height": 800})
    page.screenshot(path=screenshot.with_suffix(".png"))
    fits = page.evaluate("document.documentElement.scrollWidth") <= 340
    page.set_viewport_size(desktop)
    return fits


def row_of(page, pseudonym):
    return page.locator(".people tbody tr").filter(has=page.get_by_role("rowheader", name=pseudonym))


def simulate(site, study, pseudonym, days_ago, *, silent=(), drift=0.0, quiet_hours=1, epsilon=None):
    """Upload a record for each of `days_ago`, as a phone that was last heard of `quiet_hours` ago."""
    link, now = site.enrol(study, pseudonym), int(time.time())
    batch = []
    for ago in days_ago:
        vectors = speech(
            0 if ago in silent else 20, seed=[ago, *pseudonym.encode()], high=0.35 + drift * (1 - ago / 90)
        )
        batch.append(record(vectors, day=now // DAY - ago, epsilon=epsilon))
    assert site.upload(link, *batch).status_code == 200
    times = {"enrolled_at": now - (max(days_ago) + 1) * DAY, "heartbeat_at": now - quiet_hours * 3600}
    with site.database.write() as connection:
        connection.execute(participants.update().filter_by(id=link.participant).values(times))
    return link


@pytest.fixture
def one_day():
    """Keep midnight out of a test that counts days."""
    if (left := DAY - time.time() % DAY) < 60:
        time.sleep(left)


def test_a_researcher_runs_a_study(page, sqlite_site, tmp_path, monkeypatch):
    page.get_by_label("Your own model").set_input_files(list(own_model(tmp_path / "own").iterdir()))
    press(page, "Register the model")
    expect(page.get_by_role("status")).to_have_text("The model is registered.")
    with (tmp_path / "extractor.onnx").open("wb") as large:
        large.truncate(65 * 2**20)
    page.get_by_label("Your own model").set_input_files(large.name)
    expect(page.get_by_text("larger than 64 MiB")).to_be_visible()
    assert fits_a_phone(page, tmp_path / "home")
    follow(page, "New study")
    page.get_by_label("One pooled vector").check()
    page.get_by_label("Model, pinned").select_option(page.locator("[data-own]").get_attribute("value"))
    expect(page.get_by_text("each participant needs a copy")).to_be_visible()
    page.get_by_label("Name", exact=True).first.fill(MARKUP)
    page.get_by_label("Consent version").fill("2026-01")
    page.get_by_text("Differential privacy", exact=True).click()
    page.get_by_label("ε for each period").fill("2")
    press(page, "Create the study")
    expect(page.get_by_role("alert")).to_contain_text("Total ε for each person: ")
    page.get_by_label("Total ε").fill("180")
    press(page, "Create the study")
    expect(page.locator("#preview")).to_contain_text("Total ε 180 for each person: 90 records")
    page.screenshot(path=tmp_path / "preview.png", full_page=True)
    page.get_by_label("Total ε").fill("60")
    press(page, "Accept and create the study")
    expect(page.locator("#preview")).to_contain_text("Total ε 60")
    assert sqlite_site.rows(studies) == []
    press(page, "Accept and create the study")
    expect(page.locator("h1")).to_have_text(MARKUP)

    follow(page, "Enrol")
    page.get_by_label("Pseudonyms").fill(MARKUP)
    press(page, "Enrol and show the links")
    press(page, "Copy the link")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    page.screenshot(path=tmp_path / "link.png")
    text = page.evaluate("navigator.clipboard.readText()")
    link = parse_link(text)
    assert (link.name, link.model, link.consent, link.budget) == (MARKUP, "own-1", "2026-01", 60)
    sqlite_site.upload(link, record(epsilon=2) | {"model_id": "own-1"}).raise_for_status()

    follow(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("link", name="Records, as CSV").click()
    assert [row["pseudonym"] for row in read_csv(Path(download.value.path()).read_bytes())] == [MARKUP]
    follow(page, "Participants")
    follow(page, MARKUP)
    for typed in ("someone else", MARKUP):
        assert len(sqlite_site.stored_ids()) == 1
        press(page, "Withdraw")
        page.get_by_label("type the pseudonym").fill(typed)
        page.screenshot(path=tmp_path / "manage.png")
        with page.expect_navigation():
            page.get_by_role("button", name="Withdraw and delete").dblclick()
    expect(page.locator("#withdrawn")).to_have_text("1")
    assert sqlite_site.stored_ids() == []

    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
    # The server's own page for a link, whether or not this checkout has built the participant's.
    monkeypatch.setattr(join, "PAGE", tmp_path / "not built")
    page.goto(text)
    page.evaluate("navigator.clipboard.writeText('')")
    press(page, "Copy my link")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == text


def own_model(folder):
    shutil.copytree(MODEL.folder, folder)
    (folder / "model.json").write_text(MODEL.card.model_copy(update={"id": "own-1"}).model_dump_json())
    return folder


def test_the_page_shows_trends_missing_days_and_stopped_phones(page, sqlite_site, tmp_path, one_day):
    site = sqlite_site
    study = site.add_study(name="Voice diary (simulated)")
    simulate(site, study, "P001", range(90), drift=0.5, silent=(20, 21, 50), quiet_hours=47)
    simulate(site, study, "P002", [ago for ago in range(1, 71) if ago not in (9, 10, 11, 12, 40)])
    simulate(site, study, "P003", range(1, 85), drift=0.4, epsilon=4, quiet_hours=5)
    simulate(site, study, "P004", range(3, 60), drift=-0.2, quiet_hours=49)
    site.enrol(study, "P005")
    site.withdraw(site.enrol(study, "P006"))
    page.goto(f"/studies/{study.id}")
    page.screenshot(path=tmp_path / "study.png", full_page=True)

    expect(page.locator(".tiles b")).to_have_text(["1", "1", "5"])
    expect(page.locator(".people tbody bdi")).to_have_text(["P004", "P001", "P002", "P003", "P005"])
    expect(page.locator(".badge")).to_have_text(["stopped", "active", "active", "active", "never connected"])
    expect(page.locator(".gaps b")).to_have_text(["2", "0", "5", "0", "0"])
    expect(row_of(page, "P002").locator("rect.missing")).to_have_count(5)
    expect(row_of(page, "P001").locator(".gaps")).to_contain_text("no speech on 3 days")
    expect(row_of(page, "P003").locator(".point")).to_have_count(0)
    assert row_of(page, "P003").locator(".band").count() in (12, 13)

    # Where the browser draws each point gives back its day and its exported score.
    chart = row_of(page, "P001").locator("svg.scores")
    box = chart.bounding_box()
    points = np.array(chart.locator(".point").evaluate_all(CENTRES))
    scores = [row["score"] for row in site.export(study.id) if row["pseudonym"] == "P001"]
    days = [day for day, score in enumerate(scores) if score]
    np.testing.assert_allclose((points[:, 0] - box["x"]) / box["width"] * 90 - 0.5, days, atol=0.1)
    np.testing.assert_allclose(
        1 - (points[:, 1] - box["y"]) / box["height"], [float(scores[day]) for day in days], atol=0.01
    )

    page.get_by_role("link", name="30 days").click()
    expect(row_of(page, "P002").locator(".gaps")).to_contain_text("4 of 29")
    page.emulate_media(color_scheme="dark")
    assert fits_a_phone(page, tmp_path / "dark")
    for name in ("P003", "Arms"):
        follow(page, name)
        assert fits_a_phone(page, tmp_path / name)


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


def test_a_coordinator_finds_who_needs_a_call_in_the_demo(browser, tmp_path, one_day):
    with (
        serving(tmp_path, free_port(), "--demo") as http,
        browser.new_page(base_url=str(http.base_url)) as page,
    ):
        log = (tmp_path / "server.log").read_text()
        page.set_default_timeout(PATIENCE_MS)
        page.goto("/")
        page.get_by_label("Name").fill("demo")
        page.get_by_label("Password").fill(re.search("password (.+)", log)[1])
        press(page, "Sign in")
        follow(page, "simulated participants")
        assert fits_a_phone(page, tmp_path / "study")
        expect(page.locator("#chance")).to_contain_text("would by chance")
        follow(page, "Stopped")
        stopped = [
            "paused",
            "stopped",
            "no permission",
            "muted microphone",
            "heartbeats only",
            "never connected",
        ]
        for number, state in zip((8, 14, 21, 28, 31, 36), stopped, strict=True):
            expect(row_of(page, f"Simulated-{number} needs a call").locator(".badge")).to_have_text(state)

        follow(page, "Need a call")
        calls = int(page.locator("#call").inner_text())
        page.get_by_label("Search").fill("TREATMENT ated-11")
        press(page, "Find")
        flag = page.locator(".people .lasting details").first
        expect(flag.locator("summary")).to_contain_text(re.compile(r"Worse\s.*hoarser.*since", re.S))
        expect(flag.locator(".up").first).to_be_hidden()
        flag.locator("summary").click()
        expect(flag.locator(".up").first).to_be_visible()
        follow(page, "Simulated-11")
        expect(page.locator(".charts figure").first.locator(".chip")).to_be_visible()
        assert page.locator(".charts figure .conditions").first.get_attribute("d").count("M") in range(2, 8)
        assert fits_a_phone(page, tmp_path / "person")
        page.get_by_label("Note").fill(MARKUP)
        other = page.locator("#task .pills [aria-current=false]").first.inner_text()
        page.get_by_role("link", name=other).click()
        expect(page.locator("#task .pills [aria-current=true]")).to_have_text(other)
        press(page, "Acknowledge")
        expect(page.locator(".written")).to_have_text(MARKUP)
        follow(page, "Participants")
        expect(page.locator("#call")).to_have_text(str(calls - 1))
        expect(row_of(page, "Simulated-11")).to_contain_text("acknowledged")
        follow(page, "Done, last 4 weeks")
        shares = [int(text[:-1]) for text in page.locator(".adherence b").all_inner_texts()]
        assert shares == sorted(shares) and shares[0] < shares[-1]
        follow(page, "Improved")
        follow(page, "Simulated-5")
        expect(page.locator("#notes h2")).to_have_text("Notes")
        expect(page.locator(".endpoint .course").first).to_contain_text("It rose, and levelled off")
        voice, score = (page.locator(f"{one} svg").first.bounding_box() for one in (".endpoint", ".clinical"))
        assert (voice["x"], voice["width"]) == (score["x"], score["width"])
        follow(page, "Scores")
        (tmp_path / "scores.csv").write_text("record_id,gose_date,gose\nSimulated-5,2026-12-01,6\n")
        page.get_by_label("A CSV file").set_input_files(tmp_path / "scores.csv")
        press(page, "Import the scores")
        expect(page.get_by_role("status")).to_contain_text("1 new value")
        assert fits_a_phone(page, tmp_path / "scores")
        follow(page, "Arms")
        expect(page.locator(".compared").first).to_contain_text("treatment minus control: +")
        expect(page.locator("#arm tbody th")).to_have_text(["control", "treatment", "Not given"])
        assert fits_a_phone(page, tmp_path / "arms")
    assert not Path(re.search("Serving (.+) at", log)[1]).parent.exists()
    assert not list(tmp_path.glob("privsdk*"))


def test_a_large_study_has_pages(sqlite_site):
    alice, study = sqlite_site.sign_in(), sqlite_site.add_study()
    for number in range(51):
        sqlite_site.enrol(study, f"P{number:02}")
    first, second = (alice.get(f"/studies/{study.id}?page={number}").text for number in (1, 2))
    assert (first.count("<bdi>"), second.count("<bdi>")) == (50, 1) and "<bdi>P50" in second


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
