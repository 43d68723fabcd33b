"""The few measures whose change a study also gets in real units. They are kept as a link carries them."""

import re
from collections.abc import Iterable, Sequence

from privsdk._core import MeasuresCard, load_measures
from privsdk._protocol import MAX_ENDPOINTS, Endpoint, StudyTask
from privsdk._tables import clean_name
from privsdk_server._studies.errors import InvalidField
from privsdk_server._studies.tasks import LISTENING

_LISTENED_AS = "speech"


def named(text: str) -> list[Endpoint]:
    return [Endpoint(*line.split(":", 1)) for line in text.splitlines()]


def parse_endpoints(typed: str, tasks: Sequence[StudyTask]) -> str:
    """Take lines of `MEASURE` or `MEASURE:TASK`. Without a task, it is the first that has the measure."""
    card, lines = load_measures().card, []
    for line in filter(None, map(clean_name, typed.splitlines())):
        measure, has_task, task = (part.strip() for part in line.partition(":"))
        measure = re.sub("_(percent|difference)$", "", measure.lower().replace(" ", "_"))
        names = {one.name.casefold(): one.name for one in tasks} | {LISTENING: ""}
        having = (one.name for one in tasks if measure in card.task(one.kind).measures)
        lines.append(f"{measure}:{names.get(task.casefold(), task) if has_task else next(having, '')}")
    if len(set(lines)) > MAX_ENDPOINTS:
        raise InvalidField("endpoints", f"each gives away more of the person; give at most {MAX_ENDPOINTS}")
    return "\n".join(dict.fromkeys(lines))


def check_endpoints(
    endpoints: Iterable[Endpoint], tasks: Sequence[StudyTask], listening: bool, card: MeasuresCard
) -> None:
    """Refuse one for which no phone would send anything."""
    kinds = {task.name: task.kind for task in tasks} | ({"": _LISTENED_AS} if listening else {})
    for measure, task in endpoints:
        if measure not in card.names:
            raise InvalidField(
                "endpoints", f"{measure[:50]!r} is no measure; give one of {', '.join(card.names)}"
            )
        having = [name or LISTENING for name, kind in kinds.items() if measure in card.task(kind).measures]
        if not having:
            raise InvalidField("endpoints", f"no task of this study gives {measure}; add one that does")
        if (task or LISTENING) not in having:
            cause = f"the study has no task {task or LISTENING!r} that gives {measure}"
            raise InvalidField("endpoints", f"{cause}; give {' or '.join(having)}")
