"""Copy an audit's figures into a model's card."""

import json

from privsdk._core import CARD_FILE, AuditFigure, Model
from privsdk_export.audit.wording import describe, headline_figures
from privsdk_export.data.files import write_file
from privsdk_export.evaluation.result import Audit, FeatureSet, Measurement


def write_card(model: Model, audit: Audit, features: FeatureSet) -> None:
    """Replace the card's `audit` and leave the rest, and so the hash, as it is."""
    figures = [_figure(features.measurements[name]) for name in headline_figures(audit)]
    path = model.folder / CARD_FILE
    fields = json.loads(path.read_bytes()) | {"audit": [figure.model_dump(mode="json") for figure in figures]}
    write_file(path, json.dumps(fields, indent=2, ensure_ascii=False) + "\n")


def _figure(measurement: Measurement) -> AuditFigure:
    estimate = measurement.estimate
    return AuditFigure(
        name=measurement.name,
        description=describe(measurement),
        value=estimate.value if estimate else None,
        interval=estimate.interval if estimate else None,
        note=measurement.note,
    )
