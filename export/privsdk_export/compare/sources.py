"""Each method as the audit sees it: vectors for a recording, from something fitted without one fold."""

import zlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import cycle
from pathlib import Path

import numpy as np
import torch

from privsdk._core import HOP_SAMPLES, SAMPLE_RATE, cut_windows
from privsdk_export.compare.attack_setup import health_role
from privsdk_export.compare.networks import saved_state
from privsdk_export.data.cache import Checkpoint, open_cache
from privsdk_export.data.corpora import Clip, speakers_of
from privsdk_export.data.split import FOLDS
from privsdk_export.data.suppression import suppress_noise
from privsdk_export.evaluation.baselines import smile
from privsdk_export.evaluation.baselines.audio_words import fit_audio_words
from privsdk_export.evaluation.baselines.formants import FRAME_SECONDS, coordination, formant_tracks
from privsdk_export.evaluation.baselines.laplace import NoisyComponents
from privsdk_export.evaluation.conditions import CLEAN, HALVES
from privsdk_export.evaluation.dataset import Data
from privsdk_export.evaluation.features import Features, refuse_trained_speakers
from privsdk_export.evaluation.sources import ModelSource, Released, Source, window_starts
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.comparison import Baseline
from privsdk_export.settings.recipe import Recipe

_BLOCK_WINDOWS = 128
_FRAMES_PER_WINDOW = round(HOP_SAMPLES / SAMPLE_RATE / FRAME_SECONDS)
_COMPONENTS = {"compare": 12, "formants": 8}
_FITTED_ROWS = 10_000
_FITTED_SECONDS_PER_SPEAKER = 10


class FoldFeatures(Features):
    """Clinical speakers are scored with the sources that left out their fold, the rest with the first.

    The sources are those of each fold, seed after seed.
    """

    def __init__(self, sources: Sequence[Source], data: Data) -> None:
        super().__init__(sources[0], data)
        # With `self` among them, a cycle would keep each method's vectors in memory long after its trial.
        self._others = [Features(source, data) for source in sources[1:]]

    def out_of_fold(self, clips: Sequence[Clip]) -> list[list[tuple[Features, np.ndarray]]]:
        parts, folds = np.array([clip.part for clip in clips]), [self, *self._others]
        seeds = (folds[first:] for first in range(0, len(folds), len(FOLDS)))
        return [
            [(own, parts == fold) for own, fold in zip(seed, FOLDS, strict=False) if fold in parts]
            for seed in seeds
        ]


def network_features(recipe: Recipe, checkpoints: Sequence[Checkpoint], data: Data) -> Features:
    pairs = zip(checkpoints, cycle(FOLDS))
    return FoldFeatures(
        [_Network(recipe, checkpoint, _training_speakers(data, fold)) for checkpoint, fold in pairs], data
    )


def baseline_features(baseline: Baseline, epsilon: float, cache: Path, data: Data) -> Features:
    return FoldFeatures([_Handcrafted(baseline, epsilon, cache, data, fold) for fold in FOLDS], data)


def model_source(name_or_folder: str, data: Data) -> ModelSource:
    """Return a model with its fold models, which are found as the audit finds them."""
    source = ModelSource(name_or_folder, data.plan.folds)
    source.add_folds()
    refuse_trained_speakers(source, data)
    return source


def model_features(name_or_folder: str, data: Data) -> Features:
    return Features(model_source(name_or_folder, data), data)


def _training_speakers(data: Data, held_out: str) -> frozenset[str]:
    return frozenset(
        speakers_of(clip for clip in data.clips if clip.part not in ("validation", "test", held_out))
    )


class _Network(Source):
    kind = "model"

    def __init__(self, recipe: Recipe, checkpoint: Checkpoint, trained_on: frozenset[str]) -> None:
        self.name, self.identity, self.trained_on = recipe.id, checkpoint.key, trained_on
        saved, prefix = saved_state(checkpoint), "extractor."
        state = {name.removeprefix(prefix): saved[name] for name in saved if name.startswith(prefix)}
        self._extractor = Extractor(recipe.extractor, state).eval()
        self._suppressed = {corpus.manifest.resolve() for corpus in recipe.corpora if corpus.suppress_noise}

    @torch.no_grad()
    def release(self, data: Data, clip: Clip, condition: str) -> Released:
        manifest = data.plan.data / data.plan.corpora[clip.corpus].manifest
        suppress = bool(self._suppressed) and manifest.resolve() in self._suppressed
        features = _front_end_features(
            data, clip, condition, self._extractor.architecture.front_end, suppress
        )
        vectors = torch.cat([self._extractor(block) for block in features.split(_BLOCK_WINDOWS)])
        return Released(vectors.numpy(), window_starts(data, clip, condition))


