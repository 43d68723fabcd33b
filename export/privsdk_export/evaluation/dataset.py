"""The recordings of an audit: who is scored, whom the attackers learn from, and their audio."""

import zlib
from collections.abc import Collection, Sequence
from typing import Literal, TypeVar

import numpy as np

from privsdk._audio import speech_starts
from privsdk._core import HOP_SAMPLES, SAMPLE_RATE, Detector, PrivsdkError
from privsdk._tables import Recording, is_missing
from privsdk_export.data.cache import digest
from privsdk_export.data.corpora import Clip, Corpora, by_speaker, fingerprint
from privsdk_export.data.files import file_hash
from privsdk_export.data.split import (
    FOLD_SHARES,
    FOLDS,
    HOLD_OUT_SHARES,
    PARTS,
)
from privsdk_export.evaluation.budget import AttackBudget
from privsdk_export.evaluation.conditions import CLEAN, DEGRADATIONS, HALVES
from privsdk_export.evaluation.plan import Corpus, Plan, Role

Part = Literal["test", "validation"]
_Item = TypeVar("_Item")

HOP_SECONDS = HOP_SAMPLES / SAMPLE_RATE
_KEPT_AUDIO_BYTES = 3 * 2**30
_CLINICAL = {"clinical", "second_clinical"}
_IN_FOLDS = {*_CLINICAL, "rated"}
_COLUMNS: dict[Role, tuple[str, ...]] = {
    "speakers": ("speaker",),
    "voices": ("speaker",),
    "clinical": ("speaker", "label"),
    "second_clinical": ("speaker", "label"),
    "rated": ("speaker",),
    "phones": ("speaker",),
    "digits": ("speaker", "text"),
    "transcripts": ("speaker", "text"),
    "noise": (),
}


class NotMeasured(Exception):
    """The data or the features cannot answer a question. The message says why, as a sentence."""


class Data:
    """Only the clips that `part` may touch get in: in validation, no test speaker and no reserved row."""

    def __init__(
        self, plan: Plan, part: Part, budget: AttackBudget, trained_on: Collection[str] = ()
    ) -> None:
        self.plan, self.part, self.budget = plan, part, budget
        corpora = Corpora(plan.split, seed=0)
        self.spellings, self._trained_on = corpora.spellings, trained_on
        self.clips: list[Clip] = []
        for name, corpus in plan.corpora.items():
            rows = _read(corpora, plan, corpus)
            shares = {"test": 1.0} if corpus.roles == ["digits"] else HOLD_OUT_SHARES
            if _IN_FOLDS & set(corpus.roles):
                shares = FOLD_SHARES
            elif not plan.split:
                corpora.split = {
                    row.group: "train" for row in rows if row.group in trained_on
                } | corpora.split
            corpora.place(rows, shares)
            clips = [Clip(name, row, corpora.split[row.group]) for row in rows]
            _check_parts(plan, corpus, clips)
            allowed = [clip for clip in clips if part == "test" or not _is_reserved(clip, corpus)]
            self.clips += _thinned(allowed, budget, "clinical" in corpus.roles)
        self._audio: dict[tuple[Clip, str], np.ndarray] = {}
        self._audio_bytes = 0
        self._speech: dict[tuple[Clip, str], np.ndarray] = {}

    def fingerprint(self) -> str:
        """Return a digest of the settings, the rows and the audio, which survives moving the folder."""
        corpora = {
            name: corpus.model_dump(exclude={"credit", "manifest"})
            for name, corpus in self.plan.corpora.items()
        }
        # A file's name chooses the noise that is added to it.
        names = [(clip.corpus, clip.recording.path.name) for clip in self.clips]
        held_out = list(map(self.is_held_out, self.clips))
        days = self.plan.days and (self.plan.days, file_hash(self.plan.data / self.plan.days.table))
        return digest(
            self.part,
            self.budget,
            corpora,
            self.plan.recogniser,
            days,
            held_out,
            names,
            fingerprint(self.clips),
        )

    def having(self, *roles: Role) -> list[Clip]:
        return [clip for clip in self.clips if set(roles) & set(self.plan.corpora[clip.corpus].roles)]

    def is_held_out(self, clip: Clip) -> bool:
        """Say whether attacks that use no folds are scored on a clip.

        A clinical corpus has only folds. Where the audit made the split, two of them serve as its test part.
        """
        spare = self.part == "test" and not self.plan.split and clip.speaker not in self._trained_on
        return clip.part == self.part or (spare and clip.part in FOLDS[-2:])

    def scored(self, *roles: Role) -> list[Clip]:
        """Return the clips that figures are reported on, or say why there are none."""
        if not any(set(roles) & set(corpus.roles) for corpus in self.plan.corpora.values()):
            raise NotMeasured(f"There is no corpus with the role {' or '.join(roles)}.")
        clips = self.having(*roles)
        if _IN_FOLDS.issuperset(roles):
            scored = [clip for clip in clips if clip.recording.matched] or clips
        else:
            scored = [clip for clip in clips if self.is_held_out(clip)]
        if not scored:
            raise NotMeasured(f"Nobody with the role {' or '.join(roles)} is scored in the {self.part} part.")
        return scored

    def background(self, *roles: Role, seconds: float) -> list[Clip]:
        """Return what attackers learn from: so many `seconds` of each speaker who is not scored."""
        others = by_speaker(clip for clip in self.having(*roles) if not self.is_held_out(clip))
        return [clip for own in others for clip in self._first(own, seconds)]

    def samples(self, clip: Clip, condition: str = CLEAN) -> np.ndarray:
        if condition in HALVES:
            return np.array_split(self.samples(clip), 2)[HALVES.index(condition)]
        if (clip, condition) in self._audio:
            return self._audio[clip, condition]
        if condition == CLEAN:
            samples = clip.recording.read()
        else:
            samples = DEGRADATIONS[condition].apply(self.samples(clip), lambda: self._noise_for(clip))
        if not len(samples):
            raise PrivsdkError(f"{clip.recording.path}: a row holds no audio; check its start, or remove it")
        if self._audio_bytes < _KEPT_AUDIO_BYTES:
            self._audio[clip, condition] = samples
            self._audio_bytes += samples.nbytes
        return samples

    def seconds(self, clip: Clip) -> float:
        return len(self.samples(clip)) / SAMPLE_RATE

    def speech(self, clip: Clip, condition: str = CLEAN) -> np.ndarray:
        """Return the starts, in seconds, of the windows that webrtcvad alone keeps."""
        if (clip, condition) not in self._speech:
            self._speech[clip, condition] = (
                speech_starts(self.samples(clip, condition), Detector()) / SAMPLE_RATE
            )
        return self._speech[clip, condition]

    def speech_seconds(self, clips: Sequence[Clip]) -> float:
        """Return how much speech a clip holds on average."""
        return HOP_SECONDS * float(np.mean([len(self.speech(clip)) for clip in clips]))

    def _first(self, clips: Sequence[Clip], seconds: float) -> Sequence[Clip]:
        for count, clip in enumerate(clips, start=1):
            seconds -= self.seconds(clip)
            if seconds <= 0:
                return clips[:count]
        return clips

    def _noise_for(self, clip: Clip) -> np.ndarray:
        noises = self.scored("noise")
        return self.samples(noises[zlib.crc32(clip.recording.path.name.encode()) % len(noises)])


