"""The pages in Chromium. Screenshots are left in pytest's temporary folder."""

import re
import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from ..world import DAY, PASSWORD
from .browsing import PATIENCE_MS, press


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


@pytest.fixture
def one_day():
    """Keep midnight out of a test that counts days."""
    if (left := DAY - time.time() % DAY) < 60:
        time.sleep(left)
