"""A lasting change, as a coordinator sees and acknowledges it."""

from collections.abc import Iterable

from pydantic import BaseModel

from privsdk._change import Outlook
from privsdk_server._store.secrets import digest


class Flag(BaseModel):
    """One episode in one task."""

    task: str
    baseline: str
    first_day: int
    last_day: int
    ongoing: bool
    unfollowed: bool = False
    """Whether it went on when its baseline was replaced, so that nobody knows if it has ended."""
    directions: dict[str, int]
    """+1 or -1 for each measure that its latest days name."""
    since: dict[str, int] = {}
    """The day from which each of those has been named."""
    outlook: Outlook = "neither"
    has_faded: bool = False
    """Whether it is an improvement that lasted, and then was clearly lost: a turn for the worse."""

    @property
    def is_concern(self) -> bool:
        return self.outlook != "better" or self.has_faded

    @property
    def key(self) -> str:
        named = sorted((name, sign, self.since.get(name)) for name, sign in self.directions.items())
        return f"flag-{digest(repr((self.task, self.baseline, named)))[:16]}"

    def is_among(self, seen: Iterable["Flag"]) -> bool:
        """Whether each measure was seen in its present run. One that ended and came back is new."""
        same_line = [one for one in seen if (one.task, one.baseline) == (self.task, self.baseline)]
        return all(
            any(
                one.directions.get(name) == sign
                and one.first_day <= self.last_day
                and one.last_day >= self.since.get(name, self.first_day)
                for one in same_line
            )
            for name, sign in self.directions.items()
        )
