"""From a block's frames to what it adds to the session's sums."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from privsdk._core import SAMPLE_RATE
from privsdk_export.nets.measures.frames import FrameAnalysis, Frames
from privsdk_export.nets.measures.network import UTTERANCES, Heard, SpeechNetwork
from privsdk_export.nets.measures.pitch import LOWEST_HZ, Pitch
from privsdk_export.nets.measures.qualities import Qualities, harmonics_to_noise_db
from privsdk_export.nets.measures.spectrum import (
    DECIBELS,
    FRAME_SAMPLES,
    Counted,
    after,
    before,
    mean_near,
    mean_where,
    most_near,
    standardise,
)
from privsdk_export.nets.measures.sums import (
    FRAME_SUMS,
    PITCH_STEPS,
    STEPS_PER_SEMITONE,
    pack,
    unpack,
)
from privsdk_export.nets.measures.tasks import is_kind
from privsdk_export.nets.measures.timing import count_pauses, find_onsets

CONTOURS = ["pitch", "level", "speech", "syllables"]

# Shares of the speech's usual power.
_MIN_VOICE_LEVEL, _DIGITAL_SILENCE = 0.01, 1e-9
_MIN_PERIODICITY, _MIN_CORRELATION, _MIN_HARMONIC_CORRELATION = 0.2, 0.5, 0.3
# A rough voice's formant can pass for a very high pitch, but not for a clear one.
_HIGH_HZ, _HIGH_PERIODICITY = 550, 0.6
_MAX_GLIDE_SEMITONES = 2.5
_NEAR_FRAMES, _PERIOD_FRAMES = 4, 6
# Within 0.8 s each way, speech has a frame that is this sure. A knock or a cough that deceives has none.
_AROUND_FRAMES, _MIN_CERTAINTY, _LASTING_GAIN = 40, 0.9, 0.1
# The bands from 250 to 3400 Hz, and how many cosines describe their shape.
_FIRST_BAND, _SHAPE_BANDS, _SHAPES = 3, 15, 4
# The summed spectrum of a signal whose mean square is 1.
_FULL_SCALE = 0.75 * FRAME_SAMPLES**2


class Block(NamedTuple):
    updated: Tensor
    periods: Tensor
    """In samples, and 0 where no cycle can be followed."""
    contours: Tensor
    onset_logit: Tensor


class BlockStatistics(Counted):
    """`frames.onnx`."""

    def __init__(self, network: SpeechNetwork) -> None:
        super().__init__()
        self.analysis, self.network, self.qualities = FrameAnalysis(), network, Qualities()

    def forward(self, samples: Tensor, statistics: Tensor, task: Tensor, prompted: Tensor) -> Block:
        standard, peak = standardise(samples)
        frames = self.analysis(standard)
        heard = Heard(*(part[0] for part in self.network(frames.features[None])))
        certainty, utterances = heard.speech_logit.sigmoid(), heard.utterance_logits.softmax(dim=0)
        carried_in = unpack(statistics)["carried"]
        person = _find_person(heard, certainty, task, frames_ago=carried_in[:1])
        # Words before or after a vowel are no part of it.
        is_held = (mean_near(utterances[UTTERANCES.index("vowel")], 10) > 0.1).float()
        speech = person * (1 - is_kind(task, "vowel") * (1 - is_held))

        pitched = speech * (heard.unpitched_logit < 0).float()
        pitch = self.analysis.tracker(standard, frames.candidates, frames.voice_weight * pitched)
        log_level = frames.level.log()
        usual = torch.exp(mean_where(log_level, speech * frames.level.sqrt()))
        audible = speech * (frames.level > _MIN_VOICE_LEVEL * usual).float()
        least = torch.where(
            pitch.period_samples < SAMPLE_RATE / _HIGH_HZ, _HIGH_PERIODICITY, _MIN_PERIODICITY
        )
        periodic = audible * pitched * (pitch.periodicity > least).float()
        voiced = periodic * (pitch.correlation > _MIN_CORRELATION).float()
        voiced = voiced * (before(voiced) + after(voiced)).clamp(max=1)

        semitones = torch.log(SAMPLE_RATE / LOWEST_HZ / pitch.period_samples) * (12 / math.log(2))
        level_db = DECIBELS * (log_level + torch.log(frames.loud * peak * peak / _FULL_SCALE + 1e-30))
        shape = self._spectral_shape(frames, usual)
        near = most_near(speech, _NEAR_FRAMES)
        terms = {"person": person, "audible": audible}
        terms |= self._of_voice(frames, pitch, semitones, audible * pitched, voiced)
        terms |= self._of_speech(frames, heard, shape, speech, near, voiced)
        terms |= _of_levels(frames, level_db, speech, most_near(certainty, 2))
        timing, carried = count_pauses(speech, carried_in, prompted)
        steps = (semitones * STEPS_PER_SEMITONE).clamp(0, PITCH_STEPS - 1).long()
        added = {
            "frames": torch.stack([terms[name] for name in FRAME_SUMS]).sum(dim=1),
            "utterances": utterances @ person,
            "qualities": (self.qualities(frames, pitch, semitones, voiced) * audible).sum(dim=1),
            "conditions": speech.sum() * torch.cat([_clipped_share(samples), heard.conditions]),
            "timing": timing,
            "carried": carried - carried_in,
            "pitches": torch.zeros(PITCH_STEPS).scatter_add(0, steps, voiced),
        }
        onsets = find_onsets(heard.onset_logit, speech)
        syllables = torch.where(is_kind(task, "syllables") > 0, onsets, terms["syllables"])
        contours = torch.stack([voiced * SAMPLE_RATE / pitch.period_samples, level_db, speech, syllables])
        return Block(
            statistics + pack(added),
            _followed_periods(pitch, periodic, audible * pitched),
            contours,
            heard.onset_logit,
        )

    def _of_voice(
        self, frames: Frames, pitch: Pitch, semitones: Tensor, pitched: Tensor, voiced: Tensor
    ) -> dict[str, Tensor]:
        harmonic = pitched * (pitch.correlation > _MIN_HARMONIC_CORRELATION).float()
        glide = (semitones - before(semitones)).abs()
        gliding = voiced * before(voiced) * (glide < _MAX_GLIDE_SEMITONES).float()
        tilt, first_harmonic = self._balance(frames, pitch)
        return {
            "harmonic": harmonic,
            "hnr": harmonic * harmonics_to_noise_db(pitch),
            "voiced": voiced,
            "spectral_tilt": voiced * tilt,
            "first_harmonic": voiced * first_harmonic,
            "loudness_variance": voiced * _deviations(DECIBELS * frames.level.log(), voiced),
            "gliding": gliding,
            "pitch_steps": gliding * glide,
        }

    def _of_speech(
        self, frames: Frames, heard: Heard, shape: Tensor, speech: Tensor, near: Tensor, voiced: Tensor
    ) -> dict[str, Tensor]:
        steps, moving = shape - before(shape), speech * before(speech)
        sounding = near * (frames.level > _DIGITAL_SILENCE).float()
        return {
            "speech": speech,
            "syllables": near * heard.syllables,
            "articulation_variance": speech * _deviations(shape, speech).sum(dim=0),
            "moving": moving,
            "articulation_steps": moving * (steps * steps).sum(dim=0).sqrt(),
            "near_speech": sounding,
            "cpp": sounding * frames.cepstral_peak_db,
            "formant_variance": voiced * _deviations(12 * heard.formants, voiced).mean(dim=0),
        }

    def _spectral_shape(self, frames: Frames, usual: Tensor) -> Tensor:
        """Return the envelope's broad shape, in dB, which follows the jaw, the tongue and the lips."""
        orders, places = self.counting[1 : _SHAPES + 1, None], self.counting[:_SHAPE_BANDS] + 0.5
        cosines = torch.cos(orders * places * (math.pi / _SHAPE_BANDS)) * (
            DECIBELS * math.sqrt(2) / _SHAPE_BANDS
        )
        # The floor keeps faint noise out of the shape.
        return cosines @ torch.log(frames.bands[_FIRST_BAND : _FIRST_BAND + _SHAPE_BANDS] + 1e-4 * usual)

    def _balance(self, frames: Frames, pitch: Pitch) -> tuple[Tensor, Tensor]:
        """Return the spectral tilt, and the first harmonic against the rest, both in dB."""
        # From 40 Hz to 1 kHz. `level` goes on to 4 kHz.
        low, whole = frames.power[2:48].sum(dim=0), frames.level * frames.loud
        high = (whole - low).maximum(1e-6 * whole)
        is_first = (self.hertz(48)[2:, None] < 1.5 * SAMPLE_RATE / pitch.period_samples).float()
        first = (frames.power[2:48] * is_first).sum(dim=0)
        rest = (whole - first).clamp(min=0) + 1e-4 * first
        return DECIBELS * torch.log(high / low), DECIBELS * torch.log(first / rest)


