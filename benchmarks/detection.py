"""Compare the windows that the detector keeps, before any learned check, with webrtcvad alone."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import webrtcvad
from _common import sample_recordings
from numpy.typing import NDArray

from privsdk._audio.detector import SpeechDetector
from privsdk._audio.file import read_audio
from privsdk._core.card import Detector
from privsdk._core.windows import HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES, Samples, cut_windows

_FRAME_SAMPLES = 160
_QUIET_GAIN = 0.01


def detector(samples: Samples) -> NDArray[np.bool_]:
    return SpeechDetector(Detector()).detect(cut_windows(samples))


def webrtcvad_alone(samples: Samples) -> NDArray[np.bool_]:
    """Keep a window if mode 2 calls half of its 10 ms frames speech."""
    vad = webrtcvad.Vad(2)
    pcm = (samples[: len(samples) // _FRAME_SAMPLES * _FRAME_SAMPLES].clip(-1, 1) * 32767).astype(np.int16)
    votes = [vad.is_speech(frame.tobytes(), SAMPLE_RATE) for frame in pcm.reshape(-1, _FRAME_SAMPLES)]
    size, hop = WINDOW_SAMPLES // _FRAME_SAMPLES, HOP_SAMPLES // _FRAME_SAMPLES
    return np.array(
        [sum(votes[at : at + size]) >= size / 2 for at in range(0, len(votes) - size + 1, hop)], bool
    )


def kept(
    method: Callable[[Samples], NDArray[np.bool_]], audio: list[Samples], gain: float
) -> NDArray[np.bool_]:
    return np.concatenate([method(samples * np.float32(gain)) for samples in audio])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="folders of recordings, one row each")
    parser.add_argument("--files", type=int, default=50, help="recordings to take from each folder")
    arguments = parser.parse_args()

    print(
        "| recordings | privsdk | webrtcvad | privsdk, of webrtcvad's | privsdk, -40 dB | webrtcvad, -40 dB |"
    )
    print("|---|---|---|---|---|---|")
    for folder in arguments.folders:
        audio = [read_audio(path) for path in sample_recordings(folder, arguments.files)]
        ours, theirs = kept(detector, audio, 1), kept(webrtcvad_alone, audio, 1)
        quiet = [kept(method, audio, _QUIET_GAIN) for method in (detector, webrtcvad_alone)]
        shares = (f"{mask.mean():.0%}" for mask in (ours, theirs, ours[theirs], *quiet))
        print(f"| {folder.name} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
