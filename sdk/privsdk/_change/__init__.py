"""Studies of change: one person's named measures, their baseline, lasting change and its records."""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from privsdk._core.offering import offer

if TYPE_CHECKING:
    from privsdk._change.chart import Axis, Chart, Point, draw_chart
    from privsdk._change.episodes import QUIET_DAYS, Episode, find_episodes
    from privsdk._change.likeness import MIN_GAP_DAYS, CohortLikeness
    from privsdk._change.student import student_t
    from privsdk._change.trend import BUDGET_DAYS, FALSE_FLAG_BUDGET, MAX_BUDGET, MIN_BUDGET
    from privsdk._change.wording import Outlook, in_words
else:
    __getattr__ = offer(__name__)
