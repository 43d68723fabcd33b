"""Turn speech into vectors on the device."""

from privsdk._assessment import Assessment
from privsdk._errors import PrivsdkError
from privsdk._extractor import Extractor
from privsdk._features import Features
from privsdk._formats import read_features
from privsdk._stream import Stream

__all__ = ["Assessment", "Extractor", "Features", "PrivsdkError", "Stream", "read_features"]
