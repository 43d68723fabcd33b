"""Check `privsdk analyse` against R, and how often its 95% intervals hold the truth in simulated trials.

    python benchmarks/analysis.py [--trials N]

The first part needs R with lme4 (Debian's r-cran-lme4). It exits with 1 if the two disagree.
"""

import argparse
import io
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from privsdk._tables import write_table
from privsdk_server._results.analysis.correlation import correlate
from privsdk_server._results.analysis.course import course_of
from privsdk_server._results.analysis.series import Series
from privsdk_server._results.analysis.slopes import analyse

DAYS, BASELINE_SESSIONS = 180, 7
# In percent: the control's slope and the treatment's effect a week, and the spreads of slopes and of days.
CONTROL_SLOPE, EFFECT, SLOPE_SPREAD, DAY_SPREAD = 0.2, 0.5, 0.3, 4.0
_TOLERANCE = 1e-3

_IN_R = """
suppressMessages(library(lme4))
d <- read.csv(commandArgs(TRUE)[1])
d$weeks <- d$date / 7
d$line <- interaction(d$speaker, d$baseline, drop = TRUE)
d$treated <- d$weeks * (d$arm == "treatment")
fit <- lmer(value ~ 0 + line + weeks + treated + (0 + weeks | speaker), d)
# CR2 by its definition, from lme4's variances, once each baseline's mean is taken out.
ratio <- unname(getME(fit, "theta"))^2
parts <- lapply(split(d, d$speaker), function(p) {
  intercepts <- outer(p$line, unique(p$line), "==") + 0
  K <- qr.Q(qr(intercepts), complete = TRUE)[, -seq_len(ncol(intercepts)), drop = FALSE]
  X <- crossprod(K, cbind(p$weeks, p$treated))
  e <- crossprod(K, p$value) - X %*% tail(fixef(fit), 2)
  list(X = X, e = e, V = diag(nrow(X)) + ratio * tcrossprod(X[, 1]))
})
parts <- Filter(function(p) nrow(p$X) > 0, parts)
bread <- solve(Reduce(`+`, lapply(parts, function(p) crossprod(p$X, solve(p$V, p$X)))))
meat <- Reduce(`+`, lapply(parts, function(p) {
  D <- chol(p$V)
  B <- eigen(D %*% (p$V - p$X %*% bread %*% t(p$X)) %*% t(D), symmetric = TRUE)
  A <- t(D) %*% B$vectors %*% (t(B$vectors) / sqrt(B$values)) %*% D
  tcrossprod(crossprod(p$X, solve(p$V, A %*% p$e)))
}))
within <- cor(resid(lm(value ~ line, d)), resid(lm(score ~ line, d)))
robust <- sqrt((bread %*% meat %*% bread)[2, 2])
cat(sprintf("%.10f", c(fixef(fit)["treated"], robust, within, sqrt(vcov(fit)["treated", "treated"]))))
"""


@dataclass(frozen=True)
class Design:
    people: tuple[int, int] = (30, 30)
    """In the control and in the treatment."""
    every_days: int = 1
    correlation: float = 0
    """Of one day's value with the next."""
    new_phones: float = 0
    """The share of the treated who begin a new baseline."""
    drop_out: float = 0
    worse_leave: bool = False
    """Whether the odds of leaving double with each spread by which a person's slope is lower."""
    bad_week: float | None = None
    """People leave once a week's mean lies so far below their first week's, in percent."""
    treated_spread: float = 1
    """How many times more the treated people's slopes vary."""
    heavy_tails: bool = False


