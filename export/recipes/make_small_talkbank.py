"""Write a small invented corpus in the layout of Coelho or ADReSS, with the faults of real transcripts.

The voices are those of `make_small_corpus.py`: each word is a vowel, and the patients are breathy.

Usage: python export/recipes/make_small_talkbank.py coelho|adress FOLDER [SPEAKERS]
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
from make_small_corpus import FORMANTS_HZ, RATE, make_voice, say

TURNS = 4
SEXES = {"f": "female", "m": "male"}


def write_interview(audio: Path, transcript: Path, number: int, random: np.random.Generator) -> str:
    """Write one speaker's files, and return their line of metadata."""
    sex, age, ill = "fm"[number // 2 % 2], 55 + number // 4, number % 2 == 1
    voices = {"PAR": make_voice(sex, ill, random), "INV": make_voice("m", False, random)}
    sounds: list[np.ndarray] = []

    def speak(who: str, words: int) -> tuple[str, str]:
        letters = list(random.choice(list(FORMANTS_HZ), words))
        start = sum(map(len, sounds)) * 1000 // RATE
        sounds.append(say(letters, voices[who], random))
        return " ".join(letters).lower(), f"\x15{start}_{sum(map(len, sounds)) * 1000 // RATE}\x15"

    lines = [
        "@UTF8",
        "@Begin",
        "@Languages:\teng",
        "@Participants:\tPAR Participant, INV Investigator",
        f"@ID:\teng|invented|PAR|{age};|{SEXES[sex]}|||Participant|||",
        "@ID:\teng|invented|INV|||||Investigator|||",
        f"@Media:\t{audio.stem}, audio",
        "@G:\tStory",
        "*INV:\t{} ? {}".format(*speak("INV", 2)),
        *("*PAR:\t{} (.) &=laughs . {}".format(*speak("PAR", 5)) for _ in range(TURNS - 2)),
        f"*PAR:\t{speak('PAR', 1)[0]} .",
        "@G:\tConversation",
        "*PAR:\t{} {}\n\t{} +... {}".format(*speak("PAR", 5), *speak("PAR", 5)),
        "@End",
    ]
    for path in (audio, transcript):
        path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(audio, np.concatenate(sounds), RATE)
    transcript.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return f"{audio.stem} ; {age} ; {SEXES[sex]} "


def write_coelho(folder: Path, speakers: int, random: np.random.Generator) -> None:
    for number in range(speakers):
        group = ("N", "TB")[number % 2]
        name = f"{group.lower()}{number // 2 + 1:02}"
        transcript = folder / "transcript" / group / f"{name}.cha"
        write_interview(folder / group / f"{name}.wav", transcript, number, random)


def write_adress(folder: Path, speakers: int, random: np.random.Generator) -> None:
    tables = {f"train/{group}_meta_data.txt": ["ID   ; age ; gender ; mmse"] for group in ("cc", "cd")}
    tables["test/meta_data_test.txt"] = ["ID   ; age ; gender ; Label ; mmse"]
    for number in range(speakers):
        name, is_test = f"S{number + 1:03}", number // 4 % 3 == 2
        part, group = ("test", "") if is_test else ("train", ("cc", "cd")[number % 2])
        audio = folder / part / "Full_wave_enhanced_audio" / group / f"{name}.wav"
        line = write_interview(audio, folder / part / "transcription" / group / f"{name}.cha", number, random)
        if is_test:
            tables["test/meta_data_test.txt"].append(f"{line}; {number % 2} ; NA")
        else:
            tables[f"train/{group}_meta_data.txt"].append(f"{line}; NA")
    for name, lines in tables.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write = {"coelho": write_coelho, "adress": write_adress}[sys.argv[1]]
    write(Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 24, np.random.default_rng(0))
