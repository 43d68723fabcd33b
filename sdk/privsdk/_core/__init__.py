"""What every part stands on: errors, files and model folders."""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from privsdk._core.offering import offer

if TYPE_CHECKING:
    from privsdk._core.card import (
        CARD_FILE,
        CARD_VERSION,
        EXTRACTOR_FILE,
        HEAD_FILE,
        NOTICE,
        AuditFigure,
        Card,
        Detector,
        Training,
    )
    from privsdk._core.documents import read_json, read_toml
    from privsdk._core.errors import PrivsdkError, describe_invalid, refuse_newer
    from privsdk._core.files import FileKind, atomic_write, check_output, reading, writing
    from privsdk._core.graph import Graph
    from privsdk._core.measures import (
        MEASURES_CARD_FILE,
        Measure,
        Measures,
        MeasuresCard,
        TaskKind,
        bundled_measures,
        graphs_hash,
        load_measures,
    )
    from privsdk._core.model import BUNDLED, Model, content_hash, describe_model, load_model
    from privsdk._core.terminal import count, say
    from privsdk._core.windows import DIMENSIONS, HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES, cut_windows
else:
    __getattr__ = offer(__name__)
