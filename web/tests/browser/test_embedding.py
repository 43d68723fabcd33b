"""The library in another site's page."""

import json
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect
from tests.server.world import free_port, serving

from privsdk import measure

from .phone import HELLO, WEB

ASK = """(address) => fetch(address, {
  method: "POST",
  headers: { Authorization: "Bearer none", "Privsdk-State": "active", "Content-Type": "application/json" },
}).then((answer) => answer.status, () => "blocked")"""


@pytest.fixture(scope="module")
def example(serve_folder):
    subprocess.run(["npm", "exec", "--no", "vite", "build", "example"], cwd=WEB, check=True)
    return serve_folder(WEB / "build" / "example")


def test_the_example_of_the_manual_measures_the_microphone(example, new_phone):
    assert (WEB / "example" / "main.ts").read_text("utf-8") in (
        WEB.parent / "docs/reference" / "web.md"
    ).read_text("utf-8")
    phone = new_phone()
    phone.open(example)
    phone.page.wait_for_function("() => document.querySelector('button').onclick")
    phone.tap("Measure")
    output = phone.page.locator("output")
    expect(output).to_contain_text("pitch")
    expected = measure(np.tile(HELLO, 2)[: 7 * 16_000], 16_000, task="reading").values["pitch"]
    assert json.loads(output.inner_text())["values"]["pitch"] == pytest.approx(expected, rel=0.05)


def test_only_an_allowed_origin_reaches_the_server(example, new_phone, site, tmp_path):
    phone = new_phone()
    phone.open(f"{example}/assets/")
    with serving(tmp_path, free_port(), "--allow-origin", example) as http:
        assert phone.page.evaluate(ASK, str(http.base_url.join("/v1/records"))) == 401
    assert phone.page.evaluate(ASK, f"{site.url}/v1/records") == "blocked"
    assert "CORS" in phone.faults.pop()
