"""A Hugging Face CTC model, taken apart into its encoder and its decoder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from privsdk._core import SAMPLE_RATE, PrivsdkError
from privsdk_export.dacs import recipe
from privsdk_export.evaluation.attackers.pretrained import load_recogniser

# Their layers take nothing but the previous layer's output, so the top ones can run alone.
_PLAIN_STACKS = ("data2vec-audio", "hubert", "unispeech", "unispeech-sat", "wav2vec2")


class Encoder(nn.Module):
    """Samples to one embedding a frame, in two halves: `lower` is frozen, and `upper` may be fine-tuned.

    Dropout stays off throughout, so that a cached activation is the one that training would compute.
    """

    def __init__(self, settings: recipe.Encoder) -> None:
        super().__init__()
        self.settings = settings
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
