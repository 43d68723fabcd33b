"""The one place that chooses by the kind of study. All later code asks the `Results` that it returns."""

from privsdk_server._results.change.pending import summarising
from privsdk_server._results.change.results import NoisyChangeResults, SessionResults
from privsdk_server._results.interface import Results
from privsdk_server._results.vectors.results import VectorResults
from privsdk_server._store.database import Database
from privsdk_server._studies.models import Pinned
from privsdk_server._studies.study import Study

__all__ = ["results_of", "summarising"]


def results_of(database: Database, study: Study, model: Pinned) -> Results:
    of_change = SessionResults if study.epsilon is None else NoisyChangeResults
    return (of_change if study.follows_change else VectorResults)(database, study, model)
