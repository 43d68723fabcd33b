"""Render the lab's HTML reports."""

from pathlib import Path

import jinja2


def render_report(folder: Path, **values: object) -> str:
    """Fill in `report.html.jinja` of `folder`. Every value is escaped, since manifests supply some."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.jinja").render(values)
