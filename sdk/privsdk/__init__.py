"""Turn speech into vectors on the device."""

from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features
from privsdk._extract.assessment import Assessment
from privsdk._extract.extractor import Extractor
from privsdk._extract.formats import read_features
from privsdk._extract.stream import Stream

__all__ = ["Assessment", "Extractor", "Features", "PrivsdkError", "Stream", "read_features"]
