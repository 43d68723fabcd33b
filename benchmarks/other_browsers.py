"""Take the participant's page from a link to an exported row in Firefox or WebKitGTK, with Selenium.

The browser plays the example sentence to itself in place of a microphone, and needs a sound server for it.
"""

import argparse
import base64
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from _common import EXAMPLE
from page import PRIVSDK, TO_CONSENT, enrol
from selenium import webdriver
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.expected_conditions import visibility_of_any_elements_located
from selenium.webdriver.support.wait import WebDriverWait

from privsdk._tables import read_table

# The page ignores a tap on what has just appeared.
_PAUSE_SECONDS = 1.5
# On the prototype, since WebKit forgets what is set on `navigator.mediaDevices` when it collects garbage.
PLAY_AS_MICROPHONE = """
const bytes = Uint8Array.from(atob(arguments[0]), (letter) => letter.charCodeAt(0));
MediaDevices.prototype.getUserMedia = async () => {
  const context = (window.player = new AudioContext());
  const buffer = await context.decodeAudioData(bytes.slice().buffer);
  const source = new AudioBufferSourceNode(context, { buffer, loop: true });
  source.start();
  return source.connect(context.createMediaStreamDestination()).stream;
};"""


def open_browser(name: str) -> WebDriver:
    if name == "webkit":
        webkit = webdriver.WebKitGTKOptions()
        webkit.binary_location = str(next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser")))
        webkit.add_argument("--automation")
        return webdriver.WebKitGTK(webkit, webdriver.WebKitGTKService(shutil.which("WebKitWebDriver")))
    firefox = webdriver.FirefoxOptions()
    firefox.binary_location = shutil.which("firefox-esr") or ""
    firefox.add_argument("--headless")
    return webdriver.Firefox(firefox, webdriver.FirefoxService(shutil.which("geckodriver")))


def wait_for(browser: WebDriver, label: str) -> WebElement:
    buttons = ("xpath", f"//button[starts-with(normalize-space(), '{label}')]")
    return WebDriverWait(browser, 120, 0.1).until(visibility_of_any_elements_located(buttons))[0]


def tap(browser: WebDriver, *labels: str) -> None:
    for label in labels:
        button = wait_for(browser, label)
        time.sleep(_PAUSE_SECONDS)
        button.click()


def take_part(browser: WebDriver, link: str) -> None:
    opened = time.monotonic()
    browser.get(link)
    browser.execute_script(PLAY_AS_MICROPHONE, base64.b64encode(EXAMPLE.read_bytes()).decode())
    try:
        # The runtime starts behind the first screens, and the page asks for consent once it is ready.
        tap(browser, *TO_CONSENT)
        wait_for(browser, "Yes, I agree")
        waited, pauses = time.monotonic() - opened, len(TO_CONSENT) * _PAUSE_SECONDS
        print(f"Runtime ready within {waited:.0f} s of opening the link. The taps alone take {pauses} s.")
        tap(browser, "Yes, I agree", "Not now", "Start: Read aloud", "Start recording")
        time.sleep(15)
        tap(browser, "I have finished", "Continue")
        time.sleep(3)
    finally:
        print(browser.capabilities["browserVersion"], browser.find_element("tag name", "body").text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("browser", choices=["firefox", "webkit"])
    name = parser.parse_args().browser
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        link = enrol(Path(folder), f"http://127.0.0.1:{port}")
        with subprocess.Popen([*PRIVSDK, "serve", "--port", str(port)], cwd=folder) as server:
            try:
                while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                    time.sleep(0.1)
                with open_browser(name) as browser:
                    take_part(browser, link)
            finally:
                server.terminate()
        study = link.partition("study=")[2].partition("&")[0]
        subprocess.run([*PRIVSDK, "admin", "export", study, "-o", "rows.csv"], cwd=folder, check=True)
        ((_, row),) = read_table(Path(folder, "rows.csv"), ["status"])
        print("Exported:", {column: value for column, value in row.items() if value})


if __name__ == "__main__":
    main()
