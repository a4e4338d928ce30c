"""Weights on some candidates, measured against all of them by the equivalence theorem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxdoe.core.criteria import Criterion
from jaxdoe.core.information import weighted
from jaxdoe.core.numerics import LEVEL
from jaxdoe.core.relaxation import tangent
from jaxdoe.problem.criteria import Objective, Watchlist
from jaxdoe.problem.problem import Problem
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values, assigned, fetched, positions, ranked

_tangent = compiled(tangent)


@dataclass(frozen=True, eq=False)
class Measure:
    """Weights on `rows`, with M⁻¹ = basis · basisᵀ, and every candidate's sensitivity to them.

    `loss` is such that 0.01 is 1% of efficiency, and no weights have a loss below `floor`.
    """

    rows: np.ndarray
    weights: np.ndarray
    basis: np.ndarray
    criterion: Criterion
    loss: float
    floor: float
    scores: Values

    @property
    def gap(self) -> float:
        return max(self.loss - self.floor, 0.0)


@dataclass(frozen=True, eq=False)
class Relaxation:
    """Weights w ≤ `caps` that sum to 1, with information baseᵀbase + n Σ wᵢfᵢfᵢᵀ."""

    objective: Objective
    caps: np.ndarray

    @property
    def problem(self) -> Problem:
        return self.objective.problem

    @property
    def n(self) -> int:
        return self.problem.n

    @cached_property
    def watchlist(self) -> Watchlist:
        return Watchlist(self.objective)

    @cached_property
    def spent(self) -> np.ndarray:
        """The rows that can have no weight."""
        return np.flatnonzero(self.caps == 0)

    def runs(self, rows: np.ndarray) -> np.ndarray:
        """The candidates' terms, scaled so that their weighted information is the design's."""
        return self.problem.candidates.terms_of(rows) * np.sqrt(self.n)

    def measure(self, rows: np.ndarray, weights: np.ndarray, softness: float) -> Measure | None:
        """None if the weights are singular."""
        basis = self.problem.basis(weighted(self.runs(rows), np.sqrt(weights)))
        if basis is None:
            return None
        criterion, loss = self.watchlist.at(basis)
        loss /= self.objective.degree
        scores, slack = self.dual(criterion, basis, softness)
        return Measure(rows, weights, basis, criterion, loss, loss - slack, scores)

    def dual(
        self, criterion: Criterion, basis: np.ndarray, softness: float
    ) -> tuple[Values, float]:
        """Each candidate's sensitivity at M⁻¹ = basis · basisᵀ, and how far the loss can fall."""
        slope, shortfall = map(np.asarray, _tangent(criterion, basis, softness))
        spectrum, vectors = np.linalg.eigh(slope)
        probe = basis @ (vectors * np.sqrt(spectrum.clip(0))[..., None, :])
        draws = len(probe) if probe.ndim > 2 else 1
        scores = self.problem.candidates.scores(probe * np.sqrt(self.n / draws))
        scores = assigned(scores, self.spent, -np.inf)
        known = ((self.problem.base @ probe) ** 2).sum() / draws
        return scores, float(shortfall + np.log(known + best_mixture(scores, self.caps, self.n)))


def best_mixture(scores: Values, caps: np.ndarray, n: int) -> float:
    """The largest Σ wᵢ · scoresᵢ for weights that sum to 1, under caps of 0 or at least 1/n."""
    if caps[int(scores.argmax())] >= 1:
        return float(scores.max())
    top = contenders(scores, n)
    values = fetched(scores, top)
    order = np.argsort(-values)
    return float(np.diff(np.minimum(np.cumsum(caps[top[order]]), 1), prepend=0) @ values[order])


def contenders(scores: Values, count: int) -> np.ndarray:
    """The rows of the `count` highest scores above -inf, and all that tie with the last."""
    return positions(scores >= max(ranked(scores, count) * (1 - LEVEL), 0))
