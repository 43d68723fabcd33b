"""The comparison's three plots, as SVG."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from privsdk_export.compare.results import MEASURES, Results, Row
from privsdk_export.evaluation.report import COLOURS, draw_intervals, mark_chance, svg, with_ends

_MARKERS = {
    "unpruned": "P",
    "suppression": "X",
    "pruning": "o",
    "minimax": "^",
    "baseline": "s",
    "model": "*",
}
_EER_TICKS = (0, 1, 2, 5, 10, 20, 30, 40, 50)
_CHANCE = {"fresh_auc": 0.5, "fresh_balanced_accuracy": 50, "balanced_accuracy": 50}


def trade_off_svg(results: Results) -> str:
    def draw(left: Axes, right: Axes) -> None:
        _curves(left, results.rows, "fresh_eer_1", "fresh_auc")
        _curves(right, results.rows, "fresh_empirical_epsilon", "fresh_balanced_accuracy")
        # Most networks lie under 5%, where an even scale would pile them up.
        left.set_xscale("function", functions=(lambda eer: np.sqrt(np.abs(eer)), np.square))
        left.set(xticks=_EER_TICKS, xlim=(0, max(left.get_xlim()[1], 55)))
        left.set_title("Fresh attackers: more private to the right", loc="left")
        right.set_title("The paper's axes: more private to the left", loc="left")

    return svg(draw, 2, 5)


def pruning_svg(results: Results) -> str:
    def draw(*panels: Axes) -> None:
        rows = [row for row in results.rows if row.point.kind in ("unpruned", "pruning")]
        for axes, name in zip(
            panels, ("balanced_accuracy", "d_vector_eer", "empirical_epsilon"), strict=True
        ):
            _curves(axes, rows, None, name)

    return svg(draw, 3, 5)


def layers_svg(results: Results) -> str:
    def draw(left: Axes, right: Axes) -> None:
        unpruned, colours = results.rows[0].widths, _colours(results.rows)
        for title, layers in results.attributions.items():
            left.plot(list(layers.values()), "o-", color=colours[title])
        most_pruned = {row.point.method: row for row in results.rows if row.point.arm and row.point.arm.adapt}
        for title, row in most_pruned.items():
            shares = [100 * (1 - row.widths[layer] / width) for layer, width in unpruned.items()]
            right.plot(shares, "o-", color=colours[title], label=title)
        left.set(yscale="log", ylabel="Mean size of a node's attribution")
        # The usual labels of a log axis are mathematical text, which is off for the sake of users' names.
        left.yaxis.set_major_formatter("{x:g}")
        left.yaxis.set_minor_formatter("")
        right.set(ylabel="Nodes removed in the end, %")
        for axes in (left, right):
            labels = [f"{layer} ({width:g})" for layer, width in unpruned.items()]
            axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right")

    return svg(draw, 2, 5)


def _colours(rows: Sequence[Row]) -> dict[str, str]:
    """A way of pruning has one colour, with adaptation and without."""
    families, palette, colours = {}, cycle(COLOURS), {}
    for point in (row.point for row in rows):
        family = point.arm.model_copy(update={"adapt": True, "up_to": None}) if point.arm else point.method
        if family not in families:
            families[family] = (
                "black" if point.kind in ("unpruned", "suppression", "model") else next(palette)
            )
        colours[point.method] = families[family]
    return colours


def _curves(axes: Axes, rows: Sequence[Row], across: str | None, up: str) -> None:
    """Draw a line for each method. Without `across`, against the share pruned."""
    shown = [row for row in rows if row.point.kind != "control" and up in row.figures]
    shown = [row for row in shown if across is None or across in row.figures]
    for method, colour in _colours(rows).items():
        if not (own := [row for row in shown if row.point.method == method]):
            continue
        point = own[0].point
        if across is None:
            own = [shown[0], *own] if point.arm else own
            x = np.array([[100 * (row.point.setting or 0)] * 3 for row in own]).T
        else:
            x = _with_ends(own, across)
        y, adapted = _with_ends(own, up), not point.arm or point.arm.adapt
        draw_intervals(axes, x, y, colour)
        axes.plot(
            x[0],
            y[0],
            linestyle="none" if len(own) == 1 else "-" if adapted else "--",
            linewidth=1.2,
            marker=_MARKERS[point.kind],
            markersize=13 if point.kind == "model" else 6,
            markerfacecolor=colour if adapted else "white",
            color=colour,
            label=method,
        )
        if across and (len(own) > 1 or point.kind == "model"):
            # Points in between lie too close for labels.
            for end in {len(own) - 1, *([0] if point.kind == "baseline" else [])}:
                text, place = own[end].point.level or method, (x[0, end], y[0, end])
                axes.annotate(text, place, (5, 5), textcoords="offset points", color=colour, size=8)
    if shown and up in _CHANCE:
        mark_chance(axes, _CHANCE[up])
    axes.set(xlabel=_label(across) if across else "Nodes pruned, %", ylabel=_label(up))


def _label(name: str) -> str:
    return MEASURES[name].description + (", %" if MEASURES[name].percent else "")


def _with_ends(rows: Sequence[Row], name: str) -> np.ndarray:
    return with_ends([row.figures[name] for row in rows], 100 if MEASURES[name].percent else 1)
