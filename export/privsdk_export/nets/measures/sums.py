"""The statistics of a session: sums of a fixed size, which grow block by block, so that memory stays flat."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from privsdk_export.nets.measures.network import CONDITIONS, UTTERANCES
from privsdk_export.nets.measures.pitch import OCTAVES
from privsdk_export.nets.measures.qualities import QUALITIES

STEPS_PER_SEMITONE = 16
PITCH_STEPS = math.ceil(12 * OCTAVES * STEPS_PER_SEMITONE)
INTERVAL_STEPS = 100
"""One for each whole number of frames between two syllables."""
TREMOR_LAGS = 26

FRAME_SUMS = (
    *("speech", "syllables", "articulation_variance", "moving", "articulation_steps"),
    *("near_speech", "cpp", "harmonic", "hnr", "voiced", "spectral_tilt", "first_harmonic"),
    *("loudness_variance", "gliding", "pitch_steps", "formant_variance", "audible", "power"),
    *("quiet", "background", "person"),
)
"""Each is the sum of one term a frame."""

_SIZES = {
    "frames": len(FRAME_SUMS),
    "utterances": len(UTTERANCES),
    "qualities": QUALITIES,
    "conditions": 1 + len(CONDITIONS),
    "timing": 3,
    "carried": 3,
    "pitches": PITCH_STEPS,
    "cycles": 4,
    "tremor": 3 * TREMOR_LAGS,
    "intervals": 3 * INTERVAL_STEPS,
}
STATISTICS = sum(_SIZES.values())


def unpack(statistics: Tensor) -> dict[str, Tensor]:
    return dict(zip(_SIZES, statistics.split(list(_SIZES.values())), strict=True))


def pack(parts: Mapping[str, Tensor]) -> Tensor:
    """Return statistics that hold these parts, and zeros elsewhere."""
    return torch.cat([parts.get(name, torch.zeros(size)) for name, size in _SIZES.items()])
