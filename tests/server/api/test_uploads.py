import base64
import json
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pytest

from privsdk._core.errors import PrivsdkError
from privsdk._core.model import Model, load_model
from privsdk._protocol.record import MAX_RECORD_BYTES
from privsdk_server._api.ingest import MAX_BATCH_RECORDS, MAX_BODY_BYTES
from privsdk_server._store.schema import participants, rates, records, tokens

from ..world import MODEL, Site, bearer, record, speech


def test_a_record_is_stored_once_with_the_heads_score(site):
    link, vectors = site.enrol(), speech(40, high=0.8)
    first, second = record(vectors), record()
    assert site.upload(link, first).json() == {"stored": 1, "duplicates": 0}
    reordered = dict(reversed(first.items())) | {"task": None}
    assert site.upload(link, reordered, second, second).json() == {"stored": 1, "duplicates": 2}
    stored = {row.id: row for row in site.rows(records)}
    assert stored.keys() == {first["id"], second["id"]}
    assert json.loads(stored[first["id"]].content) == first
    assert stored[first["id"]].score == pytest.approx(MODEL.score(vectors), abs=1e-6)


def test_a_refusal_lists_each_bad_record_and_stores_nothing(site):
    link, old, good = site.enrol(), record(), record()
    site.upload(link, old)
    pooled = record(level="pooled")
    width = pooled["vectors"]["width"]

    def holding(*values):
        data = base64.b64encode(np.array(values, ">f4").tobytes()).decode()
        return pooled | {"vectors": pooled["vectors"] | {"width": len(values), "data": data}}

    bad = [
        ("unknown_model", record() | {"model_hash": "0" * 64}),
        ("unknown_model", record() | {"model_id": "another-1"}),
        ("invalid_record", holding(*[0] * (width + 1))),
        ("invalid_record", holding(*[np.nan] * width)),
        ("invalid_record", record() | {"speech_seconds": float("nan")}),
        ("invalid_record", record() | {"format_version": 2}),
        ("invalid_record", record() | {"task": "\ud800"}),
        ("invalid_record", record() | {"task": "a\0b"}),
        ("invalid_record", json.dumps(record())),
        ("wrong_settings", record(level="ordered")),
        ("id_conflict", old | {"task": "another"}),
        ("id_conflict", good | {"task": "another"}),
    ]
    body = json.dumps({"records": [good, *(item for _, item in bad), old]})
    answer = site.http.post("/v1/records", content=body, headers=bearer(link))
    assert (answer.status_code, answer.json()["error"]) == (422, "rejected_records")
    listed = [(entry["index"], entry["error"]) for entry in answer.json()["rejected"]]
    assert listed == [(index, error) for index, (error, _) in enumerate(bad, 1)]
    assert site.stored_ids() == [old["id"]]
    assert site.upload(link, good, old).json() == {"stored": 1, "duplicates": 1}


def test_a_study_takes_more_private_records_and_never_less(sqlite_site):
    site = sqlite_site
    noisy = site.enrol(site.add_study(epsilon=2, budget=20))
    assert site.upload(site.enrol(), record(level="pooled"), record(epsilon=50)).status_code == 200
    assert site.upload(noisy, record(epsilon=2), record(epsilon=1, hours=48)).status_code == 200
    weaker = (
        record(level="pooled"),
        record(speech(0), level="pooled"),
        record(epsilon=3),
        record(epsilon=2, hours=1),
    )
    assert [entry["error"] for entry in site.upload(noisy, *weaker).json()["rejected"]] == [
        "wrong_settings"
    ] * 4


def test_bodies_that_are_not_batches(sqlite_site):
    headers = bearer(sqlite_site.enrol())
    for body in (b"", b"[]", b"{}", b'{"records": {}}', b"\xff\xfe\xfd", b"[" * 100_000, b"9" * 100_000):
        answer = sqlite_site.http.post("/v1/records", content=body, headers=headers)
        assert (answer.status_code, answer.json()["error"]) == (400, "invalid_body")


def test_the_limits_of_size_are_exact(sqlite_site):
    site, one = sqlite_site, record()
    link = site.enrol()
    body = json.dumps({"records": [one]}).encode().ljust(MAX_BODY_BYTES)
    for content in (body + b" ", iter([body, b" "])):
        answer = site.http.post("/v1/records", content=content, headers=bearer(link))
        assert (answer.status_code, answer.json()["error"]) == (413, "too_large")
    assert site.upload(link, *[one] * (MAX_BATCH_RECORDS + 1)).status_code == 413
    assert site.stored_ids() == []
    assert site.http.post("/v1/records", content=body, headers=bearer(link)).status_code == 200
    assert site.upload(link, *[one] * MAX_BATCH_RECORDS).status_code == 200


def post(site, link, *texts):
    body = '{"records": [' + ",".join(texts) + "]}"
    return site.http.post("/v1/records", content=body, headers=bearer(link))


def test_the_limit_of_one_record_is_exact_and_counts_no_white_space(sqlite_site):
    link, good = sqlite_site.enrol(), record(task="x")
    room = MAX_RECORD_BYTES - len(json.dumps(good, separators=(",", ":")))
    largest, larger = (good | {"task": "x" * (1 + room + more)} for more in (0, 1))
    answer = post(sqlite_site, link, *map(json.dumps, (largest, good, larger)))
    assert [(entry["index"], "larger" in entry["message"]) for entry in answer.json()["rejected"]] == [
        (0, False),
        (2, True),
    ]
    assert post(sqlite_site, link, json.dumps(good)[:-1].ljust(MAX_RECORD_BYTES) + "}").json()["stored"] == 1


