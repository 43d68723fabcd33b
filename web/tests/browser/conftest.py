import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright
from tests.server.world import Site

from .phone import Phone, launch, write_speech


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def browser(playwright, tmp_path_factory):
    return launch(playwright, write_speech(tmp_path_factory.mktemp("browser") / "microphone.wav"))


@pytest.fixture(scope="module")
def serve_folder():
    with ExitStack() as servers:

        def serve(folder):
            handler = partial(SimpleHTTPRequestHandler, directory=folder)
            server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            servers.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield serve


@pytest.fixture
def site(tmp_path):
    with Site(str(tmp_path / "study.db"), tmp_path / "withdrawals") as site:
        yield site


@pytest.fixture
def new_phone(browser):
    phones = []

    def create(**options):
        phones.append(Phone(browser, **options))
        return phones[-1]

    yield create
    for phone in phones:
        phone.context.close()
        assert phone.faults == []
