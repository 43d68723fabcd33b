"""Train speaker models with other settings than backbone.toml's, and print their validation errors.

Usage: python export/recipes/choose_voice.py DATA_FOLDER OUTPUT_OF_TRAIN_BACKBONE
"""

import json
import sys
from pathlib import Path

from choosing import ignore, varied

from privsdk_export.settings.backbone import BackboneRecipe, read_backbone_recipe
from privsdk_export.training.backbone.pipeline import Prepared, prepare, train_speaker_model

SETTINGS = [
    {"steps": 5000, "weight_decay": 0.1, "margin": 0.15, "spectral_shift": 0.15},
    {"steps": 5000, "weight_decay": 0.1, "margin": 0.15, "spectral_shift": 0},
    {"steps": 5000, "weight_decay": 0.5, "margin": 0.15, "spectral_shift": 0.15},
    {"steps": 5000, "weight_decay": 0.1, "margin": 0.05, "spectral_shift": 0.15},
    {"steps": 12000, "weight_decay": 0.2, "margin": 0.15, "spectral_shift": 0.15},
    {"steps": 5000, "weight_decay": 0.1, "margin": 0.15, "spectral_shift": 0.35},
]


def compare(recipe: BackboneRecipe, data: Prepared, folder: Path) -> None:
    for number, changes in enumerate(SETTINGS):
        name = f"candidate-{number}"
        train_speaker_model(varied(recipe, {"speaker_model": changes | {"id": name}}), data, folder, ignore)
        card = json.loads((folder / name / "voice.json").read_text())
        print(name, changes, card["training"]["figures"], flush=True)


if __name__ == "__main__":
    data_folder, output = map(Path, sys.argv[1:])
    recipe = read_backbone_recipe(Path(__file__).with_name("backbone.toml"), data_folder)
    compare(recipe, prepare(recipe, output / ".checkpoints", ignore), output)
