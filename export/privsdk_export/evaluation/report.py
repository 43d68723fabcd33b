"""The one renderer of reports: pages, plots and tables."""

import base64
import io
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from privsdk_export.data.files import write_files
from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.evaluation.figures import Stated

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#8c510a")
# Mathematical text is off for the sake of users' names.
_STYLE = {"svg.hashsalt": "privsdk", "svg.fonttype": "none", "text.parse_math": False, "font.size": 9}


Table = list[list[str | Stated]]
"""The first row is the header."""


def write_report(folder: Path, template: Path, files: Mapping[str, str], **values: object) -> Path:
    """Write `files` and the page, and return its path. Values are escaped, since manifests supply some."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as_image"] = lambda svg: (
        f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    )
    write_files(folder, {**files, "report.html": environment.get_template(template.name).render(values)})
    return folder / "report.html"


def svg(draw: Callable[..., None], panels: int, height_inches: float) -> str:
    """Call `draw` with so many axes side by side, and put what it labelled in one legend below them."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(9.6, height_inches), layout="constrained")
        draw(*figure.subplots(1, panels, squeeze=False)[0])
        legend: dict[str, Artist] = {}
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
            legend |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
            if not any(line.get_zorder() and len(line.get_xydata()) for line in axes.lines):  # type: ignore[arg-type]
                axes.text(0.5, 0.5, "not measured", ha="center", transform=axes.transAxes)
        if legend:
            figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def with_ends(estimates: Sequence[Estimate], scale: float = 1) -> np.ndarray:
    """Return [value, low, high] for each estimate."""
    return scale * np.array([each.with_ends for each in estimates]).T


def draw_band(axes: Axes, across: Sequence[float], up: np.ndarray, colour: str, label: str = "") -> None:
    """Draw a line and its intervals. `up` is from `with_ends`."""
    axes.plot(across, up[0], "o-", color=colour, markersize=4, label=label)
    axes.fill_between(across, up[1], up[2], color=colour, alpha=0.12, linewidth=0)


def draw_intervals(axes: Axes, across: np.ndarray, up: np.ndarray, colour: str) -> None:
    """Draw a faint cross through each point. Both axes are from `with_ends`."""
    axes.vlines(across[0], up[1], up[2], color=colour, alpha=0.35, linewidth=1)
    axes.hlines(up[0], across[1], across[2], color=colour, alpha=0.35, linewidth=1)


def mark_chance(axes: Axes, level: float, *, across: bool = True) -> None:
    (axes.axhline if across else axes.axvline)(level, color="#cccccc", linewidth=1, zorder=0)


def markdown_table(table: Table) -> str:
    lines: Table = [table[0], ["---"] * len(table[0]), *table[1:]]
    escaped = (
        [re.sub(r"([\\|*_`<\[])", r"\\\1", " ".join(str(cell).split())) for cell in line] for line in lines
    )
    return "".join(f"| {' | '.join(line)} |\n" for line in escaped)
