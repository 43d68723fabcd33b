"""Studies of vectors: from windows of speech to vectors, their files, assessment and records."""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from privsdk._core.offering import offer

if TYPE_CHECKING:
    from privsdk._core.features import Format, format_of
    from privsdk._vectors.plan import Job, plan_run
else:
    __getattr__ = offer(__name__)
