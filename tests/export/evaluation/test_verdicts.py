import pytest

from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.evaluation.figures import FIGURES
from privsdk_export.evaluation.result import FeatureSet, Measurement
from privsdk_export.evaluation.verdicts import control_failure, judge, overall, with_verdicts


@pytest.mark.parametrize(
    ("name", "interval", "verdict"),
    [
        ("speaker_eer_1", (0.4, 0.5), "pass"),
        ("speaker_eer_1", (0.39, 0.5), "inconclusive"),
        ("speaker_eer_1", (0.2, 0.39), "miss"),
        ("speaker_eer_1", None, "inconclusive"),
        ("digits", (0.2, 0.4), "pass"),
        ("digits", (0.41, 0.5), "miss"),
    ],
)
def test_a_verdict_needs_the_whole_interval(name, interval, verdict):
    assert judge(FIGURES[name], Estimate(value=0.4, interval=interval), 0.4) == verdict


def test_the_worst_verdict_counts():
    assert overall(["pass", "inconclusive", "miss", "not measured"]) == "miss"
    assert overall(["pass", "not measured"]) == "not measured"
    assert overall([]) == "no threshold"


def linked(eer, kind="control", **details):
    estimate = None if eer is None else Estimate(value=eer, interval=(eer - 0.02, eer + 0.02))
    measurement = Measurement(name="speaker_eer_1", estimate=estimate, **details)
    return FeatureSet(name="any", kind=kind, identity="", measurements={"speaker_eer_1": measurement})


@pytest.mark.parametrize(
    ("log_mel", "random", "verdict", "reason"),
    [
        (linked(0.05), linked(0.49), "pass", ""),
        (linked(0.45), linked(0.49), "not measured", "too weak"),
        (linked(None), linked(0.49), "not measured", "could not be measured"),
        (linked(0.05), linked(0.3), "not measured", "what is not there"),
        (linked(0.05), linked(0.3, length_alone=0.31), "pass", ""),
        (linked(0.05), linked(0.2, length_alone=0.31), "not measured", "what is not there"),
    ],
)
def test_a_figure_whose_control_fails_is_not_measured(log_mel, random, verdict, reason):
    judged = with_verdicts(linked(0.48, "model"), log_mel, random, {"speaker_eer_1": 0.4})
    (found,) = judged.measurements.values()
    assert (found.verdict, found.estimate is None) == (verdict, verdict == "not measured")
    assert reason in found.note


@pytest.mark.parametrize(("random", "verdict"), [(0.49, "miss"), (0.3, "not measured")])
def test_a_weak_attack_can_still_prove_a_leak(random, verdict):
    judged = with_verdicts(linked(0.35, "model"), linked(0.33), linked(random), {"speaker_eer_1": 0.4})
    assert judged.measurements["speaker_eer_1"].verdict == verdict


@pytest.mark.parametrize(("on_log_mel", "trusted"), [(0.82, False), (0.2, True)])
def test_a_recogniser_that_gets_most_plain_words_wrong_is_not_trusted(on_log_mel, trusted):
    log_mel, random = (
        Measurement(name="any", estimate=Estimate(value=each, interval=None)) for each in (on_log_mel, 1)
    )
    assert (control_failure(FIGURES["word_error_rate"], log_mel, random) is None) == trusted
