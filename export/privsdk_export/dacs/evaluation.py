"""Run a protection over the held-out speakers, and score the recogniser and the attackers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.dacs.dataset import Utterance
from privsdk_export.dacs.server import without_timing
from privsdk_export.dacs.stages import Protected, Trainer
from privsdk_export.data.cache import Checkpoint
from privsdk_export.evaluation.attackers.kernels import Cohort, Describer, attack

_MOST_ATTACKED = 3000
_FEW_SPEAKERS = 5
_WHITENING_UTTERANCES, _WHITENING_FRAMES = 200, 40

_Release = Callable[[Utterance], tuple[Tensor, Tensor | None]]


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, list[float]]
    """Each attacker's, for each scored utterance."""
    transcripts: dict[str, str] = field(default_factory=dict)
    """By `Utterance.key`."""
    nodes_on: float | None = None
    own_scores: list[float] | None = None
    """Those of the classifier that the gate first trained against, if it can read what is sent."""


class Evaluation:
    def __init__(self, trainer: Trainer, part: str) -> None:
        utterances, self._vocabulary = trainer.utterances, trainer.vocabulary
        classifier_stage, self._classifier = trainer.classifier
        self.transcribed = [each for each in utterances if each.part == part and each.text]
        self._attacked = _at_most([each for each in utterances if each.positive is not None], _MOST_ATTACKED)
        matched = {each.corpus for each in self._attacked if each.part == part and each.recording.matched}
        scored = [
            each.part == part and bool(each.recording.matched or each.corpus not in matched)
            for each in self._attacked
        ]
        self.scored = [each for each, counts in zip(self._attacked, scored, strict=True) if counts]
        speakers, positive = zip(*((each.speaker, each.positive) for each in self._attacked), strict=True)
        self._people = Cohort(np.array(speakers), np.array(positive), np.array(scored))
        audio = [each.key for each in (*self._attacked, *self.transcribed)]
        self._key = [audio, speakers, positive, scored, classifier_stage.key]

    def of_protection(self, protected: Protected, p: int) -> Outcome:
        shield, embed = protected.shield, protected.recogniser.embeddings

        def release(utterance: Utterance) -> tuple[Tensor, Tensor | None]:
            sent, mask = shield.protect(embed(utterance), torch.tensor(p))
            if shield.release == "text":
                return self._as_text(sent), None
            return sent.half().float(), mask

        def measure() -> Outcome:
            transcripts, shares, own = {}, [], {}
            for utterance in dict.fromkeys([*self.transcribed, *self.scored]):
                sent, mask = release(utterance)
                transcripts[utterance.key] = self._vocabulary.transcribe(shield.server(sent))
                shares += [] if mask is None else [mask.float().mean().item()]
                if shield.release == "embeddings":
                    own[utterance] = self._classifier(sent.mean(dim=0)).diff().item()
            nodes_on = float(np.mean(shares)) if shares else None
            own_scores = [own[utterance] for utterance in self.scored] if own else None
            return Outcome(self._attack(release, shield.server).scores, transcripts, nodes_on, own_scores)

        return self._stage(protected, p).remember(Outcome, measure)

    def of_controls(self, unprotected: Protected) -> dict[str, Outcome]:
        """Attack what no recogniser's input can hide: its own transcript, and its length."""
        embed, decoder = unprotected.recogniser.embeddings, unprotected.recogniser.decoder
        random = torch.Generator().manual_seed(0)

        def transcript(utterance: Utterance) -> tuple[Tensor, None]:
            return self._as_text(decoder(embed(utterance))), None

        def noise(utterance: Utterance) -> tuple[Tensor, None]:
            return torch.randn(len(embed(utterance)), decoder.out_features, generator=random), None

        releases = {"transcript alone": transcript, "noise of the same length": noise}
        return {
            name: self._stage(unprotected, name).remember(
                Outcome, partial(self._attack, release, nn.Identity())
            )
            for name, release in releases.items()
        }

    def of_recogniser(self, transcribe: Callable[[Utterance], str]) -> Outcome:
        """Attack the text of another recogniser, in this one's tokens."""
        heard = {each.key: transcribe(each) for each in dict.fromkeys([*self._attacked, *self.transcribed])}
        vocabulary = self._vocabulary

        def release(utterance: Utterance) -> tuple[Tensor, None]:
            tokens = vocabulary.targets(heard[utterance.key])
            # A blank between tokens keeps a doubled letter.
            apart = torch.stack([tokens, torch.full_like(tokens, vocabulary.blank)], dim=1).flatten()
            return self._as_text(torch.eye(len(vocabulary.tokens))[apart]), None

        return Outcome(self._attack(release, nn.Identity()).scores, heard)

    def _as_text(self, scores: Tensor) -> Tensor:
        tokens = without_timing(scores.argmax(dim=1).tolist(), self._vocabulary.tokens)
        return functional.one_hot(torch.tensor(list(tokens)), scores.shape[1]).float()

    def _attack(self, release: _Release, server: nn.Module) -> Outcome:
        """The attackers have the server's decoder, so they also know the transcript and its timing."""
        typical = self._attacked[:: -(-len(self._attacked) // _WHITENING_UTTERANCES)]

        def describer(view: Callable[[Tensor], Tensor]) -> Describer:
            viewed = (view(sent) for sent, _ in map(release, typical))
            samples = [each[:: -(-len(each) // _WHITENING_FRAMES)].clone() for each in viewed]
            return Describer(torch.cat(samples).cpu().numpy())

        of_frames, of_text = describer(nn.Identity()), describer(lambda sent: self._as_text(server(sent)))
        described, transcripts = [], []
        for sent, mask in map(release, self._attacked):
            scores = server(sent)
            own = of_frames(sent.cpu().numpy(), None if mask is None else mask.cpu().numpy())
            # Most frames are blank, and would drown those that hold the voice.
            spoken = (scores.argmax(dim=1) != self._vocabulary.blank).float()
            own["the spoken frames' means"] = (spoken @ sent / spoken.sum().clamp(min=1)).cpu().numpy()
            text = of_text(self._as_text(scores).numpy(), None)
            described.append(own | {f"the transcript's {name}": view for name, view in text.items()})
            transcripts.append(self._vocabulary.transcribe(scores))
        views = {name: np.stack([each[name] for each in described]) for name in described[0]}
        views["rare words"] = rare_words(transcripts, self._people.speakers)
        return Outcome({name: scores.tolist() for name, scores in attack(views, self._people).items()})

    def _stage(self, protected: Protected, variant: object) -> Checkpoint:
        return protected.checkpoint.made_by(__name__).then("evaluation", variant, self._key)


def rare_words(transcripts: Sequence[str], speakers: np.ndarray) -> np.ndarray:
    """Return `[transcript, 1]`: the share of words that few speakers have. Misheard words are among them."""
    words = [transcript.split() for transcript in transcripts]
    said = Counter(
        word for _, word in {(who, w) for who, own in zip(speakers, words, strict=True) for w in own}
    )
    return np.array([[sum(said[word] < _FEW_SPEAKERS for word in own) / max(len(own), 1)] for own in words])


def _at_most(utterances: list[Utterance], most: int) -> list[Utterance]:
    """Keep every speaker's first utterances. The attackers' kernels grow with the square of these."""
    seen: Counter[str] = Counter()
    ranks = []
    for utterance in utterances:
        ranks.append(seen[utterance.speaker])
        seen[utterance.speaker] += 1
    limit = max(sorted(ranks)[most], 1) if len(ranks) > most else len(ranks)
    return [utterance for utterance, rank in zip(utterances, ranks, strict=True) if rank < limit]
