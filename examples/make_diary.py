"""Write an invented voice diary: two people say `hello.wav` daily, and from the ninth day P02 is slower.

Usage: python examples/make_diary.py FOLDER [--up-to-today]
"""

import sys
import wave
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import soxr

RATE = 16_000
DAYS, FIRST_CHANGED_DAY = 14, 9
# Played faster, a voice is also higher.
USUAL_SPEEDS = {"P01": 1.0, "P02": 1.25}


def write_diary(folder: Path, last_day: date) -> None:
    with wave.open(str(Path(__file__).with_name("hello.wav"))) as file:
        sentence = np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32)
    random, rows = np.random.default_rng(0), ["path,speaker,date,task"]
    for speaker, usual_speed in USUAL_SPEEDS.items():
        (folder / speaker).mkdir(parents=True, exist_ok=True)
        for day in range(1, DAYS + 1):
            slowing = 0.75 if speaker == "P02" and day >= FIRST_CHANGED_DAY else 1
            speed = usual_speed * slowing * random.normal(1, 0.02)
            samples = soxr.resample(np.tile(sentence, 2), RATE * speed, RATE)
            when = last_day - timedelta(DAYS - day)
            with wave.open(str(folder / speaker / f"{when}.wav"), "wb") as output:
                output.setparams((1, 2, RATE, 0, "NONE", ""))
                output.writeframes(random.normal(samples, 10).astype("<i2").tobytes())
            rows.append(f"{speaker}/{when}.wav,{speaker},{when},reading")
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_diary(Path(sys.argv[1]), date.today() if "--up-to-today" in sys.argv[2:] else date(2025, 3, 14))
