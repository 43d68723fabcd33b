"""Present the results: a page for a privacy officer, a table for a README, and a sentence for the card."""

from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from privsdk_export.dacs.results import FIGURES, Results, Row
from privsdk_export.data.files import write_files
from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.evaluation.report import COLOURS, mark_chance, markdown_table, render_report, svg

_COLUMNS = {
    "drift": "Drift %",
    "dpe": "DPE %",
    "svm_error": "1 - acc. %",
    "svm_f1_error": "1 - F1 %",
    "svm_balanced_accuracy": "Balanced acc. %",
    "own_auc": "Own AUC",
    "svm_auc": "SVM AUC",
    "nonlinear_auc": "Nonlinear AUC",
    "mask_auc": "Mask AUC",
    "auc": "Best AUC",
}

_Table = list[list[str]]


def write_outputs(results: Results, folder: Path) -> None:
    page = render_report(
        Path(__file__).parent,
        results=results,
        attacks=_attack_table(results),
        words=_word_table(results),
        losses=_loss_table(results),
        meanings={title: FIGURES[name] for name, title in _COLUMNS.items()},
        plot=_sweep_svg(results),
    )
    files = {
        "results.json": results.model_dump_json(indent=1),
        "table.md": markdown(results),
        "report.html": page,
    }
    write_files(folder, {name: text + "\n" for name, text in files.items()})


def markdown(results: Results) -> str:
    tables = (markdown_table(*rows) for rows in (_attack_table(results), _word_table(results)))
    return "\n".join([*tables, *results.caveats])


def conclusion(results: Results, row: Row) -> str:
    after, before = (_cell(each.figures["auc"], "auc") for each in (row, results.rows[0]))
    rates = [
        f"{100 * errors.rate.value:.1f}% in {corpus} ({100 * errors.increase.value:+.1f} points)"
        for corpus, errors in row.word_errors.items()
    ]
    summary = (
        "The words are sent on purpose, and who speaks is not hidden. "
        f"A fresh attacker tells {results.condition} with an AUC of {after}, "
        f"and without protection {before}; 0.5 is chance. The word error rate is {', '.join(rates)}."
    )
    return " ".join([summary, *results.caveats])


def _attack_table(results: Results) -> _Table:
    body = [
        [
            row.title + (" (control)" if row.is_control else ""),
            "" if row.nodes_on is None else f"{100 * row.nodes_on:.0f}",
            *(_cell(row.figures.get(name), name) for name in _COLUMNS),
        ]
        for row in results.rows
    ]
    return [["Protection", "Nodes on %", *_COLUMNS.values()], *body]


def _word_table(results: Results) -> _Table:
    def cells(row: Row) -> dict[str, str]:
        found = {"Protection": row.title}
        for corpus, errors in row.word_errors.items():
            found[f"WER % in {corpus}"] = _cell(errors.rate, "wer")
            found[f"{corpus}, increase"] = _cell(errors.increase, "wer")
            found |= {f"{corpus}, {group}": _cell(rate, "wer") for group, rate in errors.by_group.items()}
        return found

    rows = [cells(row) for row in results.rows if not row.is_control]
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def _loss_table(results: Results) -> _Table:
    names = list(dict.fromkeys(name for row in results.rows for name in row.losses))
    rows = {row.title: row.losses for row in results.rows if row.losses and not row.p}
    body = [
        [title, *(f"{own[name]:.3f}" if name in own else "" for name in names)] for title, own in rows.items()
    ]
    return [["Protection", *names], *body]


def _cell(estimate: Estimate | None, name: str) -> str:
    if estimate is None:
        return ""
    scale, digits = (1, 2) if name.endswith("auc") else (100, 2 if name == "wer" else 0)
    value, *ends = (f"{scale * each:z.{digits}f}" for each in (estimate.value, *(estimate.interval or ())))
    return f"{value} ({' to '.join(ends)})" if ends else value


def _sweep_svg(results: Results) -> str | None:
    names = [row.name for row in results.rows if not row.steps]
    swept = [name for name in dict.fromkeys(names) if names.count(name) > 1]
    if not swept:
        return None
    curves: list[dict[str, list[np.ndarray]]] = [{}, {}, {}]
    for row in (row for row in results.rows if row.name in swept and not row.steps):
        increases = {f"{row.name} in {corpus}": each.increase for corpus, each in row.word_errors.items()}
        found = [
            increases,
            *({row.name: row.figures[key]} if key in row.figures else {} for key in ("dpe", "auc")),
        ]
        for panel, estimates in zip(curves, found, strict=True):
            for label, estimate in estimates.items():
                panel.setdefault(label, []).append(np.r_[row.p or 0, estimate.with_ends])
    colours = dict(zip(dict.fromkeys(label for panel in curves for label in panel), cycle(COLOURS)))
    scales = {"Increase in WER, points": 100, "DPE, %": 100, "Best attacker's AUC": 1}

    def draw(*panels: Axes) -> None:
        for axes, panel, (title, scale) in zip(panels, curves, scales.items(), strict=True):
            for label, points in panel.items():
                p, value, low, high = (np.array(points) * [1, scale, scale, scale]).T
                axes.plot(p, value, "o-", markersize=4, color=colours[label], label=label)
                axes.fill_between(p, low, high, color=colours[label], alpha=0.12, linewidth=0)
            mark_chance(axes, 0.5 if scale == 1 else 0)
            axes.set_xlabel("P")
            axes.set_title(title, loc="left")

    return svg(draw, 3, 3.8)
