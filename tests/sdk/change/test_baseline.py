import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from privsdk import Baseline, Extractor, PrivsdkError, measure
from privsdk._core import load_measures

from ..sounds import HELLO, RATE, hello_at, noise, vowel
from .voices import baseline_of, day, hello

FIXTURES = Path(__file__).parent / "fixtures"
SLOW_AND_FLAT = {"speech_rate": 0.7, "articulation_rate": 0.7, "pitch_spread": 0.4, "pitch_speed": 0.3}


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def usual(random):
    return [day(random) for _ in range(7)]


def test_it_fills_with_usable_sessions_and_then_never_moves(usual, random):
    baseline = Baseline()
    assert not baseline.add(measure(noise(2, 0.1), RATE))
    for count, session in enumerate(usual):
        assert (baseline.filled, baseline.ready) == (count, False)
        with pytest.raises(PrivsdkError, match=f"{count} of its 7"):
            baseline.compare(session)
        assert baseline.add(session)
    before = baseline.compare(hello())
    assert baseline.ready and not baseline.add(day(random, pitch=2))
    baseline.compare(day(random, pitch=2))
    assert baseline.compare(hello()).values == before.values


def test_a_change_has_its_name_and_direction_and_a_usual_day_has_none(usual, random):
    baseline = baseline_of(usual)
    change = baseline.compare(day(random, **SLOW_AND_FLAT))
    assert change.unusual and change.distance > 1 and not change.conditions_changed
    assert (
        change.values["speech_rate"] < -2
        and abs(change.values["pitch"]) < 3
        and change.values["jitter"] is None
    )
    assert sum(baseline.compare(day(random)).unusual for _ in range(100)) <= 5


def test_the_vector_is_the_values_through_an_orthonormal_basis(usual, random):
    changes = [baseline_of(usual).compare(day(random)) for _ in range(30)]
    values = np.array([[value or 0 for value in change.values.values()] for change in changes])
    vectors = np.array([change.vector for change in changes])
    assert vectors.shape == (30, 896) and vectors.dtype == np.float32
    assert vectors @ vectors.T == pytest.approx(values @ values.T, abs=1e-3)
    assert np.linalg.matrix_rank(vectors, 1e-3) <= load_measures().card.rank


