"""What `privsdk analyse` finds in a table, or why it can find nothing, as lines, JSON and a report."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from privsdk._core import FileKind, PrivsdkError, atomic_write, count
from privsdk_server._results.analysis import plots
from privsdk_server._results.analysis.correlation import (
    MAX_GAP_DAYS,
    MIN_PAIRED_PEOPLE,
    Correlation,
    correlate,
)
from privsdk_server._results.analysis.reading import Trial, find_name, listed, read_trial
from privsdk_server._results.analysis.series import MIN_PEOPLE
from privsdk_server._results.analysis.slopes import Analysis, Arm, analyse, likely_control

TEMPLATES = Path(__file__).parent / "templates"
REPORT = FileKind("a report of an analysis", rb"\s*<!doctype html>.*<title>Change over time, by arm")


@dataclass(frozen=True)
class Findings:
    trial: Trial
    analysis: Analysis
    correlation: Correlation | None
    notes: list[str]

    def lines(self) -> Iterator[str]:
        trial, analysis = self.trial, self.analysis
        task = f" in {trial.task}" if trial.task else ""
        yield f"{trial.endpoint}{task}: change per week, with 95% intervals"
        for arm in analysis.arms:
            if arm.slope:
                size = f"{len(arm.people)} people, {count(arm.sessions, 'session')}"
                yield f"  {arm.name or 'everyone'}: {arm.slope.text}; {size}"
        for name, difference in analysis.differences.items():
            yield f"  {name} minus {analysis.control}: {difference.text}; p {difference.p_text}"
        if found := self.correlation:
            yield (
                f"Within-person correlation with {trial.against}: {found.r:+.2f} ({found.low:+.2f} to "
                f"{found.high:+.2f}); {found.people} people, {len(found.values)} pairs"
            )

    def document(self) -> dict[str, object]:
        analysis, found = self.analysis, self.correlation
        return {
            "format_version": 1,
            "endpoint": self.trial.endpoint,
            "task": self.trial.task,
            "control": analysis.control if analysis.differences else None,
            "people": sum(len(arm.people) for arm in analysis.fitted),
            "sessions": sum(arm.sessions for arm in analysis.fitted),
            "arms": [_arm_document(arm) | asdict(arm.slope) for arm in analysis.arms if arm.slope],
            "differences": [{"arm": name, **asdict(one)} for name, one in analysis.differences.items()],
            "against": found
            and {
                "column": self.trial.against,
                "correlation": found.r,
                "low": found.low,
                "high": found.high,
                "people": found.people,
                "pairs": len(found.values),
            },
            "notes": self.notes,
        }

    def write_report(self, path: Path) -> None:
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        page = environment.get_template("report.html").render(
            vars(self),
            course=plots.course_plot(self.analysis),
            slopes=plots.slopes_plot(self.analysis),
            pairs=self.correlation and plots.pairs_plot(self.correlation),
            max_gap_days=MAX_GAP_DAYS,
            min_people=MIN_PEOPLE,
            versions={
                "privsdk": version("privsdk"),
                "statsmodels": version("statsmodels"),
                "SciPy": version("scipy"),
            },
        )
        with atomic_write(path) as temporary:
            temporary.write_text(page, "utf-8")


def _arm_document(arm: Arm) -> dict[str, object]:
    return {
        "arm": arm.name or None,
        "people": len(arm.people),
        "sessions": arm.sessions,
        "people_with_new_baselines": arm.new_baselines,
        "people_without_slope": arm.without_slope,
        "median_weeks_followed": arm.median_weeks,
    }


def analyse_table(
    path: Path, endpoint: str, control: str | None = None, task: str | None = None, against: str | None = None
) -> Findings:
    trial = read_trial(path, endpoint, task, against)
    names = list(dict.fromkeys(filter(None, trial.arms)))
    chosen = likely_control(names) if control is None else find_name(control, names)
    if chosen is None:
        way_out = (
            f"give --control one of {listed(names)}" if names else "nobody has one, as in a blinded export"
        )
        raise PrivsdkError(f"{path}: there is no arm {control!r}; {way_out}")
    analysis = analyse(trial.series, trial.arms, chosen)
    _require_result(path, trial, analysis)
    correlation = correlate(trial.series, trial.scores) if trial.scores else None
    if trial.scores and not correlation:
        raise PrivsdkError(
            f"{path}: a correlation needs {MIN_PAIRED_PEOPLE} people in whom both {trial.against} and "
            f"{trial.endpoint} vary under one baseline, within {MAX_GAP_DAYS} days of each other; "
            "leave out --against"
        )
    return Findings(trial, analysis, correlation, [*trial.notes, *_notes(analysis)])


def _require_result(path: Path, trial: Trial, analysis: Analysis) -> None:
    small = [arm for arm in analysis.arms if len(arm.people) < MIN_PEOPLE]
    if not any(len(arm.people) for arm in analysis.arms):
        raise PrivsdkError(
            f"{path}: nobody has {trial.endpoint} on two dates under one baseline, so there is no slope; "
            "check the columns date and baseline"
        )
    if small and not analysis.differences:
        who = f"the arm {small[0].name!r}" if small[0].name else "the table"
        raise PrivsdkError(
            f"{path}: {who} has {count(len(small[0].people), 'participant')} with {trial.endpoint} on "
            f"two dates, and an interval needs {MIN_PEOPLE}; check the column arm, or wait for more sessions"
        )
    if not analysis.fitted:
        raise PrivsdkError(
            f"{path}: {trial.endpoint} never varies within a person; choose another --endpoint"
        )


def _notes(analysis: Analysis) -> Iterator[str]:
    if without := sum(arm.without_slope for arm in analysis.arms):
        yield f"left out {count(without, 'participant')} without values on two dates under one baseline"
    if renewed := sum(arm.new_baselines for arm in analysis.fitted):
        whom = count(renewed, "participant")
        yield f"the column baseline changes in {whom}, and no step from one baseline to the next is counted"
    for arm in analysis.arms:
        if not arm.slope:
            yield f"left out the arm {arm.name!r}, which has fewer than {MIN_PEOPLE} people with a slope"
    if len(analysis.arms) == 1:
        yield "everyone is in one group, so no arms are compared"
