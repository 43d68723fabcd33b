"""What is said, and can it be heard again? Both learn from transcribed speech."""

import base64
import io
import warnings
from functools import lru_cache
from itertools import chain, islice, pairwise, zip_longest

import numpy as np
import soundfile
from pystoi import stoi

from privsdk._core import HOP_SAMPLES, SAMPLE_RATE
from privsdk_export.data.corpora import Clip, by_speaker, count_speakers, speakers_of
from privsdk_export.data.transcripts import normalise
from privsdk_export.evaluation.attackers.alignment import align
from privsdk_export.evaluation.attackers.decoding import Language, best_letters
from privsdk_export.evaluation.attackers.inversion import invert
from privsdk_export.evaluation.attackers.pretrained import listen
from privsdk_export.evaluation.attackers.recogniser import spell
from privsdk_export.evaluation.attackers.spectra import FRAME_SAMPLES, griffin_lim, log_mel
from privsdk_export.evaluation.attackers.whitening import whiten
from privsdk_export.evaluation.bootstrap import mean, ratio, speaker_weights
from privsdk_export.evaluation.dataset import Data, NotMeasured
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.questions.findings import Findings, measured, strongest
from privsdk_export.evaluation.result import Reconstruction
from privsdk_export.evaluation.transcription import count_edits

