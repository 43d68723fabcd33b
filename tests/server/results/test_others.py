"""The share of overheard speech that a phone leaves out as other people's."""

from privsdk_server._studies.days import today

from ..world import session


def overheard(percents, **fields):
    days = range(today() - len(percents), today())
    return [
        session(day, task=None, **fields) | {"others_percent": percent}
        for day, percent in zip(days, percents, strict=True)
    ]


def test_the_pages_show_a_share_that_rises_and_not_one_that_was_always_high(site):
    study, alice = site.add_study(level="change"), site.sign_in()
    steady, risen, moved = (site.enrol(study, name) for name in ("P1", "P2", "P3"))
    site.upload(steady, *overheard([60] * 9 + [70, 100, 60]))
    site.upload(moved, *overheard([0] * 12)[:7], *overheard([50] * 5, baseline="d" * 32))
    assert site.person(steady).summary.others.lately == 70
    assert "rose from" not in alice.get(f"/studies/{study.id}").text
    site.upload(risen, *reversed(overheard([10] * 7 + [None, 40, 60, 60, None, 70, 70])))
    assert alice.get(f"/studies/{study.id}").text.count("rose from 10% to 60%") == 1
    pages = [alice.get(f"/studies/{study.id}/participants/{one.participant}").text for one in (steady, risen)]
    assert ["no longer knows it" in page for page in pages] == [False, True]
    assert "70% of overheard speech is left out; at first 60%" in pages[0]
