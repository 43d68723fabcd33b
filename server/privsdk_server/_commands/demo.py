"""A throwaway study of simulated participants. Their changes are random numbers, and come from no voice."""

import json
import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from privsdk._core import Measure, MeasuresCard, load_measures
from privsdk._protocol import Link, StudyTask
from privsdk_server._api.ingest import MAX_BATCH_RECORDS, ingest
from privsdk_server._results.clinical.reading import Entry, ScoreTable
from privsdk_server._results.clinical.stored import import_scores
from privsdk_server._results.kinds import results_of
from privsdk_server._store.database import Database
from privsdk_server._store.schema import participants, tokens
from privsdk_server._store.secrets import new_id
from privsdk_server._store.trail import PARTICIPANT
from privsdk_server._studies import accounts
from privsdk_server._studies.consent import add_form, agree
from privsdk_server._studies.days import DAY_SECONDS, date_of, today
from privsdk_server._studies.enrolment import enrol_all
from privsdk_server._studies.links import authenticate
from privsdk_server._studies.models import newest_measures
from privsdk_server._studies.settings import parse_settings
from privsdk_server._studies.study import Study, add_study, find_study
from privsdk_server._studies.tasks import parse_tasks

RESEARCHER = "demo"
_FORM = "This is a demo, and no real study. All that you send is deleted when the server stops."
_PEOPLE, _DAYS = 36, 112
_SLOWER = {"speech_rate": -2.5, "articulation_rate": -2.0, "pause_share": 2.5, "pause_length": 2.0}
_SLOWER |= {"syllable_rate": -2.5, "syllable_irregularity": 2.0}
_HOARSE = {"hoarseness": 3.0, "hnr": -3.0, "cpp": -2.5, "jitter": 2.5, "shimmer": 2.5}
_FLAT = {"pitch_spread": -3.0, "loudness_spread": -2.0}
_RECOVERY_DAYS, _SCORE_EVERY_DAYS = 63, 14
# One own spread of an endpoint, as a ratio or in its unit.
_ENDPOINT_SPREAD = 0.04


@dataclass(frozen=True)
class Story:
    """What happens to one simulated participant. Times are in days before today."""

    enrolled: int
    adherence: float = 1.0
    step: dict[str, float] = field(default_factory=dict)
    """In own spreads, by measure."""
    step_at: int = 0
    stopped: int = 0
    state: str | None = "active"
    """What the phone still says after it has stopped, or None if it is silent."""
    muted: bool = False
    new_phone: int | None = None
    other_room: range = range(0)
    recovery: float = 0
    """How many times `_SLOWER` they gain in their first `_RECOVERY_DAYS`, before they level off."""

    def state_of(self, measure: str, ago: int) -> float:
        """In own spreads, against the day of enrolment."""
        regained = self.recovery * min((self.enrolled - ago) / _RECOVERY_DAYS, 1)
        return self.step.get(measure, 0) * (ago <= self.step_at) - regained * _SLOWER.get(measure, 0)


_STORIES = {
    3: Story(_DAYS, 0.9, _SLOWER, 12),
    5: Story(_DAYS, 0.95, recovery=2),
    8: Story(_DAYS, 0.85, stopped=9, state="paused"),
    11: Story(_DAYS - 5, 0.95, _HOARSE, 8, other_room=range(40, 47)),
    14: Story(_DAYS, 0.7, stopped=16, state=None),
    17: Story(_DAYS, 0.9, new_phone=60, recovery=1.2),
    21: Story(60, 0.8, stopped=6, state="no permission"),
    25: Story(_DAYS, 0.9, _FLAT, 20),
    28: Story(70, 0.9, stopped=5, muted=True),
    31: Story(50, 0.8, stopped=7),
    35: Story(4),
    36: Story(6, 0.0, stopped=6, state=None),
}


