"""What a phone does to audio: lossy codecs and background noise."""

import io
from typing import Literal

import av
import numpy as np

from privsdk._core import SAMPLE_RATE

Codec = Literal["opus", "aac"]

# Containers that record the encoder's delay, so that the result lines up with the input.
_ENCODER_AND_CONTAINER = {"opus": ("libopus", "ogg"), "aac": ("aac", "mp4")}


def through_codec(samples: np.ndarray, codec: Codec, bits_per_second: int = 24_000) -> np.ndarray:
    """Encode and decode 16 kHz samples in memory. The result has the same length."""
    encoder, container = _ENCODER_AND_CONTAINER[codec]
    encoded = io.BytesIO()
    with av.open(encoded, "w", format=container) as output:
        stream = output.add_stream(encoder, rate=SAMPLE_RATE, layout="mono", bit_rate=bits_per_second)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    encoded.seek(0)
    resampler = av.AudioResampler(format="flt", layout="mono", rate=SAMPLE_RATE)
    with av.open(encoded, "r") as source:
        frames = [part for frame in [*source.decode(audio=0), None] for part in resampler.resample(frame)]
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])[: len(samples)]
    return np.pad(decoded, (0, len(samples) - len(decoded))).astype(np.float32)


def add_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Add `noise`, repeated or cut to length, `snr_db` below the power of `samples`."""
    noise = np.resize(noise, len(samples))
    noise_power = np.mean(np.square(noise, dtype=np.float64))
    if noise_power == 0:
        return samples
    gain = np.sqrt(np.mean(np.square(samples, dtype=np.float64)) / noise_power / 10 ** (snr_db / 10))
    return (samples + gain * noise).astype(np.float32)
