"""Samples of any type, rate and channel count to mono float32 at 16 kHz, however they are chunked."""

import math
from numbers import Integral
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from privsdk._audio.mixing import Channels, Mixer
from privsdk._core.errors import PrivsdkError
from privsdk._core.terminal import count
from privsdk._core.windows import HOP_SAMPLES, SAMPLE_RATE, Samples

MIN_RATE, MAX_RATE = 8_000, 192_000
MAX_CHANNELS = 64
# Over all channels. Enough for a batch of windows at 48 kHz, and still within a processor's cache.
BLOCK_SAMPLES = 1 << 18
# Float recordings may pass full scale, but not by 24 dB: such values are integers that were not scaled.
_MAX_PEAK = 16.0
# One step of 16 bits, -90 dB. No microphone's speech is this faint, but 16-bit values scaled twice are.
_FAINT_PEAK = 2.0**-15
# A stream may never be flushed. A recording may begin with near silence, but hardly with this much.
_FAINT_SECONDS = 10
_ANY_BITS = 64
_CLIPPING_LEVEL = 0.999
_CLIPPING_SHARE = 0.001
# Over this many, BLAS would start threads to check a chunk.
_MAX_GATHERED_SAMPLES = 8192
_MAX_ENERGY = _MAX_PEAK**2

NOTHING = np.empty(0, np.float32)
"""What `Converter.push` returns for a chunk that it has only gathered."""


def check_choice(source: str, **numbers: object) -> None:
    """Refuse a track or a channel that is not a whole number from 1."""
    for name, number in numbers.items():
        if number is not None and (
            isinstance(number, bool) or not isinstance(number, Integral) or number < 1
        ):
            raise PrivsdkError(
                f"{source}: there is no {name} {number!r}; give a whole number, counting from 1"
            )


def check_rate(sample_rate: Any, source: str) -> int:
    way_out = f"give a whole number from {MIN_RATE} to {MAX_RATE}"
    try:
        if MIN_RATE <= sample_rate <= MAX_RATE and not sample_rate % 1:
            return int(sample_rate)
    except (TypeError, ValueError, RuntimeError, ArithmeticError):
        raise PrivsdkError(
            f"{source}: the sample rate is of type {type(sample_rate).__name__}; {way_out}"
        ) from None
    raise PrivsdkError(f"{source}: a sample rate of {sample_rate} Hz is not supported; {way_out}")


def as_frames(chunk: object, source: str) -> NDArray:
    """Return a caller's samples as `[frames, channels]`, without a copy if they are an array."""
    if type(chunk) is np.ndarray and chunk.ndim == 1:
        return chunk[:, None]
    if (
        isinstance(chunk, tuple | list)
        and len(chunk) == 2
        and sorted(map(np.isscalar, chunk)) == [False, True]
    ):
        raise PrivsdkError(
            f"{source}: look like a pair of samples and their rate; give them as two arguments"
        )
    if isinstance(chunk, bytes | bytearray) or hasattr(chunk, "read"):
        raise PrivsdkError(
            f"{source}: cannot use the type {type(chunk).__name__}; give an array, or a file's path"
        )
    try:
        samples = np.asarray(chunk)
    except Exception as error:  # An object's own `__array__` may raise anything.
        cause = " ".join(str(error).split())
        raise PrivsdkError(f"{source}: are not an array of numbers ({cause}); give a NumPy array") from error
    if samples.ndim not in (1, 2):
        raise PrivsdkError(
            f"{source}: cannot use the shape {samples.shape}; give [frames] or [frames, channels]"
        )
    return samples[:, None] if samples.ndim == 1 else samples


def take_channel(samples: NDArray, channel: int | None, source: str) -> NDArray:
    """Return one column of `[frames, channels]`, counting from 1, or all of them for None."""
    if channel is None:
        return samples
    channels = samples.shape[1] if samples.ndim > 1 else 1
    if channel > channels:
        raise PrivsdkError(f"{source}: has {count(channels, 'channel')}, so there is no channel {channel}")
    return samples[:, channel - 1 : channel] if samples.ndim > 1 else samples


