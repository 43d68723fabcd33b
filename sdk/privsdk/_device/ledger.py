"""The account of ε that a device has spent."""

from privsdk._core.database import Database
from privsdk._core.errors import PrivsdkError
from privsdk._protocol.record import thousandths


class BudgetSpent(PrivsdkError):
    """No more records with noise may leave the device."""


class Ledger:
    """The unit of privacy is all audio in one period. Each period is debited once, and debits add up.

    It outlives enrolments, since every study hears the same voice.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def budget(self) -> float | None:
        return self._database.value("SELECT budget / 1000.0 FROM ledger")

    @budget.setter
    def budget(self, budget: float) -> None:
        self._database.run("UPDATE ledger SET budget = ?", thousandths(budget))

    @property
    def spent(self) -> float:
        return self._database.value("SELECT spent / 1000.0 FROM ledger")

    @property
    def closed_until(self) -> int:
        """The start of the first period that may still be released."""
        return self._database.value("SELECT closed_until FROM ledger")

    @property
    def sent_until(self) -> int:
        """The end of the last period whose record may have left the device."""
        return self._database.value("SELECT sent_until FROM ledger")

    @property
    def is_confirmed(self) -> bool:
        """Whether the server's time has been seen since the first period was opened."""
        return bool(self._database.value("SELECT confirmed FROM ledger"))

    def records_left(self, epsilon: float) -> int:
        return max(
            0, self._database.value("SELECT coalesce(budget, 0) - spent FROM ledger") // thousandths(epsilon)
        )

    def require(self, epsilon: float) -> None:
        if not self.records_left(epsilon):
            unsent = self._database.value("SELECT count(*) FROM unsent")
            raise BudgetSpent(
                f"the privacy budget is spent ({self.spent:.10g} of {self.budget or 0:.10g}, and a record "
                f"costs {epsilon:g}); to allow more, run `privsdk study budget --budget TOTAL`"
                + (", or `privsdk upload` to get back what a wrong clock has spent" if unsent else "")
            )

    def debit(self, record_id: str, epsilon: float, start: int, end: int) -> None:
        self.require(epsilon)
        cost = thousandths(epsilon)
        self._database.run("UPDATE ledger SET spent = spent + ?, closed_until = ?", cost, end)
        self._database.run("INSERT INTO unsent VALUES (?, ?, ?, ?)", record_id, cost, start, end)

    def commit(self) -> None:
        """Make every debit final."""
        if end := self._database.value("SELECT max(period_end) FROM unsent"):
            self._database.run("UPDATE ledger SET sent_until = max(sent_until, ?)", end)
            self._database.run("DELETE FROM unsent")

    def refund_unsent(self) -> dict[str, int]:
        """Undo the debits that are not final. Return their period starts by the ids of records to delete."""
        starts = dict(self._database.run("SELECT id, period_start FROM unsent"))
        self._database.run("UPDATE ledger SET spent = spent - (SELECT coalesce(sum(cost), 0) FROM unsent)")
        self._database.run("DELETE FROM unsent")
        return starts

    def begin(self, moment: float, period_seconds: int) -> None:
        """Open a study's first period."""
        self.skip_to(moment, period_seconds)
        self._database.run("UPDATE ledger SET confirmed = 0")

    def confirm(self) -> None:
        self._database.run("UPDATE ledger SET confirmed = 1")

    def forget_sent_dates(self) -> None:
        self._database.run("UPDATE ledger SET sent_until = 0")

    def skip_to(self, moment: float, period_seconds: int) -> None:
        """Open the period that holds `moment`, or the first that overlaps none already closed."""
        self._open(moment, self.closed_until, period_seconds)

    def reopen(self, moment: float, period_seconds: int) -> None:
        """Open the period that holds `moment`, or the first that overlaps none already sent."""
        self._open(moment, self.sent_until, period_seconds)

    def _open(self, moment: float, not_before: int, period_seconds: int) -> None:
        period = max(int(moment) // period_seconds, -(-not_before // period_seconds))
        self._database.run("UPDATE ledger SET closed_until = ?", period * period_seconds)
