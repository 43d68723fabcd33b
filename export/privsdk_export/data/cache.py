"""The lab's one cache: tensors and plain facts, never a pickle.

An entry is named after all that went into it: data, settings, earlier stages and code. So nothing is ever
invalidated, and nothing stale is ever found.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import TypeAdapter
from pydantic_core import to_json
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from privsdk._core import PrivsdkError, atomic_write
from privsdk_export.data.code_version import code_version
from privsdk_export.data.files import write_file

Tensors = dict[str, Tensor]
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    origin: str
    """A hash of the code. It is apart from `key`, so that a new comment trains the same model again."""
    stage: str = "start"
    key: str = "version 1"
    """A hash of the data and the settings, which also seeds training."""

    def then(self, stage: str, *settings: object) -> "Checkpoint":
        """Return the checkpoint of a stage that starts from this one's result."""
        return replace(self, stage=stage, key=digest(self.key, stage, settings))

    def made_by(self, module: str, *inputs: object) -> "Checkpoint":
        """Make this and later stages depend on the code of `module`, and on `inputs` that seed nothing."""
        return replace(self, origin=digest(self.origin, code_version(module), inputs))

    def item(self, name: str) -> "Checkpoint":
        """Return one of many entries, such as a recording's, in a folder of this stage's own."""
        return replace(self, folder=self.path.with_suffix(""), stage="item", key=name)

    @property
    def path(self) -> Path:
        return self.folder / f"{self.stage}-{digest(self.key, self.origin)[:24]}.safetensors"

    def recall(self, kind: type[_Value]) -> _Value | None:
        """Return what `remember` stored, unless that is missing or damaged."""
        try:
            return TypeAdapter(kind).validate_python(json.loads(self.path.with_suffix(".json").read_bytes()))
        except (OSError, ValueError):
            return None

    def remember(self, kind: type[_Value], make: Callable[[], _Value]) -> _Value:
        """Return the stored value, or make it and store it as JSON."""
        if (value := self.recall(kind)) is None:
            # Opened first, so that a cache that cannot be written is found before the work is done.
            with atomic_write(self.path.with_suffix(".json")) as temporary:
                value = make()
                temporary.write_text(json.dumps(TypeAdapter(kind).dump_python(value)), encoding="utf-8")
        return value

    def analysed(self, samples: np.ndarray, analyse: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return `analyse(samples)`, made once for any audio. The stage must name the analysis."""
        if not self.has(name := hashlib.sha256(samples.tobytes()).hexdigest()):
            self.put(name, torch.tensor(np.ascontiguousarray(analyse(samples))))
        return self.get(name).numpy()

    def has(self, name: str) -> bool:
        return self.item(name).path.exists()

    def put(self, name: str, values: Tensor) -> None:
        """Store one recording's tensor in a file of its own, so that memory does not grow with the corpus."""
        self.item(name).save({"array": {"values": values}})

    def get(self, name: str) -> Tensor:
        return self.item(name).require()[0]["array"]["values"]

    def seed_randomness(self, step: int = 0) -> None:
        """Seed torch for one step of this stage, so that a resumed run draws what an unbroken one would."""
        torch.manual_seed(int(self.key[:12], 16) + step)

    def save(self, parts: Mapping[str, Mapping[str, Tensor]], **facts: object) -> None:
        tensors = {
            f"{part}/{name}": tensor.detach().cpu().contiguous().clone()
            for part, named in parts.items()
            for name, tensor in named.items()
        }
        write_file(self.path, save(tensors, {"facts": json.dumps(facts)}))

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

    def require(self) -> tuple[dict[str, Tensors], dict[str, Any]]:
        """Load what this run has already saved or found."""
        if (saved := self.load()) is None:
            raise PrivsdkError(f"{self.folder}: files were removed from this cache; delete it and run again")
        return saved


def open_cache(folder: Path, module: str, *inputs: object) -> Checkpoint:
    """Return the start of a chain of stages. `module` imports, directly or not, all that computes them."""
    return Checkpoint(folder, "").made_by(module, *inputs)


def digest(*values: object) -> str:
    return hashlib.sha256(to_json(values)).hexdigest()
