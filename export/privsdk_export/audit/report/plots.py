"""Linkability against the amount of speech, and utility against privacy."""

import io
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from privsdk_export.evaluation.result import LOG_MEL, RANDOM, Audit, Estimate, FeatureSet

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_CONTROL_COLOURS = {LOG_MEL: "#333333", RANDOM: "#999999"}
_TICKS = {1: "1 s", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 hour"}


def summary_svg(audit: Audit) -> str:
    with matplotlib.rc_context({"svg.hashsalt": "audit", "svg.fonttype": "none", "text.parse_math": False}):
        figure = Figure(figsize=(9.6, 4), layout="constrained")
        left, right = figure.subplots(1, 2)
        palette = cycle(_COLOURS)
        colours = [_CONTROL_COLOURS.get(each.name) or next(palette) for each in audit.feature_sets]
        curves = [curve for each in audit.feature_sets for curve in each.curves]
        corpus = max(curves, key=lambda curve: curve.points[0].speakers).corpus if curves else ""
        for features, colour in zip(audit.feature_sets, colours, strict=True):
            _linkability(left, features, corpus, colour)
            _trade_off(right, features, colour)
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
        for axes, chance in ((left, 50), (right, 0.5)):
            if not axes.has_data():
                axes.text(0.5, 0.5, "not measured", ha="center", transform=axes.transAxes)
            axes.axhline(chance, color="#cccccc", linewidth=1, zorder=0)
            axes.spines[["top", "right"]].set_visible(False)
        right.axvline(50, color="#cccccc", linewidth=1, zorder=0)
        handles = [left.plot([], [], "o-", color=colour)[0] for colour in colours]
        handles += left.plot([], [], ":", color="black")
        labels = [*(each.name for each in audit.feature_sets), "extrapolated, not measured"]
        figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 4), frameon=False)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def _linkability(axes: Axes, features: FeatureSet, corpus: str, colour: str) -> None:
    for curve in features.curves:
        if curve.corpus == corpus:
            seconds = [point.speech_seconds for point in curve.points]
            value, low, high = 100 * np.array([_with_ends(point.eer) for point in curve.points]).T
            axes.plot(seconds, value, "o-", color=colour, markersize=4)
            axes.fill_between(seconds, low, high, color=colour, alpha=0.12, linewidth=0)
            if curve.extrapolated and features.kind != "control":
                axes.plot(*(np.array(curve.extrapolated) * [1, 100]).T, ":", color=colour)


def _trade_off(axes: Axes, features: FeatureSet, colour: str) -> None:
    privacy, utility = (features.measurements[name].estimate for name in ("speaker_eer_10", "health_auc"))
    if privacy and utility:
        across, up = 100 * _with_ends(privacy), _with_ends(utility)
        errors = {"xerr": np.abs(across[1:, None] - across[0]), "yerr": np.abs(up[1:, None] - up[0])}
        axes.errorbar(across[0], up[0], errors["yerr"], errors["xerr"], "o", color=colour, elinewidth=1)


def _with_ends(estimate: Estimate) -> np.ndarray:
    return np.array([estimate.value, *(estimate.interval or (estimate.value, estimate.value))])
