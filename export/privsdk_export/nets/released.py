"""The graph of `extractor.onnx`: all that a device computes for a window."""

import torch
from torch import Tensor, nn

from privsdk_export.nets.harmonicity import Harmonicity
from privsdk_export.nets.sealed import Sealed, chirp_cosines
from privsdk_export.nets.spectra import FrontEnd
from privsdk_export.nets.speech_check import SpeechCheck

# The runtime takes a level of -120 dB or less as none.
_SILENT_DB, _NO_LEVEL_DB = -120, -200
# A window is a pause only if it is far from passing as speech, so that a rough voice is never its own noise.
_PAUSE_SHARE = 0.2


class ReleasedGraph(nn.Module):
    """`[batch, 3200]` samples to the tensors that `outputs` names."""

    def __init__(self, front_end: FrontEnd, extractor: nn.Module, check: SpeechCheck | None) -> None:
        super().__init__()
        self.front_end, self.extractor, self.check = front_end, extractor, check

    @property
    def outputs(self) -> list[str]:
        checked = ["speech", *(["levels"] if isinstance(self.front_end, Harmonicity) else [])]
        sealed = ["code", "margin"] if isinstance(self.extractor, Sealed) else []
        return ["vectors", *sealed, *(checked if self.check else [])]

    def forward(self, samples: Tensor) -> tuple[Tensor, ...]:
        if isinstance(self.front_end, Harmonicity):
            features, decibels = self.front_end.with_levels(samples)
        else:
            features, decibels = self.front_end(samples), None
        if isinstance(self.extractor, Sealed):
            noise = chirp_cosines(samples, self.front_end.counting, len(self.extractor.basis))
            code, margin = self.extractor.code_and_margin(self.extractor.inputs(features), noise)
            results = [code @ self.extractor.basis, code, margin]
        else:
            results = [self.extractor(features)]
        if not self.check:
            return tuple(results)
        if decibels is None:
            return *results, self.check(features) * (samples.amax(dim=1) > samples.amin(dim=1))
        loudest = decibels.amax(dim=1)
        speech = self.check(features) * (loudest > _SILENT_DB)
        is_pause = speech < _PAUSE_SHARE * self.check.threshold
        background = torch.where(is_pause, decibels.amin(dim=1), _NO_LEVEL_DB)
        return *results, speech, torch.stack([loudest, background], dim=1)
