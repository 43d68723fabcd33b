"""The plan: which manifests play which role in an audit, and which figures are good enough."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from privsdk._core import PrivsdkError
from privsdk._tables import read_manifest
from privsdk_export.evaluation.figures import FIGURES
from privsdk_export.settings import fields
from privsdk_export.settings.files import read_settings

Role = Literal[
    "speakers", "voices", "clinical", "second_clinical", "rated", "phones", "digits", "transcripts", "noise"
]
_AT_MOST_ONE: tuple[Role, ...] = ("clinical", "second_clinical", "rated")


class Corpus(fields.Corpus):
    roles: list[Role] = Field(min_length=1)
    detect_speech: bool = True
    """False for sustained vowels, which a speech detector drops."""
    healthy_label: fields.Lower = "healthy"
    rating: fields.Lower = "severity"
    """The column of a rated corpus."""
    positive_from: float = 35
    late_sessions_from: int | None = None
    tuning_folds: list[Literal["fold1", "fold2", "fold3", "fold4", "fold5"]] = []
    """Folds whose matched or rated rows may be used to choose settings."""


class Days(fields.Section):
    """A table of measures that were taken on many days, and the names of its columns."""

    table: Path
    speaker: fields.Lower
    day: fields.Lower
    measures: list[fields.Lower] = Field(min_length=1)
    endpoints: list[fields.Lower] = []
    """Those of the measures that are also sent in percent. By default the first three."""

    @model_validator(mode="after")
    def _endpoints_are_measures(self) -> Self:
        if unknown := [name for name in self.endpoints if name not in self.measures]:
            raise ValueError(f"the endpoint {unknown[0]} is not among the measures")
        return self


class Plan(fields.Section):
    data: Path = Path()
    split: Path | None = None
    folds: Path | None = None
    """Holds a folder of fold models for each model id."""
    recogniser: str | None = None
    """A pretrained CTC model, by name or folder, to attack the words."""
    corpora: dict[str, Corpus] = Field(min_length=1)
    days: Days | None = None
    thresholds: dict[str, float] = {}


def read_plan(path: Path, data: Path | None = None) -> Plan:
    """Return the plan with its paths resolved. `data` replaces the folder that holds the manifests."""
    plan = read_settings(path, Plan, "audit")
    check_thresholds(plan.thresholds, str(path))
    for role in _AT_MOST_ONE:
        if sum(role in corpus.roles for corpus in plan.corpora.values()) > 1:
            raise PrivsdkError(f"{path}: several corpora have the role {role}; keep it for one")
    paths = {
        name: path.parent / value for name in ("data", "split", "folds") if (value := getattr(plan, name))
    }
    if plan.recogniser and (path.parent / plan.recogniser).is_dir():
        paths["recogniser"] = str(path.parent / plan.recogniser)
    return plan.model_copy(update=paths | ({"data": data} if data else {}))


def plan_for(manifest: Path, healthy_label: str, *, detect_speech: bool) -> Plan:
    """Give one manifest every role that its columns allow."""
    rows, healthy_label = read_manifest(manifest), healthy_label.lower()
    roles: list[Role] = ["speakers"]
    if len(labels := sorted({row.label for row in rows if row.label})) > 1:
        if healthy_label not in labels:
            raise PrivsdkError(
                f"{manifest}: no row is labelled {healthy_label!r}; "
                f"give one of {', '.join(labels[:10])} as --healthy-label"
            )
        roles.insert(0, "clinical")
    else:
        roles.append("voices")
    if all(row.text for row in rows):
        roles.append("transcripts")
    corpus = Corpus(manifest=manifest, roles=roles, healthy_label=healthy_label, detect_speech=detect_speech)
    return Plan(corpora={manifest.stem: corpus})


def check_thresholds(thresholds: Mapping[str, float], where: str) -> None:
    for name, value in thresholds.items():
        if name not in FIGURES:
            (nearest,) = difflib.get_close_matches(name, FIGURES, n=1, cutoff=0)
            raise PrivsdkError(f"{where}: there is no figure {name!r}; did you mean {nearest}?")
        if not -1 <= value <= 2:
            raise PrivsdkError(
                f"{where}: {name} is {value:g}; write a share as a fraction, such as 0.4 for 40%"
            )
