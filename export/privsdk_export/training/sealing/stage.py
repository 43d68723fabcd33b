"""The sealing stage of a run: learn the speech check, then seal on the windows that pass it."""

from collections.abc import Sequence
from copy import deepcopy

from torch import Tensor, nn

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.nets.sealed import Sealed, SealedHealthHead
from privsdk_export.settings.recipe import Recipe
from privsdk_export.settings.sealing import Sealing
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.sealing.seal import seal
from privsdk_export.training.sealing.speech_check import SpeechCheck, train_speech_check
from privsdk_export.training.utterances import Utterance


class SealedModel(nn.Module):
    """Its `forward` is the graph of a sealed `extractor.onnx`, after the front end."""

    def __init__(self, sealed: Sealed, health: SealedHealthHead, check: SpeechCheck) -> None:
        super().__init__()
        self.sealed, self.health, self.check = sealed, health, check

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return `vectors`, `code`, `speech` and `margin`."""
        code, margin = self.sealed.code_and_margin(features)
        return code @ self.sealed.basis, code, self.check(features), margin


def run_sealing(
    net: Multitask,
    train: Sequence[Utterance],
    validation: Sequence[Utterance],
    recipe: Recipe,
    settings: Sealing,
    checkpoint: Checkpoint,
    report: Report,
) -> SealedModel:
    front_end = FRONT_ENDS[recipe.extractor.front_end]()
    if saved := checkpoint.load():
        sealed = Sealed(deepcopy(net.extractor), settings)
        model = SealedModel(sealed, SealedHealthHead(sealed.basis), SpeechCheck(front_end.channels))
        model.load_state_dict(saved[0]["model"])
    else:
        checkpoint.seed_randomness()
        check = train_speech_check(train, validation, front_end, settings.speech_kept)
        model = SealedModel(*seal(net, check.keep_speech(train), settings), check)
        report("sealing", 1, 1)
        checkpoint.save({"model": model.state_dict()})
    return model.cpu().eval()
