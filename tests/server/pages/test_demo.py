"""A coordinator's day in `serve --demo`."""

import re
from pathlib import Path

from playwright.sync_api import expect

from ..world import free_port, serving
from .browsing import MARKUP, PATIENCE_MS, fits_a_phone, follow, press, row_of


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
        expect(page.locator("#consent")).to_contain_text("Version demo")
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
