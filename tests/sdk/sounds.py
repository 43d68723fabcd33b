"""Audio for tests: the example sentence, synthetic sounds, and files in any codec."""

import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import soxr

from privsdk._audio.file import read_audio

RATE = 16_000
REPOSITORY = Path(__file__).parents[2]
HELLO_FILE = REPOSITORY / "examples" / "hello.wav"
HELLO = read_audio(HELLO_FILE)
HELLO.flags.writeable = False


def hello_at(rate):
    return soxr.resample(HELLO, RATE, rate)


def noise(seconds, rms, seed=0):
    return np.random.default_rng(seed).normal(0, rms, int(seconds * RATE)).astype(np.float32)


def vowel(seconds, pitch_hz=120):
    """A steady /a/: harmonics shaped by formants at 700 and 1200 Hz."""
    harmonics = np.arange(pitch_hz, 4000, pitch_hz)[:, None]
    gains = sum(1 / (1 + ((harmonics - formant) / 130) ** 2) for formant in (700, 1200))
    wave = (gains * np.sin(2 * np.pi * harmonics * np.arange(int(seconds * RATE)) / RATE)).sum(axis=0)
    return (0.3 * wave / np.abs(wave).max()).astype(np.float32)


def encode(path, samples, rate=RATE, container="wav", codec="pcm_s16le", title=None, **options):
    """Write `[frames]` or `[frames, channels]` floats."""
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo", 8: "7.1", 16: "hexadecagonal"}[samples.shape[1]]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=container, container_options=options) as output:
        output.metadata.update({"title": title} if title else {})
        track = output.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1).copy(), format="flt", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*track.encode(frame), *track.encode(None)])
    return path


def mux(
    tracks, container, codec, shift=lambda seconds: 0, default=None, delays=(0, 0), bit_rate=0, **options
):
    """Return a file of mono tracks. `shift` gives the seconds to add to a packet's timestamp."""
    file, packets = io.BytesIO(), []
    with av.open(file, "w", format=container, container_options=options) as output:
        more = {"bit_rate": bit_rate} if bit_rate else {}
        streams = [output.add_stream(codec, rate=RATE, layout="mono", **more) for _ in tracks]
        if default is not None:
            streams[default].disposition = 1
        for stream, samples, delay in zip(streams, tracks, delays, strict=False):
            for at in range(0, len(samples), 320):
                frame = av.AudioFrame.from_ndarray(samples[None, at : at + 320].copy(), "flt", "mono")
                frame.sample_rate, frame.pts, frame.time_base = RATE, at + delay * RATE, Fraction(1, RATE)
                packets += stream.encode(frame)
            packets += stream.encode(None)
        for packet in sorted(packets, key=lambda packet: packet.pts * packet.time_base):
            packet.pts += int(shift(packet.pts * packet.time_base) / packet.time_base)
            packet.dts = packet.pts
            output.mux(packet)
    return file.getvalue()
