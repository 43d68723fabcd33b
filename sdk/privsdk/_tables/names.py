"""Names of people, which must not become two people by differing in ways that nobody sees."""

import re
import unicodedata

from privsdk._core.errors import PrivsdkError

# Invisible, though not of the category Cf: variation selectors, and the fillers of Hangul and of graphemes.
_FILLERS = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Cyrillic, then Greek capitals that look like Latin ones.
_LOOK_ALIKES = str.maketrans(
    "\u0410\u0412\u0421\u0415\u041d\u0406\u0408\u041a\u041c\u041e\u0420\u0405\u0422\u0425\u0423"
    "\u0391\u0392\u0395\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a7\u03a5\u0396",
    "ABCEHIJKMOPSTXYABEHIKMNOPTXYZ",
)
_SPARE_ZEROS = re.compile(r"(?<![\d.,])0+(?=\d)|(?<=\d)[.,]0+$")


def clean_name(text: str) -> str:
    """Return `text` without invisible characters, with one form of each letter and single spaces."""
    text = text.replace("\0", "")  # Fixed-width exports pad with it.
    if text.isascii():
        return " ".join(text.split())
    visible = "".join(char for char in _FILLERS.sub("", text) if unicodedata.category(char) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).split())


def twin_key(name: str) -> str:
    """Return what names share if a typist, a spreadsheet or a keyboard could turn one into the other.

    A server stores hashes of this for people who withdrew, so it must stay the same from release to release.
    """
    return _SPARE_ZEROS.sub("", clean_name(name).casefold().upper().translate(_LOOK_ALIKES))


class Spellings:
    """The names met so far. `P01` beside `p01` or `P1` may be one person or two, so it is refused."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def clean(self, name: str, where: str) -> str:
        """Return the clean form of `name`, which was found at `where`."""
        name = clean_name(name)
        if (first := self._first.setdefault(twin_key(name), name)) != name:
            raise PrivsdkError(
                f"{where}: {name!r} and {first!r} differ only in {_difference(name, first)}; "
                "spell one person alike everywhere, or rename one of them"
            )
        return name


def _difference(name: str, twin: str) -> str:
    if name.casefold() == twin.casefold():
        return "letter case"
    if _SPARE_ZEROS.sub("", name).casefold() == _SPARE_ZEROS.sub("", twin).casefold():
        return "zeros, which a spreadsheet drops"
    return "the alphabet of letters that look alike"
