"""The one renderer of reports: pages, plots and tables."""

import base64
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#8c510a")
# Mathematical text is off for the sake of users' names.
_STYLE = {"svg.hashsalt": "privsdk", "svg.fonttype": "none", "text.parse_math": False, "font.size": 9}


def render_report(folder: Path, **values: object) -> str:
    """Fill in `report.html.jinja` of `folder`. Every value is escaped, since manifests supply some."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as_image"] = lambda svg: (
        f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    )
    return environment.get_template("report.html.jinja").render(values)


def svg(draw: Callable[..., None], panels: int, height_inches: float) -> str:
    """Call `draw` with so many axes side by side, and put what it labelled in one legend below them."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(9.6, height_inches), layout="constrained")
        draw(*figure.subplots(1, panels))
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


def mark_chance(axes: Axes, level: float, *, across: bool = True) -> None:
    (axes.axhline if across else axes.axvline)(level, color="#cccccc", linewidth=1, zorder=0)


def markdown_table(header: Sequence[str], *rows: Sequence[str]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    escaped = ([re.sub(r"([\\|*_`<\[])", r"\\\1", " ".join(cell.split())) for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in escaped)