def test_a_deeply_nested_record_is_refused_at_every_depth(sqlite_site):
    link, depths = sqlite_site.enrol(), range(sys.getrecursionlimit() - 40, sys.getrecursionlimit())
    answers = [post(sqlite_site, link, '{"task":' + "[" * depth + "]" * depth + "}") for depth in depths]
    assert {answer.status_code for answer in answers} <= {400, 422}


def test_a_full_batch_with_commas_in_every_task_fits(sqlite_site):
    batch = [record(task="," * 64)] * MAX_BATCH_RECORDS
    assert sqlite_site.upload(sqlite_site.enrol(), *batch).status_code == 200


def test_bloated_bodies_are_refused_in_little_memory(sqlite_site):
    def fields(count):
        return ",".join(f'"{number:x}":0' for number in range(count))

    link, start = sqlite_site.enrol(), json.dumps(record())[:-1]
    for status, texts in [
        (413, [f"{start},{fields(700_000)}}}"]),
        (422, [f"{start},{fields(90_000)}}}"]),
        (422, [f'{start},"noise":{{{fields(90_000)}}}}}']),
        (413, [f"{start},{fields(1400)}}}"] * MAX_BATCH_RECORDS),
        (413, ["[" + "[]," * 2_000_000 + "0]"]),
        (413, ["[" + "{}," * 2_000_000 + "0]"]),
        (400, ['"' + '\\"' * 1_000_000]),
    ]:
        tracemalloc.start()
        answer = post(sqlite_site, link, *texts)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert (answer.status_code, peak < 6 * MAX_BODY_BYTES) == (status, True)


def test_an_empty_batch_is_a_heartbeat(site):
    link = site.enrol()
    assert site.upload(link, {}).status_code == 422
    assert site.rows(participants)[0].heartbeat_at is None
    assert site.upload(link).json() == {"stored": 0, "duplicates": 0}
    assert site.rows(participants)[0].heartbeat_at == pytest.approx(time.time(), abs=120)


def test_workers_share_the_rate_limit_and_withdrawal_is_exempt(engine, new_location, tmp_path):
    location = new_location(engine)
    with Site(location, tmp_path / "w", 3) as one, Site(location, tmp_path / "w", 3) as other:
        link, neighbour = one.enrol(), one.enrol()
        answers = [worker.upload(link, record()) for worker in (one, other, one, other)]
        assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
        assert 1 <= int(answers[-1].headers["Retry-After"]) <= 60
        assert one.upload(neighbour).status_code == 200
        with one.database.write() as connection:
            connection.execute(rates.update().values(since=rates.c.since - 60))
        assert [one.upload(link).status_code for _ in range(4)] == [200, 200, 200, 429]
        assert one.withdraw(link).status_code == 204


def test_the_same_batch_from_many_threads_is_stored_once(site):
    link, batch = site.enrol(), [record() for _ in range(20)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda turn: site.upload(link, *batch[turn:], *batch[:turn]).json(), range(16))
        )
    assert sum(answer["stored"] for answer in answers) == 20
    assert site.stored_ids() == sorted(item["id"] for item in batch)


def test_one_participants_id_tells_nothing_about_anothers(site):
    item = record()
    for task in ("one", "other"):
        assert site.upload(site.enrol(), item | {"task": task}).json()["stored"] == 1


def test_a_token_is_stored_hashed_and_needed(site):
    link = site.enrol()
    assert link.token not in str(site.rows(tokens))
    for header in ("", "Bearer", f"Basic {link.token}", f"Bearer {site.rows(tokens)[0].hash}"):
        for route in ("records", "withdrawal"):
            answer = site.http.post(f"/v1/{route}", json={"records": []}, headers={"Authorization": header})
            assert (answer.status_code, answer.json()["error"]) == (401, "invalid_token")


def test_a_model_that_is_not_sealed(sqlite_site):
    paper = load_model("paper")
    link, vectors = sqlite_site.enrol(sqlite_site.add_study(model=paper)), speech(card=paper.card)
    assert sqlite_site.upload(link, record(vectors, card=paper.card)).status_code == 200
    assert sqlite_site.upload(link, record()).json()["rejected"][0]["error"] == "unknown_model"
    assert sqlite_site.rows(records)[0].score == pytest.approx(paper.score(vectors), abs=1e-5)


def test_a_record_that_the_head_cannot_score_is_kept(sqlite_site, monkeypatch):
    def fail(*_):
        raise PrivsdkError("no probability")

    link = sqlite_site.enrol()
    monkeypatch.setattr(Model, "score", fail)
    assert sqlite_site.upload(link, record()).json()["stored"] == 1
    assert sqlite_site.export(link.study)[0]["note"] == "the head could not score it"


@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_database_that_is_down_asks_for_a_retry(site, cluster):
    link, item = site.enrol(), record()
    name = urlsplit(site.location).username
    assert site.upload(link).status_code == 200
    cluster.execute(f"ALTER ROLE {name} NOLOGIN")
    cluster.execute(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = %s", [name]
    )
    answer = site.upload(link, item)
    assert (answer.status_code, answer.json()["error"]) == (503, "unavailable")
    assert int(answer.headers["Retry-After"]) > 0
    cluster.execute(f"ALTER ROLE {name} LOGIN")
    assert site.upload(link, item).json()["stored"] == 1
