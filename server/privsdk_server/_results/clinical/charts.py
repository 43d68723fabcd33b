"""A person's scores, on the time axis of their voice. One unit across is a day."""

import math
from dataclasses import dataclass

import numpy as np

from privsdk._change import Axis, Chart, Point, draw_chart
from privsdk_server._results.analysis.plots import TickedAxis
from privsdk_server._results.clinical.stored import Scores


@dataclass(frozen=True)
class ScoreChart:
    name: str
    paths: Chart
    values: dict[int, float]
    """All of them, by day. Some may lie outside the chart."""


def score_charts(scores: Scores, days: range) -> list[ScoreChart]:
    charts = []
    for name, values in scores.items():
        least, most = min(values.values()), max(values.values())
        step = TickedAxis.around(np.array([most - least]), 100, 0).step
        axis = Axis(step * math.floor(least / step), step * math.floor(most / step + 1))
        points = [
            Point(day - days.start + 0.5, value, "score") for day, value in values.items() if day in days
        ]
        paths = draw_chart(points, (), axis, len(days), {"score": "h0"})
        charts.append(ScoreChart(name, paths, values))
    return charts
