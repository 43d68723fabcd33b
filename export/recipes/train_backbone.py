"""Train a backbone, and the speaker model that starts from it. See docs/reference/backbone.md."""

import argparse
import sys
from pathlib import Path

from privsdk._core import PrivsdkError
from privsdk_export.jobs.progress import show_progress
from privsdk_export.settings.backbone import read_backbone_recipe
from privsdk_export.training.backbone.pipeline import train_backbone

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--data", type=Path, help="find the manifests from here, not from the recipe")
    parser.add_argument("--output", "-o", type=Path, required=True, help="gets a folder for each id")
    parser.add_argument("--checkpoints", type=Path, help="for the segments; by default in the output")
    given = parser.parse_args()
    try:
        with show_progress() as report:
            recipe = read_backbone_recipe(given.recipe, given.data)
            train_backbone(recipe, given.output, given.checkpoints or given.output / ".checkpoints", report)
    except PrivsdkError as error:
        sys.exit(f"error: {error}")