@lru_cache(maxsize=20_000)
def _front_end_features(data: Data, clip: Clip, condition: str, name: str, suppress: bool) -> torch.Tensor:
    samples, front_end = data.samples(clip, condition), FRONT_ENDS[name]()
    numbers = np.rint(window_starts(data, clip, condition) * SAMPLE_RATE / HOP_SAMPLES).astype(int)
    if not len(numbers):
        return torch.zeros(0, front_end.channels, 1, front_end.frames)
    windows = torch.tensor(cut_windows(suppress_noise(samples) if suppress else samples)[numbers])
    return torch.cat([front_end(block) for block in windows.split(_BLOCK_WINDOWS)])


class _Handcrafted(Source):
    """ComParE releases a vector for each 10 ms of speech, and the other two one for each recording."""

    kind = "baseline"

    def __init__(self, baseline: Baseline, epsilon: float, cache: Path, data: Data, held_out: str) -> None:
        self.name = self.identity = self._baseline = baseline
        self.hop_seconds = FRAME_SECONDS if baseline == "compare" else None
        self._cache = cache
        others = data.background("speakers", "voices", seconds=_FITTED_SECONDS_PER_SPEAKER)
        trained_on = _training_speakers(data, held_out)
        clips = [clip for clip in [*data.scored(health_role(data)), *others] if clip.speaker in trained_on]
        rows = np.concatenate([self._unprotected(data, clip, CLEAN).vectors for clip in clips])
        rows = rows[:: len(rows) // _FITTED_ROWS + 1]
        self._protect: Callable[[np.ndarray, np.random.Generator], np.ndarray]
        if baseline == "audio_words":
            words = fit_audio_words(rows)
            self._protect = lambda frames, _: words(frames)
        else:
            self._protect = NoisyComponents(rows, epsilon, _COMPONENTS[baseline])

    def release(self, data: Data, clip: Clip, condition: str) -> Released:
        plain = self._unprotected(data, clip, condition)
        random = np.random.default_rng(zlib.crc32(data.samples(clip, condition).tobytes()))
        vectors = self._protect(plain.vectors, random)
        return Released(vectors, plain.starts[: len(vectors)])

    def _unprotected(self, data: Data, clip: Clip, condition: str) -> Released:
        if self._baseline == "formants":
            return _coordination(data, clip, condition, self._cache)
        return _speech_frames(data, clip, condition, smile.descriptors, self._cache)


@lru_cache(maxsize=20_000)
def _coordination(data: Data, clip: Clip, condition: str, cache: Path) -> Released:
    rows = coordination(_speech_frames(data, clip, condition, formant_tracks, cache).vectors)
    return Released(rows, np.zeros(len(rows)))


@lru_cache(maxsize=20_000)
def _speech_frames(
    data: Data, clip: Clip, condition: str, analyse: Callable[[np.ndarray], np.ndarray], cache: Path
) -> Released:
    """Return the 10 ms frames that lie in the windows which a network would hear."""
    if condition in HALVES:
        whole = _speech_frames(data, clip, CLEAN, analyse, cache)
        chosen = (whole.starts > data.seconds(clip) / 2) == (condition == HALVES[1])
        return Released(whole.vectors[chosen], whole.starts[chosen])
    frames = (
        open_cache(cache, analyse.__module__)
        .then(analyse.__name__)
        .analysed(data.samples(clip, condition), analyse)
    )
    firsts = np.rint(window_starts(data, clip, condition) / FRAME_SECONDS).astype(int)
    numbers = (firsts[:, None] + np.arange(_FRAMES_PER_WINDOW)).ravel()
    numbers = numbers[numbers < len(frames)]
    return Released(frames[numbers], FRAME_SECONDS * numbers)
