"""Pretrain candidates under AsyncHyperBand, which stops the worse ones early."""

import logging
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ray import tune
from ray.tune.schedulers import AsyncHyperBandScheduler
from ray.tune.search.basic_variant import BasicVariantGenerator

from privsdk._core import PrivsdkError
from privsdk_export.jobs.cluster import gpus_for_training
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.descent import Diverged
from privsdk_export.training.catalogue import Run
from privsdk_export.training.dataset import Dataset, unreported
from privsdk_export.tune.space import Point, recipe_at, search_space

_REDUCTION = 3
_RETRIES = 3


@dataclass(frozen=True)
class Candidate:
    point: Point
    error: float
    """The lowest sum of the heads' validation errors, where chance is 3. Infinite if training diverged."""
    epochs: int


def search(dataset: Dataset, count: int, cache: Path, report: Report) -> list[Candidate]:
    """Return the candidates in the order drawn. The first is the recipe itself.

    The draws are seeded and every epoch leaves a checkpoint, so a search that is run again, or a trial whose
    worker died, replays what was done without training.
    """
    recipe, space = dataset.recipe, search_space(dataset.recipe)
    start = {name: value for name, (_, value) in space.items()}
    settings = tune.TuneConfig(
        num_samples=count,
        search_alg=BasicVariantGenerator([start], random_state=recipe.seed),
        scheduler=AsyncHyperBandScheduler(
            "epochs", "error", "min", max_t=recipe.pretraining.max_epochs, reduction_factor=_REDUCTION
        ),
        reuse_actors=True,
    )
    trainable = tune.with_resources(
        tune.with_parameters(_train, dataset=dataset), {"cpu": 1, "gpu": gpus_for_training()}
    )
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with TemporaryDirectory(dir=cache) as storage:
        run = tune.RunConfig(
            storage_path=storage,
            verbose=0,
            failure_config=tune.FailureConfig(max_failures=_RETRIES),
            callbacks=[_Counter(partial(report, "searching"), count)],
        )
        domains = {name: domain for name, (domain, _) in space.items()}
        grid = tune.Tuner(trainable, param_space=domains, tune_config=settings, run_config=run).fit()
        results = [grid[index] for index in range(len(grid))]
    # An error that was retried stays on a result, so it is the last report that says whether a trial ended.
    last = [result.metrics or {} for result in results]
    for result, metrics in zip(results, last, strict=True):
        if not metrics.get("done"):
            cause = str(getattr(result.error, "cause", "its worker died")).partition("\n")[0]
            raise PrivsdkError(f"a trial failed ({cause}); run again to go on from the finished ones")
    return [Candidate(metrics["config"], metrics["error"], metrics["epochs"]) for metrics in last]


def _train(point: Point, dataset: Dataset) -> None:
    recipe = recipe_at(point, dataset.recipe)
    trainer = dataset.trainer(Run(recipe.seed), recipe)
    for epochs in range(1, recipe.pretraining.max_epochs + 1):
        try:
            errors = trainer.pretrain(unreported, epochs)
        except Diverged:
            tune.report({"error": math.inf, "epochs": epochs})
            return
        if len(errors) < epochs:
            return
        tune.report({"error": min(errors[:epochs]), "epochs": epochs})


class _Counter(tune.Callback):
    def __init__(self, report: partial[None], total: int) -> None:
        self._report, self._total, self._done = report, total, 0

    def on_trial_complete(self, *_: object, **__: object) -> None:
        self._done += 1
        self._report(self._done, self._total)

    def __getstate__(self) -> dict[str, object]:
        """Tune pickles its callbacks, and a progress bar cannot be."""
        return {}
