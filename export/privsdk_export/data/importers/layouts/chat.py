"""The participant's turns in a CHAT transcript, which is how TalkBank's corpora come."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pylangacq

from privsdk._core.errors import PrivsdkError
from privsdk._core.text import read_text
from privsdk_export.data.importers.layouts.found import Found, Row, Skipped, read_sex

# Older transcripts name the media file inside the bullet.
_BULLET = re.compile(r'\x15(?:%\w+:"[^"]*"_)?(\d+)_(\d+)-?\x15')
_NOT_SPOKEN = re.compile(
    r"""
    \[[^\]]*\]          # corrections, error codes and comments
    | &[={}]\S*         # laughter and other events
    | \([\d:.]+\)       # pauses
    | (?<![\w'])0\S*    # words that were left out
    | @\S*              # marks of a word's kind
    | \b(?:xxx|yyy|www)\b
    | [():^]            # omitted sounds and lengthening, within a word
    """,
    re.VERBOSE,
)
_REPEATED = re.compile(r"(<[^<>]*>|\S+) \[x (\d\d?)\]")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
# Bullets are set by ear, so neighbours overlap a little even when nobody interrupts.
_OVERLAP_SECONDS = 0.3


@dataclass(frozen=True)
class _Turn:
    who: str
    tier: str
    seconds: tuple[float, float] | None


def participant_turns(transcript: Path, recording: Row) -> Found:
    """Yield `recording` once for each time bullet of the participant. Its own sex and age come first."""
    try:
        with warnings.catch_warnings(action="ignore"):
            text = "\n".join(read_text(transcript).splitlines())
            chat = pylangacq.CHAT.from_strs([text], strict=False, parallel=False)
    except (PrivsdkError, ValueError):
        yield Skipped("transcripts that cannot be read", str(transcript))
        return
    people = chat.participants()
    found = [each for each in people if each.code == "PAR"] or [
        each for each in people if each.role == "Participant"
    ]
    for person in found[:1]:
        age = person.age.years if recording.age is None and person.age else recording.age
        recording = replace(recording, sex=recording.sex or read_sex(person.sex), age=age)
    code = found[0].code if found else "PAR"
    turns = list(_turns(chat))
    others = [turn.seconds for turn in turns if turn.who != code and turn.seconds]
    own = [turn for turn in turns if turn.who == code]
    if not own:
        yield Skipped("transcripts without a participant's turn", str(transcript))
    for number, turn in enumerate(own, 1):
        where = f"{transcript}, turn {number}"
        if turn.seconds is None:
            yield Skipped("turns without a time bullet", where)
            continue
        start, end = turn.seconds
        overlap = max((min(end, until) - max(start, since) for since, until in others), default=0)
        if overlap > _OVERLAP_SECONDS or "&*" in turn.tier:
            yield Skipped("turns in which someone else speaks", where)
        elif words := spoken_words(turn.tier):
            yield replace(recording, text=words, start=start, end=end)
        else:
            yield Skipped("turns without intelligible words", where)


def spoken_words(tier: str) -> str:
    """Return what was said, with its fillers and repetitions, in capitals and without CHAT's codes."""
    tier = unicodedata.normalize("NFC", tier).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    tier = _REPEATED.sub(lambda match: f"{match[1]} " * int(match[2]), tier)
    return " ".join(_WORD.findall(_NOT_SPOKEN.sub("", tier))).upper()


def _turns(chat: pylangacq.CHAT) -> Iterator[_Turn]:
    """Cut each utterance at its bullets: the pause between two of them may hold another voice."""
    for utterance in chat.utterances():
        # Task markers and other headers come as utterances of nobody.
        if not (who := utterance.participant):
            continue
        *pieces, rest = _BULLET.split((utterance.tiers or {})[who])
        for tier, start, end in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            yield _Turn(who, tier, (int(start) / 1000, int(end) / 1000))
        if not pieces or spoken_words(rest):
            yield _Turn(who, rest, None)
