"""The analysis as SVG paths, which `templates/figures.html` draws for the report and for the page Arms."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from privsdk_server._results.analysis.correlation import Correlation
from privsdk_server._results.analysis.series import Numbers, mean_of_people, means
from privsdk_server._results.analysis.slopes import Analysis, Arm

WIDTH, HEIGHT = 340, 180
_MAX_STEPS, _MAX_DOTS = 60, 3000
# A closed shape, as some PDF readers draw nothing for a stroke of no length.
_DOT = "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0z"


@dataclass(frozen=True)
class TickedAxis:
    low: float
    high: float
    step: float
    start: int
    end: int
    """Where `low` and `high` are drawn."""

    @classmethod
    def around(cls, values: Numbers, start: int, end: int) -> "TickedAxis":
        """Return one with round ticks that holds the values and 0."""
        low, high = float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0))
        rough = ((high - low) or 1) / 6
        power = 10 ** math.floor(math.log10(rough))
        step = power * next(size for size in (1, 2, 5, 10) if size * power >= rough)
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step or step, step, start, end)

    def at(self, value: float) -> float:
        return round(self.start + (self.end - self.start) * (value - self.low) / (self.high - self.low), 1)

    @property
    def ticks(self) -> list[float]:
        return [
            self.step * one for one in range(round(self.low / self.step), round(self.high / self.step) + 1)
        ]


@dataclass(frozen=True)
class Plot:
    x: TickedAxis
    y: TickedAxis
    layers: dict[str, dict[str, str]]
    """By arm, a path for each CSS class."""
    width = WIDTH
    height = HEIGHT


def course_plot(analysis: Analysis) -> Plot:
    """Each arm's mean change since its people's start, week by week, and its fitted line."""
    series = analysis.series
    # Taking away the model's intercepts joins a person's baselines into one course that starts at 0.
    along = np.nan_to_num(analysis.predicted_slopes)[series.person] * series.weeks
    change = series.value - means(series.baseline, series.value - along)[series.baseline]
    longest = {arm.name: float(arm.weeks_followed.max()) for arm in analysis.fitted}
    step_weeks = math.ceil(analysis.longest_weeks / _MAX_STEPS)
    courses = {arm.name: _course(analysis, arm, change, step_weeks) for arm in analysis.fitted}
    ends = {arm.name: arm.slope.per_week * longest[arm.name] for arm in analysis.arms if arm.slope}

    drawn = [np.array(list(ends.values()))]
    for _, mean, reach in courses.values():
        # The last few people's wide intervals would flatten the rest, so those are cut off.
        usual = np.fmin(reach, 2 * np.nanmedian(reach)) if np.isfinite(reach).any() else 0
        drawn += [mean - usual, mean + usual]
    x = TickedAxis.around(np.array(list(longest.values())), 0, WIDTH)
    y = TickedAxis.around(np.concatenate(drawn), HEIGHT, 0)
    layers = {}
    for name, (weeks, mean, reach) in courses.items():
        band = dots = ""
        for is_known, places in groupby(range(len(mean)), key=lambda place: math.isfinite(mean[place])):
            if is_known:
                run = list(places)
                edges = np.concatenate([(mean + reach)[run], (mean - reach)[run[::-1]]]).clip(y.low, y.high)
                band += _line(x, y, zip(weeks[run + run[::-1]], edges, strict=True)) + "z"
                dots += _dots(x, y, zip(weeks[run], mean[run], strict=True))
        layers[name] = {"band": band, "dots": dots, "fit": _line(x, y, [(0, 0), (longest[name], ends[name])])}
    return Plot(x, y, layers)


def _course(
    analysis: Analysis, arm: Arm, change: Numbers, step_weeks: int
) -> tuple[Numbers, Numbers, Numbers]:
    """Return the mean week, mean and half interval of each step that anyone has. A person counts once."""
    series = analysis.series
    place = np.full(len(analysis.own_slopes), -1)
    place[arm.people] = np.arange(len(arm.people))
    theirs = np.flatnonzero(place[series.person] >= 0)
    weeks = series.weeks[theirs]
    step = (weeks / step_weeks).astype(np.int64)
    steps, used = step.max() + 1, np.bincount(step) > 0
    cell = place[series.person[theirs]] * steps + step
    sums, days = (np.bincount(cell, terms, len(arm.people) * steps) for terms in (change[theirs], None))
    mean = mean_of_people((sums / np.where(days, days, np.nan)).reshape(-1, steps)[:, used])
    return means(step, weeks)[used], mean.value, mean.reach


def slopes_plot(analysis: Analysis) -> Plot:
    """Each person's own slope, beside their arm's with its interval. An arm takes one unit across."""
    fitted = [(arm, arm.slope) for arm in analysis.arms if arm.slope]
    own = np.concatenate([analysis.own_slopes[arm.people] for arm, _ in fitted])
    # Two sessions on neighbouring days give a wild slope, which has next to no weight.
    first, third = np.quantile(own, [0.25, 0.75])
    usual = own.clip(first - 3 * (third - first), third + 3 * (third - first))
    ends = [end for _, slope in fitted for end in (slope.low, slope.high)]
    x, y = TickedAxis(0, len(fitted), 1, 0, WIDTH), TickedAxis.around(np.append(usual, ends), HEIGHT, 0)
    layers = {}
    for index, (arm, slope) in enumerate(fitted):
        slopes, middle = analysis.own_slopes[arm.people], index + 0.7
        across = index + 0.2 + 0.3 * (np.arange(len(slopes)) * 0.618 % 1)
        bar = _line(x, y, [(middle, slope.low), (middle, slope.high)])
        bar += _line(x, y, [(middle - 0.06, slope.per_week), (middle + 0.06, slope.per_week)])
        layers[arm.name] = {
            "dots": _dots(x, y, zip(across, slopes.clip(y.low, y.high), strict=True)),
            "fit": bar,
        }
    return Plot(x, y, layers)


def pairs_plot(found: Correlation) -> Plot:
    """The score against the voice, each less the person's mean."""
    x, y = TickedAxis.around(found.values, 0, WIDTH), TickedAxis.around(found.scores, HEIGHT, 0)
    shown = slice(None, None, math.ceil(len(found.values) / _MAX_DOTS))
    dots = _dots(x, y, zip(found.values[shown], found.scores[shown], strict=True))
    return Plot(x, y, {"": {"dots": dots}})


def _line(x: TickedAxis, y: TickedAxis, points: Iterable[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x.at(across)} {y.at(up)}" for across, up in points)


def _dots(x: TickedAxis, y: TickedAxis, points: Iterable[tuple[float, float]]) -> str:
    return "".join(_line(x, y, [point]) + _DOT for point in points)
