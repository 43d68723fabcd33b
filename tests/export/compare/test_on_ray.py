"""`privsdk compare` and `privsdk tune` on a head and a worker on loopback, with an invented Coelho corpus."""

import csv
import ipaddress
import os
import runpy
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import pytest
import ray
import tomlkit
from ray._private import ray_constants
from ray.cluster_utils import Cluster
from scipy import stats

from privsdk._commands.main import main
from privsdk._core.errors import PrivsdkError
from privsdk_export.data.cache import open_cache
from privsdk_export.jobs.cluster import connect, private_ray
from privsdk_export.jobs.runner import run_stages
from privsdk_export.settings.recipe import read_recipe
from privsdk_export.training.trials import Trial

HAS_BASELINES = bool(find_spec("opensmile") and find_spec("parselmouth"))
NODE = {"resources": {"TPU": 0}, "include_dashboard": False, "include_log_monitor": False}

# One lasting thread: Linux kills a node when the thread that started it ends.
WATCHER = ThreadPoolExecutor(1)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def written(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in (folder / "cache").glob(pattern)}


@pytest.fixture(scope="module")
def recipe(recipes, tmp_path_factory):
    """The Coelho recipe, with a narrow network and fewer methods."""
    data = tmp_path_factory.mktemp("coelho")
    arguments = ["make_small_talkbank.py", "coelho", str(data / "coelho"), "20"]
    with patch.object(sys, "argv", arguments), patch.object(sys, "path", [str(recipes), *sys.path]):
        runpy.run_path(str(recipes / arguments[0]), run_name="__main__")
    assert run("import", "coelho", data / "coelho", "-o", data / "coelho/manifest.csv") == 0
    write_corpus = runpy.run_path(str(recipes / "make_small_corpus.py"))["write_corpus"]
    write_corpus(data / "librispeech", 24, 12, False, np.random.default_rng(0))
    document = tomlkit.parse((recipes / "coelho.toml").read_text())
    document["extractor"] = {"stem": 8, "blocks": [4, 4], "strides": [2, 2], "expansions": [1, 1]}
    document["pretraining"].update(max_epochs=3, steps_per_epoch=2, batch_windows=16)
    document["comparison"].update(pruning=[{"criterion": "shap"}], epsilons=[])
    document["comparison"]["baselines"] = ["compare", "formants"] if HAS_BASELINES else []
    (data / "recipe.toml").write_text(tomlkit.dumps(document))
    return data / "recipe.toml"


@pytest.fixture(scope="module", autouse=True)
def own_token():
    # At Ray's usual priority, a worker would starve beside the other tests.
    settings = {"RAY_AUTH_TOKEN": os.urandom(16).hex(), "OMP_NUM_THREADS": "1", "RAY_worker_niceness": "0"}
    # Ray gives up on a node after five failed checks, which are usually three seconds apart.
    settings["RAY_health_check_period_ms"] = "200"
    with patch.dict(os.environ, settings):
        yield


def test_a_local_ray_listens_on_loopback_alone_and_passes_on_a_bad_input(tmp_path):
    import psutil  # Ray brings it.

    good = Trial("good", open_cache(tmp_path, Trial.__module__).then("good"), partial(dict, answer=42))
    bad = Trial(
        "bad",
        open_cache(tmp_path, Trial.__module__).then("bad"),
        partial(read_recipe, tmp_path / "absent.toml"),
    )
    before = set(psutil.Process().children(recursive=True))
    with connect(None, jobs=1):
        with pytest.raises(PrivsdkError, match=r"^\S*absent\.toml: [^\n]*$"):
            run_stages({"first": [good], "second": [bad]}, lambda *_: None)
        started = set(psutil.Process().children(recursive=True)) - before
        sockets = [one for one in psutil.net_connections("tcp") if one.pid in {each.pid for each in started}]
        # The API server is the process that would ask metadata addresses.
        processes = ray._private.worker._global_node.all_processes
        assert ray_constants.PROCESS_TYPE_GCS_SERVER in processes
        assert ray_constants.PROCESS_TYPE_DASHBOARD not in processes
    hosts = {one.laddr.ip.removeprefix("::ffff:") for one in sockets if one.status == "LISTEN"}
    assert hosts
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts)
    assert good()["result"] == {"answer": 42}
    assert not bad.is_finished


def test_nothing_starts_if_ray_would_leave_loopback(monkeypatch):
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    with pytest.raises(PrivsdkError, match="loopback"), connect(None, jobs=1):
        pass


@pytest.fixture(scope="module")
def cluster():
    """The head has no processors, so every trial runs on the worker."""
    with private_ray():
        cluster = Cluster(shutdown_at_exit=True)
        try:
            cluster.add_node(num_cpus=0, **NODE)
            cluster.add_node(num_cpus=1, **NODE)
            assert cluster.address.startswith("127.0.0.1:")
            yield cluster
        finally:
            cluster.shutdown()


