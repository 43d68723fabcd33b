"""Telling what would identify a person. A header can be in any language, so the values decide."""

import re
from collections.abc import Collection
from ipaddress import ip_address

_STREET = r"(?:street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|close|court|boulevard|blvd|place|square)"
_STREET_FIRST = r"(?:rue|avenue|boulevard|calle|avenida|via|viale|piazza|rua|ul)"
_STREET_LAST = r"(?:stra(?:ß|ss)e|str\.?|weg|gasse|platz|allee|straat|laan|gatan?|vägen|gade|vej|katu)"
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-zä]*\.?"
_SHAPES = {
    "an email address": r"[^\s@]@[^\s@]+\.\w",
    "a web address": r"https?://|\bwww\.",
    "a date": (
        r"\b(?:(?:19|20)\d\d([-/.])\d\d?\1\d\d?(?!\d)|\d\d?([-/.])\d\d?\2(?:19|20)?\d\d\b"
        rf"|\d\d?\W*{_MONTH}\W*(?:19|20)?\d\d\b|{_MONTH} \d\d?,? (?:19|20)\d\d\b)"
    ),
    # Nine digits or more, but for the decimals of a measurement.
    "a telephone, patient or insurance number": r"^(?!-?\d{1,8}[.,]\d+$)[+(]*\d(?:[-/.() ]{0,2}\d){8,}$",
    "a postal address": (
        rf"\d\w?,? (?:[\w'.-]+ ){{1,3}}{_STREET}\b|\b{_STREET_FIRST}\.? .*\d|\d,? {_STREET_FIRST}\b"
        rf"|{_STREET_LAST} \d|\b[a-z]{{1,2}}\d[a-z\d]? \d[abd-hjlnp-uw-z]{{2}}\b"
    ),
    "a place on a map": r"\d\.\d{4,}°?[NS]?[,; ]+-?\d{1,3}\.\d{4,}",
}
_PATTERNS = {what: re.compile(shape, re.IGNORECASE) for what, shape in _SHAPES.items()}
# In a small table, values cannot tell a name from a diagnosis, nor a postcode from a count.
_TELLING_HEADER = re.compile(
    r"(.*(first|last|middle|full|family|given|maiden|patient|participant|sur|fore|vor|nach)_?)?names?"
    r"|(pre)?nom(bre|e)?|cognome|apellidos?|initials|.*e_?mail(_?address)?|(.*_)?address"
    r"|(tele)?phone(_number)?|mobile|dob|date_of_birth|birth_?(date|day)|mrn|ssn|.*(post(al)?|zip)_?code|zip"
    r"|.*(latitude|longitude)"
)
_FEWEST_TO_JUDGE = 6
_MOSTLY = 0.8
_MEASUREMENT = re.compile(r"[-+<>]? ?\d{1,5}([.,]\d+)?(e[-+]?\d+)? ?[^\d\s]{0,6}", re.IGNORECASE)


def identifier_in(text: str) -> str | None:
    """Return what `text` looks like, if that would identify someone."""
    for word in text.split():
        try:
            ip_address(word)
        except ValueError:
            continue
        return "a network address"
    return next((what for what, pattern in _PATTERNS.items() if pattern.search(text)), None)


def identifier_in_pseudonym(pseudonym: str) -> str | None:
    """A code may have the form of a date, as in `01-02-03`."""
    words = pseudonym.split()
    if (
        len(words) > 1
        and all(len(word) > 1 and word.istitle() for word in words)
        and not re.search(r"\d", pseudonym)
    ):
        return "a name"
    found = identifier_in(pseudonym)
    return None if found == "a date" and not re.search(r"(19|20)\d\d", pseudonym) else found


def why_identifying(name: str, values: Collection[str], *, is_group: bool = False) -> str | None:
    """Judge a column by its values, and by its `name` in lower case. Arms and sites may all differ."""
    if found := next(filter(None, (identifier_in(value) for value in dict.fromkeys(values))), None):
        return f"it holds what looks like {found}"
    if _TELLING_HEADER.fullmatch(name):
        return "it has a header that identifiers have"
    own = {value.casefold() for value in values if not _MEASUREMENT.fullmatch(value)}
    if not is_group and len(values) >= _FEWEST_TO_JUDGE and len(own) > _MOSTLY * len(values):
        return "it differs for nearly everyone, like names or record numbers"
    return None
