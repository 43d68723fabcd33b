"""The corpora's rows, and speech with a planted change."""

from pathlib import Path

import numpy as np
import parselmouth
from parselmouth.praat import call

from privsdk._core import SAMPLE_RATE
from privsdk._tables import read_table
from privsdk_export.data.split import read_split

_SPLIT = Path(__file__).parents[1] / "export" / "recipes" / "split.csv"


def read_rows(data: Path, corpus: str, *parts: str) -> list[dict[str, str]]:
    """Return a manifest's rows, with all columns and whole paths. `parts` of the split choose speakers."""
    split, rows = read_split(_SPLIT), (row for _, row in read_table(data / corpus / "manifest.csv", ["path"]))
    return [
        row | {"path": str(data / corpus / row["path"])}
        for row in rows
        if not parts or split[row.get("speaker") or row["label"]] in parts
    ]


def resynthesise(samples: np.ndarray, length: float, pitch_range: float, semitones: float = 0) -> np.ndarray:
    """Return the speech so many times as long, with so much of its pitch range, by Praat's overlap-add."""
    parselmouth.praat.run("random_initializeWithSeedUnsafelyButPredictably (1)")
    sound = parselmouth.Sound(samples.astype(np.float64), SAMPLE_RATE)
    # 0 keeps the median as it is.
    median = semitones and call(sound.to_pitch(), "Get quantile", 0, 0, 0.5, "Hertz") * 2 ** (semitones / 12)
    changed = call(sound, "Change gender", 75, 600, 1, float(np.nan_to_num(median)), pitch_range, length)
    return changed.values[0].astype(np.float32)
