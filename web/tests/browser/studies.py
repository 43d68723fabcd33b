from privsdk_server._studies.links import replace_link
from privsdk_server._studies.study import find_study
from privsdk_server._studies.tasks import parse_tasks

READING = {"kind": "reading", "seconds": 5}


def add_study(site, *tasks, **settings):
    usual = {"level": "change", "baseline_sessions": 3, "contact": "The study desk, 555 0100"}
    return site.add_study(**usual | settings, tasks=parse_tasks(tasks or [READING]))


def renew(site, study, link):
    with site.database.write() as connection:
        study = find_study(connection, study.id, None)
        return replace_link(connection, study, link.participant, site.url)
