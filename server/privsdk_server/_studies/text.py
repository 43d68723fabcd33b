"""The names of accounts, studies and consent forms. Accounts are found by this form, so it cannot change."""

import re
import unicodedata

from privsdk._tables import clean_name, is_missing
from privsdk_server._studies.errors import InvalidField

MAX_CHARACTERS = 100
_CONTROL_OR_SURROGATE = ("Cc", "Cs")
_INVISIBLE = dict.fromkeys([0x200B, 0xFEFF])


def clean_label(text: str, what: str) -> str:
    """Return `text` composed and with single spaces, so that names which look alike are alike."""
    name = " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())
    has_control = any(unicodedata.category(char) in _CONTROL_OR_SURROGATE for char in name)
    if has_control or not 0 < len(name) <= MAX_CHARACTERS:
        raise InvalidField(what, f"give 1 to {MAX_CHARACTERS} characters, with no control character")
    return name


def clean_paragraphs(text: str, what: str, most: int) -> str:
    """Return a prompt or a note, which may have several lines, with one kind of line ending."""
    text = "\n".join(line.rstrip() for line in text.replace("\t", " ").strip().splitlines())
    if len(text) > most or any(unicodedata.category(c) in _CONTROL_OR_SURROGATE for c in text if c != "\n"):
        raise InvalidField(what, f"give at most {most} characters, with no control character")
    return text


def loose_key(name: str) -> str:
    """Of an arm or a task. `Usual care` is `usual_care`, and `1.0` is `1`, but `1-2` is not `12`."""
    return re.sub(r"(?<=[^\W\d])[ _-]|(?<=\d)[ _-](?=\D)|(?<=\d)[.,]0$|\.$", "", clean_name(name).casefold())


def names_an_arm(cell: str) -> bool:
    """`NA` does not. But an arm that gets no treatment may well be called `none`."""
    return not is_missing(cell) or cell.lower() in ("none", "nil")


def natural_key(name: str) -> list[str | int]:
    """Sort P2 before P10."""
    parts = re.split("([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
