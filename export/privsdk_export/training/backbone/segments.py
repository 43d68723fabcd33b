"""Segments of ten windows: a changed voice, what is known about it, and how a phone might hear it."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from privsdk._audio import speech_starts
from privsdk._core import DIMENSIONS, HOP_SAMPLES, WINDOW_SAMPLES, Detector, PrivsdkError
from privsdk_export.data.augment import change_voice, rerecord
from privsdk_export.data.corpora import Clip
from privsdk_export.jobs.parallel import in_parallel
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.measures.frames import FrameAnalysis
from privsdk_export.nets.measures.spectrum import standardise
from privsdk_export.nets.spectra import FrontEnd
from privsdk_export.settings.backbone import Corpus, Teacher
from privsdk_export.training.backbone.teacher import last_layer, load_teacher

WINDOWS = 10
_SAMPLES = (WINDOWS - 1) * HOP_SAMPLES + WINDOW_SAMPLES
# A vocal tract of another size is another person, and another pitch is the same person on another day.
_SIZES = (1, 1, 0.9, 1.1)
_PITCHES = (0.75, 1.7)
_REPITCHED = 0.3
_ODDS_OF_NO_ONE_OR_TWO_ROOMS = (0.3, 0.5, 0.2)
_FEWEST_SPEECH_WINDOWS = 4
_BLOCK_SEGMENTS = 128


@dataclass(frozen=True)
class Segments:
    heard: Tensor
    """`[segments, hearings, samples]`."""
    speech: Tensor
    """`[segments, WINDOWS]`: 1 where the detector keeps the window."""
    taught: Tensor
    """The indices of the segments that have targets."""
    targets: Tensor
    """`[taught, WINDOWS, 896]`, of the voice before any room, noise or codec."""
    voices: Tensor
    """`[segments]`: a number for each speaker at each size."""

    @torch.no_grad()
    def features(self, front_end: FrontEnd, device: torch.device) -> Tensor:
        """Return `[segments, hearings, WINDOWS, channels, 1, frames]`."""
        front_end = front_end.to(device)
        blocks = (block.to(device).float() for block in self.heard.flatten(0, 1).split(_block(device)))
        windows = (block.unfold(1, WINDOW_SAMPLES, HOP_SAMPLES).flatten(0, 1) for block in blocks)
        return torch.cat([front_end(block).half() for block in windows]).unflatten(
            0, (*self.heard.shape[:2], WINDOWS)
        )


def make_segments(
    clips: Sequence[tuple[Clip, Corpus]],
    noises: Sequence[np.ndarray],
    hearings: int,
    teacher: Teacher,
    device: torch.device,
    report: Report,
) -> Segments:
    network = load_teacher(teacher).to(device)
    numbers: dict[tuple[str, float], int] = {}
    cuts: list[_Cut] = []
    waiting: list[_Cut] = []
    targets, voices = [], []
    results = in_parallel(partial(_cut, noises, hearings), clips)
    for done, ((clip, _), own) in enumerate(zip(clips, results, strict=True), start=1):
        cuts += own
        waiting += [cut for cut in own if cut.measures is not None]
        voices += [numbers.setdefault((clip.speaker, cut.size), len(numbers)) for cut in own]
        while len(waiting) >= _block(device) or (waiting and done == len(clips)):
            block, waiting = waiting[: _block(device)], waiting[_block(device) :]
            with torch.autocast(device.type, torch.bfloat16, enabled=teacher.bfloat16):
                targets.append(_targets(block, network, device))
        report("cutting segments", done, len(clips))
    if not targets:
        raise PrivsdkError("the training speakers gave the teacher no speech; raise `copies` or `taught`")
    return Segments(
        heard=torch.from_numpy(np.stack([cut.heard for cut in cuts])),
        speech=torch.from_numpy(np.stack([cut.speech for cut in cuts])),
        taught=torch.tensor([index for index, cut in enumerate(cuts) if cut.measures is not None]),
        targets=torch.cat(targets),
        voices=torch.tensor(voices),
    )


@dataclass(frozen=True)
class _Cut:
    size: float
    voice: np.ndarray
    heard: np.ndarray
    speech: np.ndarray
    measures: np.ndarray | None


def _cut(noises: Sequence[np.ndarray], hearings: int, row: tuple[Clip, Corpus]) -> list[_Cut]:
    clip, corpus = row
    samples, cuts = clip.recording.read(), []
    random = np.random.default_rng(zlib.crc32(f"{clip.speaker} {clip.recording.path.name}".encode()))
    for _ in range(int(corpus.copies * len(samples) / _SAMPLES + random.random())):
        size = float(random.choice(_SIZES))
        pitch = math.exp(random.uniform(*np.log(_PITCHES))) if random.random() < _REPITCHED else 1
        length = math.ceil((_SAMPLES + 8) * size * pitch)
        start = random.integers(len(samples) - length if len(samples) > 2 * length else len(samples))
        voice = change_voice(samples.take(start + np.arange(length), mode="wrap"), size, pitch)[:_SAMPLES]
        speech = np.isin(np.arange(WINDOWS) * HOP_SAMPLES, speech_starts(voice, Detector()))
        if speech.sum() >= _FEWEST_SPEECH_WINDOWS:
            voice = voice / np.abs(voice).max()
            heard = np.stack([_hear(voice, noises, random) for _ in range(hearings)]).astype(np.float16)
            measures = _measure(voice) if random.random() < corpus.taught else None
            cuts.append(_Cut(size, voice.astype(np.float16), heard, speech.astype(np.float32), measures))
    return cuts


def _hear(voice: np.ndarray, noises: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
    for _ in range(random.choice(3, p=_ODDS_OF_NO_ONE_OR_TWO_ROOMS)):
        voice = rerecord(voice, noises, random)
    return voice


@torch.no_grad()
def _measure(voice: np.ndarray) -> np.ndarray:
    """Return `[8, WINDOWS]`: the frame measures behind `privsdk measure`, and how they move."""
    analysis, (standard, _) = FrameAnalysis(), standardise(torch.tensor(voice, dtype=torch.float32))
    frames = analysis(standard)
    loudness = frames.level.sqrt()
    period, periodicity, correlation = analysis.tracker(standard, frames.candidates, frames.voice_weight)
    voiced = loudness * (periodicity > 0.4) + 1e-4
    values = torch.stack([period.log(), periodicity, correlation, frames.cepstral_peak_db])
    moving = torch.stack([period.log(), periodicity, loudness.log()])
    steps = moving.diff(prepend=moving[:, :1]).abs().minimum(torch.tensor([[0.1], [0.3], [0.7]]))
    roughness = (1.001 - correlation.clamp(max=1)).log()
    pool = partial(functional.adaptive_avg_pool1d, output_size=WINDOWS)
    return (pool(torch.cat([values, steps, roughness[None]]) * voiced) / pool(voiced[None])).numpy()


def _targets(cuts: Sequence[_Cut], teacher: torch.nn.Module, device: torch.device) -> Tensor:
    """The measures are repeated to fill the outputs that the teacher leaves, which gives them weight."""
    voices = torch.from_numpy(np.stack([cut.voice for cut in cuts])).to(device).float()
    taught = functional.adaptive_avg_pool1d(last_layer(teacher, voices), WINDOWS).cpu()
    measures = torch.from_numpy(np.stack([cut.measures for cut in cuts if cut.measures is not None]))
    repeated = measures[:, torch.arange(DIMENSIONS - taught.shape[1]) % measures.shape[1]]
    return torch.cat([taught, repeated], dim=1).mT.half()


def _block(device: torch.device) -> int:
    """A processor is quickest while the segments fit its cache."""
    return 4 if device.type == "cpu" else _BLOCK_SEGMENTS
