"""Checkpoints: tensors and plain facts, never a pickled module.

A checkpoint is named after all that went into it, so a changed recipe cannot resume from a stale one.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic_core import to_json
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from privsdk._core import PrivsdkError, atomic_write

_VERSION = 1

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    stage: str = "start"
    key: str = f"version {_VERSION}"

    def then(self, stage: str, *settings: object) -> "Checkpoint":
        """Return the checkpoint of a stage that starts from this one's result."""
        return Checkpoint(
            self.folder, stage, hashlib.sha256(to_json([self.key, stage, settings])).hexdigest()
        )

    @property
    def path(self) -> Path:
        return self.folder / f"{self.stage}-{self.key[:16]}.safetensors"

    def seed_randomness(self, step: int = 0) -> None:
        """Seed torch for one step of this stage, so that a resumed run draws what an unbroken one would."""
        torch.manual_seed(int(self.key[:12], 16) + step)

    def save(self, parts: Mapping[str, Mapping[str, Tensor]], **facts: object) -> None:
        tensors = {
            f"{part}/{name}": tensor.detach().cpu().contiguous().clone()
            for part, named in parts.items()
            for name, tensor in named.items()
        }
        with atomic_write(self.path) as temporary:
            temporary.write_bytes(save(tensors, {"facts": json.dumps(facts)}))

    def load(self) -> tuple[dict[str, Tensors], dict[str, Any]] | None:
        """Return the parts and facts last saved, if any were."""
        if not self.path.exists():
            return None
        parts: dict[str, Tensors] = {}
        try:
            with safe_open(self.path, "pt") as file:
                for key in file.keys():  # noqa: SIM118 - not a dict
                    part, name = key.split("/", 1)
                    parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
                return parts, json.loads(file.metadata()["facts"])
        except SafetensorError:
            raise PrivsdkError(f"{self.path}: this checkpoint is damaged; delete it and run again") from None


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Tensors:
    state = optimiser.state_dict()["state"]
    return {f"{index}.{name}": value for index, named in state.items() for name, value in named.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Mapping[str, Tensor]) -> None:
    state: dict[int, Tensors] = {}
    for key, tensor in tensors.items():
        index, name = key.split(".")
        state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
