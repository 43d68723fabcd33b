"""Moving a running study to newer measures. Its links keep the first ones, so that older phones go on."""

import json

import sqlalchemy as sa

from privsdk._core import PrivsdkError
from privsdk._protocol import Move, StudyTask
from privsdk_server._store.schema import studies
from privsdk_server._store.trail import note
from privsdk_server._studies.days import today
from privsdk_server._studies.models import PinnedMeasures, known_kinds, newest_measures
from privsdk_server._studies.study import Moved, Study, lock_study


def why_unmovable(study: Study, measures_id: str) -> str | None:
    if not study.follows_change:
        return "a study of vectors keeps its model; start a new study"
    if study.epsilon is not None:
        return "with noise, second baselines would use up the privacy budget; start a new study"
    if measures_id != (newest := newest_measures().id):
        return f"a study moves only to the newest measures, {newest}"
    return None


def move_study(connection: sa.Connection, study: Study, measures_id: str) -> None:
    """It cannot be undone, and doing it again changes nothing."""
    study = lock_study(connection, study)
    if cause := why_unmovable(study, measures_id):
        raise PrivsdkError(f"the study was not moved: {cause}")
    if study.measures_id != measures_id:
        moves = [move.model_dump() for move in (*study.moves, Moved(measures=newest_measures(), day=today()))]
        connection.execute(studies.update().filter_by(id=study.id).values(moves=json.dumps(moves)))
        note(
            connection, study.id, "moved to newer measures", "", f"from {study.measures_id} to {measures_id}"
        )


def versions(study: Study, first: PinnedMeasures) -> list[PinnedMeasures]:
    """Return all that the study has had, the oldest first. Each begins with the measures of the last."""
    return [first, *(move.measures for move in study.moves)]


def tasks_for(study: Study, measures_id: str) -> list[StudyTask]:
    """A phone refuses a description with a kind of task that it does not know."""
    return [task for task in study.tasks if task.kind in known_kinds(measures_id)]


def described_moves(study: Study) -> list[Move]:
    cards = (move.measures for move in study.moves)
    return [Move(model=card.id, hash=card.hash, tasks=tasks_for(study, card.id)) for card in cards]
