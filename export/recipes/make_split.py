"""Write `split.csv`, the split behind every shipped model and figure.

Usage: python export/recipes/make_split.py DATA_FOLDER
"""

import sys
from pathlib import Path

from privsdk._tables import read_manifest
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
    "svd-more": FOLD_SHARES,
    "coswara": {"train": 20, "validation": 5, "test": 10},
    "pvqd": FOLD_SHARES,
    "italian": FOLD_SHARES,
}

if __name__ == "__main__":
    split: Split = {}
    for name, shares in SHARES.items():
        rows = read_manifest(
            Path(sys.argv[1], name, "manifest.csv"), (), rated=["severity"] * (name == "pvqd")
        )
        split |= make_split([row for row in rows if row.group not in split], shares, SEED)
    write_split(split, Path(__file__).with_name("split.csv"))
