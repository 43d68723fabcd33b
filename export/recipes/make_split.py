"""Write `split.csv`, the split behind every shipped model and figure.

Usage: python export/recipes/make_split.py DATA_FOLDER
"""

import sys
from pathlib import Path

from privsdk_export.data.manifest import read_manifest
from privsdk_export.data.split import FOLD_SHARES, Split, make_split, write_split

SEED = 0
SHARES: dict[str, dict[str, float]] = {
    "speechocean": {"train": 35, "validation": 20, "test": 36},
    "librispeech": {"train": 15, "validation": 6, "test": 7},
    "librispeech-voices": {"train": 128, "validation": 35, "test": 60},
    "noise": {"train": 5, "validation": 2, "test": 3},
    "digits": {"test": 1},
    "svd": FOLD_SHARES,
    "voiced": FOLD_SHARES,
}

if __name__ == "__main__":
    split: Split = {}
    for name, shares in SHARES.items():
        split |= make_split(read_manifest(Path(sys.argv[1], name, "manifest.csv"), ()), shares, SEED)
    write_split(split, Path(__file__).with_name("split.csv"))