def fill(database: Database, url: str) -> tuple[str, Link]:
    """Return the researcher's password, and a link with which a newcomer can take part."""
    password, rng = secrets.token_hex(8), np.random.default_rng(0)
    talk, *_ = all_kinds = load_measures().card.tasks
    kinds = [talk, *(task for task in all_kinds if not task.is_talk)]
    settings = parse_settings(
        name="Demo with simulated participants",
        consent="demo",
        contact="Nobody: this study is simulated",
        level="change",
        endpoints="speech_rate\npause_share",
        tasks=parse_tasks({"kind": task.kind, "every_days": 1 if task.is_talk else 2} for task in kinds),
    )
    with database.write() as connection:
        researcher = accounts.add_researcher(connection, RESEARCHER, password)
        key = add_study(connection, researcher, settings, newest_measures())
        study = find_study(connection, key, None)
        add_form(connection, key, study.consent, _FORM)
        (link,) = enrol_all(connection, study, ["You"], url).values()
    scores = []
    for number in range(1, _PEOPLE + 1):
        recovery = rng.normal((0.1, 0.9)[number % 2], 0.25)
        usual = Story(int(rng.integers(70, _DAYS)), rng.uniform(0.7, 1), recovery=max(recovery, 0))
        story, pseudonym = _STORIES.get(number, usual), f"Simulated-{number}"
        groups = {"arm": ("control", "treatment")[number % 2], "site": ("North", "South")[number % 3 == 0]}
        person = simulate(database, study, pseudonym, story, rng, **groups).participant
        if story.adherence:
            with database.write(PARTICIPANT) as connection:
                agree(connection, key, person, study.consent, True, (today() - story.enrolled) * DAY_SECONDS)
        level = rng.normal(65, 6)
        for ago in range(story.enrolled, story.stopped, -_SCORE_EVERY_DAYS):
            score = level + 4 * story.state_of("speech_rate", ago) + rng.normal(0, 3)
            scores.append(Entry("the demo", pseudonym, "intelligibility", today() - ago, round(score)))
    with database.write() as connection:
        import_scores(connection, study, ScoreTable(scores, {}))
    return password, link


def simulate(
    database: Database, study: Study, pseudonym: str, story: Story, rng: np.random.Generator, **groups: str
) -> Link:
    """Enrol someone in the past, and pass their records through the checks of any upload."""
    card, results = load_measures().card, results_of(database, study, newest_measures())
    with database.write() as connection:
        (link,) = enrol_all(connection, study, [pseudonym], "http://localhost").values()
        bearer = authenticate(connection, link.token)
    made = [record for task in study.tasks for record in _sessions(study, task, card, story, rng)]
    for start in range(0, len(made), MAX_BATCH_RECORDS):
        body = json.dumps({"records": made[start : start + MAX_BATCH_RECORDS]}).encode()
        ingest(results, bearer, body, story.state)
    times = {"enrolled_at": (today() - story.enrolled) * DAY_SECONDS}
    if made and story.state is None:
        times["heartbeat_at"] = (today() - story.stopped) * DAY_SECONDS
    with database.write() as connection:
        connection.execute(participants.update().filter_by(id=link.participant).values(**times, **groups))
        connection.execute(
            tokens.update().filter_by(participant_id=link.participant).values(issued_at=times["enrolled_at"])
        )
    results.catch_up(link.participant)
    return link


def _sessions(
    study: Study, task: StudyTask, card: MeasuresCard, story: Story, rng: np.random.Generator
) -> Iterator[dict[str, object]]:
    needed, baseline, sessions = study.baseline_sessions, new_id(), 0
    present = [name in card.task(task.kind).measures for name in card.names]
    endpoints = [card.measure(one.measure) for one in study.named_endpoints if one.task == task.name]
    sensitive = np.array([measure.sensitive for measure in card.measures])
    usual = np.linalg.cholesky(card.task(task.kind).correlation)
    for ago in range(story.enrolled, 0 if story.muted else story.stopped, -task.every_days):
        if story.new_phone is not None and 0 <= story.new_phone - ago < task.every_days:
            baseline, sessions = new_id(), 0
        if rng.random() >= story.adherence:
            continue
        if sessions == 0:
            # A baseline of a few sessions misses the person's true centre a little.
            centre = usual @ rng.normal(size=len(present)) / np.sqrt(needed)
        record = {"format_version": 3, "id": new_id(), "model_id": card.id, "model_hash": card.hash}
        record |= {"level": study.level, "baseline": baseline, "task": task.name}
        record |= {"day": date_of(today() - ago).isoformat(), "order": study.tasks.index(task)}
        if ago <= story.stopped:
            yield record | {"reason": "no signal"}
            continue
        sessions += 1
        state = np.array([story.state_of(name, ago) for name in card.names])
        if sessions <= needed:
            centre -= state / needed
            yield record | {"progress": {"filled": sessions, "needed": needed}}
            continue
        elsewhere = ago in story.other_room
        change = centre + usual @ rng.normal(size=len(present))
        change += state - 3 * sensitive * elsewhere
        if endpoints:
            record["endpoints"] = {
                one.endpoint: _in_real_units(one, change[card.names.index(one.name)]) for one in endpoints
            }
        yield record | {
            "change": [round(x, 3) if has else None for x, has in zip(change.tolist(), present, strict=True)],
            "distance": round(
                float(np.sqrt(np.mean(change[present & ~(sensitive & elsewhere)] ** 2)) / 1.5), 3
            ),
            "conditions_changed": elsewhere,
        }


def _in_real_units(measure: Measure, spreads: float) -> float:
    step = _ENDPOINT_SPREAD * float(spreads)
    return round(step if measure.log_offset is None else 100 * math.expm1(step), 3)
