"""What the commands of a study tell a participant."""

import textwrap
from datetime import UTC, datetime

from privsdk._core.terminal import count
from privsdk._device.device import Device, Status
from privsdk._protocol.recorder import TaskStatus
from privsdk._voice.own import VoiceStatus

_SENDS = {
    "ordered": "a vector for each window of speech, in order and with the pauses",
    "unordered": "vectors of speech, without order or timing",
    "pooled": "one mean vector for each listening session",
    "change": "for each session, its day and how far it is from your usual voice",
    "measures": "for each session, its day, measures such as your pitch and pace, and their change",
}
_CHECKS = (
    "Others: it learns your voice from your first spoken tasks, keeps that on this device, and then leaves "
    "out most of what other people say."
)
_HEARS_ALL = "Others: whatever anyone says near the microphone counts as your speech."
_VOICE_AND_NOISE = "The speech from which it learns your voice is covered only by the total epsilon."
SECOND_DEVICE = (
    "The study has already heard from you on another device. Use only this one from now on: it learns your "
    "usual voice anew, and the two cannot be compared."
)
_UNPROMPTED = "unprompted speech"
_PROMPT_COLUMNS = 96


def when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"


def terms(device: Device) -> list[str]:
    """What a participant consents to."""
    link, study, sends = device.link, device.description, _SENDS[device.link.level]
    if device.epsilon:
        sends = f"one mean {device.recorder.mean_of} with noise every {count(link.period_hours, 'hour')}"
    lines = [f"Study: {device.name}, at {link.server}, consent form {link.consent}."]
    if study and study.contact:
        lines.append(f"Contact: {' '.join(study.contact.split())}")
    if device.last_day:
        lines.append(f"Your last day: {device.last_day}.")
    elif study and study.days:
        lines.append(f"You take part for {count(study.days, 'day')}.")
    if study and study.delete_on:
        lines.append(f"The study deletes all its data on {study.delete_on}.")
    if asked := device.recorder.study_tasks:
        tasks = (f"{task.name}, {_how_often(task.every_days)}" for task in asked)
        lines.append(f"Asks for: {'; '.join(tasks)}.")
    if not study or study.listening:
        listens = "all the time" if link.listen == link.every else f"{link.listen} s in every {link.every} s"
        lines.append(f"Listens: {listens}, while `privsdk listen` runs.")
        lines.append(_CHECKS if device.voice.status() else _HEARS_ALL)
        if device.epsilon and device.voice.status():
            lines.append(_VOICE_AND_NOISE)
    return [*lines, f"Sends: {sends}; never audio.", *device.recorder.privacy_lines()]


def consent_lines(device: Device) -> list[str]:
    """The study's own form, if it has one."""
    study = device.description
    text = study and study.consent and study.consent.text
    return [*(part for line in text.splitlines() for part in prompt_lines(line) or [""]), ""] if text else []


def end_lines(status: Status) -> list[str]:
    if status.stopped:
        return ["You have stopped. The study keeps what you sent; `privsdk study withdraw` deletes it."]
    if status.finished:
        return ["You have finished. Nothing more is due or recorded."]
    return ["The study is closed, and takes no new session."] if status.closed else []


def task_lines(tasks: list[TaskStatus]) -> list[str]:
    """Today's tasks, and the baselines' progress."""
    lines = []
    for task in tasks:
        due = "due today" if task.due else f"done on {task.last_day}" if task.last_day else "none yet"
        lines.append(f"{task.name or _UNPROMPTED}: {due}; {_progress(task)}.")
    return ["Tasks:", *(f"  {line}" for line in lines)] if lines else []


def progress_lines(tasks: list[TaskStatus], name: str | None) -> list[str]:
    return [f"For {name or _UNPROMPTED}, {_progress(task)}." for task in tasks if task.name == name]


def voice_lines(voice: VoiceStatus | None) -> list[str]:
    if not voice:
        return []
    if voice.enrolled:
        return ["This device knows your voice, and listens only for it."]
    heard = f"{int(voice.seconds)} of {voice.needed_seconds:.0f} s"
    return [f"Listening waits until this device knows your voice: your tasks have given {heard} of speech."]


def _progress(task: TaskStatus) -> str:
    if task.filled == task.needed:
        return "the baseline is complete"
    return f"the baseline has {task.filled} of {task.needed} sessions"


def prompt_lines(prompt: str) -> list[str]:
    return [part for line in prompt.splitlines() for part in textwrap.wrap(line, _PROMPT_COLUMNS)]


def budget_lines(device: Device) -> list[str]:
    ledger = device.ledger
    if ledger.budget is None:
        return []
    spent = f"Budget: epsilon {ledger.spent:.10g} of {ledger.budget:.10g} spent."
    if not (epsilon := device.epsilon):
        return [spent, "No noise is being added."]
    if not (left := ledger.records_left(epsilon)):
        return [spent, "Nothing more is recorded until `privsdk study budget --budget TOTAL` raises it."]
    forecast = device.recorder.preview(epsilon, left)
    return [f"{spent} It covers {count(left, 'more period')}.", *forecast.lines()]


def _how_often(days: int) -> str:
    return "every day" if days == 1 else f"every {days} days"
