"""The mixed model `value ~ 0 + baseline + arm:weeks + (0 + weeks | person)`, with robust intervals.

With a fixed intercept for each baseline, the model's likelihood depends on a person only through their own
line. So it is fitted, exactly, as a weighted regression of people's slopes on their arms, however many
sessions and baselines there are. `benchmarks/analysis.py` compares it with lme4, and simulates its intervals.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privsdk_server._results.analysis.series import (
    MIN_PEOPLE,
    Indices,
    Lines,
    Numbers,
    Series,
    fit_lines,
    means,
    with_interval,
)
from privsdk_server._studies.text import natural_key

_CONTROL = re.compile(
    r"\b(controls?|ctrl|placebo|sham|usual|standard|tau|wait(ing)? ?list|untreated|none|no treatment)\b"
)
_FILLER = re.compile(r"\b(care|of|as|treatment|only|alone|group|arm)\b")
# Of the slopes' variance between people over that of a typical person's estimate.
_LOG_RATIOS = np.linspace(-20, 30, 26)


@dataclass(frozen=True)
class Estimate:
    """A slope, or a difference of two, with its 95% interval."""

    per_week: float
    low: float
    high: float
    standard_error: float
    degrees_of_freedom: float
    p: float

    @property
    def text(self) -> str:
        return with_interval(self.per_week, self.low, self.high)

    @property
    def p_text(self) -> str:
        return "< 0.001" if self.p < 0.001 else f"= {self.p:.3f}"


@dataclass(frozen=True)
class Arm:
    name: str
    """Empty for people who have none."""
    slope: Estimate | None
    """None with fewer than `MIN_PEOPLE`."""
    people: Indices
    """Those with a slope, of whom the counts are."""
    sessions: int
    new_baselines: int
    """People with more than one baseline."""
    weeks_followed: Numbers
    without_slope: int

    @property
    def median_weeks(self) -> float:
        return float(np.median(self.weeks_followed))


@dataclass(frozen=True)
class Analysis:
    series: Series
    arms: list[Arm]
    control: str
    differences: dict[str, Estimate]
    """Each other arm's slope less the control's."""
    own_slopes: Numbers
    """By person, from their values alone."""
    predicted_slopes: Numbers
    """By person, drawn towards their arm's as far as their own is uncertain."""

    @property
    def fitted(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.slope]

    @property
    def longest_weeks(self) -> float:
        return float(max(arm.weeks_followed.max() for arm in self.fitted))


def likely_control(arms: Sequence[str]) -> str:
    """Return the arm that is named like a control, or else the first.

    Of `therapy + usual care` and `usual care`, it is the one whose name says least besides.
    """
    named = sorted(filter(None, set(arms)), key=natural_key)
    words = {arm: re.sub("[_-]", " ", arm.lower()) for arm in named}
    besides = {
        arm: len(re.findall(r"\w+", _FILLER.sub("", _CONTROL.sub("", text))))
        for arm, text in words.items()
        if _CONTROL.search(text)
    }
    return min(besides, key=besides.__getitem__, default=[*named, ""][0])


def analyse(series: Series, arms: Sequence[str], control: str) -> Analysis:
    """`arms` has each person's. People without one are left out, unless nobody has one."""
    names = sorted(set(filter(None, arms)) or {""}, key=lambda arm: (arm != control, natural_key(arm)))
    arm_of, lines = np.array(arms, object), fit_lines(series, len(arms))
    members = {name: np.flatnonzero((arm_of == name) & (lines.information > 0)) for name in names}
    enough = {name: people for name, people in members.items() if len(people) >= MIN_PEOPLE}
    varies = any(
        lines.slope[people].any() or lines.residual_squares[people].any() for people in enough.values()
    )
    slopes, predicted = _fit(lines, enough) if varies else ({}, lines.slope)

    sessions = np.bincount(series.person, series.sessions, len(arms))
    baselines = np.bincount(series.person[np.diff(series.baseline, prepend=-1) > 0], minlength=len(arms))
    followed = np.zeros(len(arms))
    np.maximum.at(followed, series.person, series.weeks)
    described = [
        Arm(
            name=name,
            slope=slopes.get(name),
            people=people,
            sessions=int(sessions[people].sum()),
            new_baselines=int((baselines[people] > 1).sum()),
            weeks_followed=followed[people],
            without_slope=int((arm_of == name).sum()) - len(people),
        )
        for name, people in members.items()
    ]
    others = [name for name in slopes if name != control and control in slopes]
    differences = {name: _difference(slopes[name], slopes[control]) for name in others}
    return Analysis(series, described, control, differences, lines.slope, predicted)


