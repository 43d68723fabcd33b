"""One session against a person's baseline. NaN stands for a value that is absent."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from privsdk._core import DIMENSIONS
from privsdk_export.nets.measures.summary import CONDITIONS
from privsdk_export.nets.measures.tasks import FLOORS, MEASURES, NAMES

MAX_CHANGE = 20
"""In own spreads. A record's values are bounded, so that one wild session weighs little."""
USUAL_SPREADS = 2
"""The half-width of the usual band."""

# How many sessions everyone's usual variation is worth beside the person's own. In what is released it is
# worth less, since whatever is left of how much a person varies names them.
_PRIOR_SESSIONS, _RELEASED_PRIOR_SESSIONS = 4, 2
_OUTLIER_SPREADS = 3.5
# Real days have heavy tails, so a change counts as in a Student's t with so many degrees of freedom.
_TAIL_FREEDOM = 15
_SOLVER_STEPS = 24
_NORMAL_95 = 1.645
# A greater fall is more likely a microphone that is covered or far away.
_MAX_SOFTER_DB = 10
# A background so far below the voice is as good as none.
_INAUDIBLE_DB = 50
# Less speech has too few gaps to be sure of its background.
_SURE_SECONDS = 4


class Scaled(NamedTuple):
    """Each `[columns]`."""

    change: Tensor
    centre: Tensor
    spread: Tensor
    surprise: Tensor
    """The change, less what the centre's own uncertainty and heavy tails explain."""


class InOwnSpreads(nn.Module):
    """`scale.onnx`: any columns, in the person's own spreads."""

    def forward(self, rows: Tensor, variances: Tensor) -> Scaled:
        """Take `[sessions + 1, columns]`, the new session last, and how much each value usually varies."""
        return self.of_many(rows[:-1], variances[:-1], rows[-1], variances[-1])

    def of_many(self, baseline: Tensor, expected: Tensor, sessions: Tensor, variances: Tensor) -> Scaled:
        """`sessions` and their `variances` may have a first axis. `centre` never has."""
        present = (~baseline.isnan()).float()
        baseline, count = torch.where(baseline.isnan(), 0, baseline), present.sum(dim=0)
        distances = (baseline - _median(baseline, present)).abs() / expected.sqrt()
        # 2.2 turns a squared median distance into a variance.
        rough = (_PRIOR_SESSIONS + count * 2.2 * _median(distances, present) ** 2) / (_PRIOR_SESSIONS + count)
        trusted = present / (1 + (distances * distances / (_OUTLIER_SPREADS**2 * rough)).clamp(max=1e4) ** 4)

        weights = trusted / expected
        precision = weights.sum(dim=0) + 1e-30
        centre = (weights * baseline).sum(dim=0) / precision
        squares = (weights * (baseline - centre) ** 2).sum(dim=0)
        freedom = (trusted.sum(dim=0) - 1).relu()
        released, judged = (
            (prior + squares) / (prior + freedom) for prior in (_RELEASED_PRIOR_SESSIONS, _PRIOR_SESSIONS)
        )
        centre = torch.where(count < 3, math.nan, centre)
        spread = (released * variances).sqrt()
        change = (sessions - centre) / spread
        change = torch.where(change.isnan(), change, change.clamp(-MAX_CHANGE, MAX_CHANGE))
        squared = (change * spread) ** 2 / (judged * (variances + 1 / precision))
        surprise = change.sign() * (_TAIL_FREEDOM * torch.log(1 + squared / _TAIL_FREEDOM)).sqrt()
        return Scaled(change, centre, spread, surprise)


class Distance(nn.Module):
    """`distance.onnx`: Mahalanobis's, over the columns that are present, as a share of its usual limit."""

    def __init__(self, limit: float = 1) -> None:
        super().__init__()
        self.limit = limit

    def forward(self, surprise: Tensor, correlation: Tensor) -> Tensor:
        """Take one session's `[columns]`, or several sessions' one after another."""
        surprise = surprise.reshape(-1, correlation.shape[0])
        present = (~surprise.isnan()).float()
        # ONNX cannot invert a matrix, but conjugate gradients can.
        residual = direction = torch.where(surprise.isnan(), 0, surprise)
        size = (residual * residual).sum(dim=1, keepdim=True)
        squared = 0 * size
        for _ in range(_SOLVER_STEPS):
            moved = (direction @ correlation) * present
            step = size / ((direction * moved).sum(dim=1, keepdim=True) + 1e-12)
            squared, residual = squared + step * size, residual - step * moved
            before, size = size, (residual * residual).sum(dim=1, keepdim=True)
            direction = residual + size / (before + 1e-12) * direction
        count = present.sum(dim=1).clamp(min=1)
        # Wilson and Hilferty's 95th percentile of chi-square.
        usual = count * (1 - 2 / (9 * count) + _NORMAL_95 * (2 / (9 * count)).sqrt()) ** 3
        return (squared[:, 0].relu() / usual).sqrt() / self.limit


class Usual(NamedTuple):
    """How much one person's measures vary, in each kind of task: each `[KINDS, ...]`."""

    day_variance: Tensor
    second_variance: Tensor
    """What is added for a session of one second, and a tenth of it for one of ten."""
    correlation: Tensor
    condition_steps: Tensor
    """How far each condition must move to count as changed."""
    limit: Tensor


class Comparison(NamedTuple):
    change: Tensor
    vector: Tensor
    distance: Tensor
    conditions_changed: Tensor
    centre: Tensor
    low: Tensor
    high: Tensor


class Compare(nn.Module):
    """`compare.onnx`. A row is a session's measures, its conditions and its seconds of speech.

    `session` may hold several rows, one after another, and then so does every output.
    """

    def __init__(self, usual: Usual) -> None:
        super().__init__()
        self.usual, self.scale, self.distance = usual, InOwnSpreads(), Distance()

    def forward(self, baseline: Tensor, session: Tensor, task: Tensor) -> Comparison:
        usual = Usual(*((task @ part.flatten(1)).reshape(part.shape[1:]) for part in self.usual))
        count, sessions = baseline.shape[0], session.reshape(-1, len(MEASURES) + len(CONDITIONS) + 1)
        values, conditions, seconds = torch.cat([baseline, sessions]).split(
            [len(MEASURES), len(CONDITIONS), 1], dim=1
        )
        values, conditions = _tell_voice_from_room(values, conditions, seconds, count)
        variances = usual.day_variance + usual.second_variance / seconds.clamp(min=0.5)
        even = to_even_scale(values)
        change, centre, spread, surprise = self.scale.of_many(
            even[:count], variances[:count], even[count:], variances[count:]
        )

        is_sensitive = torch.tensor([measure.sensitive for measure in MEASURES])
        counted = torch.cat([surprise, torch.where(is_sensitive, math.nan, surprise)])
        both = (self.distance(counted, usual.correlation) / usual.limit).reshape(2, -1)
        of_all, of_steady = both[0], both[1]
        # A slight step in the conditions cannot explain a change in the measures that it does not touch.
        steps = self._condition_steps(conditions, usual.condition_steps, count)
        changed = (steps > 1 + (of_steady > 1).float()).float()
        distance = of_all + changed * (of_steady - of_all)

        vector = (torch.where(change.isnan(), 0, change) @ basis()).flatten()
        band = (from_even_scale(centre + side * USUAL_SPREADS * spread).flatten() for side in (0, -1, 1))
        return Comparison(change.flatten(), vector, distance, changed, *band)

    def _condition_steps(self, conditions: Tensor, step: Tensor, count: int) -> Tensor:
        """Return how many steps the furthest condition moved. A step is wider where the baseline's vary."""
        effects, usual = _condition_effects(conditions), step / _OUTLIER_SPREADS
        variances = torch.ones_like(effects) * usual * usual
        moved = self.scale.of_many(effects[:count], variances[:count], effects[count:], variances[count:])
        # A steady room makes the own spread tiny, and still a small move spoils no measure.
        steps = moved.change.abs() * (moved.spread / usual).clamp(max=1) / _OUTLIER_SPREADS
        return torch.where(steps.isnan(), 0, steps).amax(dim=1)


def basis() -> Tensor:
    """Return `[measures, 896]` orthonormal rows: cosines, which any platform can work out."""
    orders, places = (torch.ones(size).cumsum(0) for size in (len(MEASURES), DIMENSIONS))
    return torch.cos(orders[:, None] * (places - 0.5) * (math.pi / DIMENSIONS)) * math.sqrt(2 / DIMENSIONS)


def to_even_scale(values: Tensor) -> Tensor:
    """Take the logarithm of the measures that vary in proportion to their size."""
    floors = torch.tensor([FLOORS.get(name, 1e-9) for name in NAMES])
    return torch.where(_is_logged(), torch.where(values < floors, floors, values).log(), values)


def from_even_scale(values: Tensor) -> Tensor:
    return torch.where(_is_logged(), values.exp(), values)


def _is_logged() -> Tensor:
    return torch.tensor([measure.log_offset is not None for measure in MEASURES])


def _tell_voice_from_room(
    values: Tensor, conditions: Tensor, seconds: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Give a fall of the voice against the background to the voice, or to the room, and not to both.

    A softer voice leaves the background where it was, a louder room leaves the voice, and the recorder's gain
    moves both. So each is held to have moved only as far as it did both against the other and in itself.
    """
    place = NAMES.index("voice_level")
    levels = torch.cat([values[:, place : place + 1], conditions[:, :1], conditions[:, -1:]], dim=1)
    known = torch.where(levels.isnan(), 0, levels)[:count]
    voice, snr, background = (levels - _median(known, (~levels[:count].isnan()).float())).split(1, dim=1)
    by_room = voice - _shared(voice, voice + background)
    by_voice = (snr - _shared(snr, -background)).clamp(-_MAX_SOFTER_DB, _MAX_SOFTER_DB)
    # A background that rises or falls far, as noise suppression makes it, changes what is heard of the voice.
    usual = levels[:, :1] - voice
    room = (usual + by_room).clamp(max=_INAUDIBLE_DB) - usual.clamp(max=_INAUDIBLE_DB)
    room = room * (seconds / _SURE_SECONDS).clamp(max=1)
    values = torch.cat([values[:, :place], levels[:, :1] - by_room, values[:, place + 1 :]], dim=1)
    return values, torch.cat([conditions[:, :1] - by_voice, conditions[:, 1:-1], room], dim=1)


def _shared(one: Tensor, other: Tensor) -> Tensor:
    """Return the smaller of two moves if they go the same way, and else 0."""
    return torch.minimum(one, other).relu() - torch.minimum(-one, -other).relu()


def _condition_effects(conditions: Tensor) -> Tensor:
    """Put the conditions on scales where a step spoils the measures about as much anywhere."""
    snr, reverberation, low, high, clipping, others = conditions.split(
        [1, 1, 1, 1, 1, len(CONDITIONS) - 5], dim=1
    )
    noise = torch.exp(snr * (-math.log(10) / 30))
    return torch.cat([noise, reverberation.sqrt(), low.log(), high.log(), clipping.sqrt(), others], dim=1)


def _median(values: Tensor, present: Tensor) -> Tensor:
    """Return each column's median, from ranks, since a baseline is short."""
    below = ((values[:, None] > values).float() * present).sum(dim=1)
    upto = ((values[:, None] >= values).float() * present).sum(dim=1)
    half = present.sum(dim=0) / 2
    in_middle = ((below <= half) & (upto >= half)).float() * present / (upto - below).clamp(min=1)
    return (values * in_middle).sum(dim=0) / (in_middle.sum(dim=0) + 1e-9)
