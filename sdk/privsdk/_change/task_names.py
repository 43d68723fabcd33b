"""What kind of task a table's name for it stands for."""

import re

from privsdk._core.measures import load_measures
from privsdk._tables.names import clean_name


def kind_of_task(name: str) -> str | None:
    """Return the kind of `Sustained vowel 2`, and None for a name that does not say, or says two things.

    The kinds of talk are measured alike, so among them the card's first is taken.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\d_]", " ", clean_name(name)).lower()
    found = [
        task
        for task in load_measures().card.tasks
        if any(re.search(rf"(?:\b|(?!\w))(?:{stem})", words) for stem in task.words)
    ]
    return found[0].kind if len(found) == 1 or (found and all(task.is_talk for task in found)) else None