@contextmanager
def killing_the_worker(cluster, folder, pattern, count):
    """Once so many files match, kill the worker and start another. Yield what had been written by then."""
    finished, over = {}, threading.Event()

    def watch():
        while not over.wait(0.02):
            if len(written(folder, pattern)) >= count:
                (worker,) = cluster.worker_nodes
                cluster.remove_node(worker, allow_graceful=False)
                finished.update(written(folder, pattern))
                # Only the main thread may set a signal's handler.
                with patch("ray._private.utils.set_sigterm_handler"):
                    cluster.add_node(wait=False, num_cpus=1, **NODE)
                return

    watching = WATCHER.submit(watch)
    try:
        yield finished
    finally:
        over.set()
        watching.result()


@pytest.fixture(scope="module")
def compared(recipe, cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    with killing_the_worker(cluster, folder, "[!.]*.json", 4) as finished:
        assert run("compare", recipe, "-o", folder, "--address", cluster.address, "--rehearse") == 0
    return folder, finished


def test_killing_the_worker_loses_no_finished_trial(compared):
    folder, finished = compared
    assert len(finished) >= 4
    assert finished.items() < written(folder, "*.json").items()


def test_every_method_is_measured_and_the_controls_hold(compared):
    rows = {(row["method"], row["measure"]): row for row in rows_of(compared[0] / "results.csv")}
    assert float(rows["log-mel", "fresh_eer_1"]["value"]) < 0.2
    assert float(rows["random", "fresh_eer_1"]["value"]) > 0.35
    assert float(rows["log-mel", "fresh_empirical_epsilon"]["low"]) > 0.3
    assert float(rows["random", "fresh_empirical_epsilon"]["low"]) == 0
    assert float(rows["log-mel", "fresh_auc"]["value"]) > 0.9
    for method in ("unpruned", "SHAP", "minimax"):
        for measure in ("balanced_accuracy", "d_vector_eer", "word_error_rate", "empirical_epsilon"):
            row = rows[method, measure]
            folds = [float(row[f"fold{number}"]) for number in range(1, 6)]
            assert float(row["value"]) == pytest.approx(np.mean(folds), abs=1e-3)
            assert float(row["standard_error"]) == pytest.approx(stats.sem(folds), abs=1e-3)
        assert rows[method, "fresh_eer_1"]["value"]
    pruned, unpruned = (
        np.array([rows[method, "balanced_accuracy"][f"fold{number}"] for number in range(1, 6)], float)
        for method in ("SHAP", "unpruned")
    )
    changes = (pruned - unpruned).round(3)
    expected = stats.wilcoxon(changes).pvalue if changes.any() else 1
    assert float(rows["SHAP", "balanced_accuracy"]["wilcoxon_p"]) == pytest.approx(expected, abs=1e-3)
    assert "no corpus with the role digits" in rows["SHAP", "fresh_digits"]["note"]


def test_the_handcrafted_baselines_meet_the_same_attackers(compared, require):
    require(HAS_BASELINES, "the baselines extra")
    rows = {(row["method"], row["measure"]): row for row in rows_of(compared[0] / "results.csv")}
    assert float(rows["ComParE", "fresh_eer_1"]["value"]) < 0.2
    assert float(rows["ComParE", "fresh_auc"]["value"]) > 0.9
    assert rows["formant coordination", "fresh_eer_1"]["value"]


def test_a_finished_comparison_is_written_again_without_ray(compared, recipe):
    folder = compared[0]
    before = {name: (folder / name).read_text() for name in ("results.csv", "report.html")}
    for name in before:
        (folder / name).unlink()
    with patch.object(ray, "init", side_effect=AssertionError):
        assert run("compare", recipe, "-o", folder, "--rehearse") == 0
    assert {name: (folder / name).read_text() for name in before} == before
    assert before["report.html"].count("data:image/svg+xml") == 3
    assert "mathdefault" not in (folder / "layers.svg").read_text()
    assert "This is a rehearsal" in before["report.html"]


def test_tuning_survives_its_worker_and_writes_the_best_recipe(recipe, cluster, tmp_path):
    with killing_the_worker(cluster, tmp_path, "pretraining-*", 2) as finished:
        assert run("tune", recipe, "-o", tmp_path, "--address", cluster.address, "--trials", 5) == 0
    first = min(finished, key=finished.get)
    assert first.stat().st_mtime_ns == finished[first]
    trials = rows_of(tmp_path / "trials.csv")
    assert len(trials) == 5
    assert (trials[0]["extractor.blocks"], trials[0]["epochs"]) == ("[4, 4]", "3")
    assert min(int(trial["epochs"]) for trial in trials) < 3
    best, tuned = min(trials, key=lambda trial: float(trial["error"])), read_recipe(tmp_path / "recipe.toml")
    assert str(tuned.extractor.blocks) == best["extractor.blocks"]
    assert tuned.heads.words.learning_rate == float(best["heads.words.learning_rate"])
    assert tuned.corpora[0].manifest.samefile(recipe.parent / "coelho/manifest.csv")
    assert tuned.split.is_file()
    assert "# PPA-Pruning as published" in (tmp_path / "recipe.toml").read_text()


@pytest.mark.parametrize("command", ["compare", "tune"])
def test_a_wrong_address_is_refused_in_one_line(command, recipe, tmp_path, capsys):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        for address, cause in ((f"127.0.0.1:{port}", "no Ray head answers"), ("127.0.0.1", "HOST:PORT")):
            assert run(command, recipe, "-o", tmp_path, "--address", address) == 1
            (line,) = capsys.readouterr().err.splitlines()
            assert cause in line