def test_the_usual_voice_is_not_in_the_change():
    def change(**voice):
        random = np.random.default_rng(1)
        return baseline_of([day(random, **voice) for _ in range(7)]).compare(day(random, **voice)).vector

    assert change(pitch=2.2, speech_rate=0.6) == pytest.approx(change(), abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_one_bad_session_hardly_moves_it_and_order_not_at_all(seed):
    random = np.random.default_rng(seed)
    usual, probe = [day(random) for _ in range(6)], day(random, pitch=1.4)
    spoiled = [*usual, day(random, pitch=random.choice([0.3, 3]))]
    found = baseline_of(spoiled).compare(probe).values
    assert found["pitch"] == pytest.approx(baseline_of(usual).compare(probe).values["pitch"], rel=0.05)
    assert baseline_of(random.permutation(spoiled)).compare(probe).values == pytest.approx(found, abs=1e-3)


def test_identical_sessions_do_not_make_every_later_one_unusual(random):
    assert not baseline_of([hello()] * 7).compare(replace(day(random), seconds_speech=4.0)).unusual


def test_a_measure_that_the_baseline_lacks_has_no_change(usual):
    lacking = [replace(session, values=session.values | {"pause_length": None}) for session in usual[:5]]
    change = baseline_of([*lacking, *usual[5:]]).compare(hello())
    assert change.values["pause_length"] is None and np.isfinite([*change.vector, change.distance]).all()


def echoing(samples):
    response = noise(0.7, 1) * 1e-3 ** np.linspace(0, 1, int(0.7 * RATE))
    return np.convolve(samples, response[:6000] / 60)[: len(samples)]


@pytest.mark.parametrize(
    "alter",
    [
        lambda: (HELLO + noise(6, HELLO.std() / 3)[: len(HELLO)], RATE),
        lambda: (hello_at(8000), 8000),
        lambda: (HELLO.clip(-0.08, 0.08), RATE),
        lambda: (echoing(HELLO), RATE),
    ],
    ids=["noise", "narrow band", "clipping", "room"],
)
def test_another_room_or_phone_is_not_the_person(usual, alter):
    change = baseline_of(usual).compare(measure(*alter()))
    assert change.conditions_changed and not change.unusual


def test_a_changed_person_in_another_room_is_still_unusual(usual, random):
    session = replace(day(random, **SLOW_AND_FLAT), conditions=hello().conditions | {"snr": 8.0})
    change = baseline_of(usual).compare(session)
    assert change.conditions_changed and change.unusual


def test_a_rougher_vowel_is_unusual():
    def held(seed, rms):
        return measure(vowel(2, 118 + seed) + noise(2, rms, seed), RATE, task="vowel")

    baseline = baseline_of([held(seed, 0.004) for seed in range(4)])
    assert not baseline.compare(held(4, 0.004)).unusual
    assert baseline.compare(held(4, 0.03)).values["hnr"] < -3


@pytest.mark.parametrize("model", ["paper-1", "sealed-2"])
def test_it_takes_an_extractors_features(model, tmp_path):
    extractor = Extractor(model)
    sessions = [extractor.extract(HELLO[shift * 400 :], RATE) for shift in range(6)]
    baseline_of(sessions[:5]).save(tmp_path / "usual.json")
    baseline = Baseline.load(tmp_path / "usual.json")
    same = baseline.compare(sessions[5])
    assert same.vector.shape == (896,) and not same.unusual and same.values == {}
    moved = replace(sessions[5], vectors=sessions[5].vectors + 4 * sessions[5].vectors.std(axis=0))
    assert baseline.compare(moved).unusual
    # Adding the same to every session is another person's voiceprint, and leaves no trace.
    others = [replace(session, vectors=session.vectors + 0.5) for session in sessions]
    assert baseline_of(others[:5]).compare(others[5]).vector == pytest.approx(same.vector, abs=0.05)
    with pytest.raises(PrivsdkError, match="keep one for each"):
        baseline.compare(hello())


def test_it_is_saved_for_its_owner_alone_and_can_start_again(usual, tmp_path):
    path, baseline = tmp_path / "usual.json", Baseline()
    for session in usual:
        baseline.add(session)
        baseline.save(path)
        baseline = Baseline.load(path)
    assert baseline.compare(hello()).values == baseline_of(usual).compare(hello()).values
    assert path.stat().st_mode & 0o077 == 0 and path.stat().st_size < 5000
    before = baseline.id
    baseline.reset()
    assert (
        baseline.filled == 0 and baseline.id != before and baseline.add(measure(vowel(2), RATE, task="vowel"))
    )


def test_version_1_still_loads_and_gives_the_same_change():
    baseline = Baseline.load(FIXTURES / "baseline-1.json")
    expected = json.loads((FIXTURES / "baseline-1-change.json").read_text())
    assert baseline.compare(hello()).values == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "not JSON"),
        (lambda text: "[]", "not a baseline"),
        (lambda text: text.replace('"format_version":1', '"format_version":2'), "upgrade privsdk"),
        (lambda text: text.replace("measures-1", "measures-99"), "upgrade privsdk"),
        (lambda text: text.replace("null,", "", 1), "do not fit"),
        (lambda text: text.replace("null,", "NaN,", 1), "invalid"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, cause):
    (tmp_path / "usual.json").write_text(damage((FIXTURES / "baseline-1.json").read_text()))
    with pytest.raises(PrivsdkError, match=cause):
        Baseline.load(tmp_path / "usual.json")


def test_wrong_calls_are_named(usual):
    for sessions in (2, 101, 3.5):
        with pytest.raises(PrivsdkError, match="3 to 100"):
            Baseline(sessions)
    with pytest.raises(PrivsdkError, match=r"task speech.*task reading"):
        baseline_of(usual).compare(replace(hello(), task="reading"))
    with pytest.raises(PrivsdkError, match="no speech"):
        baseline_of(usual).compare(measure(noise(2, 0.1), RATE))
    with pytest.raises(PrivsdkError, match="cannot take a str"):
        Baseline().add("monday.wav")
