"""Jitter and shimmer: in each voiced frame, one cycle against the one before and the one after."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from privsdk_export.nets.measures.pitch import REACH_SAMPLES, cut, find_peak, lagged_products
from privsdk_export.nets.measures.spectrum import Counted, frame_centres, standardise
from privsdk_export.nets.measures.statistics import CYCLE_SUMS, STATISTICS

_CYCLE_SAMPLES, _PULSE_SAMPLES = 256, 104
_RUNS = _CYCLE_SAMPLES // (2 * REACH_SAMPLES)
# Praat's limits on what counts as the next cycle.
_MIN_MATCH, _MAX_AMPLITUDE_RATIO = 0.3, 1.6


class CycleStatistics(Counted):
    """`cycles.onnx`."""

    def forward(self, samples: Tensor, periods: Tensor, statistics: Tensor) -> Tensor:
        standard, _ = standardise(samples)
        period = periods.round().clamp(16, _CYCLE_SAMPLES + 32)
        steps = self.counting[:_CYCLE_SAMPLES] - _CYCLE_SAMPLES // 2
        inside = (steps.abs() <= period[:, None] / 2).float()
        centre = frame_centres(period)
        pulse = centre + steps[(cut(standard, centre, steps).abs() * inside).argmax(dim=1)]
        cycle = cut(standard, pulse, steps) * inside
        energy, amplitude = (cycle * cycle).sum(dim=1, keepdim=True), self._amplitude(standard, pulse, period)

        wider = self.counting[: _CYCLE_SAMPLES + 2 * REACH_SAMPLES] - (_CYCLE_SAMPLES // 2 + REACH_SAMPLES)
        shifts, amplitude_steps, usable = [], [], periods > 0
        for direction in (-1, 1):
            other = cut(standard, pulse + direction * period, wider)
            energies = energy * lagged_products(inside, other * other, _RUNS)
            shift, match = find_peak(lagged_products(cycle, other, _RUNS) / (energies + 1e-20).sqrt())
            size = self._amplitude(standard, pulse + direction * period + shift, period)
            shifts.append(shift)
            amplitude_steps.append((size - amplitude).abs())
            is_alike = (size < _MAX_AMPLITUDE_RATIO * amplitude) & (amplitude < _MAX_AMPLITUDE_RATIO * size)
            usable = usable & is_alike & (match > _MIN_MATCH)
        terms = {
            "cycles": torch.ones_like(period),
            "jitter": (shifts[0] + shifts[1]).abs() / period,
            "shimmer": (amplitude_steps[0] + amplitude_steps[1]) / 2,
            "amplitude": amplitude,
        }
        added = (torch.stack([terms[name] for name in CYCLE_SUMS]) * usable.float()).sum(dim=1)
        return statistics + functional.pad(added, (STATISTICS - len(CYCLE_SUMS), 0))

    def _amplitude(self, standard: Tensor, pulse: Tensor, period: Tensor) -> Tensor:
        """Return the root mean square under a Hann window that reaches a fifth of a period each way."""
        steps, nearest = self.counting[:_PULSE_SAMPLES] - _PULSE_SAMPLES // 2, pulse.round()
        angles = (steps + (nearest - pulse)[:, None]) * (5 * math.pi / period[:, None])
        window = 1 + angles.clamp(-math.pi, math.pi).cos()
        windowed = cut(standard, nearest, steps, centred=False) * window
        return ((windowed * windowed).sum(dim=1) / (window * window).sum(dim=1)).sqrt()
