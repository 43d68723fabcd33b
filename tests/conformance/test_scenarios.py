"""Run the scenarios that README.md describes."""

import json
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest

from privsdk import Features, PrivsdkError, Session
from privsdk._core import load_measures, load_model
from privsdk._core.features import Meta, Settings
from privsdk._device import fetch, upload
from privsdk._device.clock import midnight
from privsdk._device.device import Device
from privsdk._protocol.link import parse_link
from privsdk._vectors import background

FOLDER = Path(__file__).parent
GIVEN = json.loads((FOLDER / "given" / "defaults.json").read_text("utf-8"))
SCENARIOS = [
    scenario
    for path in sorted(FOLDER.glob("*.json"))
    for scenario in json.loads(path.read_text("utf-8"))
    if "microphone" not in scenario.get("needs", [])
]
EVENTS = ("join", "withdraw", "stop", "session", "listen", "killed", "windows", "limit", "upload")
DETAILS = ("pitch", "reason", "redo", "made_with", "noisy")


def with_tasks(fields):
    return fields | {"tasks": [GIVEN["tasks"][key] for key in fields["tasks"]]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        description = with_tasks(self.server.description)
        moves = [with_tasks(move) for move in description.get("moves", [])]
        for move in moves:
            move["hash"] = move.get("hash") or load_measures(move["model"]).card.hash
        self.answer("study", 200, description | ({"moves": moves} if moves else {}))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if (route := self.path.rpartition("/")[2]) != "consent":
            self.server.tokens.add(self.headers["Authorization"][-1])
        if route != "records":
            return self.answer(route, 204, None)
        records = json.loads(body)["records"]
        kind = f"records {len(records)}" if records else "heartbeat"
        self.answer(kind, 200, {"stored": len(records), "duplicates": 0}, records)

    def answer(self, kind, status, body, records=()):
        self.server.takes_cached |= "no-cache" not in self.headers.get("Cache-Control", "")
        keys = ("all", f"token {self.headers['Authorization'][-1]}", kind)
        if name := next(filter(None, map(self.server.answers.get, keys)), None):
            status, body = GIVEN["answers"][name].values()
        else:
            self.server.sent += records
            self.server.told += [kind] * (kind in ("consent", "stop"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.now)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.description, server.answers, server.takes_cached = dict(GIVEN["description"]), {}, False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def zone():
    if not hasattr(time, "tzset"):
        pytest.skip("needs POSIX time zones")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "NZDT-13")
        time.tzset()
        yield
    time.tzset()


def link(server, changes):
    fields = GIVEN["link"] | changes
    follows_change = fields["level"] == "change"
    card = (load_measures if follows_change else load_model)(fields["model"]).card
    fields |= {"v": 1 + follows_change, "hash": card.hash, "token": fields["token"] * 43}
    return parse_link(f"http://127.0.0.1:{server.server_port}/join#{urlencode(fields)}")


def session(device, step):
    card, given = load_measures(step.get("made_with", device.measures_id)).card, GIVEN["session"]
    kinds = {task["name"]: task["kind"] for task in GIVEN["tasks"].values()}
    varied = {
        "task": kinds.get(step.get("session"), "speech"),
        "values": {name: given["values"].get(name) for name in card.names}
        | {"pitch": step.get("pitch", 100)},
        "conditions": {name: given["conditions"].get(name) for name in card.conditions},
        "reason": step.get("reason"),
        "measures_id": card.id,
    }
    return Session(**given | varied | {"warnings": ()})


def features(card, windows, is_noisy):
    meta = Meta(
        model_id=card.id,
        model_hash=card.hash,
        settings=Settings(vad="auto"),
        input_sample_rate=16_000,
        windows=windows,
        seconds_heard=windows * 0.19,
        seconds_speech=windows * 0.19,
        reason=None,
        warnings=(background.WARNING,) * is_noisy,
    )
    return Features(np.zeros((windows, 896), np.float32), np.arange(windows) * 0.19, meta)


def act(device, server, step):
    match step:
        case {"join": changes}:
            fetch.join(device, link(server, changes).format())
        case {"withdraw": changes}:
            upload.withdraw(device, attempts=1, link=link(server, changes) if changes else None)
        case {"stop": _}:
            upload.stop(device, attempts=1)
        case {"session": task}:
            device.add(session(device, step), task, redo="redo" in step)
        case {"listen": _}:
            device.voice.for_listening()
        case {"killed": _}:
            draft = device.recorder.begin_listening(server.now, midnight(device.today, 1))
            device.recorder.save_listening(draft, session(device, step))
        case {"windows": windows}:
            device.add(features(device.recorder.model.card, windows, "noisy" in step))
            device.flush()
        case {"limit": limit}:
            device.queue.max_bytes = limit
        case {"upload": _}:
            upload.upload(device, attempts=1)


def observe(device, server, baselines):
    for record in server.sent:
        if "baseline" in record:
            record["baseline"] = baselines.setdefault(record["baseline"], chr(ord("A") + len(baselines)))
    return {
        "due": [task.name for task in device.status().tasks if task.due],
        "queued": len(device.queue.ids()),
        "spent": device.ledger.spent,
        "enrolled": device.is_enrolled,
        "stopped": device.has_stopped,
        "filled": {task.name: task.filled for task in device.status().tasks},
        "told": server.told,
        "sent": server.sent,
        "tokens": sorted(server.tokens),
    }


def named(found, expected):
    """Return what `found` has under the names in `expected`."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {name: named(found.get(name), part) for name, part in expected.items()}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(named, found, expected))
    return found


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_scenario(scenario, server, tmp_path):
    on, baselines = "2026-03-02", {}
    for step in scenario["steps"]:
        assert set(step) <= {"on", "edit", "answers", *EVENTS, *DETAILS, "refused", "expect"}
        on = step.get("on", on)
        server.now = datetime.fromisoformat(on if "T" in on else f"{on}T09:00").timestamp()
        server.description |= step.get("edit", {})
        server.answers = step.get("answers", server.answers)
        server.sent, server.tokens, server.told = [], set(), []
        with Device(tmp_path, lambda: server.now) as device:
            if "refused" in step:
                with pytest.raises(PrivsdkError) as refusal:
                    act(device, server, step)
                assert step["refused"] in str(refusal.value), step
            else:
                act(device, server, step)
            expected = step.get("expect", {})
            assert named(observe(device, server, baselines), expected) == expected, step
    assert not server.takes_cached