def _read(corpora: Corpora, plan: Plan, corpus: Corpus) -> list[Recording]:
    path = plan.data / corpus.manifest
    if not path.is_file():
        raise PrivsdkError(
            f"{path}: there is no such manifest; correct the plan, or name its folder with --data"
        )
    columns = sorted({column for role in corpus.roles for column in _COLUMNS[role]})
    rows = corpora.read(path, columns, [corpus.rating] if "rated" in corpus.roles else [])
    rows = [row for row in rows if corpus.scores(row.task) and None not in row.ratings]
    if _CLINICAL & set(corpus.roles) and not is_missing(corpus.healthy_label):
        rows = [row for row in rows if not is_missing(row.label or "")]
    labels = {row.label for row in rows}
    if _CLINICAL & set(corpus.roles) and not labels > {corpus.healthy_label}:
        raise PrivsdkError(
            f"{path}: needs rows labelled {corpus.healthy_label!r} and others; set healthy_label in the plan"
        )
    return rows


def _check_parts(plan: Plan, corpus: Corpus, clips: Sequence[Clip]) -> None:
    if _IN_FOLDS & set(corpus.roles) and (astray := [clip for clip in clips if clip.part not in FOLDS]):
        raise PrivsdkError(
            f"{plan.split or corpus.manifest}: {astray[0].speaker!r} is in {astray[0].part}; "
            "put each speaker of a clinical corpus in fold1 to fold5"
        )


def _thinned(clips: Sequence[Clip], budget: AttackBudget, clinical: bool) -> list[Clip]:
    """Keep as much of one corpus as the budget allows, in order, matched rows before the others."""
    # A clinical corpus holds little speech for each speaker, so more of them fit.
    most = budget.speakers * (2 if clinical else 1)
    kept = set()
    for part in PARTS:
        groups = by_speaker(clip for clip in clips if clip.part == part)
        chosen = _evenly([own for own in groups if own[0].recording.matched], most)
        chosen += _evenly([own for own in groups if not own[0].recording.matched], most - len(chosen))
        kept |= {clip for own in chosen for clip in _evenly(own, budget.recordings)}
    return [clip for clip in clips if clip in kept]


def _evenly(items: list[_Item], most: int) -> list[_Item]:
    return items if len(items) <= most else [items[index * len(items) // most] for index in range(most)]


def _is_reserved(clip: Clip, corpus: Corpus) -> bool:
    """Say whether a clip is kept for the final report, so that choosing a model cannot use it up."""
    is_scored = bool(clip.recording.matched) or "rated" in corpus.roles
    matched = is_scored and clip.part not in corpus.tuning_folds
    return clip.part == "test" or matched or "second_clinical" in corpus.roles
