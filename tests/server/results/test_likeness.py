"""Weekly sessions that resemble each other, which only a study's people together can tell."""

import numpy as np
import pytest
import sqlalchemy as sa

from privsdk import Trend
from privsdk._change import FALSE_FLAG_BUDGET
from privsdk._core import load_measures
from privsdk_server._results.change import likeness
from privsdk_server._store.backups import back_up, restore
from privsdk_server._store.schema import checkpoints, session_records
from privsdk_server._studies.days import today
from privsdk_server._studies.tasks import parse_tasks

from ..world import Site, session

WEEKS = 18
DAYS = range(-7 * WEEKS, 0, 7)
CARD = load_measures().card


def add_study(site, every_days=7):
    return site.add_study(level="change", tasks=parse_tasks([{"kind": "reading", "every_days": every_days}]))


def changes(seed, alike, step=0):
    """From a baseline of seven weeks. Four measures step for the last five."""
    task, random = CARD.task("reading"), np.random.default_rng(seed)
    values = random.multivariate_normal([0] * len(CARD.names), task.correlation, 7 + WEEKS, method="cholesky")
    for week in range(1, len(values)):
        values[week] = alike * values[week - 1] + np.sqrt(1 - alike**2) * values[week]
    places = [CARD.names.index(name) for name in task.measures]
    values[-5:, random.choice(places, 4, False)] += step
    found = values[7:] - values[:7].mean(axis=0)
    return np.where(np.isin(CARD.names, task.measures), found, None).tolist()


def weeks(*how):
    return [session(today() + day, change=row) for day, row in zip(DAYS, changes(*how), strict=True)]


def enrol(site, study, name, *sessions):
    link = site.enrol(study, f"P{name}")
    site.backdate(link, enrolled_at=7 * WEEKS + 1)
    site.upload(link, *sessions).raise_for_status()
    return link


def judged(site, link):
    site.person(link)
    rows = sorted(
        (row.day, row) for row in site.rows(session_records) if row.participant_id == link.participant
    )
    return [row.likeness for _, row in rows], [row.lasting for _, row in rows]


def flagged(site, links):
    return np.mean([bool(site.person(link).summary.flags) for link in links])


@pytest.mark.parametrize("due_every", [7, 1])
def test_weeks_that_resemble_each_other_keep_to_the_budget(sqlite_site, due_every):
    site, study = sqlite_site, add_study(sqlite_site, due_every)
    links = [enrol(site, study, seed, *weeks(seed, 0.3)) for seed in range(30)]
    assert flagged(site, links) <= FALSE_FLAG_BUDGET
    assert judged(site, links[0])[0][4:] == pytest.approx([0.3] * (WEEKS - 4), abs=0.11)
    alone = (Trend(tasks=1).follow(CARD.names, changes(seed, 0.3), False, DAYS) for seed in range(30))
    assert np.mean(list(map(any, alone))) > FALSE_FLAG_BUDGET


def test_a_step_is_still_found_where_weeks_are_hardly_alike(sqlite_site):
    site, study = sqlite_site, add_study(sqlite_site)
    links = [enrol(site, study, seed, *weeks(seed, 0.05, 2 * (seed < 15))) for seed in range(40)]
    alone, cautious = (
        np.mean(
            [
                any(Trend(tasks=1).follow(CARD.names, changes(seed, 0.05, 2), False, DAYS, _likeness=assumed))
                for seed in range(15)
            ]
        )
        for assumed in (0, 0.3)
    )
    assert flagged(site, links[:15]) >= alone - 0.1 > cautious


@pytest.mark.parametrize("due_every", [7, 1])
def test_sessions_that_come_week_by_week_give_what_they_give_at_once(sqlite_site, due_every):
    site, people = sqlite_site, [weeks(seed, 0.2, 3) for seed in range(5)]
    whole, gradual = add_study(site, due_every), add_study(site, due_every)
    at_once = [enrol(site, whole, name, *sessions) for name, sessions in enumerate(people)]
    links = [enrol(site, gradual, name, *sessions[:13]) for name, sessions in enumerate(people)]
    for week in range(13, WEEKS):
        for place in np.random.default_rng(week).permutation(len(links)):
            site.person(links[place])
            site.upload(links[place], people[place][week])
    found = [judged(site, link) for link in links]
    assert found == [judged(site, link) for link in at_once]
    assert len(set(found[0][0])) > 1 and any(lasting[-1] != "{}" for _, lasting in found)


def test_no_upload_withdrawal_or_restore_moves_what_was_judged(site, new_location, engine, tmp_path):
    study, sessions = add_study(site), weeks(0, 0, 2.5)[1:]
    link, *others = [enrol(site, study, 0, *sessions)] + [
        enrol(site, study, n, *weeks(n, 0)) for n in range(1, 5)
    ]
    alike, lasting = judged(site, link)
    assert alike[-1] <= 0.1 and lasting[-1] != "{}"
    for seed in range(5, 10):
        enrol(site, study, seed, *weeks(seed, 0.9))
    site.adopt()
    site.withdraw(others[0]).raise_for_status()
    back_up(site.database, tmp_path / "backup")
    restore(tmp_path / "backup", location := new_location(engine), site.withdrawals)
    with Site(location, site.withdrawals) as restored:
        # An unusable session that comes late has all the others judged again.
        restored.upload(link, session(today() - 7 * WEEKS, reason="no speech")).raise_for_status()
        assert not [row for row in restored.rows(checkpoints) if row.participant_id == link.participant]
        assert judged(restored, link) == ([None, *alike], [None, *lasting])
        restored.upload(link, session(today()))
        assert judged(restored, link)[0][-1] >= 0.25


def test_too_few_people_leave_nothing_in_each_others_sessions(sqlite_site):
    site, study = sqlite_site, add_study(sqlite_site)
    links = [enrol(site, study, seed, *weeks(seed, 0)) for seed in range(4)]
    site.upload(links[0], *(one | {"baseline": "c" * 32} for one in weeks(4, 0)))
    enrol(site, add_study(site), 5, *weeks(5, 0))
    assert set(judged(site, links[1])[0]) == {0.3}


@pytest.mark.parametrize("every_days", [1, 2])
def test_closer_sessions_read_nobody_elses_even_after_a_holiday(sqlite_site, monkeypatch, every_days):
    monkeypatch.delattr(likeness, "_read_cohort")
    sessions = (session(today() - ago) for ago in range(0, 60, every_days) if not 20 < ago < 40)
    alike, lasting = judged(sqlite_site, enrol(sqlite_site, add_study(sqlite_site, every_days), 0, *sessions))
    assert set(alike) == {None} and None not in lasting


def test_an_upgrade_has_only_weekly_tasks_judged_again(site):
    daily = [session(today() - ago) for ago in range(WEEKS)]
    links = enrol(site, add_study(site, 1), 0, *daily), enrol(site, add_study(site), 0, *weeks(0, 0))
    for link in links:
        site.person(link)
    with site.database.write() as connection:
        connection.execute(session_records.update().values(lasting='{"pitch": 1}'))
        connection.execute(sa.text("ALTER TABLE session_records DROP COLUMN likeness"))
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '5'"))
    site.database.migrate()
    assert [judged(site, link) for link in links] == [
        ([None] * WEEKS, ['{"pitch": 1}'] * WEEKS),
        ([0.3] * WEEKS, ["{}"] * WEEKS),
    ]
