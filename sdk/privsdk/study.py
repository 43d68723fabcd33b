"""Take part in a study from a Python program, as `docs/reference/study.md` describes."""

from privsdk._device.device import Device
from privsdk._device.fetch import describe, join
from privsdk._device.transport import Request, Response, Transport
from privsdk._device.upload import stop, upload, withdraw

__all__ = ["Device", "Request", "Response", "Transport", "describe", "join", "stop", "upload", "withdraw"]
