"""The participant's turns in a CHAT transcript, which is how TalkBank's corpora come."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pylangacq

from privsdk._core import PrivsdkError
from privsdk._tables import read_utf8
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
    | [↑↓⌈⌉⌊⌋\u02c8\u02cc\u055b\u055c\u055e\u00ad]  # pitch, overlap, stress and soft hyphens, likewise
    """,
    re.VERBOSE,
)
_REPEATED = re.compile(r"(<[^<>]*>|\S+) \[x (\d\d?)\]")
# Apostrophes, Catalan's middle dot, Hebrew's gershayim, Tibetan's tsheg and Mongolian's vowel separator.
_BETWEEN_LETTERS = "'\u00b7\u055a\u05f4\u0f0b\u180e"
# Hebrew's geresh, and the joiners that shape Persian and Indic letters.
_PART_OF_LETTER = "\u05f3\u200c\u200d"
# Bullets are set by ear, so neighbours overlap a little even when nobody interrupts.
_OVERLAP_SECONDS = 0.3


@dataclass(frozen=True)
class _Turn:
    who: str
    tier: str
    seconds: tuple[float, float] | None


def participant_turns(transcript: Path, recording: Row, participant: str | None = None) -> Found:
    """Yield `recording` once for each time bullet of the participant. Its own sex and age come first."""
    try:
        with warnings.catch_warnings(action="ignore"):
            text = "\n".join(read_utf8(transcript).splitlines())
            chat = pylangacq.CHAT.from_strs([text], strict=False, parallel=False)
    except PrivsdkError as error:
        yield Skipped("transcripts that cannot be read as UTF-8", str(error))
        return
    except ValueError:
        yield Skipped("transcripts that cannot be read", str(transcript))
        return
    turns = list(_turns(chat))
    code, *rivals = [participant.upper()] if participant else _participants(chat, turns)
    if rivals:
        reason = "transcripts with several participants, of whom --participant must name one"
        yield Skipped(reason, f"{transcript}: {', '.join([code, *rivals])}")
        return
    if person := next((each for each in chat.participants() if each.code == code), None):
        age = person.age.years if recording.age is None and person.age else recording.age
        recording = replace(recording, sex=recording.sex or read_sex(person.sex), age=age)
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
    spaced = "".join(char if _is_in_word(char) else " " for char in _NOT_SPOKEN.sub("", tier))
    words = [word.strip(_BETWEEN_LETTERS) for word in spaced.split() if any(map(str.isalnum, word))]
    return unicodedata.normalize("NFC", " ".join(words).upper())


def _is_in_word(char: str) -> bool:
    """Unlike a regular expression's `\\w`, this includes marks, in which many scripts write their vowels."""
    return unicodedata.category(char)[0] in "LMN" or char in _BETWEEN_LETTERS or char in _PART_OF_LETTER


def _participants(chat: pylangacq.CHAT, turns: list[_Turn]) -> list[str]:
    """Return who could be the participant. Automatic transcripts give everyone that role."""
    speaking = {turn.who for turn in turns}
    roles = {each.code: each.role for each in chat.participants() if each.code in speaking}
    codes = [code for code, role in roles.items() if role == "Participant"]
    is_par = "PAR" in codes or ("PAR" in roles and roles["PAR"] != "Investigator")
    return ["PAR"] if is_par or not codes else codes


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
