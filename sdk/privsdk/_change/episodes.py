"""From each session's lasting change to episodes, so that a change that hovers at the limit is one event."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

QUIET_DAYS = 5
"""So many days with sessions, in a row, end an episode or one measure's part in it."""


@dataclass
class Spell:
    """One measure's part in an episode. A measure that goes quiet or turns, and is named again, has two."""

    name: str
    direction: int
    first_day: int
    last_day: int
    days: int = 0
    """On which it was named."""
    quiet_days: int = 0
    """Days with sessions since it was named, up to the episode's last day."""


@dataclass
class Episode:
    first_day: int
    last_day: int
    """The first and the latest day on which a session had a lasting change."""
    quiet_days: int = 0
    """Days with sessions since then, up to `QUIET_DAYS`."""
    spells: list[Spell] = field(default_factory=list)

    @property
    def ongoing(self) -> bool:
        """Whether the person has not been seen to be back. Their sessions may just have stopped."""
        return self.quiet_days < QUIET_DAYS

    @property
    def latest(self) -> list[Spell]:
        """The spells that reach the episode's end, the longest first."""
        spells = {spell.name: spell for spell in self.spells if spell.quiet_days < QUIET_DAYS}
        return sorted(spells.values(), key=lambda spell: -spell.days)

    @property
    def directions(self) -> dict[str, int]:
        """Of `latest`: 1 for up and -1 for down, by measure."""
        return {spell.name: spell.direction for spell in self.latest}

    def _add(self, day: int, lasting: Mapping[str, int]) -> None:
        for spell in self.spells:
            spell.quiet_days += self.quiet_days
        running = {spell.name: spell for spell in self.latest}
        for spell in self.spells:
            spell.quiet_days += 1
        for name, direction in lasting.items():
            if name not in running or running[name].direction != direction:
                running[name] = Spell(name, direction, day, day)
                self.spells.append(running[name])
            spell = running[name]
            spell.last_day, spell.days, spell.quiet_days = day, spell.days + 1, 0
        self.last_day, self.quiet_days = day, 0


def find_episodes(
    sessions: Iterable[tuple[int, Mapping[str, int]]], earlier: Iterable[Episode] = ()
) -> list[Episode]:
    """Take one baseline's compared sessions in order of time, each as its day and what `Trend.add` gave.

    To carry on, give the `earlier` result for the days before. Its last episode may be changed.
    """
    episodes = list(earlier)
    for day, together in groupby(sessions, lambda session: session[0]):
        lasting = {name: way for _, directions in together for name, way in directions.items()}
        is_open = bool(episodes) and episodes[-1].ongoing
        if lasting:
            if not is_open:
                episodes.append(Episode(day, day))
            episodes[-1]._add(day, lasting)
        elif is_open:
            episodes[-1].quiet_days += 1
    return episodes
