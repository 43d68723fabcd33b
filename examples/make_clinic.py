"""Write an invented clinic: 12 people say `hello.wav` twice, and the six patients are breathy.

Usage: python examples/make_clinic.py FOLDER
"""

import sys
import wave
from pathlib import Path

import numpy as np
import soxr

RATE = 16_000
# Breath noise, as a share of the voice's own amplitude.
BREATH = {"control": (0.0, 0.1), "patient": (0.15, 0.4)}


def write_clinic(folder: Path) -> None:
    with wave.open(str(Path(__file__).with_name("hello.wav"))) as file:
        sentence = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2
    random = np.random.default_rng(0)
    for number, group in enumerate([*BREATH] * 6, 1):
        (folder / group).mkdir(parents=True, exist_ok=True)
        speed, breath = random.uniform(0.85, 1.15), random.uniform(*BREATH[group])
        for visit in (1, 2):
            voice = soxr.resample(sentence, RATE * speed * random.normal(1, 0.02), RATE)
            amplitude = np.sqrt(np.convolve(voice**2, np.full(320, 1 / 320), "same"))
            with wave.open(str(folder / group / f"P{number:02}_{visit}.wav"), "wb") as output:
                output.setparams((1, 2, RATE, 0, "NONE", ""))
                output.writeframes(random.normal(voice, 5 + breath * amplitude).astype("<i2").tobytes())


if __name__ == "__main__":
    write_clinic(Path(sys.argv[1]))
