"""Turn speech into vectors, and into a person's change from their usual voice, on the device."""

from privsdk._change.baseline import Baseline, Change
from privsdk._change.session import MeasureStream, Session, measure
from privsdk._change.trend import Trend
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features
from privsdk._core.voice.enrolment import Voice
from privsdk._extract.assessment import Assessment
from privsdk._extract.extractor import Extractor
from privsdk._extract.formats import read_features
from privsdk._extract.stream import Stream

__all__ = [
    "Assessment",
    "Baseline",
    "Change",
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
]
