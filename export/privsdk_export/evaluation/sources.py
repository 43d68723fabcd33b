"""Where vectors come from: a model, the named measures, a control, openSMILE, or files made elsewhere."""

import hashlib
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from privsdk import Extractor, Features, Session, measure
from privsdk._core import (
    HOP_SAMPLES,
    SAMPLE_RATE,
    Model,
    PrivsdkError,
    cut_windows,
    load_measures,
    load_model,
)
from privsdk._tables import read_manifest
from privsdk_export.data.cache import open_cache
from privsdk_export.data.corpora import Clip, grouped
from privsdk_export.data.split import FOLDS, read_split
from privsdk_export.data.training_speakers import OF_NAMED_MODELS, read_training_speakers
from privsdk_export.evaluation.attackers.spectra import BANDS, FRAME_SAMPLES, log_mel
from privsdk_export.evaluation.baselines import smile
from privsdk_export.evaluation.conditions import CLEAN
from privsdk_export.evaluation.dataset import HOP_SECONDS, Data, NotMeasured
from privsdk_export.evaluation.result import LOG_MEL, RANDOM, Kind

_MOST_FEATURE_BYTES = 2**30


@dataclass(frozen=True)
class Released:
    """What leaves the phone for one recording. `starts` are seconds."""

    vectors: np.ndarray
    starts: np.ndarray
    session: Features | Session | None = None
    """The same as a `Baseline` takes it, if it does."""


class Source(ABC):
    name: str
    kind: Kind
    identity: str
    """Changes whenever the vectors might."""
    hop_seconds: float | None = HOP_SECONDS
    """None where one vector describes a whole recording."""
    model: Model | None = None
    trained_on: frozenset[str] = frozenset()

    @property
    def fingerprint(self) -> object:
        """All that its results depend on, but for the data and the code."""
        return self.identity, sorted(self.trained_on)

    @abstractmethod
    def release(self, data: Data, clip: Clip, condition: str) -> Released: ...


class ModelSource(Source):
    kind = "model"
    model: Model

    def __init__(self, name_or_folder: str | Path, lab_folder: Path | None = None) -> None:
        """`lab_folder` holds, under each model's id, the files that were not shipped with it."""
        self.model = load_model(name_or_folder)
        self.name, self.identity = self.model.card.id, self.model.card.hash
        self._kept = [lab_folder / self.name] if lab_folder else []
        self.trained_on = read_training_speakers(
            self.model.card, self.model.folder, *self._kept, OF_NAMED_MODELS / self.name
        )
        self.seeds: list[list[ModelSource]] = []
        """For each seed, the five models that were trained without one fold."""

    @property
    def fingerprint(self) -> object:
        folds = [fold.fingerprint for seed in self.seeds for fold in seed]
        return super().fingerprint, self.model.card.model_dump(include={"health", "sealing"}), folds

    def split_of(self, manifest: Path) -> Path | None:
        """Return the split that the model was trained with, if it was trained on this manifest's speakers."""
        speakers, path = {row.group for row in read_manifest(manifest)}, self.model.folder / "split.csv"
        known = speakers & self.trained_on and path.is_file() and speakers <= read_split(path).keys()
        return path if known else None

    def add_folds(self, folder: Path | None = None) -> None:
        """Take the fold models in `folder`, or else any that are in the usual places."""
        usual = (each for each in (self.model.folder / "folds", *self._kept) if any(each.glob("seed*")))
        if not (folder := folder or next(usual, None)):
            return
        names = (re.fullmatch(r"(seed\d+)-fold\d", path.name) for path in folder.glob("seed*"))
        seeds = sorted({name[1] for name in names if name})
        if not seeds:
            raise PrivsdkError(
                f"{folder}: holds no fold models; give the folder that holds seed0-fold1 and the rest"
            )
        for seed in seeds:
            if absent := [fold for fold in FOLDS if not (folder / f"{seed}-{fold}").is_dir()]:
                raise PrivsdkError(f"{folder}: {seed}-{absent[0]} is missing; train it, or remove that seed")
            self.seeds.append([ModelSource(folder / f"{seed}-{fold}") for fold in FOLDS])

    def release(self, data: Data, clip: Clip, condition: str) -> Released:
        extractor = self._detecting if data.plan.corpora[clip.corpus].detect_speech else self._undetecting
        features = extractor.extract(data.samples(clip, condition), sample_rate=SAMPLE_RATE)
        return Released(features.vectors, features.starts, features)

    @cached_property
    def _detecting(self) -> Extractor:
        return Extractor(self.model.folder)

    @cached_property
    def _undetecting(self) -> Extractor:
        return Extractor(self.model.folder, vad="off")


class MeasuresSource(Source):
    """The named measures themselves, as a study of the level `measures` gets them."""

    kind = "baseline"
    hop_seconds = None

    def __init__(self) -> None:
        card = load_measures().card
        self.name, self.identity = card.id, card.hash

    def release(self, data: Data, clip: Clip, condition: str) -> Released:
        is_talk = data.plan.corpora[clip.corpus].detect_speech
        session = measure(data.samples(clip, condition), SAMPLE_RATE, task="speech" if is_talk else "vowel")
        vectors = np.array([[value or 0 for value in session.values.values()]], np.float32)[
            : not session.reason
        ]
        return Released(vectors, np.zeros(len(vectors)), session)


