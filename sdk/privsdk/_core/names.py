"""Names of people, which must not become two people by differing in ways that nobody sees."""

import re
import unicodedata

from privsdk._core.errors import PrivsdkError

# Invisible, though not of the category Cf: variation selectors, and the fillers of Hangul and of graphemes.
_FILLERS = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]")


def clean_name(text: str) -> str:
    """Return `text` without invisible characters, with one form of each letter and single spaces."""
    visible = "".join(char for char in _FILLERS.sub("", text) if unicodedata.category(char) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).split())


class Spellings:
    """The names met so far. `P01` beside `p01` may be one person or two, so it is refused."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def clean(self, name: str, where: str) -> str:
        """Return the clean form of `name`, which was found at `where`."""
        name = clean_name(name)
        if (first := self._first.setdefault(name.casefold(), name)) != name:
            raise PrivsdkError(
                f"{where}: {name!r} and {first!r} differ only in letter case; "
                "spell one person alike everywhere, or rename one of them"
            )
        return name
