"""Measure how far rounding in a batch moves a sealed model's margin and speech check."""

import argparse
from pathlib import Path

import numpy as np
from _common import describe_machine, sample_recordings

from privsdk._audio.file import read_audio
from privsdk._core.model import _BATCH_WINDOWS, _SAFE_MARGIN, load_model
from privsdk._core.windows import cut_windows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--files", type=int, default=200)
    arguments = parser.parse_args()

    graph = load_model(arguments.model)._extractor
    windows = np.concatenate(
        [cut_windows(read_audio(path)) for path in sample_recordings(arguments.folder, arguments.files)]
    )

    def run(size: int) -> np.ndarray:
        batches = np.split(windows, range(size, len(windows), size))
        return np.hstack([graph.run(["margin", "speech"], samples=batch) for batch in batches])

    moved = np.abs(run(_BATCH_WINDOWS) - run(1)).max()
    print(f"{describe_machine()}; {len(windows)} windows: at most {moved:.1e}, of {_SAFE_MARGIN}")


if __name__ == "__main__":
    main()
