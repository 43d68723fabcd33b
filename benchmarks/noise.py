"""How a model's estimate fares as steady noise grows, and when `assess` withholds it.

Each rated recording is judged by the fold model that never heard its speaker.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from privsdk import Extractor
from privsdk._core import SAMPLE_RATE, load_model
from privsdk._tables import read_manifest
from privsdk_export.data.augment import coloured_noise
from privsdk_export.data.degrade import add_noise
from privsdk_export.data.split import read_split

_RATIOS_DB = (None, 30, 25, 20, 15, 10, 5, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="with a column of severity; vowels are left out")
    parser.add_argument("model", type=Path, help="the folder that `privsdk train` wrote, with its folds/")
    parser.add_argument("--folds", nargs="+", default=["fold4", "fold5"], help="whose speakers are scored")
    arguments = parser.parse_args()

    split = read_split(arguments.model / "split.csv")
    folders = {fold: arguments.model / "folds" / f"seed0-{fold}" for fold in arguments.folds}
    models = {fold: (Extractor(folder), load_model(folder)) for fold, folder in folders.items()}
    rows = read_manifest(arguments.manifest, rated=["severity"])
    rows = [row for row in rows if row.task != "vowel" and split[row.group] in models]
    audio, ratings = [row.read() for row in rows], np.array([row.ratings[0] for row in rows], float)
    print(f"{len(rows)} recordings. The error and the correlation are as if no score were withheld.\n")
    print("| noise below the speech | given no score | usual error | rank correlation |\n|---|---|---|---|")
    for ratio_db in _RATIOS_DB:
        random, withheld, estimates = np.random.default_rng(0), [], []
        for row, samples in zip(rows, audio, strict=True):
            if ratio_db is not None:
                samples = add_noise(samples, coloured_noise(len(samples), random), ratio_db)
            extractor, model = models[split[row.group]]
            features = extractor.extract(samples, SAMPLE_RATE)
            withheld.append(extractor.assess(features).score is None)
            estimates.append(model.estimate(features.vectors) if len(features.vectors) else np.nan)
        error = np.nanmean(np.abs(np.array(estimates, float) - ratings))
        correlation = spearmanr(estimates, ratings, nan_policy="omit")[0]
        name = "none added" if ratio_db is None else f"{ratio_db} dB"
        print(f"| {name} | {np.mean(withheld):.0%} | {error:.1f} | {correlation:.2f} |")


if __name__ == "__main__":
    main()