def _fit(lines: Lines, members: dict[str, Indices]) -> tuple[dict[str, Estimate], Numbers]:
    # statsmodels takes a second to import, which the server's other pages can spare.
    from statsmodels.regression.linear_model import WLS

    people = np.concatenate(list(members.values()))
    arm = np.repeat(np.arange(len(members)), list(map(len, members.values())))
    ratio = _variance_ratio(lines, people, arm)
    weights = 1 / (ratio + 1 / lines.information[people])
    # HC2 over people's slopes is the cluster-robust CR2 over their days. It assumes nothing about how days
    # are correlated, or that the arms vary alike.
    fit = WLS(lines.slope[people], np.eye(len(members))[arm], weights).fit(cov_type="HC2")
    predicted = lines.slope.copy()
    predicted[people] = fit.fittedvalues + ratio * weights * fit.resid
    variances = fit.cov_params().diagonal()
    return {
        name: _estimate(fit.params[index], variances[index], _freedom(weights[arm == index]))
        for index, name in enumerate(members)
    }, predicted


def _variance_ratio(lines: Lines, people: Indices, arm: Indices) -> float:
    """Return the variance of people's slopes over that of a day, by restricted maximum likelihood."""
    from scipy.optimize import minimize_scalar

    slopes, variances = lines.slope[people], 1 / lines.information[people]
    typical, within = np.median(variances), lines.residual_squares[people].sum()
    freedom = lines.residual_freedom[people].sum() + len(people) - (arm.max() + 1)

    def deviance(log_ratio: float) -> float:
        weights = 1 / (typical * math.exp(log_ratio) + variances)
        between = weights @ (slopes - (means(arm, weights * slopes) / means(arm, weights))[arm]) ** 2
        squares = max(within + between, np.finfo(float).tiny)
        return freedom * math.log(squares) - np.log(weights).sum() + np.log(np.bincount(arm, weights)).sum()

    rough, step = min(_LOG_RATIOS, key=deviance), _LOG_RATIOS[1] - _LOG_RATIOS[0]
    best = minimize_scalar(deviance, bounds=(rough - step, rough + step), method="bounded")
    return float(typical * math.exp(best.x))


def _freedom(weights: Numbers) -> float:
    """Return Bell and McCaffrey's degrees of freedom for a weighted mean: n - 1 if the weights are equal."""
    leverage = weights / weights.sum()
    odds = leverage / (1 - leverage)
    return max(1, float(1 / (odds**2 @ (1 - 2 * leverage) + (odds @ leverage) ** 2)))


def _difference(arm: Estimate, control: Estimate) -> Estimate:
    """With Welch and Satterthwaite's degrees of freedom."""
    variances = np.array([arm.standard_error, control.standard_error]) ** 2
    shares = variances / variances.sum() if variances.any() else np.full(2, 0.5)
    freedom = 1 / (shares**2 / [arm.degrees_of_freedom, control.degrees_of_freedom]).sum()
    return _estimate(arm.per_week - control.per_week, variances.sum(), freedom)


def _estimate(value: float, variance: float, freedom: float) -> Estimate:
    from scipy.special import stdtr, stdtrit

    error = math.sqrt(max(variance, 0))
    reach = stdtrit(freedom, 0.975) * error
    p = 2 * stdtr(freedom, -abs(value) / error) if error else value == 0
    return Estimate(*map(float, (value, value - reach, value + reach, error, freedom, p)))