_ALL = Design(correlation=0.5, new_phones=0.25, drop_out=0.3)
DESIGNS = {
    "30 and 30 people, daily": Design(),
    "3 and 3 people": Design((3, 3)),
    "5 and 20, and the 20 vary three times as much": Design((5, 20), treated_spread=3),
    "20 and 5, and the 5 vary three times as much": Design((20, 5), treated_spread=3),
    "Weekly sessions": Design(every_days=7),
    "Days correlated at 0.5": Design(correlation=0.5),
    "Days correlated at 0.9": Design(correlation=0.9),
    "Heavy tails": Design(heavy_tails=True),
    "A quarter of one arm changes phones": Design(new_phones=0.25),
    "30% drop out": Design(drop_out=0.3),
    "About 30% drop out, mostly those who do worse": Design(drop_out=0.3, worse_leave=True),
    "Correlation of 0.5, new phones and drop-out": _ALL,
    "The same with 6 and 6 people": replace(_ALL, people=(6, 6)),
    "People leave after a bad week": Design(correlation=0.3, bad_week=5),
}


def simulate(design: Design, rng: np.random.Generator) -> tuple[Series, list[str]]:
    """Return changes from a baseline, as a study gets them: a new baseline starts again from 0."""
    treated = np.repeat([False, True], design.people)
    people, days = len(treated), np.arange(DAYS)
    slopes = CONTROL_SLOPE + EFFECT * treated
    slopes += SLOPE_SPREAD * np.where(treated, design.treated_spread, 1) * rng.normal(size=people)
    shocks = (
        rng.standard_t(3, (people, DAYS)) / 3**0.5 if design.heavy_tails else rng.normal(size=(people, DAYS))
    )
    shocks[:, 1:] *= np.sqrt(1 - design.correlation**2)
    values = slopes[:, None] * days / 7 + DAY_SPREAD * lfilter([1], [1, -design.correlation], shocks)

    odds = design.drop_out / (1 - design.drop_out)
    odds *= 2 ** ((CONTROL_SLOPE + EFFECT / 2 - slopes) / SLOPE_SPREAD * design.worse_leave)
    leaves = np.where(rng.random(people) < odds / (1 + odds), rng.integers(1, DAYS, people), DAYS)
    if design.bad_week:
        weekly = values[:, : DAYS // 7 * 7].reshape(people, -1, 7).mean(axis=2)
        is_bad = weekly < weekly[:, :1] - design.bad_week
        leaves = np.where(is_bad.any(axis=1), 7 * is_bad.argmax(axis=1) + 7, DAYS)
    changes = np.where(
        treated & (rng.random(people) < design.new_phones), rng.integers(30, 150, people), DAYS
    )
    done = (days < leaves[:, None]) & (days % design.every_days == 0) & (rng.random((people, DAYS)) < 0.85)
    baseline, change = days >= changes[:, None], np.full((people, DAYS), np.nan)
    for line in (done & ~baseline, done & baseline):
        filling = line & (line.cumsum(axis=1) <= BASELINE_SESSIONS)
        usual = (values * filling).sum(axis=1, keepdims=True) / BASELINE_SESSIONS
        change = np.where(line & ~filling, values - usual, change)
    person, day = np.indices(values.shape).reshape(2, -1)
    arms = ["treatment" if one else "control" for one in treated]
    return Series.of(person, baseline.ravel(), day, change.ravel()), arms


def compare_with_r() -> bool:
    print("| trial | difference a week | lme4 | standard error | CR2 in R | lme4's own | correlation | lm |")
    print("|---|---|---|---|---|---|---|---|")
    agrees = True
    for seed, (name, design) in enumerate(DESIGNS.items()):
        rng = np.random.default_rng(seed)
        series, arms = simulate(design, rng)
        score = series.value + 10 * rng.normal(size=len(series.value))
        columns = (
            series.person,
            series.baseline,
            series.day,
            series.value,
            score,
            np.array(arms)[series.person],
        )
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "trial.csv")
            header = ["speaker", "baseline", "date", "value", "score", "arm"]
            write_table(table, header, zip(*(column.tolist() for column in columns), strict=True))
            command = ["analyse", str(table), "--endpoint", "value", "--against", "score", "--json"]
            found = json.loads(_run(sys.executable, "-m", "privsdk", *command))
            *theirs, own_error = np.loadtxt(io.StringIO(_run("Rscript", "-e", _IN_R, str(table))))
        difference = found["differences"][0]
        ours = difference["per_week"], difference["standard_error"], found["against"]["correlation"]
        agrees &= np.allclose(ours, theirs, rtol=_TOLERANCE, atol=0)
        figures = ours[0], theirs[0], ours[1], theirs[1], own_error, ours[2], theirs[2]
        print(f"| {name} | {' | '.join(f'{figure:.5f}' for figure in figures)} |", flush=True)
    return agrees