def _find_person(heard: Heard, certainty: Tensor, task: Tensor, frames_ago: Tensor) -> Tensor:
    """Return 1 in the frames in which the person speaks. `frames_ago` is 0 if they have not yet."""
    # A fast syllable is over within a few frames.
    sure = torch.where(is_kind(task, "syllables") > 0, mean_near(certainty, 1), mean_near(certainty, 3))
    # A very breathy vowel is less sure in any one frame, but lasts as no knock does.
    sure = torch.maximum(sure, mean_near(certainty, _AROUND_FRAMES) + _LASTING_GAIN)
    # The middle of a long vowel, without its start or its end, is easily taken for a machine.
    is_present = (heard.presence_logit > 0) | ((frames_ago > 0) & (frames_ago < _AROUND_FRAMES))
    return ((certainty > 0.5) & (most_near(sure, _AROUND_FRAMES) > _MIN_CERTAINTY) & is_present).float()


def _of_levels(frames: Frames, level_db: Tensor, speech: Tensor, near_certainty: Tensor) -> dict[str, Tensor]:
    """The background is the quieter part of the gaps, which leaves out breaths, knocks and echoes."""
    is_sound = 1 - most_near((frames.level < _DIGITAL_SILENCE).float(), 2)
    quiet = is_sound * (near_certainty < 0.5).float()
    for _ in range(2):
        quiet = quiet * (level_db < mean_where(level_db, quiet) + 3).float()
    return {"power": speech * torch.exp(level_db / DECIBELS), "quiet": quiet, "background": quiet * level_db}


def _followed_periods(pitch: Pitch, periodic: Tensor, pitched: Tensor) -> Tensor:
    """A frame too rough to show its period gets its neighbours', or the worst jitter would hide."""
    near = mean_near(periodic, _PERIOD_FRAMES)
    around = mean_near(periodic * pitch.period_samples, _PERIOD_FRAMES) / (near + 1e-9)
    return torch.where(periodic > 0, pitch.period_samples, around * pitched * (near > 0.3).float())


def _deviations(values: Tensor, mask: Tensor) -> Tensor:
    """Return squared distances from the block's own mean, so that a change of gain between blocks is none."""
    centred = values - mean_where(values, mask)
    return centred * centred


def _clipped_share(samples: Tensor) -> Tensor:
    sizes = samples.abs()
    return (sizes > 0.995 * sizes.max()).float().mean()[None]
