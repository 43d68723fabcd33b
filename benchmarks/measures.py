"""The named measures against Praat's, and against speech whose rate and pitch range are known."""

import argparse
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import parselmouth
from _speech import read_rows, resynthesise
from parselmouth.praat import call
from scipy.ndimage import median_filter
from scipy.stats import spearmanr

from privsdk import measure
from privsdk._audio import read_audio
from privsdk._core import SAMPLE_RATE
from privsdk_export.evaluation.baselines.formants import FRAME_SECONDS, formant_tracks


def praat_sentence(path: Path) -> dict[str, float]:
    sound = parselmouth.Sound(str(path))
    pitch = sound.to_pitch().selected_array["frequency"]
    return {
        "pitch": float(np.median(pitch[pitch > 0])) if pitch.any() else math.nan,
        "hnr": call(sound.to_harmonicity_cc(0.01, 75, 0.1, 1), "Get mean", 0, 0),
    }


def praat_cepstrum(path: Path) -> dict[str, float]:
    cepstrogram = call(parselmouth.Sound(str(path)), "To PowerCepstrogram", 60, 0.002, 5000, 50)
    trend = (0.001, 0.05, "Straight", "Robust")
    return {"cpp": call(cepstrogram, "Get CPPS", False, 0.02, 0.0005, 60, 330, 0.05, "Parabolic", *trend)}


def praat_formants(path: Path) -> dict[str, float]:
    samples = read_audio(path)
    tracks = formant_tracks(samples)[:, :2]
    pitch = parselmouth.Sound(samples.astype(np.float64), SAMPLE_RATE).to_pitch()
    is_voiced = np.interp(
        FRAME_SECONDS * np.arange(len(tracks)), pitch.xs(), pitch.selected_array["frequency"] > 0
    )
    # Praat's tracks jump between formants, so the spread is read from the quantiles of their running median.
    semitones = 12 * np.log2(median_filter(tracks, (5, 1))[is_voiced == 1])
    spreads = np.diff(np.quantile(semitones, [0.1, 0.9], axis=0), axis=0) / 2.563
    return {"formant_range": float(np.sqrt(np.mean(spreads**2)))}


def praat_vowel(path: Path, centred: bool) -> dict[str, float]:
    sound = parselmouth.Sound(str(path))
    if centred:
        sound.subtract_mean()
    pulses = call(sound, "To PointProcess (periodic, cc)", 75, 600)
    limits = (0, 0, 1e-4, 0.02, 1.3)
    return {
        "jitter": 100 * call(pulses, "Get jitter (local)", *limits),
        "shimmer": 100 * call([sound, pulses], "Get shimmer (local)", *limits, 1.6),
    }


def agreement(title: str, ours: list[dict], theirs: list[dict[str, float]]) -> None:
    for name in theirs[0]:
        mine, praat = (np.array([values[name] for values in side], float) for side in (ours, theirs))
        both = np.isfinite(mine + praat)
        figure = f"rank correlation {spearmanr(mine[both], praat[both])[0]:.3f}"
        if name == "pitch":
            figure = f"{np.mean(abs(12 * np.log2(mine / praat)) <= 1):.1%} within a semitone"
        medians = f"{np.median(mine[both]):.3g} against {np.median(praat[both]):.3g}"
        print(f"| {name} | {title}, {both.sum()} of {len(both)} | {figure} | {medians} |", flush=True)


def planted(title: str, paths: list[Path]) -> None:
    ratios = defaultdict(list)
    for path in paths:
        samples = read_audio(path)
        plain, slower, flatter = (
            measure(resynthesise(samples, *how), SAMPLE_RATE).values
            for how in ((1, 1), (1 / 0.8, 1), (1, 0.5))
        )
        for name, changed in (
            ("speech_rate", slower),
            ("articulation_rate", slower),
            ("pitch_spread", flatter),
        ):
            if (before := plain[name]) and (after := changed[name]):
                ratios[name].append(after / before)
    for name, values in ratios.items():
        low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
        truth = 0.5 if name == "pitch_spread" else 0.8
        print(
            f"| {name} | {title}, {len(values)} | {truth} reads as {middle:.2f} "
            f"| 80% within {low:.2f} to {high:.2f} |"
        )


def counting(data: Path) -> None:
    rates: dict[str, dict[str, float]] = defaultdict(dict)
    for row in read_rows(data, "coswara"):
        rates[row["speaker"]][row["state"]] = measure(row["path"]).values["speech_rate"] or math.nan
    faster = [rate["fast"] > rate["normal"] for rate in rates.values()]
    print(f"| speech_rate | coswara, {len(faster)} | fast counting is faster for {np.mean(faster):.1%} | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the corpora")
    data = parser.parse_args().data
    print("| measure | recordings | result | medians, or range |\n|---|---|---|---|")
    paths = [Path(row["path"]) for row in read_rows(data, "svd")]
    ours = [measure(path).values for path in paths]
    agreement("svd", ours, list(map(praat_sentence, paths)))
    agreement("every fourth of svd", ours[::4], list(map(praat_cepstrum, paths[::4])))
    readers = [Path(row["path"]) for row in read_rows(data, "librispeech-voices", "test")]
    agreement(
        "librispeech-voices", [measure(path).values for path in readers], list(map(praat_formants, readers))
    )
    planted("svd", paths[::6])
    planted("speechocean", [Path(row["path"]) for row in read_rows(data, "speechocean", "test")[::7]])
    paths = [Path(row["path"]) for row in read_rows(data, "voiced", "fold4", "fold5")]
    ours = [measure(path, task="vowel").values for path in paths]
    for title, centred in (("voiced as it is", False), ("voiced without its offset", True)):
        agreement(title, ours, [praat_vowel(path, centred) for path in paths])
    counting(data)


if __name__ == "__main__":
    main()
