"""The participant's page in Chromium: the bytes of a first visit, and the wait after a task of 30 s.

    npm run build --prefix web && python benchmarks/page.py

It takes over three minutes, as it records in real time. DevTools slows only a page's main thread. So the
worker is slowed here too: before each answer it spins for three times as long as the answer took.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile
import soxr
from _common import EXAMPLE, describe_machine
from playwright.sync_api import Page, sync_playwright

PRIVSDK = [sys.executable, "-m", "privsdk"]
TO_CONSENT = ["Continue"] * 4
SLOWDOWNS = (1, 4, 4, 4)
SLOW_WORKER = """() => {
  const { addEventListener: listen, postMessage: post } = MessagePort.prototype;
  const reply = self.postMessage;
  let began;
  const begin = () => (began = performance.now());
  const slowly = (send) => function (...message) {
    const until = began + self.slowdown * (performance.now() - began);
    while (performance.now() < until);
    self.busy += performance.now() - began;
    send.apply(this, message);
  };
  Object.assign(self, { slowdown: 1, busy: 0 });
  self.addEventListener("message", begin, true);
  self.postMessage = slowly(reply);
  MessagePort.prototype.postMessage = slowly(post);
  MessagePort.prototype.addEventListener = function (...listener) {
    listen.call(this, "message", begin);
    listen.apply(this, listener);
  };
}"""
# Playwright's clock would also replace the timers, and the stopwatch that is read here.
NEXT_DAY = """() => {
  const later = Date.now() + 86_400_000 - performance.now();
  window.Date = class extends Date {
    static now = () => Math.round(later + performance.now());
    constructor(moment = Date.now()) { super(moment); }
  };
  document.dispatchEvent(new Event("visibilitychange"));
}"""
WATCH_SCREENS = """() => {
  window.shown = {};
  const note = () => (shown[document.querySelector("h1").textContent] ??= performance.now());
  new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
}"""


class Relay:
    """Counts every byte that the server sends, to the page, its worker or its service worker."""

    def __init__(self, server_port: int) -> None:
        self.bytes = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, args=(server_port,), daemon=True).start()

    def _accept(self, server_port: int) -> None:
        while True:
            browser, _ = self._listener.accept()
            server = socket.create_connection(("127.0.0.1", server_port))
            for ends in ((browser, server, False), (server, browser, True)):
                threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source: socket.socket, sink: socket.socket, is_counted: bool) -> None:
        with suppress(OSError):
            while data := source.recv(65_536):
                self.bytes += is_counted * len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def enrol(folder: Path, url: str) -> str:
    def admin(*arguments: str, stdin: str = "") -> str:
        command = [*PRIVSDK, "admin", *arguments]
        return subprocess.check_output(command, cwd=folder, input=stdin, text=True).strip()

    (folder / "tasks.toml").write_text('[[task]]\nkind = "reading"\nseconds = 30\n')
    admin("add-researcher", "r", "--password-stdin", stdin="a long enough password")
    settings = ["--researcher", "r", "--consent", "1", "--level", "change", "--baseline", "3"]
    study = admin("add-study", "Benchmark", *settings, "--tasks", "tasks.toml")
    return admin("enrol", study, "P1", "--url", url)


def tap(page: Page, *labels: str) -> None:
    for label in labels:
        page.get_by_role("button", name=label).click()


def record(page: Page, is_whole: bool) -> float:
    """Return the milliseconds from the task's end to the screen that says that it is saved."""
    tap(page, "Start: Read aloud", "Start recording")
    page.evaluate(WATCH_SCREENS)
    if not is_whole:
        time.sleep(9)
        tap(page, "I have finished")
    page.get_by_text("That is saved").wait_for()
    shown = page.evaluate("shown")
    tap(page, "Continue")
    page.evaluate(NEXT_DAY)
    return shown["Thank you. That is saved."] - shown["Saving"]


def visit(page: Page, link: str, relay: Relay) -> None:
    page.set_default_timeout(60_000)
    page.goto(link)
    tap(page, *TO_CONSENT, "Yes, I agree", "Not now")
    (worker,) = page.workers
    worker.evaluate(SLOW_WORKER)
    record(page, is_whole=False)
    print(f"first visit, to the first upload: {relay.bytes / 1e6:.2f} MB")
    for _ in range(2):
        record(page, is_whole=False)
    devtools = page.context.new_cdp_session(page)
    for slowdown in SLOWDOWNS:
        devtools.send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
        worker.evaluate("(slowdown) => void Object.assign(self, { slowdown, busy: 0 })", slowdown)
        wait, busy = record(page, is_whole=True), worker.evaluate("busy")
        print(f"slowed {slowdown} times: result after {wait:.0f} ms; worker busy for {busy / 1000:.1f} s")


def main() -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    print(f"{describe_machine()}, load {os.getloadavg()[0]:.1f}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, relay = Path(name), Relay(port)
        speech, rate = soundfile.read(EXAMPLE)
        soundfile.write(folder / "microphone.wav", soxr.resample(np.tile(speech, 8), rate, 48_000), 48_000)
        link = enrol(folder, relay.url)
        flags = [
            "--disable-gpu",
            "--use-fake-device-for-media-stream",
            f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}",
        ]
        command = [*PRIVSDK, "serve", "--port", str(port), "--url", relay.url]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                    time.sleep(0.1)
                # A profile on disk, since a private window's cache is too small for the runtime.
                context = playwright.chromium.launch_persistent_context(
                    folder / "profile",
                    executable_path=shutil.which("chromium"),
                    args=flags,
                    permissions=["microphone"],
                )
                visit(context.new_page(), link, relay)
                context.close()
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
