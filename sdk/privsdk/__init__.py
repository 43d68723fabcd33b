"""Turn speech into vectors, and into a person's change from their usual voice, on the device."""

from privsdk._change.baseline import Baseline, Change
from privsdk._change.contours import Contours
from privsdk._change.session import MeasureStream, Session, measure
from privsdk._change.trend import Trend
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features
from privsdk._tabulate import tabulate
from privsdk._vectors.assessment import Assessment
from privsdk._vectors.extractor import Extractor
from privsdk._vectors.formats import read_features
from privsdk._vectors.stream import Stream
from privsdk._voice.enrolment import Voice

__version__ = "0.1.0"

__all__ = [
    "Assessment",
    "Baseline",
    "Change",
    "Contours",
    "Extractor",
    "Features",
    "MeasureStream",
    "PrivsdkError",
    "Session",
    "Stream",
    "Trend",
    "Voice",
    "measure",
    "read_features",
    "tabulate",
]
