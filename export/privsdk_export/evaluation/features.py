"""One feature set's vectors for the audit's recordings, made once and described for the attackers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from privsdk._core import PrivsdkError
from privsdk_export.data.corpora import Clip, by_speaker, speakers_of
from privsdk_export.data.split import FOLDS
from privsdk_export.evaluation.attackers.linkage import LENGTH
from privsdk_export.evaluation.attackers.pooling import Views, pool, timing
from privsdk_export.evaluation.attackers.rounds import People
from privsdk_export.evaluation.attackers.whitening import standardise, whiten
from privsdk_export.evaluation.conditions import CLEAN, HALVES
from privsdk_export.evaluation.dataset import Data, NotMeasured
from privsdk_export.evaluation.sources import ModelSource, Released, Source
from privsdk_export.settings.backbone_card import BUNDLED, read_backbone_card

Take = tuple[Clip, str]
"""A clip and the condition in which it is heard."""

FEWEST_SPEAKERS = 4


@dataclass(frozen=True)
class AttackInputs:
    """What an attacker holds. Whitening and scaling are fitted without the scored speakers."""

    clips: Sequence[Clip]
    people: People
    whitened: list[np.ndarray]
    views: Views

    @property
    def counts(self) -> np.ndarray:
        return np.array([len(vectors) for vectors in self.whitened])


class Features:
    def __init__(self, source: Source, data: Data) -> None:
        self.source, self.data = source, data
        self._released: dict[Take, Released] = {}

    def of(self, clip: Clip, condition: str = CLEAN) -> Released:
        if condition in HALVES and self.source.hop_seconds:
            whole = self.of(clip)
            late = whole.starts + self.source.hop_seconds / 2 > self.data.seconds(clip) / 2
            chosen = late if condition == HALVES[1] else ~late
            return Released(whole.vectors[chosen], whole.starts[chosen])
        if (clip, condition) not in self._released:
            self._released[clip, condition] = self.source.release(self.data, clip, condition)
        return self._released[clip, condition]

    @property
    def hop_seconds(self) -> float:
        if self.source.hop_seconds is None:
            raise NotMeasured("These features are one vector for a whole recording, with no sequence.")
        return self.source.hop_seconds

    def evidence(self, takes: Sequence[Take], scored: np.ndarray) -> AttackInputs:
        clips = [clip for clip, _ in takes]
        speakers = speakers_of(clips)
        if min(len(set(speakers[scored])), len(set(speakers[~scored]))) < FEWEST_SPEAKERS:
            raise NotMeasured(f"It needs {FEWEST_SPEAKERS} speakers to learn from and as many to score.")
        return AttackInputs(clips, self.people(clips, speakers, scored), *self.describe(takes, ~scored))

    def people(self, clips: Sequence[Clip], names: ArrayLike, scored: np.ndarray) -> People:
        return People(
            speaker=np.unique(names, return_inverse=True)[1],
            stratum=np.array([f"{clip.corpus} {clip.recording.sex}" for clip in clips]),
            scored=scored,
            seen=np.array([clip.speaker in self.source.trained_on for clip in clips]),
        )

    def describe(self, takes: Sequence[Take], known: np.ndarray) -> tuple[list[np.ndarray], Views]:
        """Return the whitened vectors and their pooled views. The length of a half is NaN: we chose it."""
        released = [self.of(*take) for take in takes]
        whitened = whiten([each.vectors for each in released], known)
        views = pool(whitened, known)
        whole = np.array([condition not in HALVES for _, condition in takes])
        if self.source.hop_seconds and (whole & known).any():
            lengths = np.stack([timing(each.starts, self.source.hop_seconds) for each in released])
            views[LENGTH] = np.where(whole[:, None], standardise(lengths, whole & known), np.nan)
        return whitened, views

    @cached_property
    def unseen_speakers(self) -> AttackInputs:
        """The scored speakers' sentences, and other people's to learn from."""
        scored = [(clip, CLEAN) for clip in self.data.scored("speakers")]
        can_cut = self.source.hop_seconds is not None or self.source.kind != "files"
        others = []
        for own in by_speaker(
            self.data.background("speakers", "voices", seconds=self.data.budget.background_seconds)
        ):
            # A single recording shows how a voice varies only when it is cut.
            conditions = HALVES if can_cut and len(own) == 1 else (CLEAN,)
            others += [(clip, condition) for clip in own for condition in conditions]
        return self.evidence(others + scored, np.arange(len(others) + len(scored)) >= len(others))

    def out_of_fold(self, clips: Sequence[Clip]) -> list[list[tuple["Features", np.ndarray]]]:
        """For each seed and fold, return features that never saw the fold, and which `clips` are in it."""
        if not self.trained_on(clips):
            seeds = [[self] * len(FOLDS)]
        elif not (seeds := self._fold_features):
            raise NotMeasured("The model was trained on these speakers, and no fold models were found.")
        parts = np.array([clip.part for clip in clips])
        if len(set(parts)) < 2:
            raise NotMeasured("The clinical speakers are all in one fold.")
        return [
            [(own, parts == fold) for own, fold in zip(seed, FOLDS, strict=True) if fold in parts]
            for seed in seeds
        ]

    def trained_on(self, clips: Sequence[Clip]) -> bool:
        return not self.source.trained_on.isdisjoint(speakers_of(clips))

    def provenance(self, clips: Sequence[Clip]) -> str:
        """Say whose figure one on these clinical clips is."""
        if not self.trained_on(clips):
            return ""
        seeds = len(self._fold_features)
        basis = f"the mean of {seeds} seeds" if seeds > 1 else "one seed"
        heard = seeds and _unlabelled([fold.source for fold in self._fold_features[0]]) & set(
            speakers_of(clips)
        )
        caveat = " The backbone has heard these speakers, without their labels." if heard else ""
        return f"The recipe's figure, from fold models: {basis}.{caveat}"

    @cached_property
    def _fold_features(self) -> list[list["Features"]]:
        seeds = self.source.seeds if isinstance(self.source, ModelSource) else []
        return [[Features(fold, self.data) for fold in seed] for seed in seeds[: self.data.budget.seeds]]


def _unlabelled(seed: Sequence[Source]) -> frozenset[str]:
    """Return the speakers whom every fold model knows only because a bundled backbone heard them."""
    cards = [read_backbone_card(folder) for folder in BUNDLED.iterdir()]
    heard = frozenset(name for card in cards for name in card.speakers)
    heard -= {name for card in cards for name in card.labelled_speakers}
    return heard.intersection(*(fold.trained_on for fold in seed))


def refuse_trained_speakers(source: ModelSource, data: Data) -> None:
    """Stop if a model, or one of its fold models, would be scored on someone who trained it."""
    checks: list[tuple[ModelSource, str, frozenset[str]]] = [(source, data.part, source.trained_on)]
    for seed in source.seeds:
        checks += [
            (one, fold, one.trained_on - _unlabelled(seed)) for one, fold in zip(seed, FOLDS, strict=True)
        ]
    # Where a clinical corpus has matched rows, no other is scored, and a backbone may have heard the rest.
    matched = {clip.corpus for clip in data.having("clinical", "second_clinical") if clip.recording.matched}
    clips = [clip for clip in data.clips if clip.recording.matched or clip.corpus not in matched]
    for each, part, names in checks:
        trained_on = {data.spellings.clean(name, str(each.model.folder)) for name in names}
        if used := [clip.speaker for clip in clips if clip.part == part and clip.speaker in trained_on]:
            raise PrivsdkError(
                f"{each.model.folder}: was trained on {used[0]!r}, whom the split puts in {part}; "
                "give the plan the split that the model was trained with"
            )
