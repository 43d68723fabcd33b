"""Turn a recipe into the points of the comparison, and the trials behind each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Literal

from privsdk._core import PrivsdkError
from privsdk_export.compare import attacks, networks, sources
from privsdk_export.compare.attack_setup import prepare_attacks
from privsdk_export.data.cache import Checkpoint
from privsdk_export.data.split import FOLDS
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.result import LOG_MEL, RANDOM
from privsdk_export.evaluation.sources import LogMelSource, RandomSource
from privsdk_export.settings.comparison import Arm, Baseline
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.catalogue import Run, read_catalogue
from privsdk_export.training.dataset import Dataset, plan_dataset
from privsdk_export.training.trainer import pretraining_checkpoint
from privsdk_export.training.trials import Trial

Kind = Literal["unpruned", "suppression", "pruning", "minimax", "baseline", "model", "control"]

_BASELINES: dict[Baseline, tuple[str, str]] = {
    "compare": ("ComParE", "opensmile"),
    "formants": ("formant coordination", "parselmouth"),
    "audio_words": ("bags of audio words", "opensmile"),
}


@dataclass(frozen=True)
class Point:
    """One method at one setting."""

    kind: Kind
    method: str
    setting: float | None = None
    """The share pruned, the minimax weight, or the noise's ε."""
    arm: Arm | None = None

    @property
    def level(self) -> str:
        if self.setting is None:
            return ""
        if self.kind == "baseline":
            return "no noise" if math.isinf(self.setting) else f"ε = {self.setting:g}"
        return f"{100 * self.setting:g}%" if self.kind == "pruning" else f"weight {self.setting:g}"

    @property
    def name(self) -> str:
        return f"{self.method} ({self.level})" if self.level else self.method


