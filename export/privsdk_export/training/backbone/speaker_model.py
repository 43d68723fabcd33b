"""Measure the speaker model on validation speakers, and write it as the runtime loads it."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk._core import HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES, PrivsdkError
from privsdk_export.data.corpora import Clip, by_speaker
from privsdk_export.data.files import write_files
from privsdk_export.data.training_speakers import describe_training
from privsdk_export.evaluation.verification import plain_equal_error_rate
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.backbone import BackboneRecipe, SpeakerModel
from privsdk_export.training.backbone.learning import Embedding
from privsdk_export.training.onnx_export import require_parity, round_to_half, to_onnx
from privsdk_export.training.utterances import find_speech, window_features

_ENROLMENT_WINDOWS = round(30 * SAMPLE_RATE / HOP_SAMPLES)
_TRIAL_WINDOWS = (5, 10, 15)
_RECORDINGS_EACH = 20


@torch.no_grad()
def write_speaker_model(
    network: Embedding,
    recipe: BackboneRecipe,
    settings: SpeakerModel,
    speakers: list[str],
    validation: Sequence[Clip],
    folder: Path,
) -> None:
    round_to_half(network)
    front_end = FRONT_ENDS[recipe.extractor.front_end]()
    whole, windows = nn.Sequential(front_end, network).eval(), torch.randn(8, WINDOW_SAMPLES)
    graph = to_onnx(whole, windows[:2], "samples", {"embedding": True})
    require_parity(graph, windows, "samples", whole(windows))

    def speech(clip: Clip) -> Tensor:
        samples = clip.recording.read()
        return window_features(samples, front_end)[find_speech(samples)]

    people = [
        (own[0], torch.cat(list(map(speech, own[:_RECORDINGS_EACH]))))
        for own in by_speaker(validation)
        if len(own) > 2
    ]
    embedded = [(clip, network(features)) for clip, features in people]
    figures = {"validation_eer": {str(count): _equal_error(embedded, count) for count in _TRIAL_WINDOWS}}
    card = {
        "format_version": 1,
        "id": settings.id,
        "hash": hashlib.sha256(graph).hexdigest(),
        "sample_rate": SAMPLE_RATE,
        "window_samples": WINDOW_SAMPLES,
        "dimensions": settings.dimensions,
        "method": (
            f"{recipe.id}, trained further to tell speakers apart through rooms, noise, codecs and changes "
            "of pitch and pace. Weigh each window's cosine by the length of its output. That output "
            "identifies a person, and must stay on the device."
        ),
        "licence": recipe.licence,
        "training": describe_training(recipe.corpora, speakers, recipe.seed, figures=figures).model_dump(),
    }
    write_files(folder, {"voice.onnx": graph, "voice.json": json.dumps(card, indent=1) + "\n"})


def _equal_error(people: Sequence[tuple[Clip, Tensor]], count: int) -> float:
    """Return the rate for trials of `count` windows against people of one sex and corpus."""
    scores, same = [], []
    for owner, enrolled in people:
        for clip, windows in people:
            later = windows[min(_ENROLMENT_WINDOWS, len(windows) // 2) :]
            if (clip.corpus, clip.recording.sex) == (owner.corpus, owner.recording.sex) and len(
                later
            ) >= count:
                voiceprint = enrolled[: min(_ENROLMENT_WINDOWS, len(enrolled) // 2)].mean(dim=0)
                trials = later.unfold(0, count, count)
                along = trials.sum(dim=2) @ functional.normalize(voiceprint, dim=0)
                scores += (along / trials.norm(dim=1).sum(dim=1)).tolist()
                same += [clip is owner] * (len(later) // count)
    if len(set(same)) < 2:
        raise PrivsdkError("the speaker model needs two validation speakers of one sex; change the split")
    return round(plain_equal_error_rate(np.array(scores), np.array(same)), 4)
