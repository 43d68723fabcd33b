"""Write recordings and Python's results for them, which parity.test.ts must match.

    python -m web.tests.parity FOLDER [AUDIO ...]

Any AUDIO files are joined and used instead of the synthetic scenes.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import soxr
from tests.android.parity import HELLO, RATE, in_noise, scene, syllables, tone, with_long_pause

from privsdk import Baseline, Extractor, measure
from privsdk._audio.file import read_audio
from privsdk._audio.mixing import Mixer
from privsdk._core import bundled_measures, load_measures, load_model
from privsdk._protocol.levels import RecordMaker

# The named models find speech by themselves, and the third needs WebRTC's detector.
MODELS = ("sealed-5", "paper-3", "sealed-2")
RATES = (RATE, 44_100, 48_000)


def at_rate(samples, rate):
    if rate == RATE:
        return samples.astype(np.float32)
    # Hiss up to the Nyquist frequency, so that the two resamplers have something to remove.
    samples = soxr.resample(samples, RATE, rate)
    return (samples + np.random.default_rng(0).normal(0, 3e-4, len(samples))).astype(np.float32)


def vowel():
    held = 0.3 * tone(3, 131, 4000) * (1 + 0.05 * np.sin(np.arange(3 * RATE) / 500))
    padded = np.pad(held, RATE // 2)
    return padded + np.random.default_rng(0).normal(0, 2e-3, len(padded))


def save(folder, name, values):
    np.asarray(values, "<f4").tofile(folder / name)
    return name


def extractions(folder, recordings):
    extractors = {name: Extractor(name) for name in MODELS}
    for name, (samples, rate) in recordings.items():
        for model, extractor in extractors.items():
            features = extractor.extract(samples, sample_rate=rate)
            yield {
                "audio": save(folder, name, samples),
                "rate": rate,
                "model": model,
                "vectors": save(folder, f"{name}.{model}", features.vectors),
                "starts": features.starts.tolist(),
                "meta": features.meta.model_dump(),
            }


def sessions(folder, recordings):
    for name, (samples, rate, task) in recordings.items():
        for measures in bundled_measures():
            if task in load_measures(measures).card.kinds:
                prompted = name != "unprompted"
                session = measure(samples, sample_rate=rate, task=task, measures=measures, prompted=prompted)
                yield {"audio": save(folder, name, samples), "rate": rate, "session": asdict(session)}


def comparison(folder, measures):
    days = [at_rate(soxr.resample(HELLO, RATE, RATE * speed), RATE) for speed in (0.98, 1, 1.03, 1.2)]
    baseline = Baseline(sessions=3)
    for samples in days[:3]:
        baseline.add(measure(samples, sample_rate=RATE, measures=measures))
    baseline.save(folder / f"baseline.{measures}.json")
    change = baseline.compare(measure(days[3], sample_rate=RATE, measures=measures))
    audio = [save(folder, f"day-{day}", samples) for day, samples in enumerate(days)]
    return asdict(change) | {"vector": change.vector.tolist(), "audio": audio, "id": measures}


def records(folder):
    # So many windows that a model which is not sealed needs two ordered records.
    samples = np.tile(HELLO, 9)
    for model in MODELS:
        features = Extractor(model).extract(samples, sample_rate=RATE)
        maker = RecordMaker(load_model(model).card, 20_000 * 86_400, 24, "t", SimpleNamespace(random=fixed))
        for level in ("ordered", "unordered", "pooled"):
            made = maker.from_vectors(level, features.vectors, features.starts)
            yield {
                "model": model,
                "level": level,
                "vectors": save(folder, f"records.{model}", features.vectors),
                "starts": features.starts.tolist(),
                "records": [record.model_dump(exclude_none=True, exclude={"id"}) for record in made],
            }


def two_microphones(folder):
    """Each block of each channel has a level and an offset of its own."""
    rng, blocks, frames = np.random.default_rng(0), 200, 64
    levels, offsets = 10 ** rng.uniform(-2, -1, (2, blocks, 1)), rng.normal(0, 0.1, (2, blocks, 1))
    channels = rng.normal(offsets, levels, (2, blocks, frames)).astype(np.float32).reshape(2, -1)
    followed = Mixer("louder", 2, frames).push(channels.T)
    for name, samples in zip(("left", "right", "followed"), (*channels, followed), strict=True):
        save(folder, name, samples)
    return frames


def fixed(count=None):
    return np.full(count, 0.4) if count else 0.4


def main(output, *files):
    folder = Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    speech = np.concatenate([read_audio(Path(file)) for file in files] or [HELLO] * 4)
    scenes = {rate: speech if files else scene(25, seed) for seed, rate in enumerate(RATES)}
    unusable = {
        "silent": (np.zeros(2 * RATE, np.float32), RATE),
        "hiss": (np.random.default_rng(0).normal(0, 0.01, 2 * RATE).astype(np.float32), RATE),
        "short": (HELLO[:900], RATE),
    }
    extracted = {f"scene-{rate}": (at_rate(samples, rate), rate) for rate, samples in scenes.items()}
    extracted["noisy"] = (at_rate(in_noise(), RATE), RATE)
    measured = {
        f"{task}-{rate}": (at_rate(samples, rate), rate, task)
        for task, samples in {"reading": speech, "vowel": vowel()}.items()
        for rate in RATES
    }
    measured |= {
        "syllables": (at_rate(syllables(5), RATE), RATE, "syllables"),
        "turned-down": (0.5 * np.clip(HELLO / np.abs(HELLO).max(), -0.4, 0.4), RATE, "speech"),
        "prompted": (at_rate(with_long_pause(), RATE), RATE, "speech"),
        "unprompted": (at_rate(with_long_pause(), RATE), RATE, "speech"),
        "wrong-task": (HELLO, RATE, "vowel"),
    }
    results = {
        "hello": save(folder, "hello", HELLO),
        "extractions": list(extractions(folder, extracted | unusable)),
        "sessions": list(sessions(folder, measured | {k: (*v, "speech") for k, v in unusable.items()})),
        "comparisons": [comparison(folder, measures) for measures in bundled_measures()],
        "records": list(records(folder)),
        "block_frames": two_microphones(folder),
    }
    (folder / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
