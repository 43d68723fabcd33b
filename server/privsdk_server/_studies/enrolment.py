"""Enrolling people, and giving them their arm, site and covariates."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from privsdk._core import PrivsdkError
from privsdk._protocol import Link
from privsdk._tables import twin_key
from privsdk_server._store.schema import participants, withdrawn_pseudonyms
from privsdk_server._store.trail import note
from privsdk_server._store.withdrawals import pseudonym_hash
from privsdk_server._studies.enrolment_table import GROUPS, EnrolmentTable
from privsdk_server._studies.links import enrol, enrolled_in, is_issued, issue_link, issued_link
from privsdk_server._studies.roles import Access, spelling
from privsdk_server._studies.study import Study, lock_study
from privsdk_server._studies.text import loose_key

ASSIGNED = "assigned"
# Arms are told apart as `privsdk analyse` does it, and sites as a coordinator's access does.
_KEYS = {"arm": loose_key, "site": spelling}


@dataclass(frozen=True)
class Change:
    """A table would replace or empty this value of someone who is enrolled."""

    pseudonym: str
    column: str
    before: str
    after: str | None

    def __str__(self) -> str:
        return f"{self.pseudonym}: {self.column} from {self.before} to {self.after or 'none'}"


def withdrawn_among(connection: sa.Connection, study: Study, pseudonyms: Iterable[str]) -> list[str]:
    enrolled = enrolled_in(connection, study)
    # Read after `enrolled`, so that someone who withdraws meanwhile is in at least one of the two.
    hashes = set(connection.scalars(sa.select(withdrawn_pseudonyms.c.hash).filter_by(study_id=study.id)))
    return [
        pseudonym
        for pseudonym in pseudonyms
        if pseudonym not in enrolled and pseudonym_hash(study.id, study.model_id, pseudonym) in hashes
    ]


def enrol_all(
    connection: sa.Connection, study: Study, pseudonyms: list[str], server: str, key: str | None = None
) -> dict[str, Link]:
    """Enrol what `parse_pseudonyms` returned, unless the study has or has had any of them in any spelling.

    Those who were enrolled with the same `key` get the same link again.
    """
    study = lock_study(connection, study)
    enrolled, links = enrolled_in(connection, study), {}
    if withdrawn := withdrawn_among(connection, study, pseudonyms):
        raise PrivsdkError(f"{withdrawn[0]} has withdrawn; if they ask to come back, take another pseudonym")
    taken = {twin_key(pseudonym): pseudonym for pseudonym in enrolled}
    for pseudonym in pseudonyms:
        if (twin := taken.get(twin_key(pseudonym))) is None:
            if study.closed_at:
                raise PrivsdkError("the study is closed; reopen it to enrol anyone")
            links[pseudonym] = issue_link(connection, study, enrol(connection, study, pseudonym), server, key)
        elif twin == pseudonym and (link := issued_link(connection, study, enrolled[twin], server, key)):
            links[pseudonym] = link
        else:
            hint = f" as {twin!r}, which differs only in letter case, alphabet or leading zeros"
            raise PrivsdkError(
                f"{pseudonym} is enrolled already{'' if twin == pseudonym else hint}; take another "
                "pseudonym, or give them a new link on their page or with `privsdk admin new-link`"
            )
    return links


def enrol_table(
    connection: sa.Connection, study: Study, table: EnrolmentTable, server: str, key: str | None = None
) -> dict[str, Link]:
    """Enrol those who are new, and give everyone their values. Those who have withdrawn are left out."""
    lock_study(connection, study)
    enrolled = enrolled_in(connection, study)
    if not study.access.may("manage") and (changes := changes_by(connection, study, table)):
        raise PrivsdkError(f"only an owner can change what is stored ({changes[0]}); nothing was done")
    withdrawn = set(withdrawn_among(connection, study, table.people))
    new = [
        pseudonym
        for pseudonym in table.people
        if pseudonym not in withdrawn
        and (pseudonym not in enrolled or is_issued(connection, enrolled[pseudonym], key))
    ]
    links = enrol_all(connection, study, new, server, key)
    for row, before, after in _assignments(connection, study, table):
        if changed := {name for name in before | after if before.get(name) != after.get(name)}:
            kinds = sorted({name if name in GROUPS else "covariates" for name in changed})
            verb = "changed" if changed & before.keys() else "set"
            note(connection, study.id, ASSIGNED, row.id, f"{verb} {', '.join(kinds)}")
        groups = {group: after.pop(group, None) for group in GROUPS}
        theirs = participants.update().filter_by(id=row.id, withdrawn_at=None)
        connection.execute(theirs.values(**groups, covariates=json.dumps(after)))
    return links


def changes_by(connection: sa.Connection, study: Study, table: EnrolmentTable) -> list[Change]:
    """Return the values that `enrol_table` would replace or empty. Filling an empty one loses nothing."""
    return [
        Change(row.pseudonym, column, value, after.get(column))
        for row, before, after in _assignments(connection, study, table)
        for column, value in before.items()
        if after.get(column) != value
    ]


def _check_access(access: Access, table: EnrolmentTable, enrolled: Sequence[sa.Row]) -> None:
    """Whether a table would change a value tells what that value is, so this comes before any comparison."""
    if access.blinded and (hidden := [name for name in table.columns if name != "site"]):
        raise PrivsdkError(
            f"you are blinded, so a table may hold only pseudonym and site; remove {hidden[0]}"
        )
    named = [(name, cells["site"]) for name, cells in table.people.items() if "site" in cells]
    stored = [(row.pseudonym, row.site) for row in enrolled if row.pseudonym in table.people]
    for pseudonym, site in (*named, *stored):
        if not access.covers(site):
            raise PrivsdkError(f"{pseudonym} is not at your site, {access.site}; remove that row")


def _assignments(
    connection: sa.Connection, study: Study, table: EnrolmentTable
) -> Iterator[tuple[sa.Row, dict[str, str], dict[str, str]]]:
    """Yield each enrolled person of `table`, with their values before and after."""
    rows = connection.execute(sa.select(participants).filter_by(study_id=study.id, withdrawn_at=None)).all()
    _check_access(study.access, table, rows)
    kept = [row for row in rows if row.pseudonym not in table.people]
    spellings = {
        group: {_KEYS[group](name): name for row in kept if (name := getattr(row, group))} for group in GROUPS
    }
    by_pseudonym = {row.pseudonym: row for row in rows}
    for row in (by_pseudonym[pseudonym] for pseudonym in table.people if pseudonym in by_pseudonym):
        groups = {group: name for group in GROUPS if (name := getattr(row, group))}
        before = groups | json.loads(row.covariates or "{}")
        after = {name: value for name, value in before.items() if name not in table.columns}
        after |= table.people[row.pseudonym]
        if study.access.site:
            after["site"] = row.site
        for group in after.keys() & GROUPS:
            after[group] = spellings[group].setdefault(_KEYS[group](after[group]), after[group])
        yield row, before, after
