"""A sealed model of rank 2 with five levels, and the fixtures that the Java tests read too."""

import atexit
import json
import socket
from pathlib import Path

import numpy as np

from privsdk._core.features import Features, Meta, Settings
from privsdk._core.model import load_model
from privsdk._protocol.link import parse_link
from privsdk._protocol.record import parse_record

FIXTURES = Path(__file__).parent / "fixtures" / "version-1"
MODEL = load_model(FIXTURES / "model")
CARD = MODEL.card
LINK = (FIXTURES / "link.txt").read_text("utf-8").strip()
DAY = 86_400
START = 1_767_225_600
# A port that is ours and refuses every connection, since joining asks the server for its description.
_PORT = socket.socket()
_PORT.bind(("127.0.0.1", 0))
atexit.register(_PORT.close)
OFFLINE = f"http://127.0.0.1:{_PORT.getsockname()[1]}"


def lines(name):
    return [json.loads(line) for line in (FIXTURES / name).read_text("utf-8").splitlines()]


CASES = {case["name"]: case for case in lines("records.jsonl")}


def vectors(levels, card=CARD):
    sealing = card.sealing
    code = (np.reshape(levels, (-1, sealing.rank)) - (sealing.levels - 1) / 2) * sealing.step
    return (code @ np.array(sealing.basis)).astype(np.float32)


def features(levels, card=CARD, reason="no speech", vad="auto", first=0):
    rows = vectors(levels, card)
    meta = Meta(
        model_id=card.id,
        model_hash=card.hash,
        settings=Settings(vad=vad),
        input_sample_rate=16_000,
        windows=len(rows),
        seconds_heard=60,
        seconds_speech=len(rows) * 0.19,
        reason=None if len(rows) else reason,
        warnings=(),
    )
    return Features(rows, (first + np.arange(len(rows))) * 0.19, meta)


def speech(windows=10, level=4, **options):
    return features(np.full((windows, 2), level), **options)


def link(level="unordered", epsilon=None, budget=None, **fields):
    noise = {"epsilon": epsilon, "budget": budget, "period": epsilon and DAY}
    fields = {"level": "pooled" if epsilon else level, "server": OFFLINE} | noise | fields
    return parse_link(LINK).model_copy(update=fields).format()


def queued(device):
    return [parse_record(text) for text in device.queue.batch(10_000, 10**9).values()]


class Clock:
    def __init__(self):
        self.now = START + 9 * 3600
        self.sleeps = []

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds
