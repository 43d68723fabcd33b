"""What a study with noise will cost and deliver, before it starts."""

import math
from dataclasses import dataclass, replace

from privsdk._core.card import Card
from privsdk._core.errors import PrivsdkError
from privsdk._protocol.change import CHANGE_CLIP
from privsdk._protocol.coding import largest_coefficient
from privsdk._protocol.levels import default_clip, require_sealing
from privsdk._protocol.noise import noise_deviation
from privsdk._protocol.record import thousandths


@dataclass(frozen=True)
class Preview:
    """Errors are the standard deviation that noise adds to a coefficient, which lies in ±`largest`."""

    epsilon: float
    records: int
    total_epsilon: float
    participants: int
    largest: float
    record_error: float
    person_error: float
    """Of one person's mean over all records."""
    cohort_period_error: float
    """Of the cohort's mean in one period."""
    cohort_error: float
    """Of the cohort's mean over all records."""
    in_spreads: bool = False
    """Whether the errors are those of a measure's change, in a person's own spreads."""

    def lines(self) -> list[str]:
        errors = {
            "one record": self.record_error,
            "one person's mean over the study": self.person_error,
        }
        if self.participants > 1:
            errors[f"the mean of {self.participants} people in one period"] = self.cohort_period_error
            errors[f"the mean of {self.participants} people over the study"] = self.cohort_error
        scale = f"on a scale from -{self.largest:g} to {self.largest:g}"
        if self.in_spreads:
            scale = "for each measure, in a person's own spreads (usual days vary by 1)"
        lines = [
            f"Total epsilon {self.total_epsilon:.10g} for each person: {self.records} x {self.epsilon:g}.",
            f"Expected error from noise, {scale}:",
            *(f"  {error:.3g} for {what}" for what, error in errors.items()),
        ]
        if self.participants > 1:
            # Half of the 95% interval of a difference between two independent means.
            hidden = 1.96 * math.sqrt(2) * self.cohort_period_error
            size = (
                " spreads" if self.in_spreads else f": {hidden / (2 * self.largest):.0%} of the whole scale"
            )
            lines.append(f"Between two periods, noise alone can move that mean by {hidden:.2g}{size}.")
        if self.total_epsilon > 10:
            lines.append("A total above 10 promises little about the whole study; each period keeps its own.")
        return lines


def preview(
    card: Card, epsilon: float, records: int, participants: int = 1, clip: float | None = None
) -> Preview:
    """Each period's ε adds up, because what is hidden, such as who speaks, is the same in all of them."""
    sealing = require_sealing(card)
    return _preview(
        epsilon, records, participants, clip or default_clip(sealing), largest_coefficient(sealing)
    )


def preview_change(epsilon: float, records: int, participants: int = 1, clip: float | None = None) -> Preview:
    clip = clip or CHANGE_CLIP
    return replace(_preview(epsilon, records, participants, clip, clip), in_spreads=True)


def _preview(epsilon: float, records: int, participants: int, clip: float, largest: float) -> Preview:
    if records < 1:
        raise PrivsdkError(f"the budget does not cover one record at epsilon {epsilon:g}; lower epsilon")
    error = noise_deviation(epsilon, clip)
    return Preview(
        epsilon=epsilon,
        records=records,
        total_epsilon=thousandths(epsilon) * records / 1000,
        participants=participants,
        largest=largest,
        record_error=error,
        person_error=error / math.sqrt(records),
        cohort_period_error=error / math.sqrt(participants),
        cohort_error=error / math.sqrt(records * participants),
    )


def records_within(budget: float, epsilon: float, days: int | None = None, period_hours: int = 24) -> int:
    """Return how many periods the budget covers, or the study has if it ends sooner."""
    covered = thousandths(budget) // thousandths(epsilon)
    return covered if days is None else min(covered, periods_in(days, period_hours))


def periods_in(days: int, period_hours: int) -> int:
    return math.ceil(days * 24 / period_hours)
