"""Does it listen only to speech, and to all of it?"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from privsdk._core import cut_windows
from privsdk_export.data.corpora import Clip, speakers_of
from privsdk_export.evaluation.bootstrap import ratio, speaker_weights
from privsdk_export.evaluation.dataset import NotMeasured
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.questions.findings import Findings, measured


def on_noise(features: Features) -> Findings:
    _require_detector(features)
    clips = features.data.scored("noise")
    windows = [len(cut_windows(features.data.samples(clip))) for clip in clips]
    share = ratio(_emitted(features, clips), windows, speaker_weights(speakers_of(clips)))
    yield measured("noise_windows", share, clips, note="The interval draws kinds of sound, not speakers.")


def on_unseen_speakers(features: Features) -> Findings:
    _require_detector(features)
    clips = features.data.scored("speakers", "voices")
    yield measured("speech_kept", _kept(features, clips, _emitted(features, clips)), clips)


def on_patients(features: Features) -> Findings:
    _require_detector(features)
    clips = features.data.scored("clinical")
    seeds = features.out_of_fold(clips)
    emitted = np.zeros(len(clips))
    for folds in seeds:
        for own, held_out in folds:
            emitted[held_out] += _emitted(own, list(compress(clips, held_out))) / len(seeds)
    yield measured(
        "speech_kept_patients", _kept(features, clips, emitted), clips, note=features.provenance(clips)
    )


def _require_detector(features: Features) -> None:
    if features.source.kind not in ("model", "control"):
        raise NotMeasured("These features come with no speech detector.")


def _emitted(features: Features, clips: Sequence[Clip]) -> np.ndarray:
    return np.array([len(features.of(clip).starts) for clip in clips])


def _kept(features: Features, clips: Sequence[Clip], emitted: np.ndarray) -> np.ndarray:
    detected = [len(features.data.speech(clip)) for clip in clips]
    return ratio(np.minimum(emitted, detected), detected, speaker_weights(speakers_of(clips)))
