"""Who trained a model. The audit needs to know, and a card goes to every phone, so a file beside it says."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from privsdk._core import Card, PrivsdkError, Training, read_json, refuse_newer
from privsdk._tables import clean_name
from privsdk_export.data.files import write_file

FILE = "training-speakers.json"
OF_NAMED_MODELS = Path(__file__).parents[1] / "bundled"
"""Holds a folder for each id, so that `default` and `paper` can be audited without a plan."""


class _Speakers(BaseModel, protected_namespaces=()):
    format_version: Literal[1] = 1
    model_hash: str
    speakers: list[str]


def describe_training(
    corpora: Iterable[BaseModel], speakers: list[str], seed: int, **more: object
) -> Training:
    """Return a card's `training`, which counts the speakers and names none."""
    credited = [corpus.model_dump(include={"name", "credit"}) for corpus in corpora]
    return Training.model_validate({"corpora": credited, "speaker_count": len(speakers), "seed": seed} | more)


def write_training_speakers(speakers: list[str], model_hash: str, folder: Path) -> None:
    write_file(
        folder / FILE, _Speakers(model_hash=model_hash, speakers=speakers).model_dump_json(indent=1) + "\n"
    )


def read_training_speakers(card: Card, *folders: Path) -> frozenset[str]:
    """Return everyone whose speech moved the weights, from the first of `folders` that says."""
    if card.training.speaker_count == len(card.training.speakers):
        return frozenset(map(clean_name, card.training.speakers))
    way_out = f"copy the {FILE} that was written with {card.id}"
    if not (path := next(filter(Path.is_file, (folder / FILE for folder in folders)), None)):
        raise PrivsdkError(f"{folders[0]}: does not say who trained it, so nobody can be scored; {way_out}")
    fields = read_json(path, way_out)
    refuse_newer(fields, 1, path)
    try:
        stored = _Speakers.model_validate(fields)
    except ValueError:
        raise PrivsdkError(f"{path}: is damaged; {way_out}") from None
    if stored.model_hash != card.hash or len(stored.speakers) != card.training.speaker_count:
        raise PrivsdkError(f"{path}: belongs to another model; {way_out}")
    return frozenset(stored.speakers)
