"""What a backbone says of itself. It stays in the lab, so it may name its speakers."""

from pathlib import Path
from typing import Literal

from privsdk._core import PrivsdkError, read_json, refuse_newer
from privsdk_export.settings.architecture import Architecture
from privsdk_export.settings.fields import Section

CARD_FILE = "backbone.json"
NEWEST = Path("backbone-3")
BUNDLED = Path(__file__).parents[1] / "backbones"


class Source(Section):
    name: str
    credit: str


class BackboneCard(Section):
    format_version: Literal[1, 2] = 2
    id: str
    hash: str
    licence: str
    extractor: Architecture
    sources: list[Source]
    speakers: list[str]
    labelled_speakers: list[str] = []
    """Those of `speakers` whose labels or ratings it learned."""
    min_snr_db: float | None = None


def find_backbone(id_or_folder: Path, start: Path = Path()) -> Path:
    for folder in (BUNDLED / id_or_folder, start / id_or_folder):
        if (folder / CARD_FILE).is_file():
            return folder
    raise PrivsdkError(f"{id_or_folder}: no such backbone; give {NEWEST}, or a folder that holds {CARD_FILE}")


def read_backbone_card(folder: Path) -> BackboneCard:
    path = folder / CARD_FILE
    fields = read_json(path, "copy or train the backbone again")
    refuse_newer(fields, 2, path)
    try:
        return BackboneCard.model_validate(fields)
    except ValueError:
        raise PrivsdkError(f"{path}: is damaged; copy or train the backbone again") from None