class Experiment:
    def __init__(self, recipe: Recipe, data: Path | None, cache: Path, effort: str) -> None:
        """Read and check every manifest, plan and model. Nothing is trained yet."""
        self.recipe = recipe = recipe.model_copy(update={"fold_seeds": [recipe.seed]})
        self.effort, self._settings, self._cache = effort, recipe.comparison, cache
        if self._settings.shares[-1] > 1 - recipe.pruning.min_layer_share + 1e-9:
            raise PrivsdkError(
                "comparison.shares and pruning.min_layer_share add up to more than 1; lower one"
            )
        for baseline in self._settings.baselines:
            import_module(_BASELINES[baseline][1])
        entries, self.split = read_catalogue(recipe)
        self.setup = prepare_attacks(recipe, entries, self.split, effort, data, cache, __name__)
        self.dataset = plan_dataset(recipe, entries, cache, networks.__name__)
        self._runs = [Run(recipe.seed + step, fold) for step in range(self._settings.seeds) for fold in FOLDS]
        self._stages: dict[str, list[Trial]] = {}
        self.folds: dict[Point, list[Trial]] = {}
        self.attacks: dict[Point, list[Trial]] = {}
        self.attributions: dict[str, list[Trial]] = {}

        pretrained = self._add_pretraining(Point("unpruned", "unpruned"), self.dataset)
        if self._settings.try_noise_suppression:
            self._add_other_suppression()
        for arm in self._settings.pruning:
            self._add_pruning(arm, pretrained)
        for weight in self._settings.minimax_weights:
            self._add_minimax(weight, pretrained)
        for baseline in self._settings.baselines:
            self._add_baseline(baseline)
        for model in self._settings.models:
            self._add_model(model)
        self._add_attacks(Point("control", LOG_MEL), LOG_MEL, partial(Features, LogMelSource()), True)
        self._add_attacks(Point("control", RANDOM), RANDOM, partial(Features, RandomSource()), True)

    @property
    def stages(self) -> dict[str, list[Trial]]:
        last = ("attacking", "transcribing")
        names = sorted(self._stages, key=lambda name: name in last)
        return {name: list({trial.key: trial for trial in self._stages[name]}.values()) for name in names}

    def _add(self, stage: str, trials: Sequence[Trial]) -> list[Trial]:
        self._stages.setdefault(stage, []).extend(trials)
        return list(trials)

    def _add_networks(
        self, stage: str, point: Point, keys: Sequence[Checkpoint], works: Sequence[partial]
    ) -> None:
        rows = zip(self._runs, keys, works, strict=True)
        trials = [Trial(f"{point.name}, {run.name}", key, work, trains=True) for run, key, work in rows]
        self.folds[point] = self._add(stage, trials)

    def _attack_networks(self, point: Point, recipe: Recipe, transcribed: bool) -> None:
        keys = [trial.key for trial in self.folds[point]]
        describe = partial(sources.network_features, recipe, keys)
        self._add_attacks(point, [key.path.name for key in keys], describe, transcribed)

    def _add_attacks(
        self, point: Point, identity: object, describe: attacks.Describe, transcribed: bool
    ) -> None:
        """The recogniser costs more than all other attackers, so a quick comparison keeps it for a few."""
        works = {"attacking": attacks.attack}
        if self._settings.transcribe and (transcribed or self.effort == "full"):
            works["transcribing"] = attacks.transcribe
        self.attacks[point] = []
        for stage, work in works.items():
            key = self.setup.key.then(stage, identity)
            self.attacks[point] += self._add(
                stage, [Trial(point.name, key, partial(work, self.setup, describe))]
            )

    def _add_pretraining(self, point: Point, dataset: Dataset) -> list[Checkpoint]:
        self._add("reading audio", dataset.reading_trials())
        keys = [pretraining_checkpoint(dataset.start, run, dataset.recipe) for run in self._runs]
        works = [partial(networks.pretrain_fold, dataset, run) for run in self._runs]
        self._add_networks("pretraining", point, keys, works)
        self._attack_networks(point, dataset.recipe, point.kind == "unpruned")
        return keys

    def _add_other_suppression(self) -> None:
        suppress = not any(corpus.suppress_noise for corpus in self.recipe.corpora)
        corpora = [
            corpus.model_copy(update={"suppress_noise": suppress and "health" in corpus.tasks})
            for corpus in self.recipe.corpora
        ]
        recipe = self.recipe.model_copy(update={"corpora": corpora})
        point = Point("suppression", f"unpruned, {'with' if suppress else 'without'} noise suppression")
        self._add_pretraining(
            point, plan_dataset(recipe, read_catalogue(recipe)[0], self._cache, networks.__name__)
        )

    def _add_pruning(self, arm: Arm, pretrained: list[Checkpoint]) -> None:
        changes = arm.model_dump(exclude={"adapt", "up_to"}) | ({} if arm.adapt else {"adaptation_steps": 0})
        trajectories = [[start] for start in pretrained]
        shares = [share for share in self._settings.shares if share <= (arm.up_to or 1)]
        attacked = self._settings.attacked_shares
        for share in shares:
            settings = self.recipe.pruning.model_copy(update=changes | {"share": share})
            point = Point("pruning", arm.title, share, arm)
            keys = [earlier[-1].then("pruning", settings, True) for earlier in trajectories]
            works = [
                partial(networks.prune_fold, self.dataset, run, settings, earlier, key)
                for run, earlier, key in zip(self._runs, trajectories, keys, strict=True)
            ]
            self._add_networks(f"pruning to {point.level}", point, keys, works)
            if attacked is None or (arm.adapt and share in attacked):
                is_foremost = arm == self._settings.pruning[0] and share == shares[-1]
                self._attack_networks(point, self.recipe, is_foremost)
            trajectories = [[*earlier, key] for earlier, key in zip(trajectories, keys, strict=True)]
        if shares and arm.adapt and arm.criterion != "random":
            trials = [
                Trial(
                    f"attribution by {arm.title}, {run.name}",
                    start.then("attribution", settings),
                    partial(networks.attribute_fold, self.dataset, run, settings, start),
                    trains=True,
                )
                for run, start in zip(self._runs, pretrained, strict=True)
            ]
            self.attributions[arm.title] = self._add("attributing", trials)

    def _add_minimax(self, weight: float, pretrained: list[Checkpoint]) -> None:
        point, settings = Point("minimax", "minimax", weight), self.recipe.pruning
        keys = [start.then("minimax", weight, settings, self._settings.shares) for start in pretrained]
        works = [
            partial(networks.minimax_fold, self.dataset, run, weight, settings, start, key)
            for run, start, key in zip(self._runs, pretrained, keys, strict=True)
        ]
        self._add_networks("minimax", point, keys, works)
        self._attack_networks(point, self.recipe, weight == self._settings.minimax_weights[-1])

    def _add_baseline(self, baseline: Baseline) -> None:
        noisy = baseline != "audio_words"
        for epsilon in [*self._settings.epsilons * noisy, math.inf]:
            point = Point("baseline", _BASELINES[baseline][0], epsilon if noisy else None)
            describe = partial(sources.baseline_features, baseline, epsilon, self._cache)
            self._add_attacks(point, [baseline, str(epsilon)], describe, False)

    def _add_model(self, name_or_folder: str) -> None:
        source = sources.model_source(name_or_folder, self.setup.data)
        taken = Point("model", source.name) in self.attacks
        point = Point("model", name_or_folder if taken else source.name)
        describe = partial(sources.model_features, str(source.model.folder.resolve()))
        self._add_attacks(point, source.fingerprint, describe, True)
