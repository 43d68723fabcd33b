"""Real speech of given lengths, in each form in which users bring it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

from privsdk._audio.file import read_audio
from privsdk._tables import read_manifest

_ROW_SECONDS = 5
_LONGEST_TASK_SECONDS = 60


@dataclass(frozen=True, eq=False)
class Input:
    """Each form is written when it is first asked for."""

    samples: np.ndarray
    """At 16 kHz."""
    stem: Path

    def prepare(self) -> None:
        """Make now what a timed call would."""
        _ = self.wav, self.flac, self.stereo, self.m4a, self.manifest

    @cached_property
    def wav(self) -> Path:
        soundfile.write(path := self.stem.with_suffix(".wav"), self.samples, 16_000)
        return path

    @cached_property
    def flac(self) -> Path:
        soundfile.write(path := self.stem.with_suffix(".flac"), self.samples, 16_000)
        return path

    @cached_property
    def stereo(self) -> Path:
        left = soxr.resample(self.samples, 16_000, 44_100)
        soundfile.write(
            path := self.stem.with_suffix(".stereo.wav"), np.c_[left, 0.8 * np.roll(left, 3)], 44_100
        )
        return path

    @cached_property
    def microphone(self) -> np.ndarray:
        return soxr.resample(self.samples, 16_000, 48_000)

    @cached_property
    def pcm(self) -> Path:
        (self.microphone * 32767).astype("<i2").tofile(path := self.stem.with_suffix(".pcm"))
        return path

    @cached_property
    def floats(self) -> dict[int, Path]:
        paths = {rate: self.stem.with_suffix(f".{rate}.f32") for rate in (16_000, 48_000)}
        for samples, path in zip((self.samples, self.microphone), paths.values(), strict=True):
            samples.astype("<f4").tofile(path)
        return paths

    @cached_property
    def m4a(self) -> Path:
        with av.open(str(path := self.stem.with_suffix(".m4a")), "w") as file:
            track = file.add_stream("aac", 48_000, {"aac_coder": "fast"}, layout="mono", bit_rate=96_000)
            frame = av.AudioFrame.from_ndarray(self.microphone[None], "fltp", "mono")
            frame.sample_rate = 48_000
            file.mux([*track.encode(frame), *track.encode(None)])
        return path

    @cached_property
    def manifest(self) -> Path:
        starts = range(0, len(self.samples) // 16_000, _ROW_SECONDS)
        rows = "".join(f"{self.wav.name},{start},{start + _ROW_SECONDS}\n" for start in starts)
        (path := self.stem.with_suffix(".csv")).write_text(f"path,start,end\n{rows}")
        return path


def make_inputs(data: Path, folder: Path, lengths: list[int]) -> dict[int, dict[str, Input]]:
    """Speech is one reader's, the last in LibriSpeech's manifest. Each sound repeats if it must."""
    readers, tasks = (read_manifest(data / corpus / "manifest.csv") for corpus in ("librispeech", "italian"))
    sounds = {"speech": [read_audio(row.path) for row in readers if row.speaker == readers[-1].speaker][:20]}
    for kind in ("vowel", "syllables"):
        sounds[kind] = [row.read() for row in [row for row in tasks if row.task == kind][:12]]
    inputs: dict[int, dict[str, Input]] = {seconds: {} for seconds in lengths}
    for kind, parts in sounds.items():
        samples = np.concatenate(parts)
        for seconds in lengths:
            if kind == "speech" or seconds <= _LONGEST_TASK_SECONDS:
                cut = np.resize(0.7 * samples / abs(samples).max(), seconds * 16_000)
                inputs[seconds][kind] = made = Input(cut, folder / f"{kind}-{seconds}")
                made.prepare()
    return inputs


def make_hour(minute: Input) -> tuple[Path, Path]:
    """Return a WAV and its manifest."""
    hour = Input(np.tile(minute.samples, 60), minute.stem.with_name("hour"))
    return hour.wav, hour.manifest
