"""Chromium as a participant's phone, whose microphone plays a file."""

import os
import shutil
from pathlib import Path

import numpy as np
import soundfile
import soxr
from playwright.sync_api import expect

from privsdk._audio.file import read_audio

WEB = Path(__file__).parents[2]
HELLO = read_audio(WEB.parent / "examples" / "hello.wav")
PATIENCE_MS = 120_000
ANDROID = "Mozilla/5.0 (Linux; Android 14) Chrome/140.0 Mobile"
WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
STORAGE = """async () => {
  const result = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const stores = {};
  for (const { name } of await indexedDB.databases()) {
    const database = await result(indexedDB.open(name));
    for (const store of database.objectStoreNames) {
      const read = database.transaction(store).objectStore(store);
      const rows = await result(store === "files" ? read.getAllKeys() : read.getAll());
      stores[`${name}/${store}`] = JSON.stringify(rows);
    }
    database.close();
  }
  const cached = [];
  for (const name of await caches.keys()) cached.push(...(await (await caches.open(name)).keys()));
  const files = await Array.fromAsync((await navigator.storage.getDirectory()).keys());
  const rest = [...Object.keys(localStorage), ...Object.keys(sessionStorage), ...files, document.cookie];
  return { stores, cached: cached.map(({ url }) => url), rest: rest.join("") };
}"""


def write_speech(path, repeats=2):
    """The file starts anew with each recording. Its first three seconds, the countdown, are a quiet room."""
    samples = soxr.resample(np.concatenate([np.zeros(3 * 16_000), np.tile(HELLO, repeats)]), 16_000, 48_000)
    samples += np.random.default_rng(0).normal(0, 3e-4, len(samples))
    soundfile.write(path, samples, 48_000)
    return path


def launch(playwright, microphone):
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
    ]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


class Phone:
    """Notes every request of the page and its workers, and every script error or breach of its policy."""

    def __init__(self, browser, permissions=("microphone",), **options):
        expect.set_options(timeout=PATIENCE_MS)
        options = {
            "viewport": {"width": 360, "height": 700},
            "locale": "en-GB",
            "reduced_motion": "reduce",
        } | options
        self.context = browser.new_context(permissions=permissions, has_touch=True, **options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.requests, self.faults = [], []
        self.context.on("request", lambda request: self.requests.append(request))
        self.context.on("weberror", lambda error: self.faults.append(error.error))
        self.context.on("console", self._note)
        self.page = self.context.new_page()

    def _note(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def open(self, address):
        self.page.goto("about:blank")
        self.page.goto(address)

    def tap(self, *labels):
        for label in labels:
            self.page.get_by_role("button", name=label).click()

    def reads(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def shows(self, title):
        expect(self.page.get_by_role("heading", level=1)).to_contain_text(title)

    def inspect(self, title):
        """Wait for a screen, and check it with axe, for its width and for its targets' sizes."""
        self.shows(title)
        page = self.page
        if not page.evaluate("'axe' in window"):
            page.evaluate((WEB / "node_modules/axe-core/axe.min.js").read_text("utf-8"))
        found = page.evaluate(
            "async (tags) => (await axe.run({ runOnly: tags, preload: false })).violations", WCAG
        )
        assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        heights = page.locator("button, a, input").evaluate_all("all => all.map(each => each.offsetHeight)")
        assert min(heights, default=60) >= 60
        self.photograph(title)

    def photograph(self, name):
        if folder := os.environ.get("PRIVSDK_SCREENSHOTS"):
            number = len(list(Path(folder).glob("*.png")))
            self.page.screenshot(path=Path(folder, f"{number:02} {name}.png"), full_page=False)

    def agree(self):
        self.shows("What stays")
        self.tap("Continue")
        self.shows("What the study receives")
        self.tap("Continue")
        self.shows("What you will do")
        self.tap("Continue", "Yes, I agree")
        self.shows("Check the microphone")
        self.tap("Not now")

    def join(self, link):
        self.open(link.format())
        self.tap("Continue")
        self.agree()

    def record(self, task):
        self.tap(f"Start: {task}", "Start recording")
        self.shows("That is saved")
        self.tap("Continue")

    def hide(self):
        """Send what a browser does when the screen locks."""
        self.page.evaluate(
            """Object.defineProperty(document, "hidden", { value: true, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
            delete document.hidden;"""
        )

    def box(self, label):
        return self.page.get_by_role("button", name=label).bounding_box()

    def reconnect(self):
        self.context.set_offline(False)
        # DevTools does not send this to a page that was loaded offline.
        self.page.evaluate("dispatchEvent(new Event('online'))")

    def storage(self):
        return self.page.evaluate(STORAGE)

    def devtools(self, method, **parameters):
        return self.context.new_cdp_session(self.page).send(method, parameters)
