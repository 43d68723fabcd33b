"""Upload while client and server are killed at random moments, and print what became of the records, as JSON.

Both are the real ones. They are forked from this process, so that a restart does not wait for imports.
"""

import argparse
import gc
import importlib
import json
import multiprocessing
import random
import secrets
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import sqlalchemy as sa

from privsdk._commands.main import main as privsdk
from privsdk._core.model import load_model
from privsdk._device.device import Device
from privsdk._device.upload import upload
from privsdk._protocol.levels import RecordMaker
from privsdk_server._api import ingest, routes
from privsdk_server._commands import serving  # noqa: F401
from privsdk_server._store.database import open_database
from privsdk_server._store.schema import records
from privsdk_server._studies import accounts
from privsdk_server._studies.links import enrol, issue_link
from privsdk_server._studies.settings import parse_settings
from privsdk_server._studies.study import add_study, find_study

FORK = multiprocessing.get_context("fork")


def note(path, ids):
    # A kill can cut a line short, so each starts on a line of its own.
    with path.open("a") as file:
        file.write("".join(f"\n{key}" for key in ids))


def noted(path):
    return {line for line in path.read_text().split() if len(line) == 32} if path.exists() else set()


def run_client(folder, total, batch):
    """Queue and upload until `total` records were queued and the queue is empty."""
    with Device(folder) as device:
        maker, sealing = RecordMaker(device.recorder.model.card), device.recorder.model.card.sealing
        queued = len(noted(folder / "queued"))
        while True:
            count = min(total - queued, random.randint(1, 6 * batch))
            made = [
                maker.unordered(maker.rng.integers(sealing.levels, size=(20, sealing.rank)))
                for _ in range(count)
            ]
            with device.transaction():
                for record in made:
                    device.queue.put(record)
            note(folder / "queued", [record.id for record in made])
            queued += count
            upload(
                device,
                batch=random.randint(1, batch),
                attempts=3000,
                sleep=lambda _seconds: time.sleep(0.02),
                on_ack=lambda ids: note(folder / "acknowledged", ids),
            )
            if queued >= total:
                return


def run_server(folder, location, port, planted):
    def acknowledge_first(results, bearer, body, state):
        threading.Timer(1, ingest.ingest, (results, bearer, body, state)).start()
        return ingest.Receipt(stored=len(json.loads(body)["records"]), duplicates=0)

    def note_duplicates(*arguments):
        receipt = ingest.ingest(*arguments)
        note(folder / "resent", [secrets.token_hex(16) for _ in range(receipt.duplicates)])
        return receipt

    routes.ingest = acknowledge_first if planted else note_duplicates
    sys.stdout = (folder / "server.log").open("a")
    flags = ["--database", location, "--withdrawals", folder / "withdrawals", "--uploads-per-minute", 10**6]
    privsdk(["serve", "--port", str(port), *map(str, flags)])


def prepare(folder, location, port):
    with open_database(location, create=True) as database, database.write() as connection:
        researcher = accounts.add_researcher(connection, "alice", "a long enough password")
        settings = parse_settings(name="Chaos", consent="1", level="unordered")
        study = find_study(connection, add_study(connection, researcher, settings, load_model()), None)
        link = issue_link(connection, study, enrol(connection, study, "P1"), f"http://127.0.0.1:{port}")
    with Device(folder) as device:
        device.enrol(link.format())


def start(target, *arguments):
    process = FORK.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def count_acknowledged(folder):
    path = folder / "acknowledged"
    return path.stat().st_size // 33 if path.exists() else 0


def run(folder, location, total, kills, batch, planted):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    start(prepare, folder, location, port).join()
    recipes = {
        "client": (run_client, folder, total, batch),
        "server": (run_server, folder, location, port, planted),
    }
    running = {name: start(*recipe) for name, recipe in recipes.items()}
    rng, killed = random.Random(0), Counter()
    try:
        # Kills follow progress and not the clock, so a slow machine gets as many.
        for mark in sorted(rng.sample(range(1, total * 9 // 10), kills)):
            while count_acknowledged(folder) < mark and all(one.is_alive() for one in running.values()):
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 0.05))
            for name in rng.choice([["client"], ["server"], ["client", "server"]]):
                killed[name] += running[name].is_alive()
                running[name].kill()
                running[name].join()
                running[name] = start(*recipes[name])
        while running["client"].is_alive() and running["server"].is_alive():
            running["client"].join(0.1)
    finally:
        for process in running.values():
            process.kill()
            process.join()
    with open_database(location) as database, database.read() as connection:
        stored = Counter(connection.scalars(sa.select(records.c.id)))
    queued, acknowledged = noted(folder / "queued"), noted(folder / "acknowledged")
    with Device(folder) as device:
        left = device.status().queued + device.status().rejected
    return {
        "queued": len(queued),
        "acknowledged": len(acknowledged),
        "client kills": killed["client"],
        "server kills": killed["server"],
        "resent after being stored": len(noted(folder / "resent")),
        "left on the device": left,
        "queued and lost": len(queued - stored.keys()),
        "acknowledged and lost": len(acknowledged - stored.keys()),
        "stored twice": stored.total() - len(stored),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", help="an empty one")
    parser.add_argument("--records", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--batch", type=int, default=100, help="the largest")
    parser.add_argument("--plant-bug", action="store_true", help="acknowledge before storing")
    options = parser.parse_args()
    # Each child would import these anew. ONNX Runtime comes after privsdk, which switches its telemetry off.
    for name in ("onnxruntime", "psycopg", "httpcore", "uvicorn.protocols.http.auto"):
        importlib.import_module(name)
    # Or each child would copy every page of this process at its first collection.
    gc.freeze()
    with tempfile.TemporaryDirectory() as scratch:
        print(
            json.dumps(
                run(
                    Path(scratch),
                    options.database,
                    options.records,
                    options.kills,
                    options.batch,
                    options.plant_bug,
                )
            )
        )
