"""Attackers that decide whether two sets of recordings come from one speaker."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array
from sklearn.preprocessing import normalize

from privsdk_export.evaluation.attackers.plda import fit_plda, likelihood_ratios
from privsdk_export.evaluation.attackers.pooling import Views
from privsdk_export.evaluation.attackers.rounds import People, Round, plan_rounds
from privsdk_export.evaluation.verification import Trials, join

LENGTH = "length"
NETWORK = "a TDNN"
LENGTH_ALONE = "length alone"
_MOST_PROBES = 10


@dataclass(frozen=True)
class _Space:
    """The scored recordings as one attacker sees them. It uses the cosine unless it has `between`."""

    points: np.ndarray
    between: np.ndarray | None = None


@dataclass(frozen=True)
class _Side:
    """Sets of `size` recordings of one speaker each, as a matrix that averages them."""

    average: csr_array
    speaker: np.ndarray
    size: int


class Linker:
    """Every linkage attacker, trained. Rows of a view that hold NaN are left out of its training."""

    def __init__(self, views: Views, people: People, vector_counts: np.ndarray) -> None:
        self._people = people
        self._reliability = np.sqrt(1 + vector_counts)
        self._rounds = [
            (suffix, np.flatnonzero(round_.scored), dict(_fit_spaces(views, people, round_)))
            for suffix, rounds in plan_rounds(people).items()
            for round_ in rounds
        ]

    def trials(self, among: np.ndarray, enrol: int, probe: int, draws: int) -> dict[str, Trials]:
        """Return each attacker's trials between sets of `enrol` and `probe` recordings, drawn afresh."""
        random = np.random.default_rng([enrol, probe])
        found = defaultdict(list)
        for suffix, rows, spaces in self._rounds:
            for stratum in np.unique(self._people.stratum[rows[among[rows]]]):
                chosen = among[rows] & (self._people.stratum[rows] == stratum)
                for _ in range(draws):
                    if sides := self._draw(rows, chosen, enrol, probe, random):
                        pairs = np.meshgrid(sides[0].speaker, sides[1].speaker, indexing="ij")
                        for name, scores in _score(spaces, *sides).items():
                            found[name + suffix].append(Trials(scores.ravel(), *map(np.ravel, pairs)))
        return {name: join(parts) for name, parts in found.items()}

    def _draw(
        self, rows: np.ndarray, chosen: np.ndarray, enrol: int, probe: int, random: np.random.Generator
    ) -> tuple[_Side, _Side] | None:
        speakers = self._people.speaker[rows]
        enrolled, probes = [], []
        for speaker in np.unique(speakers[chosen]):
            own = random.permutation(np.flatnonzero(chosen & (speakers == speaker)))
            if (count := min((len(own) - enrol) // probe, _MOST_PROBES)) > 0:
                enrolled.append(own[:enrol])
                probes += list(own[enrol : enrol + count * probe].reshape(count, probe))
        if len(enrolled) < 2:
            return None
        return self._side(rows, np.array(enrolled)), self._side(rows, np.array(probes))

    def _side(self, rows: np.ndarray, sets: np.ndarray) -> _Side:
        weights = normalize(self._reliability[rows[sets]], "l1")
        places = np.repeat(np.arange(len(sets)), sets.shape[1]), sets.ravel()
        average = coo_array((weights.ravel(), places), (len(sets), len(rows))).tocsr()
        return _Side(average, self._people.speaker[rows[sets[:, 0]]], sets.shape[1])


def _fit_spaces(views: Views, people: People, round_: Round) -> Iterator[tuple[str, _Space]]:
    for name, view in views.items():
        known = round_.known & np.isfinite(view).all(axis=1)
        if known.sum() < 2:
            continue
        # Corpus and sex are equal on both sides of a trial, so they would only distract.
        centred = view - view[known].mean(axis=0)
        for stratum in np.unique(people.stratum[known]):
            members = people.stratum == stratum
            if len(np.unique(people.speaker[members & known])) >= 4:
                centred[members] -= centred[members & known].mean(axis=0)
        plda = fit_plda(centred[known], people.speaker[known])
        projected = centred[round_.scored] @ plda.projection
        if name == LENGTH:
            yield LENGTH_ALONE, _Space(projected, plda.between)
            continue
        yield f"PLDA on {name}", _Space(projected, plda.between)
        yield f"cosine on {name}", _Space(centred[round_.scored])
        yield f"LDA and cosine on {name}", _Space(projected * np.sqrt(plda.between / (1 + plda.between)))


def _score(spaces: dict[str, _Space], enrolled: _Side, probes: _Side) -> dict[str, np.ndarray]:
    scores = {}
    for name, space in spaces.items():
        left, right = enrolled.average @ space.points, probes.average @ space.points
        if space.between is None:
            scores[name] = _unit(left) @ _unit(right).T
        else:
            scores[name] = likelihood_ratios(space.between, left, enrolled.size, right, probes.size)
    ratios = {name: found for name, found in scores.items() if name.startswith("PLDA")}
    if len(ratios) > 1:
        scores["fused PLDA"] = ratios["fused PLDA"] = np.mean(list(ratios.values()), axis=0)
    if LENGTH_ALONE in scores:
        scores |= {f"{name} with length": found + scores[LENGTH_ALONE] for name, found in ratios.items()}
    return scores


def _unit(points: np.ndarray) -> np.ndarray:
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
