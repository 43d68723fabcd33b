"""Pseudonyms as people type and paste them. A stored one may be from before these rules."""

import re
from collections.abc import Iterable, Mapping

from privsdk._core import PrivsdkError, Spellings, clean_name
from privsdk_server._text import clean_label

_SEPARATORS = {",": "a comma", "\u060c": "a comma", "\u3001": "a comma", ";": "a semicolon", "|": "a bar"}
_HEADER_WORD = "(?:pseudonym|participant|subject|patient|speaker|study|record|code|name|number|no|p?id)s?"
_HEADER = re.compile(rf"(?:{_HEADER_WORD}[\W_]*)+", re.IGNORECASE)
_QUOTED = re.compile('["\u201c]([^"]+)["\u201d]')


def parse_pseudonyms(texts: Iterable[str]) -> list[str]:
    """Return one clean pseudonym for each line of `texts` that is not empty."""
    lines = [line for text in texts for line in text.splitlines() if clean_name(line)]
    spellings, found = Spellings(), dict[str, None]()
    for number, line in enumerate(lines, 1):
        where = f"pseudonym {number}"
        pseudonym = spellings.clean(_parse_line(line, where), where)
        if pseudonym in found:
            raise PrivsdkError(f"{where}: {pseudonym} is in this list twice; give each person once")
        found[pseudonym] = None
    first, *codes = found or [""]
    # In any language, a header is the one line without a number.
    if len(codes) > 1 and re.fullmatch(r"[^\W\d]+[^\d]*", first) and all(map(_has_digit, codes)):
        raise PrivsdkError(
            f"pseudonym 1: {first!r} looks like a header; leave it out, or enrol that person by themselves"
        )
    return list(found)


def twin_key(pseudonym: str) -> str:
    """Return what pseudonyms share if a reader would take them for one person's."""
    return clean_name(pseudonym).casefold()


def match_pseudonym(typed: str, enrolled: Mapping[str, str]) -> str:
    """Return the one key of `enrolled` that was meant."""
    if typed in enrolled:
        return typed
    alike = [pseudonym for pseudonym in enrolled if twin_key(pseudonym) == twin_key(typed)]
    if len(alike) == 1 and clean_name(alike[0]) == clean_name(typed):
        return alike[0]
    hint = f"did you mean {' or '.join(map(repr, alike))}?" if alike else "check the study and the spelling"
    raise PrivsdkError(f"{typed}: nobody in this study has that pseudonym; {hint}")


def _parse_line(line: str, where: str) -> str:
    """Refuse what may be several people, or a code beside a name. No message repeats such a line."""
    pseudonym = clean_name(line)
    if quoted := _QUOTED.fullmatch(pseudonym):
        pseudonym = quoted[1]
    pseudonym = clean_label(pseudonym, where)
    way_out = "give only the codes, one a line"
    if sum(bool(clean_name(cell)) for cell in line.split("\t")) > 1:
        raise PrivsdkError(f"{where}: holds a tab, like several columns of a table; {way_out}")
    for separator, name in _SEPARATORS.items():
        if separator in pseudonym:
            raise PrivsdkError(f"{where}: holds {name}, like a list or several columns; {way_out}")
    first, *others = pseudonym.split()
    if others and (_has_digit(first) or not any(map(str.isalnum, first))):
        raise PrivsdkError(
            f"{where}: holds a space after a code or a bullet, like a list or a name; {way_out}"
        )
    if _HEADER.fullmatch(pseudonym):
        raise PrivsdkError(f"{where}: {pseudonym!r} looks like a header; leave it out")
    return pseudonym


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
