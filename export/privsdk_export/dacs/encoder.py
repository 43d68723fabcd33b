"""A Hugging Face CTC model, taken apart into its encoder and its decoder."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from privsdk._core import SAMPLE_RATE, PrivsdkError
from privsdk_export.dacs import recipe
from privsdk_export.dacs.dataset import Utterance
from privsdk_export.dacs.device import MIN_SECONDS
from privsdk_export.data.cache import Checkpoint, open_cache
from privsdk_export.evaluation.attackers.pretrained import load_recogniser
from privsdk_export.jobs.progress import Report

_MAX_SECONDS = 120
# Their layers take nothing but the previous layer's output, so the top ones can run alone.
_PLAIN_STACKS = ("data2vec-audio", "hubert", "unispeech", "unispeech-sat", "wav2vec2")


class Encoder(nn.Module):
    """Samples to one embedding a frame, in two halves: `lower` is frozen, and `upper` may be fine-tuned.

    Dropout stays off throughout, so that a cached activation is the one that training would compute.
    """

    def __init__(self, settings: recipe.Encoder) -> None:
        super().__init__()
        self.settings = settings
        self._stored_type = torch.bfloat16 if settings.bfloat16 else torch.float32
        self.model, self.features, self.tokenizer = load_recogniser(settings.model)
        self.fingerprint = _fingerprint(self.model, self.features)
        self.configuration = [
            {name: value for name, value in self.model.config.to_dict().items() if name != "_name_or_path"},
            self.features.to_json_string(),
            sorted(self.tokenizer.get_vocab().items()),
        ]
        """What decides its outputs, beside the weights."""
        self.pretrained_decoder = _detach_decoder(self.model, settings.model)
        self.tuned = self._tuned_layers()
        self.cut = (
            isinstance(self.tuned, nn.ModuleList)
            and len(self.tuned) > 0
            and self.model.config.model_type in _PLAIN_STACKS
            and getattr(self.model.base_model, "adapter", None) is None
        )
        self.requires_grad_(False).eval()
        self.tuned.requires_grad_(True)

    @property
    def device(self) -> torch.device:
        return self.model.device

    def forward(self, inputs: Tensor) -> Tensor:
        """Take the feature extractor's output for one recording, and return `[frames, width]`."""
        return self.model(inputs[None]).logits[0]

    def prepare(self, samples: np.ndarray) -> Tensor:
        prepared = self.features(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        return prepared[self.model.main_input_name][0].to(self.device)

    def both_halves(self, samples: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return what `upper` takes, and the embeddings."""
        seen = [self.prepare(samples)]
        if not self.cut:
            return seen[0], self(seen[0])
        first = next(self.tuned.children())
        with first.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0][0])):
            embeddings = self(seen[0])
        return seen[1], embeddings

    def upper(self, lower: Tensor) -> Tensor:
        if not self.cut:
            return self(lower)
        hidden = lower[None]
        for layer in self.tuned.children():
            output = layer(hidden)
            hidden = output[0] if isinstance(output, tuple) else output
        if getattr(self.model.config, "do_stable_layer_norm", False):
            hidden = self.model.base_model.encoder.layer_norm(hidden)
        return hidden[0]

    def embed(
        self, utterances: Sequence[Utterance], folder: Path, report: Report
    ) -> tuple[Checkpoint, Checkpoint]:
        """Cache what the two pretrained halves make of each utterance that is long enough."""
        tunes = self.settings.fine_tuned_layers
        cache = open_cache(folder, __name__, self.configuration)
        final = cache.then("pretrained", self.fingerprint, self.settings.bfloat16)
        lower = final.then("lower", self.cut and tunes)
        missing = [one for one in utterances if not final.has(one.key) or (tunes and not lower.has(one.key))]
        with self.inference():
            for done, utterance in enumerate(sorted(missing, key=lambda one: one.recording.path), 1):
                if len(samples := utterance.recording.read()) > _MAX_SECONDS * SAMPLE_RATE:
                    raise PrivsdkError(
                        f"{utterance.recording.path}: a row lasts more than {_MAX_SECONDS} s; "
                        "give each turn a row with start and end"
                    )
                if len(samples) >= MIN_SECONDS * SAMPLE_RATE:
                    activations, embeddings = self.both_halves(samples)
                    if tunes:
                        lower.put(
                            utterance.key, activations.to(self._stored_type if self.cut else torch.float32)
                        )
                    final.put(utterance.key, embeddings.to(self._stored_type))
                report("Embedding", done, len(missing))
        return lower, final

    def embed_again(
        self, utterances: Sequence[Utterance], lower: Checkpoint, final: Checkpoint, report: Report
    ) -> None:
        """Cache in `final` what the fine-tuned half makes of `lower`."""
        missing = [utterance for utterance in utterances if not final.has(utterance.key)]
        with self.inference():
            for done, utterance in enumerate(missing, 1):
                final.put(utterance.key, self.upper(self.cached(lower, utterance)).to(self._stored_type))
                report("Embedding with the fine-tuned layers", done, len(missing))

    def cached(self, stage: Checkpoint, utterance: Utterance) -> Tensor:
        return stage.get(utterance.key).to(self.device, torch.float32)

    def precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.settings.bfloat16)

    @contextmanager
    def inference(self) -> Iterator[None]:
        """Run many recordings. Autocast keeps its copy of a weight only if that weight asks for gradients."""
        self.model.requires_grad_(True)
        try:
            with torch.no_grad(), self.precision(), nn.utils.parametrize.cached():
                yield
        finally:
            self.model.requires_grad_(False)
            self.tuned.requires_grad_(True)

    def _tuned_layers(self) -> nn.Module:
        count = self.settings.fine_tuned_layers
        if count == "all":
            return self.model
        stacks = [module for module in self.model.modules() if isinstance(module, nn.ModuleList)]
        layers = max(
            stacks, key=lambda stack: (len(stack) == self.model.config.num_hidden_layers, _size(stack))
        )
        if count > len(layers):
            raise PrivsdkError(
                f"{self.settings.model}: has {len(layers)} layers; lower encoder.fine_tuned_layers"
            )
        return nn.ModuleList(list(layers)[len(layers) - count :])


def _size(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _detach_decoder(model: Any, name: str) -> nn.Linear:
    """Return the last layer, and leave a model whose logits are that layer's input."""
    attribute = next((each for each in ("lm_head", "ctc_head") if hasattr(model, each)), "")
    head = getattr(model, attribute, None)
    if not isinstance(head, nn.Linear | nn.Conv1d):
        raise PrivsdkError(f"{name}: does not end in a linear CTC layer; choose another model")
    weight = head.weight.detach().flatten(1)
    decoder = nn.Linear(weight.shape[1], len(weight))
    decoder.load_state_dict({"weight": weight, "bias": 0 * weight[:, 0] if head.bias is None else head.bias})
    setattr(model, attribute, nn.Identity())
    return decoder


def _fingerprint(model: Any, features: Any) -> str:
    digest = hashlib.sha256(f"{model.config.model_type} {getattr(features, 'do_normalize', '')}".encode())
    for name, tensor in sorted(model.state_dict().items()):
        # Only pretraining reads it, so checkpoints leave it out and it loads as noise.
        if not name.endswith("masked_spec_embed"):
            digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()
