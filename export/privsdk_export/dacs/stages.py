"""The two stages of training. Each result is a checkpoint, named after all that went into it."""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.dacs import losses, nets
from privsdk_export.dacs.dataset import Utterance
from privsdk_export.dacs.encoder import Encoder
from privsdk_export.dacs.recipe import Planted, Protection, Recipe
from privsdk_export.dacs.words import Vocabulary
from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.descent import descend, steady
from privsdk_export.training.batches import draw_whole

_CLASSIFIER_BATCH = 64
_SCALE_FRAMES = 5000

_Losses = dict[str, Tensor]
_Embeddings = Callable[[Utterance], Tensor]
"""Reads an utterance's `[frames, width]` from the cache."""


@dataclass(frozen=True)
class Recogniser:
    checkpoint: Checkpoint
    """Holds the decoder and the encoder's fine-tuned layers."""
    decoder: nn.Linear
    embeddings: _Embeddings


@dataclass(frozen=True)
class Protected:
    checkpoint: Checkpoint
    recogniser: Recogniser
    shield: nets.Shield
    losses: dict[str, float]
    """The gate's, as means over the last tenth of its steps."""


class Trainer:
    """Trains any protection of a recipe. What they share is computed once."""

    def __init__(
        self, recipe: Recipe, encoder: Encoder, utterances: Sequence[Utterance], folder: Path, report: Report
    ) -> None:
        self.recipe, self.encoder, self._report = recipe, encoder, report
        self._lower, self._start = encoder.embed(utterances, folder, report)
        self._pretrained: _Embeddings = partial(encoder.cached, self._start)
        self.utterances = [utterance for utterance in utterances if self._start.has(utterance.key)]
        self.too_short = len(utterances) - len(self.utterances)
        self._pretrained_layers = copy.deepcopy(encoder.tuned.state_dict())
        size, blank = encoder.pretrained_decoder.out_features, encoder.model.config.pad_token_id
        self.vocabulary = Vocabulary(encoder.tokenizer, size, blank)
        training = [utterance for utterance in self.utterances if utterance.part == "train"]
        self._transcribed = [utterance for utterance in training if utterance.text]
        self._labelled = [utterance for utterance in training if utterance.positive is not None]
        self._labels = [(each.key, each.positive, each.text) for each in self._labelled]
        if recipe.condition.planted:
            self._pretrained = _planted(self._pretrained, self._labelled, recipe.condition.planted)

    @cached_property
    def unprotected(self) -> Recogniser:
        return self._recogniser(None)

    @cached_property
    def classifier(self) -> tuple[Checkpoint, nn.Module]:
        """The frozen condition classifier of stage one. Patients and controls weigh the same."""
        settings, embed = self.recipe.classifier, self.unprotected.embeddings
        stage = self.unprotected.checkpoint.then("classifier", self._labels, settings)
        stage.seed_randomness()
        classifier = nets.condition_classifier(self._typical_frames, settings.width)
        means = torch.stack([embed(utterance).mean(dim=0) for utterance in self._labelled])
        positive = torch.tensor([each.positive for each in self._labelled], device=means.device).long()
        chances = 1 / positive.bincount()[positive]

        def loss() -> _Losses:
            rows = chances.multinomial(_CLASSIFIER_BATCH, replacement=True)
            return {"condition": functional.cross_entropy(classifier(means[rows]), positive[rows])}

        self._fit(stage, "Condition classifier", classifier, loss, settings.steps, settings.learning_rate)
        return stage, classifier.requires_grad_(False)

    @cached_property
    def _typical_frames(self) -> Tensor:
        """Equally many of each utterance."""
        utterances = self._labelled[:: -(-len(self._labelled) // _SCALE_FRAMES)]
        each = min(_SCALE_FRAMES // len(utterances), 200)
        spaced = [
            frames[torch.linspace(0, len(frames) - 1, each).round().long()]
            for frames in map(self.unprotected.embeddings, utterances)
        ]
        return torch.cat(spaced)

    def protect(self, name: str, settings: Protection) -> Protected:
        recogniser = self._recogniser(settings) if settings.method == "reversal" else self.unprotected
        stage, gate, gate_losses = recogniser.checkpoint, None, dict[str, float]()
        if settings.method == "matching":
            stage, gate = self._matching_gate(settings.masked_share)
        elif settings.has_gate:
            stage, gate, gate_losses = self._gate(name, settings)
        shield = nets.Shield(settings, recogniser.decoder, gate).requires_grad_(False)
        return Protected(stage.then("shield", settings.release), recogniser, shield, gate_losses)

    def load_layers(self, recogniser: Recogniser) -> None:
        """Give the encoder the fine-tuned layers of `recogniser`."""
        parts, _ = recogniser.checkpoint.load() or ({}, {})
        nn.ModuleDict({"layers": self.encoder.tuned}).load_state_dict(parts.get("weights", {}), strict=False)

    def _recogniser(self, reversal: Protection | None) -> Recogniser:
        """Stage one. With `reversal` the encoder also works against a classifier, which keeps learning."""
        recipe, encoder, settings = self.recipe, self.encoder, self.recipe.recognition
        tunes = bool(recipe.encoder.fine_tuned_layers and settings.steps)
        texts = [(utterance.key, utterance.text) for utterance in self._transcribed]
        planted = recipe.condition.planted and [recipe.condition.planted, self._labels]
        stage = self._start.made_by(__name__, planted).then(
            "recogniser", recipe.seed, recipe.encoder.fine_tuned_layers, texts, settings
        )
        decoder = copy.deepcopy(encoder.pretrained_decoder).requires_grad_(True)
        trained = nn.ModuleDict({"decoder": decoder, "layers": encoder.tuned})
        pools = [self._transcribed]
        if reversal:
            patient_weight = self._patient_weight(reversal)
            stage = stage.then("reversal", self.classifier[0].key, recipe.gate.reversal, patient_weight)
            trained["adversary"] = copy.deepcopy(self.classifier[1]).requires_grad_(True)
            pools.append(self._labelled)
        encoder.tuned.load_state_dict(self._pretrained_layers)

        def embed(each: Utterance) -> Tensor:
            return (
                encoder.upper(encoder.cached(self._lower, each)).float() if tunes else self._pretrained(each)
            )

        def loss() -> _Losses:
            with encoder.precision():
                drawn = draw_whole(pools, embed, settings.batch_frames)
            batch, embeddings = self._batch(drawn)
            terms = {"words": batch.words_loss(decoder, embeddings)}
            if reversal:
                reversed_ = losses.reverse_gradient(embeddings, recipe.gate.reversal)
                terms["condition"] = batch.condition_loss(trained["adversary"], reversed_, patient_weight)
            return terms

        stage.seed_randomness()
        title = "Fine-tuning against the classifier" if reversal else "Decoder"
        self._fit(stage, title, trained, loss, settings.steps, settings.learning_rate, gentle=True)
        embeddings = self._pretrained
        if tunes:
            encoder.embed_again(self.utterances, self._lower, tuned := stage.then("embeddings"), self._report)
            embeddings = partial(encoder.cached, tuned)
        return Recogniser(stage, decoder.requires_grad_(False), embeddings)

    def _matching_gate(self, masked_share: float) -> tuple[Checkpoint, nn.Module]:
        """Two passes over the embeddings fit it, so it is not stored."""
        plain = self.unprotected
        gate = nets.MatchingGate(plain.decoder, masked_share)
        gate.fit_means(map(plain.embeddings, dict.fromkeys([*self._transcribed, *self._labelled])))
        positive = torch.tensor([each.positive for each in self._labelled])
        gate.fit_ranks(map(plain.embeddings, self._labelled), positive)
        return plain.checkpoint.then("matching", self._labels, masked_share), gate

    def _gate(self, name: str, protection: Protection) -> tuple[Checkpoint, nn.Module, dict[str, float]]:
        """Stage two. The encoder, the decoder and the classifier are frozen."""
        settings, embed, decoder = self.recipe.gate, self.unprotected.embeddings, self.unprotected.decoder
        before, classifier = self.classifier
        patient_weight, width = self._patient_weight(protection), decoder.in_features
        kind = protection.model_dump(include={"method", "branches", "recall_loss", "margin_loss"})
        stage = before.then("gate", settings, kind)
        stage.seed_randomness()
        aligned = nets.AlignedGate(width, protection.masked_share)
        toggling = nets.TogglingGate(self._typical_frames, settings.width, protection.branches)
        centres = nn.Linear(width, 2, bias=False)

        def alignment_loss(batch: losses.Targets, embeddings: Tensor) -> _Losses:
            for_words, for_condition = aligned.attention()
            condition = batch.condition_loss(classifier, embeddings * for_condition, patient_weight)
            return {"words": batch.words_loss(decoder, embeddings * for_words), "condition": condition}

        def toggling_loss(batch: losses.Targets, embeddings: Tensor) -> _Losses:
            def branch(index: int) -> tuple[Tensor, Tensor]:
                kept = embeddings * nets.gumbel_mask(toggling(embeddings, index), settings.temperature)
                return kept, losses.reverse_gradient(kept, settings.reversal)

            sent, against = branch(0)
            terms = {"words": batch.words_loss(decoder, sent)}
            terms["condition"] = batch.condition_loss(classifier, against, patient_weight)
            if protection.branches == 2:
                rest, against = branch(1)
                terms["other branch, condition"] = batch.condition_loss(classifier, rest, patient_weight)
                terms["other branch, words"] = batch.words_loss(decoder, against)
                if protection.margin_loss:
                    scale, margin = settings.margin_scale, settings.margin
                    terms["margin"] = losses.additive_margin_loss(sent, rest, centres.weight, scale, margin)
            return terms

        gate, gate_loss = (
            (aligned, alignment_loss) if protection.method == "align" else (toggling, toggling_loss)
        )

        def loss() -> _Losses:
            drawn = draw_whole([self._transcribed, self._labelled], embed, settings.batch_frames)
            return gate_loss(*self._batch(drawn))

        trained = nn.ModuleList([gate, centres]).to(self.encoder.device)
        gate_losses = self._fit(
            stage, f"Gate of {name}", trained, loss, settings.steps, settings.learning_rate
        )
        return stage.then("threshold", protection.masked_share), gate, gate_losses

    def _patient_weight(self, protection: Protection) -> float | None:
        return self.recipe.gate.patient_weight if protection.recall_loss else None

    def _batch(self, drawn: list[tuple[Utterance, Tensor]]) -> tuple[losses.Targets, Tensor]:
        """Without a transcript the target is what the recogniser hears, or a gate could silence it."""
        utterances, frames = zip(*drawn, strict=True)

        def targets(each: Utterance) -> Tensor:
            if each.text:
                return self.vocabulary.targets(each.text)
            return self.vocabulary.best_path(
                self.unprotected.decoder(self.unprotected.embeddings(each))
            ).cpu()

        tokens, positive = list(map(targets, utterances)), [each.positive for each in utterances]
        return losses.Targets(list(map(len, frames)), tokens, self.vocabulary.blank, positive), torch.cat(
            frames
        )

    def _fit(
        self,
        stage: Checkpoint,
        title: str,
        module: nn.Module,
        loss: Callable[[], _Losses],
        steps: int,
        learning_rate: float,
        *,
        gentle: bool = False,
    ) -> dict[str, float]:
        """Train `module`, or load it, and return its last losses.

        `gentle` suits pretrained weights: it warms up, decays and clips.
        """
        if saved := stage.load():
            module.load_state_dict(saved[0]["weights"])
            return saved[1]
        history: dict[str, list[float]] = defaultdict(list)

        def total() -> Tensor:
            terms = loss()
            for name, term in terms.items():
                history[name].append(term.item())
            return torch.stack(list(terms.values())).sum()

        descend(
            total,
            torch.optim.Adam(module.parameters(), learning_rate, fused=True),
            steps,
            title=title,
            schedule=_gently if gentle else steady,
            max_gradient=1 if gentle else None,
            after_step=lambda step: self._report(title, step, steps),
        )
        lately = {name: fmean(values[9 * len(values) // 10 :]) for name, values in history.items()}
        stage.save({"weights": module.state_dict()}, **lately)
        return lately


def _planted(embed: _Embeddings, utterances: Sequence[Utterance], settings: Planted) -> _Embeddings:
    """Return the same embeddings, with the last nodes raised for a patient and lowered for a control.

    All move alike. The gate's classifier reads nodes on one scale, and would miss a shift in a quiet one.
    """
    spread = torch.stack([embed(utterance).var(dim=0) for utterance in utterances]).mean(dim=0).sqrt()
    shift = torch.zeros_like(spread)
    shift[-settings.nodes :] = spread.mean() * settings.shift / 2
    return lambda utterance: embed(utterance) + shift * {True: 1, False: -1, None: 0}[utterance.positive]


def _gently(progress: float) -> float:
    return min(progress / 0.1, (1 - progress) / 0.9)
