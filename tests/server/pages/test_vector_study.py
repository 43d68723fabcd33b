"""A study of vectors, from its model to a withdrawal, and its charts."""

import shutil
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from privsdk._protocol.link import parse_link
from privsdk_server._store.schema import participants, studies
from privsdk_server._web import join

from ..world import DAY, MODEL, read_csv, record, speech
from .browsing import MARKUP, fits_a_phone, follow, press, row_of

CENTRES = "all => all.map(e => e.getBoundingClientRect()).map(r => [r.x + r.width / 2, r.y + r.height / 2])"


def own_model(folder):
    shutil.copytree(MODEL.folder, folder)
    (folder / "model.json").write_text(MODEL.card.model_copy(update={"id": "own-1"}).model_dump_json())
    return folder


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
