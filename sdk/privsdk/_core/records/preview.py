"""What a study with noise will cost and deliver, before it starts."""

import math
from dataclasses import dataclass

from privsdk._core.card import Card
from privsdk._core.errors import PrivsdkError
from privsdk._core.records.coding import largest_coefficient
from privsdk._core.records.levels import default_clip, require_sealing
from privsdk._core.records.noise import noise_deviation
from privsdk._core.records.record import thousandths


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

    def lines(self) -> list[str]:
        errors = {
            "one record": self.record_error,
            "one person's mean over the study": self.person_error,
        }
        if self.participants > 1:
            errors[f"the mean of {self.participants} people in one period"] = self.cohort_period_error
            errors[f"the mean of {self.participants} people over the study"] = self.cohort_error
        lines = [
            f"Total epsilon {self.total_epsilon:.10g} for each person: {self.records} x {self.epsilon:g}.",
            f"Expected error from noise, on a scale from -{self.largest:g} to {self.largest:g}:",
            *(f"  {error:.3g} for {what}" for what, error in errors.items()),
        ]
        if self.participants > 1:
            # Half of the 95% interval of a difference between two independent means.
            hidden = 1.96 * math.sqrt(2) * self.cohort_period_error
            lines.append(
                f"Between two periods, noise alone can move that mean by {hidden:.2g}: "
                f"{hidden / (2 * self.largest):.0%} of the whole scale."
            )
        if self.total_epsilon > 10:
            lines.append("A total above 10 promises little about the whole study; each period keeps its own.")
        return lines


def preview(
    card: Card, epsilon: float, records: int, participants: int = 1, clip: float | None = None
) -> Preview:
    """Each period's ε adds up, because what is hidden, such as who speaks, is the same in all of them."""
    sealing = require_sealing(card)
    if records < 1:
        raise PrivsdkError(f"the budget does not cover one record at epsilon {epsilon:g}; lower epsilon")
    error = noise_deviation(epsilon, clip or default_clip(sealing))
    return Preview(
        epsilon=epsilon,
        records=records,
        total_epsilon=thousandths(epsilon) * records / 1000,
        participants=participants,
        largest=largest_coefficient(sealing),
        record_error=error,
        person_error=error / math.sqrt(records),
        cohort_period_error=error / math.sqrt(participants),
        cohort_error=error / math.sqrt(records * participants),
    )


def records_within(budget: float, epsilon: float) -> int:
    return thousandths(budget) // thousandths(epsilon)
