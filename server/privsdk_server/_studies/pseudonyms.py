"""Pseudonyms as people type and paste them. A stored one may be from before these rules."""

import re
from collections.abc import Container, Iterable, Mapping

from privsdk._core import PrivsdkError
from privsdk._tables import Spellings, clean_name, twin_key, unescape
from privsdk_server._studies.identifiers import identifier_in_pseudonym
from privsdk_server._studies.text import clean_label

_SEPARATORS = {",": "a comma", "\u060c": "a comma", "\u3001": "a comma", ";": "a semicolon", "|": "a bar"}
_HEADER_WORD = "(?:pseudonym|participant|subject|patient|speaker|study|record|code|name|number|no|p?id)s?"
_HEADER = re.compile(rf"(?:{_HEADER_WORD}[\W_]*)+", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand |sub)?totals?|totale|totaal|sum|summe|gesamt|итого|всего|合計|合计|mean|average|count|n(?= ?=))"
    r"([ :=(]+(n ?= ?)?\d*\)?)?",
    re.IGNORECASE,
)
_QUOTED = re.compile('["\u201c]([^"]+)["\u201d]')


def parse_pseudonyms(texts: Iterable[str], enrolled: Container[str] = ()) -> list[str]:
    """Return one clean pseudonym for each line of `texts` that is not empty."""
    lines = [unescape(line.strip()) for text in texts for line in text.splitlines() if clean_name(line)]
    return parse_placed({f"pseudonym {number}": line for number, line in enumerate(lines, 1)}, enrolled)


def parse_placed(lines: Mapping[str, str], enrolled: Container[str]) -> list[str]:
    """The keys of `lines` say where each line stands, for error messages."""
    spellings, found = Spellings(), dict[str, str]()
    for where, line in lines.items():
        pseudonym = _parse_line(line, where)
        if pseudonym not in enrolled and (what := identifier_in_pseudonym(pseudonym)):
            raise PrivsdkError(
                f"{where}: looks like {what}; give a code that identifies nobody, such as P001"
            )
        if (pseudonym if pseudonym in enrolled else spellings.clean(pseudonym, where)) in found:
            raise PrivsdkError(f"{where}: {pseudonym} is in this list twice; give each person once")
        found[pseudonym] = where
    # In any language, a header or a total is the one line without a number, above or below the others.
    codes, plain = list(found), [pseudonym for pseudonym in found if re.fullmatch(r"[^\W\d]\D*", pseudonym)]
    if len(codes) > 2 and plain in ([codes[0]], [codes[-1]]) and plain[0] not in enrolled:
        what = "header" if plain[0] == codes[0] else "total"
        raise PrivsdkError(
            f"{found[plain[0]]}: {plain[0]!r} looks like a {what}; "
            "leave it out, or enrol that person by themselves"
        )
    return codes


def is_total(text: str) -> bool:
    """Whether it heads a row that sums up a table."""
    return bool(_TOTAL.fullmatch(clean_name(text)))


def match_pseudonym(typed: str, enrolled: Mapping[str, object]) -> str:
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
    if not any(map(str.isalnum, pseudonym)):
        raise PrivsdkError(f"{where}: has no letter or digit; {way_out}")
    if is_total(pseudonym):
        raise PrivsdkError(f"{where}: {pseudonym!r} looks like a total; leave it out")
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