class LogMelSource(Source):
    """Everything is there, in the same windows as a model's, so every attack must succeed."""

    name = identity = LOG_MEL
    kind = "control"

    def release(self, data: Data, clip: Clip, condition: str) -> Released:
        starts = window_starts(data, clip, condition)
        spectra = log_mel(data.samples(clip, condition), starts, HOP_SAMPLES // FRAME_SAMPLES)[:, ::2]
        return Released(spectra.reshape(len(starts), spectra.shape[1] * BANDS), starts)


class RandomSource(Source):
    """Nothing is there but the real lengths, so no attack may do better than length alone."""

    name = identity = RANDOM
    kind = "control"

    def release(self, data: Data, clip: Clip, condition: str) -> Released:
        starts = window_starts(data, clip, condition)
        random = np.random.default_rng(zlib.crc32(data.samples(clip, condition).tobytes()))
        return Released(random.standard_normal((len(starts), 16), np.float32), starts)


class SmileSource(Source):
    kind = "baseline"
    hop_seconds = None

    def __init__(self, name: str, cache: Path) -> None:
        self.name, self.identity = name, f"{name} of opensmile {smile.installed_version()}"
        self._cache = open_cache(cache, smile.__name__).then("functionals", name)

    def release(self, data: Data, clip: Clip, condition: str) -> Released:
        vectors = self._cache.analysed(
            data.samples(clip, condition), partial(smile.functionals, name=self.name)
        )
        return Released(vectors, np.zeros(len(vectors)))


class FolderSource(Source):
    """Reads `folder/<corpus>/<path in the manifest>.npz`."""

    kind = "files"

    def __init__(self, name: str, folder: Path, data: Data) -> None:
        self.name, self._folder = name, folder
        digest, widths, steps = hashlib.sha256(), set(), []
        for clips in grouped(data.clips, partial(self._path, data)):
            path = self._path(data, clips[0])
            if len({clip.recording.source for clip in clips}) > 1:
                raise PrivsdkError(
                    f"{path}: would stand for rows that hear different channels, tracks or files; "
                    "save each as audio with a name of its own"
                )
            released = _read_features(path)
            widths.add(released.vectors.shape[1])
            if len(widths) > 1:
                raise PrivsdkError(
                    f"{path}: its vectors have another width than the rest; make them all alike"
                )
            digest.update(released.vectors.tobytes() + released.starts.tobytes())
            steps.append(np.diff(released.starts))
        self.identity = digest.hexdigest()
        self.hop_seconds = float(np.median(np.concatenate(steps))) if any(map(len, steps)) else None

    def release(self, data: Data, clip: Clip, condition: str) -> Released:
        if condition != CLEAN:
            raise NotMeasured("Features made elsewhere cannot be made again from changed audio.")
        released, row = _read_features(self._path(data, clip)), clip.recording
        if self.hop_seconds is None and (row.start or row.end):
            raise NotMeasured("One vector for a whole file cannot describe a row with a start or an end.")
        inside = (released.starts >= (row.start or 0)) & (released.starts < (row.end or np.inf))
        return Released(released.vectors[inside], released.starts[inside] - (row.start or 0))

    def _path(self, data: Data, clip: Clip) -> Path:
        audio, home = clip.recording.path, (data.plan.data / data.plan.corpora[clip.corpus].manifest).parent
        inside = audio.is_relative_to(home) and ".." not in audio.relative_to(home).parts
        return (self._folder / clip.corpus / (audio.relative_to(home) if inside else audio.name)).with_suffix(
            ".npz"
        )


def name_apart(sources: Sequence[Source]) -> None:
    """Number the sources that share a name, as two runs of one recipe do."""
    counts = Counter([LOG_MEL, RANDOM])
    for source in sources:
        counts[source.name] += 1
        if counts[source.name] > 1:
            source.name = f"{source.name} ({counts[source.name]})"


def window_starts(data: Data, clip: Clip, condition: str) -> np.ndarray:
    if data.plan.corpora[clip.corpus].detect_speech:
        return data.speech(clip, condition)
    return HOP_SECONDS * np.arange(len(cut_windows(data.samples(clip, condition))))


def _read_features(path: Path) -> Released:
    way_out = "save `vectors` [n, width] with numpy.savez, and rising `starts` [n] in seconds if n > 1"
    if not path.is_file():
        raise PrivsdkError(f"{path}: there is no such file; each row of each manifest needs one")
    try:
        with np.load(path) as arrays:
            if sum(entry.file_size for entry in arrays.zip.infolist()) > _MOST_FEATURE_BYTES:
                raise PrivsdkError(
                    f"{path}: unpacks to over {_MOST_FEATURE_BYTES >> 20} MiB; split its recording"
                )
            vectors = np.atleast_2d(arrays["vectors"]).astype(np.float32)
            starts = arrays.get("starts", np.zeros(len(vectors))).astype(np.float64)
    except (OSError, EOFError, ValueError, KeyError, MemoryError, TypeError, zipfile.BadZipFile):
        raise PrivsdkError(f"{path}: holds no readable vectors; {way_out}") from None
    if (
        vectors.ndim != 2
        or not vectors.shape[1]
        or starts.shape != (len(vectors),)
        or any(np.diff(starts) <= 0)
    ):
        raise PrivsdkError(f"{path}: its arrays do not fit together; {way_out}")
    if not (np.isfinite(vectors).all() and np.isfinite(starts).all()):
        raise PrivsdkError(f"{path}: holds NaN or infinity; remove or fill those values")
    return Released(vectors, starts)
