"""From measurements, their controls and the thresholds to verdicts."""

from collections.abc import Mapping

from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.evaluation.figures import FIGURES, Figure
from privsdk_export.evaluation.result import FeatureSet, Measurement, Verdict


def judge(figure: Figure, estimate: Estimate | None, threshold: float | None) -> Verdict:
    if estimate is None:
        return "not measured"
    if threshold is None:
        return "no threshold"
    met = {figure.meets(end, threshold) for end in estimate.interval or ()}
    return "inconclusive" if len(met) != 1 else "pass" if True in met else "miss"


def overall(verdicts: list[Verdict]) -> Verdict:
    """Return the worst of the verdicts on figures that have a threshold."""
    order: tuple[Verdict, ...] = ("miss", "not measured", "inconclusive", "pass")
    return next((verdict for verdict in order if verdict in verdicts), "no threshold")


def control_failure(
    figure: Figure, log_mel: Measurement, random: Measurement, *, leaks: bool = False
) -> str | None:
    """Say why an attack cannot be trusted, if it cannot. One that shows `leaks` is strong enough."""
    if figure.controls is None:
        return None
    if log_mel.estimate is None or random.estimate is None:
        return "Its controls could not be measured."
    if not leaks and figure.meets(log_mel.estimate.value, figure.controls.works):
        reached = figure.format(log_mel.estimate.value)
        return f"The attack is too weak on this data: it only reached {reached} on plain log-mel."
    # Random vectors keep the real lengths, so they may show what length shows, within the same margin.
    margin = figure.controls.fails - figure.controls.chance
    limits = [figure.controls.fails, *([] if random.length_alone is None else [random.length_alone + margin])]
    ends = random.estimate.interval or (random.estimate.value,)
    if not any(figure.meets(end, limit) for end in ends for limit in limits):
        reached = figure.format(random.estimate.value)
        return f"The attack finds what is not there: it reached {reached} on random vectors."
    return None


def with_verdicts(
    features: FeatureSet, log_mel: FeatureSet, random: FeatureSet, thresholds: Mapping[str, float]
) -> FeatureSet:
    """Judge each figure. One whose controls failed loses its value, except in the controls themselves."""
    judged = {}
    for name, measurement in features.measurements.items():
        figure, threshold = FIGURES[name], None if features.kind == "control" else thresholds.get(name)
        leaks = judge(figure, measurement.estimate, threshold) == "miss"
        failure = control_failure(figure, log_mel.measurements[name], random.measurements[name], leaks=leaks)
        if failure and measurement.estimate and features.kind != "control":
            measurement = Measurement(name=name, note=failure)
        judged[name] = measurement.model_copy(
            update={"verdict": judge(figure, measurement.estimate, threshold)}
        )
    trusted = judged["speaker_eer_1"].estimate is not None
    return features.model_copy(update={"measurements": judged, "curves": features.curves if trusted else []})
