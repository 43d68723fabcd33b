"""Write what a search found: the user's recipe with the best settings, and every candidate."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from privsdk._tables import Copied, read_utf8, write_table
from privsdk_export.data.files import write_file
from privsdk_export.settings.backbone_card import BUNDLED
from privsdk_export.settings.files import read_toml
from privsdk_export.settings.recipe import Recipe
from privsdk_export.tune.search import Candidate
from privsdk_export.tune.space import Point, changes_at


def write_recipe(original: Path, recipe: Recipe, point: Point, path: Path) -> None:
    """Keep the comments and all other settings. Paths are rewritten to hold from the new place."""

    def moved(target: Path) -> str:
        return Path(os.path.relpath(target.resolve(), path.parent.resolve())).as_posix()

    document: Any = tomlkit.parse(read_utf8(original))
    if "extends" in document:
        document = tomlkit.item(read_toml(original) | {"split": ""})
    document["id"] = f"{recipe.id.removesuffix('-tuned')}-tuned"
    # The speakers who chose these settings must stay the validation speakers.
    document["split"] = "split.csv"
    for table, corpus in zip(document["corpora"], recipe.corpora, strict=True):
        table["manifest"] = moved(corpus.manifest)
    if recipe.backbone and recipe.backbone.parent != BUNDLED:
        document["backbone"] = moved(recipe.backbone)
    if recipe.comparison.plan:
        document["comparison"]["plan"] = moved(recipe.comparison.plan)
    for table, keys in changes_at(point, recipe).items():
        document.setdefault(table, {}).update(keys)
    write_file(path, tomlkit.dumps(document))


def write_candidates(candidates: Sequence[Candidate], recipe: Recipe, path: Path) -> None:
    rows = [
        {"trial": number, "error": round(candidate.error, 4), "epochs": candidate.epochs}
        | _flat(changes_at(candidate.point, recipe))
        for number, candidate in enumerate(candidates, start=1)
    ]
    # As text, a setting keeps every digit, so that it can be copied into a recipe.
    write_table(path, list(rows[0]), ([Copied(row[name]) for name in rows[0]] for row in rows))


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    cells: dict[str, str] = {}
    for key, value in table.items():
        cells |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: json.dumps(value)}
        )
    return cells
