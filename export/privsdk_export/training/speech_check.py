"""Teach a network to tell speech from pauses and from the sounds of a home."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from privsdk_export.data.augment import rerecord
from privsdk_export.data.cache import Checkpoint
from privsdk_export.data.corpora import grouped
from privsdk_export.data.sounds import make_sound, warp_sound
from privsdk_export.nets.descent import descend, one_cycle
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.nets.spectra import FrontEnd
from privsdk_export.nets.speech_check import SpeechCheck
from privsdk_export.settings.recipe import Recipe
from privsdk_export.training.catalogue import Run
from privsdk_export.training.onnx_export import round_to_half
from privsdk_export.training.utterances import Utterance, for_task, through, window_features

_SPEECH_KEPT = 0.955
_BATCH_WINDOWS = 256
# Each step needs something new to see, so a small corpus gets fewer.
_WINDOWS_PER_STEP, _FEWEST_STEPS, _MOST_STEPS = 50, 400, 4000
# webrtcvad labels the windows. It passes some breaths as speech, and misses some soft or rough speech.
_MISLABELLED_SPEECH, _MISLABELLED_PAUSES = 0.02, 0.1


def learn_speech_check(
    train: Sequence[Utterance], validation: Sequence[Utterance], recipe: Recipe, start: Checkpoint, run: Run
) -> SpeechCheck:
    """Return a check that lets the recipe's share of the validation speech through, averaged over corpora."""
    front_end = FRONT_ENDS[recipe.extractor.front_end]()
    checkpoint = start.then("speech check", run, bool(recipe.fold_seeds))
    checkpoint.seed_randomness()
    check = SpeechCheck(front_end.channels)
    if saved := checkpoint.load():
        check.load_state_dict(saved[0]["check"])
    else:
        # Ill voices are the hardest to keep, so the health corpora are drawn as often as all the others.
        ill, speech = (
            _by_corpus(own, attrgetter("copies")) for own in (for_task(train, "health"), _spoken(train))
        )
        steps = int(np.clip(sum(map(len, speech)) // _WINDOWS_PER_STEP, _FEWEST_STEPS, _MOST_STEPS))
        sounds = _other_sounds(for_task(train, "noise"), front_end, steps, start.then("sounds", steps))
        speech += ill * max(len(speech) // len(ill) - 2, 0)
        _train(check, speech, _by_corpus(_spoken(train), attrgetter("pauses")) or sounds, sounds, steps)
        round_to_half(check)
        checkpoint.save({"check": check.state_dict()})
    as_recorded = _by_corpus(_spoken(validation), lambda utterance: [utterance.features])
    with torch.no_grad():
        scores = torch.cat([check(own).quantile(torch.linspace(0, 1, 1000)) for own in as_recorded])
    check.threshold.copy_(scores.quantile(1 - (recipe.speech_kept or _SPEECH_KEPT)))
    return check.eval()


def keep_speech(check: SpeechCheck, utterances: Sequence[Utterance]) -> list[Utterance]:
    """Return the utterances as a device would pass them on, though not in order."""
    whole = [
        Utterance(one.entry, [torch.cat(parts) for parts in zip(one.copies, one.pauses, strict=True)])
        for one in utterances
    ]
    kept = []
    for utterance, scores in zip(whole, through(whole, check), strict=True):
        pairs = zip(utterance.copies, scores.copies, strict=True)
        copies = [copy[own >= check.threshold] for copy, own in pairs]
        if len(copies[0]):
            kept.append(replace(utterance, copies=[copy for copy in copies if len(copy)]))
    return kept


def _other_sounds(
    noise: Sequence[Utterance], front_end: FrontEnd, seconds: int, checkpoint: Checkpoint
) -> list[Tensor]:
    """Return the features of synthetic sounds, and of warped recorded ones if there are any."""
    if saved := checkpoint.load():
        return [windows for _, windows in sorted(saved[0]["sounds"].items())]
    random, recorded = np.random.default_rng(0), [one.entry.recording.read() for one in noise]
    makers = [lambda: make_sound(random)]
    if recorded:
        makers.append(lambda: warp_sound(recorded[random.integers(len(recorded))], random))

    def heard(sound: np.ndarray) -> Tensor:
        """Speech passes through rooms in training, so a room must not be a sign of it."""
        return window_features(
            rerecord(sound, recorded, random) if random.random() < 0.6 else sound, front_end
        )

    sounds = [torch.cat([heard(make()) for _ in range(seconds)]).contiguous() for make in makers]
    checkpoint.save({"sounds": {str(index): windows for index, windows in enumerate(sounds)}})
    return sounds


def _train(
    check: SpeechCheck, speech: list[Tensor], pauses: list[Tensor], sounds: list[Tensor], steps: int
) -> None:
    deviation, mean = torch.std_mean(_draw_evenly(speech, 8 * _BATCH_WINDOWS), dim=(0, 2, 3))
    channels = len(check.feature_mean)
    check.feature_mean.copy_(mean[:channels])
    check.feature_scale.copy_(1 / deviation[:channels].clamp(min=1e-3))

    def surprise(sources: list[Tensor], count: int, sign: int, mislabelled: float) -> Tensor:
        losses = functional.softplus(-sign * check.logits(_draw_evenly(sources, count)))
        return losses.topk(round(len(losses) * (1 - mislabelled)), largest=False).values.mean()

    def loss() -> Tensor:
        others = 2 * surprise(sounds, _BATCH_WINDOWS, -1, 0)
        others = others + surprise(pauses, _BATCH_WINDOWS // 2, -1, _MISLABELLED_PAUSES)
        return surprise(speech, _BATCH_WINDOWS, 1, _MISLABELLED_SPEECH) + others / 2

    optimiser = torch.optim.AdamW(check.parameters(), 1e-2, weight_decay=0.05, fused=True)
    descend(loss, optimiser, steps, title="the speech check", schedule=one_cycle)


def _spoken(utterances: Sequence[Utterance]) -> list[Utterance]:
    return [one for one in utterances if "noise" not in one.entry.settings.tasks]


def _by_corpus(utterances: Sequence[Utterance], windows: Callable[[Utterance], list[Tensor]]) -> list[Tensor]:
    corpora = grouped(utterances, lambda utterance: utterance.entry.corpus)
    joined = (torch.cat([part for utterance in own for part in windows(utterance)]) for own in corpora)
    return [own for own in joined if len(own)]


def _draw_evenly(sources: Sequence[Tensor], count: int) -> Tensor:
    return torch.cat(
        [windows[torch.randint(len(windows), (-(-count // len(sources)),))] for windows in sources]
    )
