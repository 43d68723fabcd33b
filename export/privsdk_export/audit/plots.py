"""Estimates against ratings, linkability against the amount of speech, and utility against privacy."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from privsdk_export.evaluation.report import COLOURS, draw_band, draw_intervals, mark_chance, svg, with_ends
from privsdk_export.evaluation.result import LOG_MEL, RANDOM, Audit, FeatureSet

_CONTROL_COLOURS = {LOG_MEL: "#333333", RANDOM: "#999999"}
_TICKS = {1: "1 s", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 hour"}


def ratings_svg(audit: Audit) -> str | None:
    """Draw the first feature set, and the first baseline beside it."""
    estimated = [each for each in audit.feature_sets if each.estimates and each.kind != "control"]
    shown = estimated[:1] + [each for each in estimated[1:] if each.kind == "baseline"][:1]

    def draw(*panels: Axes) -> None:
        for axes, features, colour in zip(panels, shown, COLOURS, strict=False):
            assert features.estimates
            ratings, estimates = np.array(features.estimates.pairs).T
            ends = [min(ratings.min(), 0), ratings.max()]
            axes.plot(ends, ends, color="#cccccc", linewidth=1, zorder=0)
            axes.plot(ratings, estimates, "o", color=colour, markersize=3.5, alpha=0.7)
            axes.set(xlabel=f"Rated {features.estimates.column}", ylabel="Estimate, for speakers left out")
            axes.set_title(features.name, loc="left")
        for axes in panels[1:]:
            axes.sharey(panels[0])

    return svg(draw, len(shown), 3.8) if shown else None


def summary_svg(audit: Audit) -> str:
    curves = [curve for each in audit.feature_sets for curve in each.curves]
    corpus = max(curves, key=lambda curve: curve.points[0].speakers).corpus if curves else ""

    def draw(left: Axes, right: Axes) -> None:
        palette = cycle(COLOURS)
        for features in audit.feature_sets:
            colour = _CONTROL_COLOURS.get(features.name) or next(palette)
            _linkability(left, features, corpus, colour)
            _trade_off(right, features, colour)
            left.plot([], [], "o-", color=colour, label=features.name)
        left.plot([], [], ":", color="black", label="extrapolated, not measured")
        left.set(
            xscale="log", xlim=(0.8, 4500), ylim=(-2, 60), ylabel="Speaker EER, % (higher is more private)"
        )
        left.set_xticks(list(_TICKS), list(_TICKS.values()))
        left.xaxis.set_minor_locator(NullLocator())
        left.set_xlabel(f"Speech on each side{f' ({corpus})' if corpus else ''}")
        left.set_title("Linkability against the amount of speech", loc="left")
        right.set(
            xlim=(-2, 60), ylim=(0.35, 1), xlabel="Speaker EER from ten sentences, %", ylabel="Health AUC"
        )
        right.set_title("Utility against privacy", loc="left")
        mark_chance(left, 50)
        mark_chance(right, 0.5)
        mark_chance(right, 50, across=False)

    return svg(draw, 2, 4)


def _linkability(axes: Axes, features: FeatureSet, corpus: str, colour: str) -> None:
    for curve in features.curves:
        if curve.corpus == corpus:
            seconds = [point.speech_seconds for point in curve.points]
            draw_band(axes, seconds, with_ends([point.eer for point in curve.points], 100), colour)
            if curve.extrapolated and features.kind != "control":
                axes.plot(*(np.array(curve.extrapolated) * [1, 100]).T, ":", color=colour)


def _trade_off(axes: Axes, features: FeatureSet, colour: str) -> None:
    privacy, utility = (features.measurements[name].estimate for name in ("speaker_eer_10", "health_auc"))
    if privacy and utility:
        axes.plot(100 * privacy.value, utility.value, "o", color=colour)
        draw_intervals(axes, with_ends([privacy], 100), with_ends([utility]), colour)
