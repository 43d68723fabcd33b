"""Write a synthetic corpus for `small.toml`: vowels from a source-filter voice, half of them breathy.

Usage: python export/recipes/make_small_corpus.py FOLDER [--clinic-only]
"""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

RATE = 16_000
FORMANTS_HZ = {
    "A": (750, 1200, 2600),
    "E": (500, 1850, 2550),
    "I": (280, 2300, 3000),
    "O": (480, 850, 2500),
    "U": (300, 700, 2300),
}


@dataclass(frozen=True)
class Voice:
    sex: str
    pitch_hz: float
    formant_scale: float
    brightness: float
    breath: float


def make_voice(sex: str, breathy: bool, random: np.random.Generator) -> Voice:
    pitch_hz, scale = (210, 1.1) if sex == "f" else (115, 0.97)
    breath = random.uniform(0.4, 0.8) if breathy else random.uniform(0.02, 0.1)
    return Voice(
        sex, pitch_hz * random.uniform(0.8, 1.25), scale * random.uniform(0.95, 1.05), random.random(), breath
    )


def say(letters: list[str], voice: Voice, random: np.random.Generator) -> np.ndarray:
    """Return one sentence, with each letter spoken as a word of its own."""
    words = []
    for letter in letters:
        length = int(RATE * random.uniform(0.3, 0.45))
        pitch = voice.pitch_hz * np.linspace(random.uniform(0.97, 1.03), random.uniform(0.97, 1.03), length)
        phase = 2 * np.pi * np.cumsum(pitch) / RATE
        source = np.cos(np.arange(1, 7000 // voice.pitch_hz)[:, None] * phase).sum(axis=0)
        sound = source / source.std() + voice.breath * random.normal(size=length)
        sound = signal.lfilter([1], [1, 0.8 * voice.brightness - 0.9], sound)
        peaks = [signal.iirpeak(hertz * voice.formant_scale, 8, RATE) for hertz in FORMANTS_HZ[letter]]
        sound = sum(signal.lfilter(*peak, sound) for peak in peaks)
        words += [0.1 * sound / np.std(sound) * signal.windows.tukey(length, 0.4), np.zeros(RATE // 40)]
    sentence = np.concatenate(words)
    return sentence + 1e-3 * random.normal(size=len(sentence))


def write_corpus(
    folder: Path, speakers: int, sentences: int, clinical: bool, random: np.random.Generator
) -> None:
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    rows = [["path", "speaker", "sex", *(["label", "breath"] if clinical else ["text"])]]
    for number in range(speakers):
        speaker, breathy = f"{folder.name}-{number}", clinical and number % 4 >= 2
        voice = make_voice("fm"[number % 2], breathy, random)
        for sentence in range(sentences):
            letters = list(random.choice(list(FORMANTS_HZ), 5))
            path = f"audio/{speaker}-{sentence}.flac"
            soundfile.write(folder / path, say(letters, voice, random), RATE)
            label = "pathological" if breathy else "healthy"
            known = [label, f"{100 * voice.breath:.1f}"] if clinical else [" ".join(letters)]
            rows.append([path, speaker, voice.sex, *known])
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    write_corpus(Path(sys.argv[1], "clinic"), speakers=60, sentences=1, clinical=True, random=generator)
    if "--clinic-only" not in sys.argv[2:]:
        write_corpus(Path(sys.argv[1], "readers"), speakers=32, sentences=6, clinical=False, random=generator)
