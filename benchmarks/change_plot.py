"""Draw change.svg: one actor's sentences, neutral, in noise and in acted states, against a baseline."""

import argparse
from pathlib import Path

import numpy as np
from _speech import read_rows
from matplotlib.axes import Axes

from privsdk import Baseline, measure
from privsdk._audio import read_audio
from privsdk._core import SAMPLE_RATE
from privsdk_export.data.degrade import add_noise
from privsdk_export.evaluation.report import COLOURS, svg

# Of the five actors who chose no setting, the one with the most neutral sentences.
ACTOR = "emo-15"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the corpora")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    rows = [row for row in read_rows(arguments.data, "emodb") if row["speaker"] == ACTOR]
    neutral, bored, sad = (
        [read_audio(Path(row["path"])) for row in rows if row["state"] == state]
        for state in ("neutral", "bored", "sad")
    )
    baseline, random = Baseline(), np.random.default_rng(0)
    for samples in neutral[: baseline.sessions]:
        baseline.add(measure(samples, SAMPLE_RATE))
    usual = neutral[baseline.sessions :]
    noisy = [add_noise(samples, random.normal(size=len(samples)), 10) for samples in usual]
    groups = {"neutral": usual, "neutral, in noise": noisy, "acted bored": bored, "acted sad": sad}

    def draw(axes: Axes) -> None:
        start, middles = 0, []
        for colour, sentences in zip(COLOURS, groups.values(), strict=False):
            distances = [baseline.compare(measure(samples, SAMPLE_RATE)).distance for samples in sentences]
            axes.plot(start + np.arange(len(distances)), distances, "o", color=colour)
            middles.append(start + (len(distances) - 1) / 2)
            start += len(distances) + 1
        axes.axhline(1, color="#555555", linestyle="--", linewidth=1)
        axes.annotate("unusual above this line", (0, 1), xytext=(0, 4), textcoords="offset points")
        axes.set_xticks(middles, list(groups))
        axes.set(
            ylabel="distance from the baseline",
            ylim=0,
            title="One actor's sentences, against seven neutral ones",
        )

    arguments.output.write_text(svg(draw, 1, 2.6), encoding="utf-8")


if __name__ == "__main__":
    main()
