"""The account of ε that a device has spent."""

from privsdk._core.errors import PrivsdkError
from privsdk._core.records.record import thousandths
from privsdk._device.store import Store


class BudgetSpent(PrivsdkError):
    """No more records with noise may leave the device."""


class Ledger:
    """The unit of privacy is all audio in one period. Each period is debited once, and debits add up.

    It outlives enrolments, since every study hears the same voice.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def budget(self) -> float | None:
        return self._store.value("SELECT budget / 1000.0 FROM ledger")

    @budget.setter
    def budget(self, budget: float) -> None:
        self._store.run("UPDATE ledger SET budget = ?", thousandths(budget))

    @property
    def spent(self) -> float:
        return self._store.value("SELECT spent / 1000.0 FROM ledger")

    @property
    def closed_until(self) -> int:
        """The start of the first period that may still be released. It never moves back."""
        return self._store.value("SELECT closed_until FROM ledger")

    def records_left(self, epsilon: float) -> int:
        return max(
            0, self._store.value("SELECT coalesce(budget, 0) - spent FROM ledger") // thousandths(epsilon)
        )

    def require(self, epsilon: float) -> None:
        if not self.records_left(epsilon):
            raise BudgetSpent(
                f"the privacy budget is spent ({self.spent:.10g} of {self.budget or 0:.10g}, and a record "
                f"costs {epsilon:g}); to allow more, run `privsdk study budget --budget TOTAL`"
            )

    def debit(self, epsilon: float, period_end: int) -> None:
        self.require(epsilon)
        self._store.run(
            "UPDATE ledger SET spent = spent + ?, closed_until = ?", thousandths(epsilon), period_end
        )

    def skip_to(self, moment: float, period_seconds: int) -> None:
        """Open the period that holds `moment`, or the first that overlaps none already released."""
        period = max(int(moment) // period_seconds, -(-self.closed_until // period_seconds))
        self._store.run("UPDATE ledger SET closed_until = ?", period * period_seconds)
