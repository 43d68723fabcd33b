import math
import shutil

import numpy as np
import pytest

from privsdk_export.data import code_version
from privsdk_export.data.cache import open_cache

AUDIT = "privsdk_export.audit.protocol"
COMPARISON = "privsdk_export.compare.experiment"
TRAINING = "privsdk_export.training.run"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """A copy of the source, which the cache takes for the running code."""
    for name in ("_LAB", "_RUNTIME"):
        folder = getattr(code_version, name)
        ignored = shutil.ignore_patterns("__pycache__", "models")
        monkeypatch.setattr(
            code_version, name, shutil.copytree(folder, tmp_path / folder.name, ignore=ignored)
        )
    code_version.code_version.cache_clear()
    yield tmp_path
    code_version.code_version.cache_clear()


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("privsdk/_core/windows.py", {AUDIT, COMPARISON, TRAINING}),
        ("privsdk_export/data/degrade.py", {AUDIT, COMPARISON, TRAINING}),
        ("privsdk_export/evaluation/attackers/plda.py", {AUDIT, COMPARISON}),
        ("privsdk_export/evaluation/baselines/smile.py", {AUDIT, COMPARISON}),
        ("privsdk_export/training/pruning/criteria.py", {COMPARISON, TRAINING}),
        ("privsdk_export/audit/wording.py", set()),
    ],
)
def test_an_edit_outdates_what_it_could_change_and_moves_no_seed(copy, edited, stale):
    def stages():
        code_version.code_version.cache_clear()
        return {module: open_cache(copy, module).then("stage", 1) for module in (AUDIT, COMPARISON, TRAINING)}

    before = stages()
    with (copy / edited).open("a") as file:
        file.write("CHANGED = True\n")
    after = stages()
    assert {module for module in before if before[module].path != after[module].path} == stale
    assert before[TRAINING].key == after[TRAINING].key


def test_another_version_of_a_library_outdates_results(copy, monkeypatch):
    before, version = open_cache(copy, AUDIT).path, code_version.metadata.version
    monkeypatch.setattr(code_version.metadata, "version", lambda name: "0" if name == "av" else version(name))
    code_version.code_version.cache_clear()
    assert open_cache(copy, AUDIT).path != before


def test_a_value_is_made_once_and_again_if_its_file_is_damaged(tmp_path):
    entry = open_cache(tmp_path, TRAINING).then("stage")
    assert entry.remember(dict, lambda: {"high": math.inf}) == {"high": math.inf}
    assert entry.remember(dict, pytest.fail) == {"high": math.inf}
    entry.path.with_suffix(".json").write_text('{"hi')
    assert entry.remember(dict, lambda: {"high": 2}) == {"high": 2}


def test_an_analysis_is_kept_for_the_same_audio_alone(tmp_path):
    entry, samples = open_cache(tmp_path, TRAINING).then("doubled"), np.arange(4.0)
    assert entry.analysed(samples, lambda each: 2 * each).tolist() == [0, 2, 4, 6]
    assert entry.analysed(samples.copy(), pytest.fail).tolist() == [0, 2, 4, 6]
    assert entry.analysed(samples + 1, lambda each: each[:0]).tolist() == []
    assert entry.analysed(samples + 1, pytest.fail).tolist() == []
