"""The two stages of training. Each result is a checkpoint, named after all that went into it."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk._core import PrivsdkError
from privsdk_export.dacs import cache, losses, nets
from privsdk_export.dacs.batches import Batch, draw, sample_frames
from privsdk_export.dacs.cache import Store
from privsdk_export.dacs.catalogue import Utterance
from privsdk_export.dacs.encoder import Encoder
from privsdk_export.dacs.leace import fit_eraser
from privsdk_export.dacs.recipe import Protection, Recipe
from privsdk_export.dacs.words import Vocabulary
from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report

_CLASSIFIER_BATCH = 64
_SCALE_FRAMES = 5000


@dataclass(frozen=True)
class Recogniser:
    checkpoint: Checkpoint
    """Holds the decoder and the encoder's fine-tuned layers."""
    decoder: nn.Linear
    embeddings: Store


@dataclass(frozen=True)
class Protected:
    checkpoint: Checkpoint
    recogniser: Recogniser
    shield: nets.Shield


class Trainer:
    """Trains any protection of a recipe. What they share is computed once."""

    def __init__(
        self, recipe: Recipe, encoder: Encoder, utterances: Sequence[Utterance], folder: Path, report: Report
    ) -> None:
        self.recipe, self.encoder, self._report = recipe, encoder, report
        self._lower, self._pretrained, self.utterances = cache.embed(encoder, utterances, folder, report)
        self.too_short = len(utterances) - len(self.utterances)
        self._pretrained_layers = copy.deepcopy(encoder.tuned.state_dict())
        size, blank = encoder.pretrained_decoder.out_features, encoder.model.config.pad_token_id
        self.vocabulary = Vocabulary(encoder.tokenizer, size, blank)
        training = [utterance for utterance in self.utterances if utterance.part == "train"]
        self._transcribed = [utterance for utterance in training if utterance.text]
        self._labelled = [utterance for utterance in training if utterance.positive is not None]
        self._labels = [(each.key, each.positive, each.text) for each in self._labelled]

    @cached_property
    def unprotected(self) -> Recogniser:
        return self._recogniser(None)

    @cached_property
    def classifier(self) -> tuple[Checkpoint, nn.Module]:
        """The frozen condition classifier of stage one. Patients and controls weigh the same."""
        settings, store = self.recipe.classifier, self.unprotected.embeddings
        stage = self.unprotected.checkpoint.then("classifier", self._labels, settings)
        stage.seed_randomness()
        classifier = nets.condition_classifier(self._typical_frames, settings.width)
        means = torch.stack([store[utterance].mean(dim=0) for utterance in self._labelled])
        positive = torch.tensor([each.positive for each in self._labelled], device=means.device).long()
        chances = 1 / positive.bincount()[positive]

        def loss() -> Tensor:
            rows = chances.multinomial(_CLASSIFIER_BATCH, replacement=True)
            return functional.cross_entropy(classifier(means[rows]), positive[rows])

        self._fit(stage, "Condition classifier", classifier, loss, settings.steps, settings.learning_rate)
        return stage, classifier.requires_grad_(False)

    @cached_property
    def _typical_frames(self) -> Tensor:
        return sample_frames(self.unprotected.embeddings, self._labelled, _SCALE_FRAMES)[0]

    def protect(self, name: str, settings: Protection) -> Protected:
        recogniser = self._recogniser(settings) if settings.method == "reversal" else self.unprotected
        stage, gate = self._gate(name, settings) if settings.has_gate else (recogniser.checkpoint, None)
        shield = nets.Shield(settings, recogniser.decoder, gate)
        stage = stage.then("shield", settings.release, settings.erase and [settings.p, self._labels])
        if settings.erase:
            frames, positive = sample_frames(recogniser.embeddings, self._labelled)
            with torch.no_grad():
                shield.eraser = fit_eraser(shield(frames, torch.tensor(settings.p)), positive)
        return Protected(stage, recogniser, shield.requires_grad_(False))

    def load_layers(self, recogniser: Recogniser) -> None:
        """Give the encoder the fine-tuned layers of `recogniser`."""
        parts, _ = recogniser.checkpoint.load() or ({}, {})
        nn.ModuleDict({"layers": self.encoder.tuned}).load_state_dict(parts.get("weights", {}), strict=False)

    def _recogniser(self, reversal: Protection | None) -> Recogniser:
        """Stage one. With `reversal` the encoder also works against a classifier, which keeps learning."""
        recipe, encoder, settings = self.recipe, self.encoder, self.recipe.recognition
        tunes = bool(recipe.encoder.fine_tuned_layers and settings.steps)
        texts = [(utterance.key, utterance.text) for utterance in self._transcribed]
        stage = self._pretrained.checkpoint.made_by(__name__).then(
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

        def embed(utterance: Utterance) -> Tensor:
            return encoder.upper(self._lower[utterance]).float() if tunes else self._pretrained[utterance]

        def loss() -> Tensor:
            with encoder.precision():
                drawn = draw(pools, embed, settings.batch_frames)
            batch, embeddings = self._batch(*drawn), torch.cat(drawn[1])
            total = batch.words_loss(decoder, embeddings)
            if reversal:
                reversed_ = losses.reverse_gradient(embeddings, recipe.gate.reversal)
                total = total + batch.condition_loss(trained["adversary"], reversed_, patient_weight)
            return total

        stage.seed_randomness()
        title = "Fine-tuning against the classifier" if reversal else "Decoder"
        self._fit(stage, title, trained, loss, settings.steps, settings.learning_rate, gentle=True)
        store = self._pretrained
        if tunes:
            store = cache.embed_again(encoder, self.utterances, self._lower, stage, self._report)
        return Recogniser(stage, decoder.requires_grad_(False), store)

    def _gate(self, name: str, protection: Protection) -> tuple[Checkpoint, nn.Module]:
        """Stage two. The encoder and the decoder are frozen, and as published, the classifier too."""
        settings, store, decoder = self.recipe.gate, self.unprotected.embeddings, self.unprotected.decoder
        before, classifier = self.classifier
        patient_weight, width = self._patient_weight(protection), decoder.in_features
        kind = protection.model_dump(include={"method", "branches", "recall_loss", "margin_loss"})
        stage = before.then("gate", settings, kind)
        adversary = copy.deepcopy(classifier).requires_grad_(protection.classifier_learns)
        if protection.classifier_learns:
            stage = stage.then("gate", "against a classifier that learns")
        stage.seed_randomness()
        aligned = nets.AlignedGate(width, protection.masked_share)
        toggling = nets.TogglingGate(self._typical_frames, settings.width, protection.branches)
        centres = nn.Linear(width, 2, bias=False)

        def alignment_loss(batch: Batch, embeddings: Tensor) -> Tensor:
            for_words, for_condition = aligned.attention()
            condition = batch.condition_loss(classifier, embeddings * for_condition, patient_weight)
            return batch.words_loss(decoder, embeddings * for_words) + condition

        def toggling_loss(batch: Batch, embeddings: Tensor) -> Tensor:
            def branch(index: int) -> tuple[Tensor, Tensor]:
                kept = embeddings * nets.gumbel_mask(toggling(embeddings, index), settings.temperature)
                return kept, losses.reverse_gradient(kept, settings.reversal)

            sent, against = branch(0)
            total = batch.words_loss(decoder, sent)
            total += batch.condition_loss(adversary, against, patient_weight)
            if protection.branches == 2:
                rest, against = branch(1)
                total += batch.condition_loss(classifier, rest, patient_weight)
                total += batch.words_loss(decoder, against)
                if protection.margin_loss:
                    scale, margin = settings.margin_scale, settings.margin
                    total += losses.additive_margin_loss(sent, rest, centres.weight, scale, margin)
            return total

        gate, gate_loss = (
            (aligned, alignment_loss) if protection.method == "align" else (toggling, toggling_loss)
        )

        def loss() -> Tensor:
            drawn = draw([self._transcribed, self._labelled], store.__getitem__, settings.batch_frames)
            return gate_loss(self._batch(*drawn), torch.cat(drawn[1]))

        trained = nn.ModuleList([gate, centres, *[adversary] * protection.classifier_learns]).to(store.device)
        self._fit(stage, f"Gate of {name}", trained, loss, settings.steps, settings.learning_rate)
        return stage.then("threshold", protection.masked_share), gate

    def _patient_weight(self, protection: Protection) -> float | None:
        return self.recipe.gate.patient_weight if protection.recall_loss else None

    def _batch(self, utterances: list[Utterance], frames: list[Tensor]) -> Batch:
        """Without a transcript the target is what the recogniser hears, or a gate could silence it."""

        def targets(each: Utterance) -> Tensor:
            if each.text:
                return self.vocabulary.targets(each.text)
            return self.vocabulary.best_path(
                self.unprotected.decoder(self.unprotected.embeddings[each])
            ).cpu()

        return Batch(utterances, frames, list(map(targets, utterances)), self.vocabulary.blank)

    def _fit(
        self,
        stage: Checkpoint,
        title: str,
        module: nn.Module,
        loss: Callable[[], Tensor],
        steps: int,
        learning_rate: float,
        *,
        gentle: bool = False,
    ) -> None:
        """Train `module`, or load it. `gentle` suits pretrained weights: it warms up, decays and clips."""
        if saved := stage.load():
            module.load_state_dict(saved[0]["weights"])
            return
        optimiser = torch.optim.Adam(module.parameters(), learning_rate, fused=True)
        for step in range(1, steps + 1):
            optimiser.zero_grad()
            if not (value := loss()).isfinite():
                raise PrivsdkError(f"{title}: the loss is not finite at step {step}; lower its learning_rate")
            value.backward()
            if gentle:
                _ease(optimiser, module.parameters(), learning_rate, (step - 0.5) / steps)
            optimiser.step()
            self._report(title, step, steps)
        stage.save({"weights": module.state_dict()})


def _ease(optimiser: torch.optim.Optimizer, weights: Iterable[Tensor], rate: float, progress: float) -> None:
    optimiser.param_groups[0]["lr"] = rate * min(progress / 0.1, (1 - progress) / 0.9)
    nn.utils.clip_grad_norm_(weights, 1)
