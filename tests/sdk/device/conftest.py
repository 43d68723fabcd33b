import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from privsdk._device.device import Device

from .examples import MODEL, Clock, link


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVSDK_FOLDER", str(tmp_path / "device"))
    return tmp_path / "device"


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def restart(folder, clock):
    with ExitStack() as devices:
        yield lambda: devices.enter_context(Device(folder, clock))


@pytest.fixture
def enrolled(restart):
    def enrol(*arguments, **fields):
        device = restart()
        device.enrol(link(*arguments, **fields), str(MODEL.folder))
        return device

    return enrol


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/consent"):
            self.server.agreements.append(json.loads(body))
            return self.answer(204, b"")
        records = json.loads(body)["records"] if body else None
        self.server.requests.append((self.path, self.headers["Authorization"], records))
        self.server.states.append(self.headers["Privsdk-State"])
        answer = self.server.script.pop(0) if self.server.script else None
        answer = answer() if callable(answer) else answer
        if answer == "hang up":
            return
        accepted = (204, b"") if records is None else (200, {"stored": len(records), "duplicates": 0})
        self.answer(*(answer or accepted))

    def do_GET(self):
        self.server.fetched.append((self.path, self.headers["Authorization"]))
        self.answer(*self.server.pages.get(self.path, (404, b"<html>")))

    def answer(self, status, content, *headers):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.clock())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(clock):
    """Gives the answers in its `script`, and then accepts everything. It shares the device's clock.

    A GET is answered from its `pages`.
    """
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.script, server.requests = f"http://127.0.0.1:{server.server_port}", [], []
        server.clock, server.pages, server.fetched, server.states = clock, {}, [], []
        server.agreements = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
