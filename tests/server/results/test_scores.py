import time

import numpy as np
import pytest

from privsdk._core.card import Card
from privsdk._core.model import Model
from privsdk_server._results.vectors.scores import noisy_score, read_cohort, read_scores

from ..world import DAY, MODEL, record, speech

MONDAY = 20_003
DAYS = range(MONDAY, MONDAY + 21)


def person_with(site, study, *batch, enrolled=MONDAY - 30, pseudonym="P001"):
    link = site.enrol(study, pseudonym)
    assert site.upload(link, *batch).status_code == 200
    site.backdate(link, enrolled_at=time.time() / DAY - enrolled - 0.5)
    return site.person(link)


def trend_of(site, study, *batch, **options):
    person = person_with(site, study, *batch, **options)
    with site.database.read() as connection:
        return read_scores(connection, MODEL, person, DAYS)


def missing(trend):
    return sorted(day - MONDAY for day, state in trend.states.items() if state == "missing")


def test_days_are_scored_without_speech_or_missing(site):
    long, short = speech(80, high=0.9), speech(20, high=0.1)
    batch = [record(vectors, day=MONDAY + 16) for vectors in (long, short, speech(0))]
    batch += [record(speech(0), day=MONDAY + 18), record(day=MONDAY + 400), record(day=MONDAY - 1)]
    batch += [record(speech(0), day=MONDAY + 19) | {"reason": why} for why in ("no signal", "too short")]
    trend = trend_of(site, site.add_study(), *batch, enrolled=MONDAY + 14)
    assert trend.scores == {
        MONDAY + 16: pytest.approx(0.8 * MODEL.score(long) + 0.2 * MODEL.score(short), abs=1e-6)
    }
    assert (trend.states[MONDAY + 18], trend.reasons[MONDAY + 18]) == ("unscored", "no speech")
    assert missing(trend) == [15, 17] and trend.days_by_reason == {"no speech": 1, "muted microphone": 1}
    assert trend.future_records == 1


def test_a_long_period_covers_its_days_and_is_not_missing_before_it_ends(sqlite_site):
    # Periods of seven days are counted from 1970, so they start on Thursdays.
    study = sqlite_site.add_study(epsilon=1, budget=50, period_hours=168)
    trend = trend_of(
        sqlite_site, study, *(record(epsilon=1, hours=168, day=MONDAY + day) for day in (-4, 10))
    )
    assert missing(trend) == list(range(3, 10))
    assert trend.scores == {} and trend.weeks == []


def test_no_day_is_missing_once_the_budget_is_spent(site):
    trend = trend_of(
        site, site.add_study(epsilon=1, budget=3), *(record(epsilon=1, day=MONDAY + day) for day in (0, 6, 7))
    )
    assert missing(trend) == [1, 2, 3, 4, 5]
    assert [week.records for week in trend.weeks] == [2]


def test_a_week_with_noise_is_the_same_in_every_range_and_the_cohort_has_a_mean(sqlite_site):
    study = sqlite_site.add_study(epsilon=1, budget=90)
    people = [
        person_with(sqlite_site, study, *(record(epsilon=1, day=day) for day in DAYS), pseudonym=name)
        for name in ("P1", "P2")
    ]
    with sqlite_site.database.read() as connection:
        whole, cut = (read_scores(connection, MODEL, people[0], days).weeks for days in (DAYS, DAYS[12:]))
        cohort = read_cohort(connection, study, MODEL, people, DAYS[12:]).weeks
    assert cut == whole[1:] and [week.records for week in cut] == [7, 7]
    assert [(week.first_day, week.records) for week in cohort] == [(MONDAY + 7, 14), (MONDAY + 14, 14)]


class LinearHead(Model):
    def score(self, vectors):
        return float(1 / (1 + np.exp(-np.mean(vectors, axis=0)[:2] @ [2, -1])))


@pytest.mark.parametrize("records", [1, 7])
def test_the_band_covers_the_true_score_95_times_in_100(records):
    sealing = MODEL.card.sealing.model_copy(update={"rank": 2, "basis": np.eye(2, 896)})
    model = LinearHead(Card.model_copy(MODEL.card, update={"sealing": sealing}), MODEL.folder, b"", b"")
    rng, truth, deviation = np.random.default_rng(0), np.array([0.3, -0.2]), 1.5
    true_score, covered = model.score(truth[None] @ sealing.basis), []
    for _ in range(1500):
        values = truth + rng.laplace(scale=deviation / 2**0.5, size=(records, 2))
        _, low, high = noisy_score(model, values, np.full(records, deviation))
        covered.append(low <= true_score <= high)
    assert 0.935 < np.mean(covered) < 0.98
