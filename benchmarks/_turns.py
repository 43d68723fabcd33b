"""Simulated conversations: two people of one corpus and one sex, in turns, at equal level."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import cycle, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from _speech import read_rows, resynthesise

from privsdk._audio import read_audio, speech_starts
from privsdk._core import SAMPLE_RATE, Detector
from privsdk._core.windows import HOP_SAMPLES, WINDOW_SAMPLES
from privsdk_export.data.acoustics import convolve, room_response
from privsdk_export.data.degrade import add_noise

TUNING_ACTORS = {"emo-03", "emo-08", "emo-11", "emo-13", "emo-12"}
ENROLMENT_SECONDS = 25
"""Of detected speech: what half a minute of talk holds."""

_TURN_SECONDS, _GAP_SECONDS = (2, 8), (0.1, 0.8)
_TURNS = 6

Row = dict[str, str]


class Conversation(NamedTuple):
    samples: np.ndarray
    is_own: np.ndarray
    """For each window, whether its centre is nearer to a turn of the participant than of the other."""


class Case(NamedTuple):
    kind: str
    speaker: str
    enrolment: list[np.ndarray]
    conversation: Conversation


@cache
def sentence(path: str) -> np.ndarray:
    """Return a recording from its first speech to its last, at a fixed level."""
    samples = read_audio(Path(path))
    if len(starts := speech_starts(samples, Detector())):
        samples = samples[starts[0] : starts[-1] + WINDOW_SAMPLES]
    return samples * np.float32(0.05 / samples.std())


def converse(
    own: Sequence[np.ndarray], other: Sequence[np.ndarray], random: np.random.Generator
) -> Conversation:
    """Each of `own` is a turn, after one of `other`, if there are any. All lies over a faint hiss."""
    parts, owners = [], []
    for mine, theirs in zip(own, cycle(other) if other else repeat(None), strict=False):
        for turn, is_own in ((theirs, False), (mine, True)):
            if turn is not None:
                parts.append(np.pad(turn, round(random.uniform(*_GAP_SECONDS) * SAMPLE_RATE / 2)))
                owners.append(np.full(len(parts[-1]), is_own))
    samples = np.concatenate(parts)
    samples += 3e-4 * random.standard_normal(len(samples), np.float32)
    return Conversation(samples, np.concatenate(owners)[WINDOW_SAMPLES // 2 :: HOP_SAMPLES])


def turns(rows: Sequence[Row], random: np.random.Generator) -> list[np.ndarray]:
    """Sentences, of which a long one is cut short."""
    return [sentence(row["path"])[: round(random.uniform(*_TURN_SECONDS) * SAMPLE_RATE)] for row in rows]


def by_speaker(rows: Sequence[Row]) -> dict[str, list[Row]]:
    speakers = defaultdict(list)
    for row in rows:
        speakers[row["speaker"]].append(row)
    return speakers


def partners(speakers: dict[str, list[Row]], step: int = 1) -> Iterator[tuple[list[Row], list[Row]]]:
    """Yield each speaker's rows with those of a later one of the same sex."""
    for sex in "fm":
        alike = [rows for rows in speakers.values() if rows[0]["sex"] == sex]
        yield from zip(alike, alike[step % len(alike) :] + alike[: step % len(alike)], strict=True)


def set_aside(rows: list[Row]) -> tuple[list[np.ndarray], list[Row]]:
    """Return the speech to enrol, and the later rows."""
    enrolment: list[np.ndarray] = []
    wanted = ENROLMENT_SECONDS * SAMPLE_RATE // HOP_SAMPLES
    while wanted > 0 and len(enrolment) < len(rows) - _TURNS:
        samples = sentence(rows[len(enrolment)]["path"])
        starts = speech_starts(samples, Detector())[:wanted]
        wanted -= len(starts)
        enrolment.append(samples if wanted else samples[: starts[-1] + WINDOW_SAMPLES])
    return enrolment, rows[len(enrolment) :]


def across_a_room(talk: Conversation, random: np.random.Generator) -> Conversation:
    heard = convolve(talk.samples, room_response(0.5, 0, random))
    return talk._replace(samples=add_noise(heard, random.normal(size=len(heard)), 20))


def slowed(turn: np.ndarray) -> np.ndarray:
    return resynthesise(turn, 1.4, 0.4)


def raised(turn: np.ndarray) -> np.ndarray:
    return resynthesise(turn, 1, 1, 3)


def read_speech(data: Path, tuning: bool) -> Iterator[Case]:
    random = np.random.default_rng(0)
    for corpus in ("librispeech", "speechocean"):
        speakers = by_speaker(read_rows(data, corpus, "validation" if tuning else "test"))
        for (rows, first), (_, second) in zip(partners(speakers), partners(speakers, -1), strict=True):
            enrolment, later = set_aside(rows)
            own, others = (
                turns(later[:_TURNS], random),
                [turns(each[-_TURNS:], random) for each in (first, second)],
            )
            talks = {
                corpus: converse(own, others[0], random),
                "across a room": across_a_room(converse(own[:3], others[1], random), random),
                "slowed": converse([slowed(turn) for turn in own[3:]], others[1][3:], random),
                "raised": converse([raised(turn) for turn in own[:3]], others[0][3:], random),
            }
            yield from (Case(kind, rows[0]["speaker"], enrolment, talk) for kind, talk in talks.items())


def acted_states(data: Path, tuning: bool) -> Iterator[Case]:
    """The neutral sentences enrol, 9 to 25 s of them. The other person is in the same state."""
    random = np.random.default_rng(0)
    rows = [row for row in read_rows(data, "emodb") if (row["speaker"] in TUNING_ACTORS) == tuning]
    for own, other in partners(by_speaker(rows)):
        enrolment = _sentences(own, lambda row: row["state"] == "neutral")
        for state in sorted({row["state"] for row in own} - {"neutral"}):
            mine, theirs = (_sentences(each, lambda row: row["state"] == state) for each in (own, other))  # noqa: B023
            yield Case(f"acted: {state}", own[0]["speaker"], enrolment, converse(mine, theirs, random))


def repeat_visits(data: Path) -> Iterator[Case]:
    """The one sentence of the first visit enrols. Only matched speakers, on whom the model did not train."""
    random = np.random.default_rng(0)
    unseen = {row["speaker"] for row in read_rows(data, "svd") if row["matched"] == "1"}
    rows = sorted(read_rows(data, "svd-more"), key=lambda row: int(row.get("day") or 0))
    visitors = {name: own for name, own in by_speaker(rows).items() if name in unseen and own[1:]}
    for own, other in partners(visitors):
        first, *later = _sentences(own)
        yield Case("repeat visits", own[0]["speaker"], [first], converse(later, _sentences(other), random))


def _sentences(rows: list[Row], wanted: Callable[[Row], bool] = lambda row: True) -> list[np.ndarray]:
    return [sentence(row["path"]) for row in rows if wanted(row)]
