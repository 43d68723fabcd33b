"""The paper's search space, around a recipe: a point in it is a few numbers, and gives another recipe."""

from collections.abc import Mapping
from typing import Any

from ray import tune

from privsdk_export.settings.recipe import Recipe

_HEADS = ("health", "speaker", "words")
_FEWEST_BLOCKS, _MOST_BLOCKS = 2, 5
_NARROWEST, _WIDEST = 2, 4096

Point = Mapping[str, float]


def search_space(recipe: Recipe) -> dict[str, tuple[Any, float]]:
    """Return each number's domain, and where the recipe stands. Widths and rates are factors on its own."""
    width, rate = (tune.loguniform(0.5, 2), 1), (tune.loguniform(0.1, 10), 1)
    blocks = min(max(len(recipe.extractor.blocks), _FEWEST_BLOCKS), _MOST_BLOCKS)
    space: dict[str, tuple[Any, float]] = {"blocks": (tune.randint(_FEWEST_BLOCKS, _MOST_BLOCKS + 1), blocks)}
    space |= {"rate": rate, "stem": width} | {f"block{index}": width for index in range(_MOST_BLOCKS)}
    for name in _HEADS:
        space[f"{name}_rate"] = rate
        for index, dropout in enumerate(getattr(recipe.heads, name).dropout):
            space[f"{name}_width{index}"] = width
            space[f"{name}_dropout{index}"] = tune.uniform(0, 0.5), min(dropout, 0.5)
    return space


def changes_at(point: Point, recipe: Recipe) -> dict[str, dict[str, Any]]:
    """Return the keys to set in each table. A further block repeats the recipe's last, without a stride."""

    def width(key: str, usual: int) -> int:
        return min(max(round(usual * point[key]), _NARROWEST), _WIDEST)

    def rate(key: str, usual: float) -> float:
        return float(f"{usual * point[key]:.3g}")

    extractor, count = recipe.extractor, int(point["blocks"])
    blocks = (extractor.blocks + extractor.blocks[-1:] * count)[:count]
    heads = {name: getattr(recipe.heads, name) for name in _HEADS}
    return {
        "extractor": {
            "stem": width("stem", extractor.stem),
            "blocks": [width(f"block{index}", usual) for index, usual in enumerate(blocks)],
            "strides": [*extractor.strides, *[1] * count][:count],
            "expansions": (extractor.expansions + extractor.expansions[-1:] * count)[:count],
        },
        "heads": {
            name: {
                "widths": [width(f"{name}_width{index}", usual) for index, usual in enumerate(head.widths)],
                "dropout": [
                    round(float(point[f"{name}_dropout{index}"]), 2) for index in range(len(head.widths))
                ],
                "learning_rate": rate(f"{name}_rate", head.learning_rate),
            }
            for name, head in heads.items()
        },
        "pretraining": {"learning_rate": rate("rate", recipe.pretraining.learning_rate)},
    }


def recipe_at(point: Point, recipe: Recipe) -> Recipe:
    tables = recipe.model_dump()
    for table, keys in changes_at(point, recipe).items():
        tables[table] |= keys
    return Recipe.model_validate(tables)
