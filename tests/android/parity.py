"""Write recordings and what Python makes of them, for Java's ParityTest and MeasuresTest to match.

    python tests/android/parity.py FOLDER [AUDIO ...]

Each case under `features` is a folder with `audio.wav` and one `<model>.jsonl` for each bundled model.
Each version under `measures` holds recordings, their sessions, a baseline and a change. Any AUDIO files are
joined and used instead of the synthetic scenes.
"""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import soundfile
import soxr

from privsdk import Baseline, Extractor, Voice, measure
from privsdk._audio.file import read_audio
from privsdk._core import bundled_measures, load_measures
from privsdk._voice.check import RULE
from privsdk._voice.enrolment import ONE_PERSON, hear, unity

RATE = 16_000
HELLO = read_audio(Path(__file__).parents[2] / "examples" / "hello.wav")


def tone(seconds, pitch_hz, top_hz):
    harmonics = np.arange(pitch_hz, top_hz, pitch_hz)[:, None]
    wave = (np.sin(2 * np.pi * harmonics * np.arange(int(seconds * RATE)) / RATE) / harmonics).sum(axis=0)
    return wave / np.abs(wave).max()


def scene(seconds, seed):
    """Speech, vowels, hum, noise and silence, from a whisper to clipping: every branch of the detector."""
    rng = np.random.default_rng(seed)
    sounds = [
        lambda: soxr.resample(HELLO, RATE, RATE * rng.uniform(0.8, 1.25)),
        lambda: tone(rng.uniform(0.5, 8), rng.uniform(80, 300), 4000),
        lambda: HELLO[rng.integers(len(HELLO) // 2) :],
        lambda: tone(rng.uniform(0.5, 3), 50, 120),
        lambda: rng.normal(0, 0.2, rng.integers(RATE, 3 * RATE)),
        lambda: HELLO,
        lambda: np.zeros(rng.integers(RATE)),
    ]
    parts = []
    while sum(map(len, parts)) < seconds * RATE:
        sound = sounds[len(parts) % len(sounds)]()
        if sound.any():
            sound = sound + rng.normal(rng.uniform(0, 0.01), 10 ** rng.uniform(-3.5, -1.5), len(sound))
        parts.append(sound * 10 ** rng.uniform(-1.5, 0.5))
    return np.concatenate(parts)


def syllables(seconds):
    """Bursts of voice, five a second."""
    bursts = np.sin(np.pi * 5 * np.arange(int(seconds * RATE)) / RATE) ** 4
    return 0.3 * tone(seconds, 120, 4000) * bursts + np.random.default_rng(0).normal(0, 1e-3, len(bursts))


def with_long_pause():
    talk = np.concatenate([HELLO, np.zeros(12 * RATE), HELLO])
    return talk + np.random.default_rng(0).normal(0, 3e-4, len(talk))


def in_noise():
    """Speech that is too noisy to judge."""
    padded = np.pad(HELLO, RATE)
    return padded + np.random.default_rng(0).normal(0, 0.6 * HELLO.std(), len(padded))


def write_audio(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = samples if rate == RATE else soxr.resample(samples, RATE, rate)
    if rate > RATE and samples.any():
        # Hiss up to the Nyquist frequency, so that the two resamplers have something to remove.
        samples = samples + np.random.default_rng(0).normal(0, 3e-4, len(samples))
    pcm = (samples * 32768).round().clip(-32768, 32767).astype(np.int16)
    soundfile.write(path, pcm, rate)
    return pcm


def write_measures(folder, speech, measures):
    def paced(speed):
        return soxr.resample(HELLO, RATE, RATE / speed)

    cases = {f"usual-{day}": (paced(speed), "reading", RATE) for day, speed in enumerate((0.98, 1, 1.02))} | {
        "slow": (paced(0.75), "reading", RATE),
        "long": (speech, "speech", RATE),
        "hello-48000": (HELLO, "speech", 48_000),
        "vowel": (
            0.3 * tone(4, 131, 4000) + np.random.default_rng(0).normal(0, 0.01, 4 * RATE),
            "vowel",
            RATE,
        ),
        "syllables": (syllables(5), "syllables", RATE),
        "turned-down": (0.5 * np.clip(HELLO / np.abs(HELLO).max(), -0.4, 0.4), "speech", RATE),
        "pause": (with_long_pause(), "speech", RATE),
        "pause-unprompted": (with_long_pause(), "speech", RATE),
        "silent": (np.zeros(2 * RATE), "reading", RATE),
        "short": (HELLO[:400], "speech", RATE),
    }
    sessions = {
        name: measure(
            write_audio(folder / f"{name}.wav", samples, rate),
            rate,
            task=task,
            measures=measures,
            prompted="unprompted" not in name,
        )
        for name, (samples, task, rate) in cases.items()
        if task in load_measures(measures).card.kinds
    }
    baseline = Baseline(sessions=3)
    for day in range(3):
        baseline.add(sessions[f"usual-{day}"])
    baseline.save(folder / "baseline.json")
    change = baseline.compare(sessions["slow"])
    (folder / "change.json").write_text(json.dumps(asdict(change) | {"vector": change.vector.tolist()}))
    (folder / "sessions.json").write_text(json.dumps({name: asdict(each) for name, each in sessions.items()}))


def write_voice(folder):
    """Two people: the example, and the same played faster. In `blend` a third lies between them."""

    def talk(*speeds):
        turns = [
            soxr.resample(HELLO, RATE * speed, RATE) if speed else np.zeros(6 * RATE) for speed in speeds
        ]
        return np.concatenate(turns) + np.random.default_rng(0).normal(0, 2e-4, sum(map(len, turns)))

    cases = {
        "one": [1] * 7,
        "two": [1, 1, 1, 1.6, 1.6, 1.6, 1.6, 1.6],
        "dinner": [1, 1.6, 1.6, 1],
        "others": [1.6],
    }
    cases["blend"] = [0, 1.6, 1, 0, 1.1, 1.2, 1.3, 0.9, 0.8, 1]
    pcm = {name: write_audio(folder / f"{name}.wav", talk(*speeds)) for name, speeds in cases.items()}
    voice = Voice.enrol(pcm["one"], RATE)
    voice.save(folder / "voice.json")
    kept = {
        name: Extractor().extract(pcm[name], sample_rate=RATE, voice=voice) for name in ("dinner", "blend")
    }
    expected = {
        "features": {
            name: {"starts": each.starts.tolist(), "warnings": each.meta.warnings}
            for name, each in kept.items()
        },
        "constants": [*RULE, ONE_PERSON],
        "unity": {name: unity(hear(pcm[name], RATE)) for name in ("one", "two")},
        "sessions": {
            name: asdict(measure(pcm[name], RATE, voice=voice, measures="measures-1"))
            for name in ("dinner", "others", "blend")
        },
    }
    (folder / "expected.json").write_text(json.dumps(expected))


def write_case(folder, samples, rate, extractors):
    pcm = write_audio(folder / "audio.wav", samples, rate)
    for name, extractor in extractors.items():
        features = extractor.extract(pcm, sample_rate=rate)
        head = {"meta": features.meta.model_dump(), "assessment": asdict(extractor.assess(features))}
        rows = zip(features.starts.tolist(), features.vectors.astype(float).round(7).tolist(), strict=True)
        lines = [head, *({"start": start, "vector": vector} for start, vector in rows)]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def main(output, *files):
    extractors = {name: Extractor(name) for name in ("default", "paper")}
    if files:
        speech = np.concatenate([read_audio(Path(file)) for file in files])
        cases = {f"speech-{rate}": (speech, rate) for rate in (RATE, 44_100, 48_000)}
    else:
        speech = np.tile(HELLO, 9)
        cases = {
            "scene-16000": (scene(150, seed=0), RATE),
            "scene-44100": (scene(30, seed=1), 44_100),
            "scene-48000": (scene(30, seed=2), 48_000),
            "noisy": (in_noise(), RATE),
            "silent": (np.zeros(RATE), RATE),
            "hiss": (np.random.default_rng(0).normal(0, 0.01, RATE), RATE),
            "short": (HELLO[:3199], RATE),
        }
    for name, (samples, rate) in cases.items():
        write_case(Path(output) / "features" / name, samples, rate, extractors)
    for measures in bundled_measures():
        write_measures(Path(output) / "measures" / measures, speech, measures)
    convert = ["mobile", "default", bundled_measures()[-1], "voice", "-o", Path(output) / "mobile"]
    subprocess.run([sys.executable, "-m", "privsdk", *convert], check=True, stdout=subprocess.DEVNULL)
    write_voice(Path(output) / "voice")


if __name__ == "__main__":
    main(*sys.argv[1:])
