"""What a record says of one session."""

import secrets
from datetime import date
from typing import Any

from privsdk._change.baseline import Baseline, Change
from privsdk._change.session import Session
from privsdk._core.measures import load_measures
from privsdk._protocol.change import Progress, SessionRecord, round_distance
from privsdk._protocol.link import Link
from privsdk._protocol.record import MAX_VALUE, NEWEST_VERSION, reason_in


def session_record(
    link: Link,
    version: int,
    session: Session,
    baseline: Baseline,
    change: Change | None,
    *,
    task: str | None,
    day: date,
    order: int,
    redo: bool,
) -> SessionRecord:
    """`change` is None if the session went into `baseline`, or was unusable."""
    card, is_newest = load_measures(session.measures_id).card, version == NEWEST_VERSION
    fields: dict[str, Any] = {"redo": True} if redo and is_newest else {}
    if change:
        fields["change"] = _rounded(change.values, card.names, ".3f")
        fields["distance"] = round_distance(change.distance)
        fields["conditions_changed"] = change.conditions_changed
        names = [each.measure for each in link.named_endpoints if each.task == (task or "")]
        if is_newest and (names := [name for name in names if name in card.names]):
            found = baseline.endpoints(session, names).items()
            fields["endpoints"] = {
                key: round(value, 3) for key, value in found if abs(value) <= MAX_VALUE
            } or None
    elif session.reason:
        fields["reason"] = reason_in(version, session.reason)
    else:
        fields["progress"] = Progress(filled=baseline.filled, needed=baseline.sessions)
    # A silent session has no share of other people's speech. Sending 0 would hide a rise in it.
    if session.others_share is not None and (session.others_share or not session.reason):
        fields["others_percent"] = 10 * round(10 * session.others_share)
    if link.level == "measures" and session.reason is None:
        fields["measures"] = _rounded(session.values, card.names, ".5g")
    return SessionRecord(
        format_version=version,
        id=secrets.token_hex(16),
        model_id=card.id,
        model_hash=card.hash,
        level="measures" if link.level == "measures" else "change",
        baseline=baseline.id,
        day=day.isoformat(),
        order=order,
        task=task,
        **fields,
    )


def _rounded(values: dict[str, float | None], names: list[str], spec: str) -> list[float | None]:
    return [None if values[name] is None else float(format(values[name], spec)) for name in names]
