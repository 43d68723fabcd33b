"""The plan: which manifests play which role in an audit, and which figures are good enough."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from privsdk._core import PrivsdkError, describe_invalid, read_text
from privsdk_export.evaluation.figures import FIGURES

Role = Literal["speakers", "voices", "clinical", "second_clinical", "digits", "transcripts", "noise"]
_AT_MOST_ONE: tuple[Role, ...] = ("clinical", "second_clinical")


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Corpus(_Table):
    manifest: Path
    roles: list[Role] = Field(min_length=1)
    credit: str = ""
    detect_speech: bool = True
    """False for sustained vowels, which a speech detector drops."""
    healthy_label: Annotated[str, StringConstraints(to_lower=True)] = "healthy"
    late_sessions_from: int | None = None
    tuning_folds: list[Literal["fold1", "fold2", "fold3", "fold4", "fold5"]] = []
    """Folds whose matched rows may be used to choose settings."""


class Plan(_Table):
    data: Path = Path()
    split: Path | None = None
    folds: Path | None = None
    """Holds a folder of fold models for each model id."""
    corpora: dict[str, Corpus] = Field(min_length=1)
    thresholds: dict[str, float] = {}


def read_plan(path: Path, data: Path | None = None) -> Plan:
    """Return the plan with its paths resolved. `data` replaces the folder that holds the manifests."""
    try:
        plan = Plan.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise PrivsdkError(f"{path}: is not TOML ({error}); correct that line") from None
    except ValidationError as error:
        unknown = [problem["loc"] for problem in error.errors() if problem["type"] == "extra_forbidden"]
        cause = f"{'.'.join(map(str, unknown[0]))!r} is not a setting" if unknown else describe_invalid(error)
        raise PrivsdkError(f"{path}: {cause}; docs/audit.md lists the settings") from None
    check_thresholds(plan.thresholds, str(path))
    for role in _AT_MOST_ONE:
        if sum(role in corpus.roles for corpus in plan.corpora.values()) > 1:
            raise PrivsdkError(f"{path}: several corpora have the role {role}; keep it for one")
    paths = {
        name: path.parent / value for name in ("data", "split", "folds") if (value := getattr(plan, name))
    }
    return plan.model_copy(update=paths | ({"data": data} if data else {}))


def check_thresholds(thresholds: Mapping[str, float], where: str) -> None:
    for name, value in thresholds.items():
        if name not in FIGURES:
            (nearest,) = difflib.get_close_matches(name, FIGURES, n=1, cutoff=0)
            raise PrivsdkError(f"{where}: there is no figure {name!r}; did you mean {nearest}?")
        if not -1 <= value <= 2:
            raise PrivsdkError(
                f"{where}: {name} is {value:g}; write a share as a fraction, such as 0.4 for 40%"
            )
