"""ONNX Runtime as a device needs it: one thread, no telemetry."""

import os
from functools import cached_property
from pathlib import Path

from numpy.typing import NDArray

from privsdk._core.errors import PrivsdkError

# ONNX Runtime reads this once, on import. Set it now, in case the application imports it before `Graph` does.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_FATAL_ONLY = 4


class Graph:
    """One ONNX graph. `source` names it in errors. Give a large graph as its file, to save memory."""

    def __init__(self, content: bytes | Path, source: str) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # A second thread would spin between windows, and cost more than the work itself.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        # A planned block of memory comes on top of what the first run took, and nearly doubles it.
        options.enable_mem_pattern = not isinstance(content, Path)
        self._source = source
        # ONNX Runtime's exceptions have no common base below Exception.
        try:
            self._session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:
            raise self._refusal(error) from error

    @cached_property
    def inputs(self) -> list[str]:
        return [declared.name for declared in self._session.get_inputs()]

    @cached_property
    def outputs(self) -> list[str]:
        return [output.name for output in self._session.get_outputs()]

    def run(self, outputs: list[str], **inputs: NDArray) -> list[NDArray]:
        try:
            return self._session.run(outputs, inputs)
        except Exception as error:
            raise self._refusal(error) from error

    def _refusal(self, error: Exception) -> PrivsdkError:
        cause = " ".join(str(error).split())
        return PrivsdkError(f"{self._source}: cannot be run ({cause}); export the model again")