class Converter:
    """Checks, mixes and resamples one recording. `source` names it in errors.

    Converting a microphone's small chunks one by one costs more than any model. So they are only checked and
    kept until they could give `gather` samples, and until then only `seconds` counts them.
    """

    def __init__(
        self, sample_rate: int, source: str, *, channels: Channels = "mean", gather: int = 0
    ) -> None:
        self.sample_rate = sample_rate = check_rate(sample_rate, source)
        self._source = source
        self._channels = 0
        self._mixing = channels
        self._mixer: Mixer | None = None
        self._resampler = None
        if sample_rate != SAMPLE_RATE:
            self._resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, 1, dtype="float32")
        self._frames = 0
        self._clipped = 0
        self._bits = 0
        """32 for as long as all samples are 16-bit values on a 32-bit scale."""
        self._lowest = np.inf
        self._highest = -np.inf
        self._at_lowest = self._at_highest = 0
        self._gather, self._most_held = gather, 0.0
        self._gathered: list[bytes] = []
        self._gathered_frames = self._frames_due = 0
        # Only chunks like the last array that was converted are gathered.
        self._dtype: np.dtype | None = None
        self._shape: tuple[int, ...] = ()
        self._is_float = True

    @property
    def seconds(self) -> float:
        return (self._frames + self._gathered_frames) / self.sample_rate

    @property
    def has_signal(self) -> bool:
        return self._highest > self._lowest

    @property
    def clipped_share(self) -> float:
        """Of the samples as given, the share at full scale or, if greater, at their own two extremes.

        The latter finds a recording that was clipped and then turned down.
        """
        at_extremes = self._at_lowest + self._at_highest * self.has_signal
        return max(self._clipped, at_extremes) / max(self._frames * self._channels, 1)

    @property
    def warnings(self) -> list[str]:
        share = self._clipped / max(self._frames * self._channels, 1)
        if share > _CLIPPING_SHARE:
            return [f"{share:.1%} of the samples are clipped; lower the recording level"]
        if self.has_signal and max(-self._lowest, self._highest) < _FAINT_PEAK:
            return ["no sample reaches -90 dB; the microphone may be muted, or the samples were scaled twice"]
        return []

    def push(self, chunk: ArrayLike) -> Samples:
        """Take `[frames]` or `[frames, channels]`. A refused chunk leaves the state as it was.

        The result is never a view of `chunk`, so the caller may fill its buffer again.
        """
        if (
            type(chunk) is np.ndarray
            and chunk.dtype is self._dtype
            and ((shape := chunk.shape) == self._shape or self._fits(shape))
            and (frames := self._gathered_frames + shape[0]) < self._frames_due
            # One call rules out NaN, infinity and integers that were not scaled.
            and (
                not self._is_float
                or (flat := chunk.ravel() if len(shape) > 1 else chunk).dot(flat) <= _MAX_ENERGY
            )
        ):
            self._gathered.append(chunk.tobytes())
            self._gathered_frames = frames
            return NOTHING
        given = as_frames(chunk, self._source)
        samples = self._as_float(given)
        if not len(samples):
            return NOTHING
        if self._channels not in (0, channels := samples.shape[1]):
            raise PrivsdkError(
                f"{self._source}: went from {self._channels} to {channels} channels; start a new stream"
            )
        if self._gathered:
            samples = np.concatenate([self._ungather(), samples])
        mono = self._convert(samples)
        if type(chunk) is np.ndarray and chunk.size <= _MAX_GATHERED_SAMPLES:
            self._dtype, self._shape, self._is_float = chunk.dtype, chunk.shape, chunk.dtype.kind == "f"
        self.wait_for(self._gather)
        return mono.copy() if samples is given and not (self._mixer or self._resampler) else mono

    def wait_for(self, samples: int) -> None:
        """Gather the next chunks for as long as they cannot give this many more samples."""
        slack = 0.0
        if self._resampler:
            # It gives samples in bursts. Allow for its longest delay, so that one conversion is enough.
            held = self._resampler.delay()
            self._most_held = max(self._most_held, held)
            slack = self._most_held - held
        frames = int((samples + slack) * self.sample_rate / SAMPLE_RATE)
        if self._mixer:
            frames = self._mixer.frames_until_output(frames)
        self._frames_due = frames if samples else 0

    def flush(self) -> Samples:
        gathered = self._convert(self._ungather()) if self._gathered else NOTHING
        if self._bits == 32 and self.has_signal:
            raise self._widened_error()
        rest = self._resample(self._mixer.flush() if self._mixer else NOTHING, last=True)
        return np.concatenate([gathered, rest])

    def _fits(self, shape: tuple[int, ...]) -> bool:
        return bool(shape) and shape[1:] == self._shape[1:] and 0 < math.prod(shape) <= _MAX_GATHERED_SAMPLES

    def _ungather(self) -> Samples:
        return self._as_float(
            np.frombuffer(b"".join(self._gathered), self._dtype).reshape(-1, self._channels)
        )

    def _convert(self, samples: Samples) -> Samples:
        """Take what was gathered, and any chunk after it."""
        self._measure(samples)
        self._gathered, self._gathered_frames = [], 0
        return self._resample(self._mixer.push(samples) if self._mixer else samples[:, 0], last=False)

    def _resample(self, mono: Samples, *, last: bool) -> Samples:
        if self._resampler is None:
            return mono
        return self._resampler.resample_chunk(np.ascontiguousarray(mono), last=last)

    def _as_float(self, samples: NDArray) -> Samples:
        if not 1 <= samples.shape[1] <= MAX_CHANNELS:
            raise PrivsdkError(
                f"{self._source}: has {samples.shape[1]} channels; "
                f"give 1 to {MAX_CHANNELS}, and arrays as [frames, channels]"
            )
        if samples.dtype == np.float32:
            return samples
        kind, size = samples.dtype.kind, samples.dtype.itemsize
        if kind == "f":
            with np.errstate(over="ignore"):
                return samples.astype(np.float32)
        if kind == "i" and size in (2, 4):
            scaled = samples.astype(np.float32)
            scaled *= 2.0 ** (1 - 8 * size)
            return scaled
        raise PrivsdkError(
            f"{self._source}: cannot use the type {samples.dtype}; give floats in -1..1, int16 or int32"
        )

    def _measure(self, samples: Samples) -> None:
        lowest, highest = float(samples.min()), float(samples.max())
        peak = max(-lowest, highest)
        channels = samples.shape[1]
        if not math.isfinite(peak):
            raise PrivsdkError(f"{self._source}: holds NaN or infinite samples; repair or remove them")
        if peak > _MAX_PEAK:
            raise PrivsdkError(
                f"{self._source}: samples reach {peak:g}, like integers stored as floats; scale them to -1..1"
            )
        is_varied = max(self._highest, highest) > min(self._lowest, lowest)
        bits = self._bits
        if peak and bits <= 32:
            bits = max(bits, _bits_used(samples)) if peak <= _FAINT_PEAK else _ANY_BITS
        if bits == 32 and is_varied and self._frames + len(samples) > _FAINT_SECONDS * self.sample_rate:
            raise self._widened_error()
        self._bits = bits
        if channels > 1 and self._mixer is None:
            self._mixer = Mixer(self._mixing, channels, self.sample_rate * HOP_SAMPLES // SAMPLE_RATE)
        if peak >= _CLIPPING_LEVEL:
            self._clipped += int(np.count_nonzero(np.abs(samples) >= _CLIPPING_LEVEL))
        self._channels = channels
        self._frames += len(samples)
        if lowest <= self._lowest:
            earlier = self._at_lowest if lowest == self._lowest else 0
            self._lowest, self._at_lowest = lowest, earlier + int(np.count_nonzero(samples == lowest))
        if highest >= self._highest:
            earlier = self._at_highest if highest == self._highest else 0
            self._highest, self._at_highest = highest, earlier + int(np.count_nonzero(samples == highest))

    def _widened_error(self) -> PrivsdkError:
        return PrivsdkError(
            f"{self._source}: holds only 16-bit values on a 32-bit scale; give int16, or scale them once"
        )


def _bits_used(faint: Samples) -> int:
    """The near silence of a 24-bit recorder needs no more bits than that, and that of a filter needs any."""
    return next((bits for bits in (24, 32) if not (faint * 2.0 ** (bits - 1) % 1).any()), _ANY_BITS)
