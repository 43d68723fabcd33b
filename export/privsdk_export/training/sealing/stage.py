"""The sealing stage of a run."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import torch

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.sealed import Sealed, SealedHealthHead
from privsdk_export.settings.recipe import Recipe
from privsdk_export.settings.sealing import Sealing
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.onnx_export import round_to_half
from privsdk_export.training.sealing.concepts import word_traces
from privsdk_export.training.sealing.seal import seal
from privsdk_export.training.sealing.through_levels import train_through_levels
from privsdk_export.training.utterances import Utterance, for_task, through


def run_sealing(
    net: Multitask,
    speech: Sequence[Utterance],
    recipe: Recipe,
    settings: Sealing,
    checkpoint: Checkpoint,
    report: Report,
) -> tuple[Sealed, SealedHealthHead]:
    """`speech` holds the training windows that pass the speech check."""
    checkpoint.seed_randomness(-1)
    sealed = Sealed(deepcopy(net.eval().extractor), settings).eval()
    if training := settings.through_levels:
        head = train_through_levels(sealed, speech, training, recipe, checkpoint, report)
        round_to_half(sealed.extractor)
        return sealed, head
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
    head = seal(sealed, inputs, settings, *words)
    report("sealing", 1, 1)
    return sealed, head
