"""Studies of vectors: from windows of speech to vectors, their files, assessment and records."""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from privsdk._core.offering import offer

if TYPE_CHECKING:
    from privsdk._vectors.plan import Format, Job, format_of, plan_run
else:
    __getattr__ = offer(__name__)