_TRAINING_SECONDS_PER_SPEAKER = 1800
_TRANSCRIBED = 100
_REBUILT = 24
_EXAMPLES = 2
_EXAMPLE_SAMPLES = 8 * SAMPLE_RATE
_DECODER_RECORDINGS = 300
_ALIGNED_FRAMES = np.arange(0, HOP_SAMPLES // FRAME_SAMPLES, 2)
_TOO_SLOW = "A quick audit trains no networks."


def transcribe(features: Features) -> Findings:
    if not (steps := features.data.budget.recogniser_steps):
        raise NotMeasured(_TOO_SLOW)
    hop_seconds = features.hop_seconds
    known, scored, whitened = _transcribed(features)
    texts, truth = [_plain(clip) for clip in known], [_plain(clip) for clip in scored]
    alphabet = _alphabet(_training_clips(features.data))
    letters, positions = [], []
    for clip in known:
        numbers, seconds = _aligned(features.data)[clip]
        starts = features.of(clip).starts
        vector = np.searchsorted(starts, seconds, "right") - 1
        fraction = (seconds - starts[vector]) / hop_seconds
        kept = (vector >= 0) & (fraction < 1)
        letters.append(numbers[kept])
        positions.append((vector + fraction)[kept])
    spelled, language = spell(whitened, letters, positions, hop_seconds, steps), Language(texts)
    heard = {
        "CTC, letter by letter": [best_letters(each, alphabet) for each in spelled],
        "CTC with a word model": [language.best_words(each, alphabet) for each in spelled],
    }
    if recogniser := features.data.plan.recogniser:
        heard["a pretrained recogniser on rebuilt sound"] = listen(recogniser, _rebuilt(features))
    weights = speaker_weights(speakers_of(scored))
    for name, by_letter in (("word_error_rate", False), ("letter_error_rate", True)):
        attacks = {}
        for attacker, guesses in heard.items():
            wrong, said = count_edits(truth[: len(guesses)], guesses, letters=by_letter)
            attacks[attacker] = ratio(wrong, said, weights[:, : len(guesses)])
        yield strongest(name, attacks, scored)


def rebuild(features: Features) -> Findings:
    sounds = _rebuilt(features)
    scored, scores = _transcribed(features)[1][:_REBUILT], []
    for clip, rebuilt in zip(scored, sounds, strict=True):
        offsets = np.rint(features.of(clip).starts * SAMPLE_RATE).astype(int)[:, None]
        places = offsets + np.arange(_frames_per_vector(features) * FRAME_SAMPLES)
        original = np.take(features.data.samples(clip), places, mode="clip").ravel()
        with warnings.catch_warnings(action="ignore"):
            scores.append(stoi(original, rebuilt, SAMPLE_RATE) if len(original) > SAMPLE_RATE / 2 else 0)
        if len(scores) <= _EXAMPLES:
            yield Reconstruction(
                text=str(clip.recording.text), file=clip.recording.path.name, wav_base64=_wav(rebuilt)
            )
    weights = speaker_weights(speakers_of(scored))
    yield measured("stoi", mean(np.array(scores), weights), scored, attacker="a decoder and Griffin-Lim")


def originals(data: Data, files: list[str]) -> dict[str, str]:
    """Return the recordings behind some reconstructions, as base64 WAV."""
    clips = {
        clip.recording.path.name: clip
        for clip in reversed(data.having("transcripts"))
        if data.is_held_out(clip)
    }
    return {file: _wav(data.samples(clips[file])) for file in files}


@lru_cache(maxsize=1)
def _rebuilt(features: Features) -> list[np.ndarray]:
    """Return the sound of the first scored clips, from their vectors alone."""
    data = features.data
    if not data.budget.decoder_steps:
        raise NotMeasured(_TOO_SLOW)
    frames = _frames_per_vector(features)
    known, _, whitened = _transcribed(features)
    learned = range(0, len(known), -(-len(known) // _DECODER_RECORDINGS))
    spectra = [log_mel(data.samples(known[row]), features.of(known[row]).starts, frames) for row in learned]
    inputs = [whitened[row] for row in learned] + whitened[len(known) :][:_REBUILT]
    return [griffin_lim(guess) for guess in invert(inputs, spectra, data.budget.decoder_steps)]


def _frames_per_vector(features: Features) -> int:
    return max(round(features.hop_seconds * SAMPLE_RATE / FRAME_SAMPLES), 1)


@lru_cache(maxsize=1)
def _transcribed(features: Features) -> tuple[list[Clip], list[Clip], list[np.ndarray]]:
    """Return the clips to learn from, those to score (speakers take turns), and their whitened vectors."""
    turns = chain.from_iterable(zip_longest(*by_speaker(features.data.scored("transcripts"))))
    scored = list(islice((clip for clip in turns if clip and _plain(clip)), _TRANSCRIBED))
    known = [clip for clip in _training_clips(features.data) if len(features.of(clip).vectors)]
    if not known or count_speakers(scored) < 3:
        raise NotMeasured("It needs transcribed speech to learn from, and three speakers to score.")
    clips = known + scored
    return (
        known,
        scored,
        whiten([features.of(clip).vectors for clip in clips], np.arange(len(clips)) < len(known)),
    )


@lru_cache(maxsize=1)
def _training_clips(data: Data) -> list[Clip]:
    """Return the clips to learn from: those with enough speech to hold their transcript."""
    clips = data.background("transcripts", seconds=_TRAINING_SECONDS_PER_SPEAKER)
    return [
        clip
        for clip in clips
        if 0 < _fewest_frames(_plain(clip)) < len(data.speech(clip)) * len(_ALIGNED_FRAMES) - 2
    ]


def _fewest_frames(text: str) -> int:
    """Each letter takes a frame, and so does the gap within a doubled one."""
    return len(text) + sum(one == other for one, other in pairwise(text))


@lru_cache(maxsize=1)
def _aligned(data: Data) -> dict[Clip, tuple[np.ndarray, np.ndarray]]:
    """Return the number of each letter, and the second at which it starts."""
    clips = _training_clips(data)
    alphabet = _alphabet(clips)
    letters = [np.array([alphabet.index(letter) for letter in f" {_plain(clip)} "]) for clip in clips]
    spectra = [
        np.concatenate(
            log_mel(data.samples(clip), data.speech(clip), _ALIGNED_FRAMES[-1] + 1)[:, _ALIGNED_FRAMES]
        )
        for clip in clips
    ]
    seconds = [
        (data.speech(clip)[:, None] + _ALIGNED_FRAMES * FRAME_SAMPLES / SAMPLE_RATE).ravel() for clip in clips
    ]
    rows = zip(clips, letters, seconds, align(spectra, letters), strict=True)
    return {clip: (numbers, np.take(times, firsts, mode="clip")) for clip, numbers, times, firsts in rows}


def _alphabet(clips: list[Clip]) -> str:
    return "".join(sorted({" ", *"".join(map(_plain, clips))}))


def _plain(clip: Clip) -> str:
    return normalise(clip.recording.text or "")


def _wav(samples: np.ndarray) -> str:
    file, excerpt = io.BytesIO(), samples[:_EXAMPLE_SAMPLES]
    soundfile.write(
        file, 0.7 * excerpt / max(np.abs(excerpt).max(), 1e-6), SAMPLE_RATE, "PCM_16", format="WAV"
    )
    return base64.b64encode(file.getvalue()).decode()
