"""One measure over time, against its usual band, as SVG paths. The report and the server both show it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Axis:
    """Puts `high` at y = 0, and `low` at y = `height`."""

    low: float
    high: float
    height: int = 100

    def y(self, value: float) -> float:
        share = (self.high - value) / (self.high - self.low) if self.high > self.low else 0.5
        return round(self.height * share, 1)


class Point(NamedTuple):
    x: float
    value: float
    kind: str
    joined: bool = True
    """Whether the line leads here from the point before."""


@dataclass(frozen=True)
class Chart:
    scale: Axis
    band: str
    line: str
    points: dict[str, str]
    """One path for each kind of point."""


def draw_chart(
    points: Iterable[Point], band: Sequence[float], scale: Axis, width: int, marks: Mapping[str, str]
) -> Chart:
    """`band` is two values or none. `marks` has the relative path that is drawn at each kind of point."""
    line, paths = "", dict.fromkeys(marks, "")
    for point in points:
        place = f"{point.x:.1f} {scale.y(point.value)}"
        line += f"{'L' if line and point.joined else 'M'}{place}"
        paths[point.kind] += f"M{place}{marks[point.kind]}"
    area = f"M0 {scale.y(band[0])}H{width}V{scale.y(band[1])}H0z" if band else ""
    return Chart(scale, area, line, paths)
