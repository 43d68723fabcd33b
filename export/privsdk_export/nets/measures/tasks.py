"""The kinds of task and the measures that each gives. The card carries both tables to every platform."""

from typing import Any, Literal

from torch import Tensor

from privsdk._core import Measure

_OF_VOICE = [
    *("pitch", "pitch_spread", "hnr", "cpp", "spectral_tilt", "first_harmonic", "loudness_spread"),
    *("hoarseness", "voice_level"),
]
_OF_TALK = [
    *_OF_VOICE,
    *("pitch_speed", "voiced_share", "speech_rate", "articulation_rate", "pause_share", "pause_length"),
    *("articulation_range", "articulation_speed", "formant_range"),
]

KINDS: dict[str, dict[str, Any]] = {
    "reading": {
        "title": "Passage",
        "prompt": (
            "Read this aloud, at your usual pace:\n\nOn Saturday morning we walked down to the harbour. The "
            "fishing boats had just come in, and gulls were circling above the blue and yellow crates. We "
            "bought fresh bread, a jar of honey and three green apples. Then we sat on the old stone wall, "
            "watched the ferry leave, and talked about what to cook that evening."
        ),
        "seconds": 60,
        "graphs": ["frames"],
        "measures": _OF_TALK,
        "is_talk": True,
        "words": [
            rf"{word}\b"
            for word in ["read(ing)?", "passage", "sentences?", "rainbow", "grandfather", "caterpillar"]
        ],
    },
    "speech": {
        "title": "Question",
        "prompt": "Tell us about your day so far, or about what you did yesterday. Speak for half a minute.",
        "seconds": 60,
        "graphs": ["frames"],
        "measures": _OF_TALK,
        "is_talk": True,
        "words": [
            r"(speech|speak(ing)?|talk(ing)?|spontaneous)\b",
            r"(monologue|conversation|interview|picture|story)\b",
        ],
    },
    "vowel": {
        "title": "Sustained vowel",
        "prompt": "Take a deep breath, then say “aah” on one steady note for as long as you comfortably can.",
        "seconds": 30,
        "graphs": ["frames", "cycles"],
        "measures": [
            *_OF_VOICE,
            *("jitter", "shimmer", "phonation_time", "tremor_rate", "tremor_depth", "tremor_loudness"),
        ],
        "is_talk": False,
        "words": [r"(vowels?|phonation|sustained|mpt|a+h+|aa+)\b", "/[aeiou\u0251]:?/"],
    },
    "syllables": {
        "title": "Fast syllables",
        "prompt": "Take a deep breath, then repeat “pa-ta-ka” as fast and as evenly as you can.",
        "seconds": 10,
        "graphs": ["frames", "onsets"],
        "measures": ["syllable_rate", "syllable_irregularity", "voice_level"],
        "is_talk": False,
        "words": [r"(syllables?|ddk|amr|smr)\b", "diadocho", r"([ptk](a|uh)[- ]?){2,}\b", r"/[ptk]a/"],
    },
}


def task_input(kind: str) -> list[float]:
    """Return the graphs' input `task`."""
    return [float(kind == each) for each in KINDS]


def is_kind(task: Tensor, kind: str) -> Tensor:
    place = list(KINDS).index(kind)
    return task[place : place + 1]


def _measure(
    name: str,
    title: str,
    unit: str,
    meaning: str,
    words: tuple[str, str],
    worse: Literal["higher", "lower"] | None,
    *,
    logged: bool = False,
    steady: bool = False,
) -> Measure:
    return Measure(
        name=name,
        title=title,
        unit=unit,
        meaning=meaning,
        higher=words[0],
        lower=words[1],
        worse=worse,
        log_offset=0 if logged else None,
        sensitive=not steady,
    )


