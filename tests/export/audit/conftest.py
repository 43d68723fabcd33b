import json
from dataclasses import dataclass, replace

import pytest
from threadpoolctl import threadpool_limits

from privsdk._commands.main import main
from privsdk_export.evaluation import budget

from .world import write_fold_models, write_spectral_model, write_world

TRAINED_ON = [f"p{person}" for person in (*range(6), *range(100, 112), *range(200, 320))]


@dataclass
class Run:
    status: int
    folder: object

    @property
    def audit(self):
        return json.loads((self.folder / "audit.json").read_text(encoding="utf-8"))

    def figures(self, index=0):
        return self.audit["feature_sets"][index]["measurements"]

    def values(self, index=0):
        return {
            name: each["estimate"] and each["estimate"]["value"] for name, each in self.figures(index).items()
        }


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """These problems are so small that threads only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def plan(tmp_path_factory):
    return write_world(tmp_path_factory.mktemp("world"))


@pytest.fixture(scope="session")
def leaky(tmp_path_factory):
    folder = write_spectral_model(tmp_path_factory.mktemp("models") / "leaky", TRAINED_ON)
    write_fold_models(folder / "folds")
    return folder


@pytest.fixture(scope="session")
def audit(tmp_path_factory, plan):
    """Run the command with attackers sized for the made-up corpora, and one cache for all runs."""
    cache = tmp_path_factory.mktemp("cache")
    steps = {"tdnn_steps": 20, "recurrent_steps": 10, "recogniser_steps": 40, "decoder_steps": 130}
    small = replace(budget.FULL, draws=4, trees=10, **steps)

    def run(*arguments):
        folder = tmp_path_factory.mktemp("report")
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(budget, "FULL", small)
            source = [] if "--manifest" in arguments else ["--plan", plan]
            main(list(map(str, ["audit", *source, "--cache", cache, "-o", folder, *arguments])))
        return Run(stop.value.code, folder)

    return run


@pytest.fixture(scope="session")
def full(audit, leaky):
    return audit(leaky, "--threshold", "speaker_eer_1=0.4", "--threshold", "health_auc=0.65")