def _run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else sys.exit(done.stderr)


def report_coverage(trials: int) -> None:
    print(f"\n| {trials} trials each | mean estimate of {EFFECT} | intervals that hold it | refused |")
    print("|---|---|---|---|")
    for seed, (name, design) in enumerate(DESIGNS.items()):
        rng = np.random.default_rng(100 + seed)
        results = (analyse(*simulate(design, rng), "control").differences for _ in range(trials))
        found = [result["treatment"] for result in results if result]
        mean, held = (
            np.mean([one.per_week for one in found]),
            np.mean([one.low < EFFECT < one.high for one in found]),
        )
        print(f"| {name} | {mean:.3f} | {held:.1%} | {trials - len(found)} |", flush=True)

    print("\n| a within-person correlation of 0.5 | mean estimate | intervals that hold it |\n|---|---|---|")
    for people, visits, correlation in ((30, 6, 0), (6, 6, 0), (30, 26, 0.8), (6, 26, 0.8)):
        rng, (person, visit) = (
            np.random.default_rng(people + visits),
            np.indices((people, visits)).reshape(2, -1),
        )
        figures = []
        for _ in range(trials):
            voice, rest = lfilter([1], [1, -correlation], rng.normal(size=(2, people, visits))).reshape(2, -1)
            both = (Series.of(person, 0 * person, 7 * visit, one) for one in (voice, voice + 3**0.5 * rest))
            pair = correlate(*both)
            assert pair
            figures.append((pair.r, pair.low < 0.5 < pair.high))
        mean, held = np.mean(figures, axis=0)
        print(f"| {people} people, {visits} visits correlated at {correlation} | {mean:.3f} | {held:.1%} |")


def report_courses(trials: int) -> None:
    """One person's 180 days, in own spreads."""
    days, rng = np.arange(DAYS), np.random.default_rng(0)
    shapes = {
        "No change": 0 * days,
        "A drift of four": days / 45,
        "Four in 60 days, then level": np.minimum(days / 15, 4),
    }
    print("\n| one person | days correlated at | intervals that hold it | no clear trend | levelled off |")
    print("|---|---|---|---|---|")
    for (name, shape), likeness in product(shapes.items(), (0, 0.5)):
        noise = lfilter([np.sqrt(1 - likeness**2)], [1, -likeness], rng.normal(size=(trials, DAYS)))
        found = [
            one for values in shape + noise if (one := course_of(Series.of(0 * days, 0 * days, days, values)))
        ]
        slope = np.polyfit(days / 7, shape, 1)[0]
        shares = np.mean(
            [
                (
                    abs(one.per_week - slope) < one.reach,
                    one.shape == "no clear trend",
                    one.shape == "levelled off",
                )
                for one in found
            ],
            axis=0,
        )
        print(f"| {name} | {likeness} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--no-r", action="store_true", help="Only simulate.")
    options = parser.parse_args()
    if not options.no_r and not shutil.which("Rscript"):
        sys.exit("Rscript is missing; install r-cran-lme4, or give --no-r")
    agrees = options.no_r or compare_with_r()
    if options.trials:
        report_coverage(options.trials)
        report_courses(options.trials // 4 + 1)
    if not agrees:
        sys.exit(f"privsdk and R differ by more than {_TOLERANCE:.1%}")


if __name__ == "__main__":
    main()
