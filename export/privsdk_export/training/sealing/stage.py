"""The sealing stage of a run: learn the speech check, then seal on the windows that pass it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.nets.sealed import Sealed, SealedHealthHead
from privsdk_export.settings.recipe import Recipe
from privsdk_export.settings.sealing import Sealing
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.sealing.concepts import word_traces
from privsdk_export.training.sealing.seal import seal
from privsdk_export.training.sealing.speech_check import SpeechCheck, train_speech_check
from privsdk_export.training.utterances import Utterance, for_task, through


class SealedModel(nn.Module):
    """Its `forward` is the graph of a sealed `extractor.onnx`, after the front end."""

    def __init__(self, sealed: Sealed, health: SealedHealthHead, check: SpeechCheck | None) -> None:
        super().__init__()
        self.sealed, self.health, self.check = sealed, health, check

    @property
    def outputs(self) -> list[str]:
        return ["vectors", "code", *(["speech"] if self.check else []), "margin"]

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        code, margin = self.sealed.code_and_margin(self.sealed.inputs(features))
        return code @ self.sealed.basis, code, *([self.check(features)] if self.check else []), margin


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
    sealed = Sealed(deepcopy(net.eval().extractor), settings).cpu().eval()
    if saved := checkpoint.load():
        model = SealedModel(sealed, SealedHealthHead(sealed.basis), SpeechCheck(front_end.channels))
        model.load_state_dict(saved[0]["model"])
    else:
        checkpoint.seed_randomness()
        check = train_speech_check(train, validation, front_end, settings.speech_kept)
        speech = check.keep_speech(train)
        # Of speakers without a label, only the recording as it is counts.
        inputs = through(
            (
                one if "health" in one.entry.settings.tasks else replace(one, copies=one.copies[:1])
                for one in speech
            ),
            sealed.inputs,
        )
        words = []
        if "words" in settings.erase:
            spoken, read = (
                torch.cat([one.features for one in for_task(own, "words")]) for own in (speech, inputs)
            )
            words.append(word_traces(net, spoken, read.double()))
        model = SealedModel(sealed, seal(sealed, inputs, settings, *words), check)
        report("sealing", 1, 1)
        checkpoint.save({"model": model.state_dict()})
    return model.cpu().eval()
