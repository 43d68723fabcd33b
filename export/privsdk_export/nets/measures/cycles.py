"""What only a held vowel has: jitter and shimmer, from one cycle against its neighbours, and tremor."""

import math

import torch
from torch import Tensor

from privsdk_export.nets.measures.excitation import excitation
from privsdk_export.nets.measures.pitch import cut, find_peak
from privsdk_export.nets.measures.spectrum import Counted, frame_centres, standardise
from privsdk_export.nets.measures.sums import pack
from privsdk_export.nets.measures.tremor import tremor_sums

# A pulse is sought among so many samples. Its ring is matched over at most so many, and so far each way.
_SEARCH_SAMPLES, _RING_SAMPLES, _REACH_SAMPLES = 256, 128, 32
_SPAN_SAMPLES = _RING_SAMPLES + 2 * _REACH_SAMPLES
_PULSE_SAMPLES = 104
# Of the span's spectrum: up to 4 kHz.
_BINS = _SPAN_SAMPLES // 4
# Shares of a period.
_BEFORE_PULSE, _AFTER_PULSE, _REACH = 0.5, 0.4, 0.25
# Praat's limits on what counts as the next cycle.
_MIN_MATCH, _MAX_AMPLITUDE_RATIO = 0.3, 1.6
_FAR_COST = 0.08


class CycleStatistics(Counted):
    """`cycles.onnx`."""

    def forward(self, samples: Tensor, periods: Tensor, contours: Tensor, statistics: Tensor) -> Tensor:
        standard, _ = standardise(samples)
        period = periods.round().clamp(16, _SEARCH_SAMPLES + 32)
        steps = self.counting[:_SEARCH_SAMPLES] - _SEARCH_SAMPLES // 2
        near = (steps.abs() <= period[:, None] / 2).float()
        centre = frame_centres(period)
        pulse = centre + steps[(cut(standard, centre, steps).abs() * near).argmax(dim=1)]
        amplitude = self._amplitude(standard, pulse, period)

        source = excitation(standard, pulse, (periods > 0).float())
        lead = (_BEFORE_PULSE * period).round().clamp(max=_RING_SAMPLES // 2)
        length = (lead + _AFTER_PULSE * period).round().clamp(max=_RING_SAMPLES)
        inside = (self.counting[:_RING_SAMPLES] < length[:, None]).float()
        ring = cut(source, pulse - lead, self.counting[:_RING_SAMPLES]) * inside
        energy, spectrum = (ring * ring).sum(dim=1, keepdim=True), ring @ self._waves(_RING_SAMPLES)

        lags = self.counting[: 2 * _REACH_SAMPLES + 1]
        distance = (lags - _REACH_SAMPLES) / (_REACH * period[:, None])
        # Of two matches that are as good, the nearer is the next cycle, and the other a turn of its ring.
        cost = _FAR_COST * distance * distance + (distance.abs() > 1).float()
        ends, is_passed = (lags[:-1] + length[:, None]).long(), (lags[:-1, None] < lags).float()
        shifts, amplitude_steps, usable = [], [], periods > 0
        for direction in (-1, 1):
            start = pulse - lead + direction * period - _REACH_SAMPLES
            other = cut(source, start, self.counting[:_SPAN_SAMPLES])
            # With each lag, one sample enters the ring's length and one leaves it.
            squares = other * other
            first = (squares[:, :_RING_SAMPLES] * inside).sum(dim=1, keepdim=True)
            entered = (squares.gather(1, ends) - squares[:, : 2 * _REACH_SAMPLES]) @ is_passed
            energies = energy * (first + entered).relu()
            lag, match = find_peak(self._correlate(spectrum, other) / (energies + 1e-20).sqrt(), cost)
            shift = lag - _REACH_SAMPLES
            size = self._amplitude(standard, pulse + direction * period + shift, period)
            shifts.append(shift)
            amplitude_steps.append((size - amplitude).abs())
            is_alike = (size < _MAX_AMPLITUDE_RATIO * amplitude) & (amplitude < _MAX_AMPLITUDE_RATIO * size)
            usable = usable & is_alike & (match > _MIN_MATCH)
        jitter = (shifts[0] + shifts[1]).abs() / (period + (shifts[1] - shifts[0]) / 2)
        terms = [torch.ones_like(period), jitter, (amplitude_steps[0] + amplitude_steps[1]) / 2, amplitude]
        cycles = (torch.stack(terms) * usable.float()).sum(dim=1)
        return statistics + pack({"cycles": cycles, "tremor": tremor_sums(contours[0], contours[1])})

    def _waves(self, samples: int) -> Tensor:
        """Return `[samples, 2 bins]`: cosines, and then sines."""
        angles = self.counting[:samples, None] * self.counting[1 : _BINS + 1] * (2 * math.pi / _SPAN_SAMPLES)
        return torch.cat([angles.cos(), angles.sin()], dim=1)

    def _correlate(self, spectrum: Tensor, other: Tensor) -> Tensor:
        """Return the ring's product with each of its places in `other`, through their spectra."""
        cosine, sine = spectrum.split(_BINS, dim=1)
        other_cosine, other_sine = (other @ self._waves(_SPAN_SAMPLES)).split(_BINS, dim=1)
        cross = [cosine * other_cosine + sine * other_sine, cosine * other_sine - sine * other_cosine]
        return torch.cat(cross, dim=1) @ (self._waves(2 * _REACH_SAMPLES + 1).T * (2 / _SPAN_SAMPLES))

    def _amplitude(self, standard: Tensor, pulse: Tensor, period: Tensor) -> Tensor:
        """Return the root mean square under a Hann window that reaches a fifth of a period each way."""
        steps, nearest = self.counting[:_PULSE_SAMPLES] - _PULSE_SAMPLES // 2, pulse.round()
        angles = (steps + (nearest - pulse)[:, None]) * (5 * math.pi / period[:, None])
        window = 1 + angles.clamp(-math.pi, math.pi).cos()
        windowed = cut(standard, nearest, steps, centred=False) * window
        return ((windowed * windowed).sum(dim=1) / (window * window).sum(dim=1)).sqrt()
