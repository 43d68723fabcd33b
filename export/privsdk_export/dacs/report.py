"""Present the results: a page for a privacy officer, a table for a README, and a sentence for the card."""

from collections.abc import Callable
from itertools import cycle
from pathlib import Path

from matplotlib.axes import Axes

from privsdk_export.dacs.results import FIGURES, Results, Row
from privsdk_export.data.corpora import grouped
from privsdk_export.evaluation import figures
from privsdk_export.evaluation.report import (
    COLOURS,
    Table,
    draw_band,
    mark_chance,
    markdown_table,
    svg,
    with_ends,
    write_report,
)

_COLUMNS = {
    "auc": "Best AUC",
    "drift": "Drift",
    "dpe": "DPE",
    "svm_error": "1 - acc.",
    "svm_f1_error": "1 - F1",
    "svm_balanced_accuracy": "Balanced acc.",
    "own_auc": "Own AUC",
    "svm_auc": "SVM AUC",
    "nonlinear_auc": "Nonlinear AUC",
    "mask_auc": "Mask AUC",
    "site_auc": "One site's AUC",
}
_WORDS = figures.FIGURES["word_error_rate"]

_Cells = dict[str, str | figures.Stated]


def write_outputs(results: Results, folder: Path) -> None:
    write_report(
        folder,
        Path(__file__).with_suffix(".html.jinja"),
        {"results.json": results.model_dump_json(indent=1) + "\n", "table.md": markdown(results) + "\n"},
        results=results,
        attacks=_table(results, _attacks),
        words=_table(results, _words),
        losses=_table(results, _losses),
        meanings={title: FIGURES[name].description for name, title in _COLUMNS.items()},
        plot=_sweep_svg(results),
    )


def markdown(results: Results) -> str:
    tables = (_table(results, cells) for cells in (_attacks, _words, _losses))
    return "\n".join([*(markdown_table(table) for table in tables if table[1:]), *results.caveats])


def conclusion(results: Results, row: Row) -> str:
    after, before = (FIGURES["auc"].state(each.figures["auc"]) for each in (row, results.rows[0]))
    rates = [
        f"{_WORDS.format(errors.rate.value)} in {corpus} ({100 * errors.increase.value:+.1f} points)"
        for corpus, errors in row.word_errors.items()
    ]
    summary = (
        "The words are sent on purpose, and who speaks is not hidden. "
        f"A fresh attacker tells {results.condition} with an AUC of {after}, "
        f"and without protection {before}; 0.5 is chance. The word error rate is {', '.join(rates)}."
    )
    return " ".join([summary, *results.caveats])


def _table(results: Results, cells: Callable[[Row], _Cells]) -> Table:
    """Leave out the rows that have no cells."""
    rows = {row.title: own for row in results.rows if (own := cells(row))}
    columns = list(
        dict.fromkeys(name for own in sorted(rows.values(), key=len, reverse=True) for name in own)
    )
    return [
        ["Protection", *columns],
        *([title, *(own.get(name, "") for name in columns)] for title, own in rows.items()),
    ]


def _attacks(row: Row) -> _Cells:
    cells: _Cells = {} if row.nodes_on is None else {"Nodes on": f"{row.nodes_on:.0%}"}
    return cells | {
        title: FIGURES[name].state(row.figures[name])
        for name, title in _COLUMNS.items()
        if name in row.figures
    }


def _words(row: Row) -> _Cells:
    cells: _Cells = {}
    for corpus, errors in row.word_errors.items():
        cells[f"WER in {corpus}"] = _WORDS.state(errors.rate)
        cells[f"{corpus}, increase"] = _WORDS.state(errors.increase, "+")
        cells |= {f"{corpus}, {group}": _WORDS.state(rate) for group, rate in errors.by_group.items()}
    return cells


def _losses(row: Row) -> _Cells:
    return {} if row.p else {f"Loss: {name}": f"{loss:.3f}" for name, loss in row.losses.items()}


def _sweep_svg(results: Results) -> str | None:
    if not (sweeps := [rows for rows in grouped(results.rows, lambda row: row.name) if len(rows) > 1]):
        return None

    def draw(words: Axes, dpe: Axes, auc: Axes) -> None:
        palette = cycle(COLOURS)
        for rows in sweeps:
            p, name, colour = [row.p or 0 for row in rows], rows[0].name, next(palette)
            draw_band(auc, p, with_ends([row.figures["auc"] for row in rows]), colour, name)
            if "dpe" in rows[0].figures:
                draw_band(dpe, p, with_ends([row.figures["dpe"] for row in rows], 100), colour, name)
            for corpus in rows[0].word_errors:
                increases = with_ends([row.word_errors[corpus].increase for row in rows], 100)
                draw_band(words, p, increases, next(palette), f"{name} in {corpus}")
        for axes, title in (
            (words, "Increase in WER, points"),
            (dpe, "DPE, %"),
            (auc, "Best attacker's AUC"),
        ):
            mark_chance(axes, 0.5 if axes is auc else 0)
            axes.set_xlabel("P")
            axes.set_title(title, loc="left")

    return svg(draw, 3, 3.8)
