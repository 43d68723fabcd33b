"""Studies of change: one person's named measures, their baseline, lasting change and its records."""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from privsdk._core.offering import offer

if TYPE_CHECKING:
    from privsdk._change.chart import Chart, Point, Scale, draw_chart
    from privsdk._change.episodes import QUIET_DAYS, Episode, Spell, find_episodes
    from privsdk._change.student import student_t
else:
    __getattr__ = offer(__name__)
