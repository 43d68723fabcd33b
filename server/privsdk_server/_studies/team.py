"""Giving, changing and ending researchers' access to a study."""

from dataclasses import replace

import sqlalchemy as sa

from privsdk._core import PrivsdkError
from privsdk._tables import clean_name
from privsdk_server._store.decisions import end_grant
from privsdk_server._store.schema import members, participants, researchers
from privsdk_server._store.secrets import new_id
from privsdk_server._store.trail import note
from privsdk_server._studies.accounts import account_name, find_researcher
from privsdk_server._studies.errors import InvalidField
from privsdk_server._studies.roles import FULL, ROLES, Access
from privsdk_server._studies.study import Study, lock_study
from privsdk_server._studies.text import clean_label


def team_of(connection: sa.Connection, study: Study) -> dict[str, Access]:
    """By the account's name."""
    query = sa.select(researchers.c.name, *members.c["role", "site", "blinded"]).join(members)
    rows = connection.execute(query.where(members.c.study_id == study.id).order_by(researchers.c.name))
    return {row.name: Access(*row) for row in rows}


def sites_of(connection: sa.Connection, study: Study) -> list[str]:
    """One for each participant who has a site."""
    everyone = sa.select(participants.c.site).filter_by(study_id=study.id)
    return list(connection.scalars(everyone.where(participants.c.site.is_not(None))))


def parse_access(name: str, role: str, site: str | None, blinded: bool) -> Access:
    if (role := role.strip().lower()) not in ROLES:
        raise InvalidField("role", f"give one of {', '.join(ROLES)}")
    site = clean_label(site, "site") if site and clean_name(site) else None
    if site and role != "coordinator":
        raise InvalidField("site", "only a coordinator can be limited to one; leave it empty")
    return Access(account_name(name), role, site, blinded)


def share(connection: sa.Connection, study: Study, wanted: Access) -> None:
    """Replaces the access that they had."""
    study, researcher = _lock_as_owner(connection, study), find_researcher(connection, wanted.name)
    if wanted.site:
        # Those whom they enrol get this site, so it takes the study's spelling.
        wanted = replace(wanted, site=next(filter(wanted.covers, sites_of(connection, study)), wanted.site))
    before = team_of(connection, study).get(wanted.name)
    if before == wanted:
        return
    if study.access.blinded and not wanted.blinded and (before is None or before.blinded):
        raise PrivsdkError("you are blinded, so you can give only blinded access; ask an owner who is not")
    _end(connection, study, researcher)
    row = {"role": wanted.role, "site": wanted.site, "blinded": wanted.blinded, "grant_id": new_id()}
    connection.execute(members.insert().values(study_id=study.id, researcher_id=researcher, **row))
    _keep_an_owner(connection, study)
    note(connection, study.id, "shared", "", f"{wanted.name}: {wanted}{f'; was {before}' if before else ''}")


def unshare(connection: sa.Connection, study: Study, name: str) -> None:
    study, name = _lock_as_owner(connection, study), account_name(name)
    if _end(connection, study, find_researcher(connection, name)):
        _keep_an_owner(connection, study)
        note(connection, study.id, "took access away", "", name)


def _lock_as_owner(connection: sa.Connection, study: Study) -> Study:
    """Another owner may have changed this one's access while the request waited."""
    study = lock_study(connection, study)
    if study.access not in (FULL, team_of(connection, study).get(study.access.name)):
        raise PrivsdkError("your own access has just changed, so nothing was saved")
    return study


def _end(connection: sa.Connection, study: Study, researcher: str) -> bool:
    theirs = sa.select(members.c.grant_id).filter_by(study_id=study.id, researcher_id=researcher)
    if grant := connection.scalar(theirs):
        end_grant(connection, grant)
    return bool(grant)


def _keep_an_owner(connection: sa.Connection, study: Study) -> None:
    """The operator need not, and can always name another."""
    if study.access != FULL and not any(one.role == "owner" for one in team_of(connection, study).values()):
        raise PrivsdkError("the study would have no owner; make someone else an owner first")
