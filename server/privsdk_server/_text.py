"""The names of accounts, studies and consent forms. Accounts are found by this form, so it cannot change."""

import unicodedata

from privsdk._core import PrivsdkError

MAX_CHARACTERS = 100
_CONTROL_OR_SURROGATE = ("Cc", "Cs")
_INVISIBLE = dict.fromkeys([0x200B, 0xFEFF])


def clean_label(text: str, what: str) -> str:
    """Return `text` composed and with single spaces, so that names which look alike are alike."""
    name = " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())
    has_control = any(unicodedata.category(char) in _CONTROL_OR_SURROGATE for char in name)
    if has_control or not 0 < len(name) <= MAX_CHARACTERS:
        raise PrivsdkError(f"{what}: give 1 to {MAX_CHARACTERS} characters, with no control character")
    return name