MEASURES = [
    _measure(
        "pitch",
        "Pitch",
        "Hz",
        "The median fundamental frequency of the voice.",
        ("higher pitch", "lower pitch"),
        None,
        logged=True,
        steady=True,
    ),
    _measure(
        "pitch_spread",
        "Pitch spread",
        "semitones",
        "How widely the pitch ranges, which is low in monotonous speech.",
        ("more varied pitch", "more monotonous"),
        "lower",
        logged=True,
        steady=True,
    ),
    _measure(
        "pitch_speed",
        "Speed of pitch movement",
        "semitones a second",
        "How fast the pitch glides.",
        ("livelier intonation", "flatter intonation"),
        "lower",
        logged=True,
    ),
    _measure(
        "hnr",
        "Harmonics-to-noise ratio",
        "dB",
        "The voice's harmonics against its noise, which falls with hoarseness.",
        ("clearer voice", "hoarser"),
        "lower",
    ),
    _measure(
        "cpp",
        "Cepstral peak prominence",
        "dB",
        "The smoothed cepstral peak prominence, which falls in a breathy or rough voice.",
        ("clearer voice", "breathier"),
        "lower",
    ),
    _measure(
        "jitter",
        "Jitter",
        "%",
        "How much the period differs from cycle to cycle, in a held vowel.",
        ("rougher", "smoother voice"),
        "higher",
        logged=True,
    ),
    _measure(
        "shimmer",
        "Shimmer",
        "%",
        "How much the amplitude differs from cycle to cycle, in a held vowel.",
        ("rougher", "smoother voice"),
        "higher",
        logged=True,
    ),
    _measure(
        "spectral_tilt",
        "Spectral tilt",
        "dB",
        "The power from 1 to 4 kHz against that below.",
        ("brighter voice", "duller voice"),
        None,
    ),
    _measure(
        "first_harmonic",
        "Strength of the first harmonic",
        "dB",
        "The first harmonic's power against the rest, which rises in a breathy voice.",
        ("breathier", "more pressed voice"),
        None,
    ),
    _measure(
        "loudness_spread",
        "Loudness spread",
        "dB",
        "The standard deviation of the voice's level.",
        ("more varied loudness", "more even loudness"),
        None,
        logged=True,
    ),
    _measure(
        "voiced_share",
        "Share of speech that is voiced",
        "share",
        "The share of the speech in which the vocal folds vibrate.",
        ("more voicing", "less voicing"),
        None,
    ),
    _measure(
        "speech_rate",
        "Speech rate",
        "syllables a second",
        "Syllables a second, with the pauses.",
        ("faster", "slower"),
        "lower",
        logged=True,
        steady=True,
    ),
    _measure(
        "articulation_rate",
        "Articulation rate",
        "syllables a second",
        "Syllables a second, without the pauses.",
        ("faster", "slower"),
        "lower",
        logged=True,
        steady=True,
    ),
    _measure(
        "pause_share",
        "Share of time in pauses",
        "share",
        "The share of the talk that is silence.",
        ("more pauses", "fewer pauses"),
        "higher",
    ),
    _measure(
        "pause_length",
        "Pause length",
        "seconds",
        "How long the silences within the talk are.",
        ("longer pauses", "shorter pauses"),
        "higher",
        logged=True,
    ),
    _measure(
        "articulation_range",
        "Range of articulation",
        "dB",
        "How far the spectrum's broad shape moves, which is less in slurred speech.",
        ("more distinct", "less distinct"),
        "lower",
        logged=True,
    ),
    _measure(
        "articulation_speed",
        "Speed of articulation",
        "dB a second",
        "How fast the spectrum's broad shape moves.",
        ("crisper articulation", "more sluggish articulation"),
        "lower",
        logged=True,
    ),
    _measure(
        "phonation_time",
        "Phonation time",
        "seconds",
        "The longest unbroken voice, in a held vowel.",
        ("longer breath", "shorter breath"),
        "lower",
        logged=True,
        steady=True,
    ),
    _measure(
        "hoarseness",
        "Hoarseness",
        "0 to 100",
        "An estimate of the overall severity that clinicians would give the voice.",
        ("hoarser", "less hoarse"),
        "higher",
    ),
    _measure(
        "syllable_rate",
        "Syllable rate",
        "syllables a second",
        "How fast a syllable can be repeated.",
        ("faster syllables", "slower syllables"),
        "lower",
        logged=True,
        steady=True,
    ),
    _measure(
        "syllable_irregularity",
        "Syllable irregularity",
        "share",
        "The standard deviation of the intervals between repeated syllables, over their mean.",
        ("less even syllables", "more even syllables"),
        "higher",
        logged=True,
    ),
    _measure(
        "tremor_rate",
        "Tremor rate",
        "Hz",
        "How many times a second a held vowel shakes.",
        ("faster tremor", "slower tremor"),
        None,
        logged=True,
        steady=True,
    ),
    _measure(
        "tremor_depth",
        "Tremor depth",
        "%",
        "How far the pitch of a held vowel swings each way with a regular shake.",
        ("more tremor", "less tremor"),
        "higher",
        logged=True,
    ),
    _measure(
        "tremor_loudness",
        "Tremor of loudness",
        "%",
        "How far the amplitude of a held vowel swings each way with a regular shake.",
        ("shakier loudness", "steadier loudness"),
        "higher",
        logged=True,
    ),
    _measure(
        "formant_range",
        "Formant range",
        "semitones",
        "How far the first two formants range, which shrinks as vowels grow alike.",
        ("more distinct vowels", "less distinct vowels"),
        "lower",
        logged=True,
    ),
    _measure(
        "voice_level",
        "Voice level",
        "dB",
        "How far the voice stands above the background.",
        ("louder", "softer"),
        "lower",
    ),
]
NAMES = [measure.name for measure in MEASURES]
FLOORS = {
    "pitch_spread": 0.1,
    "pitch_speed": 1,
    "jitter": 0.1,
    "shimmer": 0.5,
    "loudness_spread": 0.3,
    "syllable_irregularity": 0.03,
    "tremor_depth": 0.5,
    "tremor_loudness": 3,
}
"""A smaller value counts as this in a change. An offset would do as well, but beside a change in percent
it gives the person's usual level away."""
