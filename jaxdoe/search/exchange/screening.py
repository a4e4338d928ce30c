"""Screening designs, whose runs are at the factors' ends: orthogonal, and the least aliased.

Swaps seldom reach a large orthogonal array, and the criterion cannot tell two such arrays apart.
So constructed arrays compete with the design that was found, and aliasing breaks the ties.
"""

from collections.abc import Callable, Iterator

import numpy as np

from jaxdoe.data.levels import contrasts
from jaxdoe.model.model import ProductModel
from jaxdoe.search.exchange.arrays import MOST_RUNS, orthogonal_arrays
from jaxdoe.search.exchange.scoring import DesignState
from jaxdoe.search.exchange.sources import CandidateSource, SpaceSource

# An array with a run or two more, or less, is often the best design of its size.
_EXTRA_RUNS = (0, 1, -1, 2)
_AT_ENDS, _MANY_RANGES = 0.75, 6
_ATTEMPTS, _MOST_CHANGES = 8, 64


def screening_for(source: CandidateSource, found: DesignState) -> "Screening | None":
    """None unless no factor has a power, and the design that was `found` keeps to their ends."""
    problem = source.scorer.problem
    model, factors = problem.candidates.model, problem.candidates.factors
    if (
        not isinstance(model, ProductModel)
        or not model.is_polynomial
        or any(map(model.is_power, range(len(model.names))))
        or factors.mixtures
        or problem.units is not None
        or (problem.candidates.domain is not None and problem.candidates.domain.kept_apart)
        or problem.n > MOST_RUNS
    ):
        return None
    used = {k for term in model.coding.monomials for atom in term for k in model.coding.reads[atom]}
    ends = np.column_stack([factors.low, factors.high])
    levels = {
        k: np.arange(len(factors.levels[k])) if k in factors.levels else ends[k]
        for k in sorted(used)
        if ends[k, 0] < ends[k, 1]
    }
    points = source.points(found.design)
    if len(levels) < 2 or sum(map(len, levels.values())) - len(levels) >= MOST_RUNS:
        return None
    at_ends = np.mean([(points[:, k, None] == own).any(1) for k, own in levels.items()])
    return Screening(source, levels) if at_ends > _AT_ENDS else None


class Screening:
    """For the factors at the positions of `levels`, which holds each one's levels or ends."""

    def __init__(self, source: CandidateSource, levels: dict[int, np.ndarray]) -> None:
        self.source, self.scorer, self.levels = source, source.scorer, levels
        self.factors = self.scorer.problem.candidates.factors

    def constructed(
        self, found: DesignState, settle: Callable[[DesignState], DesignState]
    ) -> list[DesignState]:
        """The local optima that `settle` leads to from arrays, if they may match `found`."""
        return [
            settle(start)
            for start, is_whole in self._starts(found)
            if not is_whole or self.scorer.best_of(start, found) is start
        ]

    def needs_corners(self) -> bool:
        """Whether a search of a box's corners alone may do better, as it does for many ranges.

        The points between only distract it, but it is not needed where there is an array.
        """
        source, counts = self.source, tuple(map(len, self.levels.values()))
        if type(source) is not SpaceSource or orthogonal_arrays(self.scorer.problem.n, counts):
            return False
        feasible = source.domain.feasible_set
        is_box = not feasible.rules and not len(source.domain.dials.columns)
        return is_box and source.replicates and feasible.is_range.sum() >= _MANY_RANGES

    def least_aliased(self, states: list[DesignState]) -> DesignState:
        """Of the best of these designs, and of those as good that small changes lead to."""
        level = min(state.loss for state in states) + self.scorer.least_gain
        best = min((state for state in states if state.loss <= level), key=self._aliasing)
        aliasing = self._aliasing(best)
        for _ in range(_MOST_CHANGES):
            others = (state for state in self._as_good(best) if state.loss <= level)
            better = next((state for state in others if self._aliasing(state) < aliasing), None)
            if better is None:
                break
            best, aliasing = better, self._aliasing(better)
        return best

    def _as_good(self, state: DesignState) -> Iterator[DesignState]:
        """Designs with one factor of one run changed, at no cost to the criterion."""
        scorer, source, points = self.scorer, self.source, self.source.points(state.design)
        changes = np.array([(k, level) for k, own in self.levels.items() for level in own])
        columns = changes[:, 0].astype(int)
        slots, at = np.nonzero(points[:, columns] != changes[:, 1])
        changed = points[slots]
        changed[range(len(at)), columns[at]] = changes[at, 1]
        terms = scorer.problem.candidates.model_matrix(changed, "the candidates")
        runs = scorer.blocking.attach(terms, scorer.labels[slots])
        gains = scorer.paired(state, runs, state.runs[slots])
        tied = np.flatnonzero(gains > 1 - scorer.least_gain)[:_MOST_CHANGES]
        for change, row in zip(tied, source.numbers_of(changed[tied]), strict=True):
            if row >= 0 and source.may_enter(row[None], state.design, slots[[change]]):
                yield scorer.changed(state, slots[change], row, runs[change])

    def _starts(self, found: DesignState) -> Iterator[tuple[DesignState, bool]]:
        """Each array that the candidates hold as a design, and whether it was of just that size."""
        scorer, sizes = self.scorer, np.bincount(self.scorer.labels)
        counts, n = tuple(map(len, self.levels.values())), len(scorer.labels)
        is_even = len(sizes) > 1 and np.ptp(sizes) == 0
        for extra in () if scorer.problem.hard else _EXTRA_RUNS:
            arrays = orthogonal_arrays(n - extra, counts) if n - extra > 1 else ()
            if is_even and not extra:
                # Sorted by one more column, an array's runs fall into orthogonal blocks.
                blocked = orthogonal_arrays(n, (len(sizes), *counts))
                arrays = (*(a[np.argsort(a[:, 0], kind="stable"), 1:] for a in blocked), *arrays)
            states = [state for array in arrays if (state := self._state(found, array[:n]))]
            states.sort(key=self._aliasing)
            if states:
                yield scorer.best_of(*states), not extra and len(sizes) == 1
                if not extra:
                    return

    def _state(self, found: DesignState, array: np.ndarray) -> DesignState | None:
        """`found` with its first runs replaced by the array's, if the candidates have them all.

        Reversing a factor's levels keeps an array orthogonal, and may avoid a run that is barred.
        """
        random, points = np.random.default_rng(0), self.source.points(found.design)
        for attempt in range(_ATTEMPTS):
            for column, (k, own) in zip(array.T, self.levels.items(), strict=True):
                points[: len(array), k] = (random.permutation(own) if attempt else own)[column]
            rows = self.source.numbers_of(points)
            if (rows >= 0).all() and (self.source.left(rows, rows) >= 0).all():
                runs = self.scorer.blocking.attach(self.source.terms_of(rows), self.scorer.labels)
                return self.scorer.state(rows, runs)
        return None

    def _aliasing(self, state: DesignState) -> tuple[float, float]:
        """How much of the products of two factors goes into the estimates: in all, and at most."""
        labels, terms = self.scorer.labels, len(self.scorer.problem.candidates.model.names)
        products = self._products(self.source.points(state.design))
        products *= self.scorer.blocking.scales(labels)[:, None]
        aliases = state.basis[:terms] @ ((state.runs @ state.basis).T @ products)
        return round((aliases**2).sum(), 7), round((aliases**4).sum(), 7)

    def _products(self, points: np.ndarray) -> np.ndarray:
        low, high = self.factors.low, self.factors.high
        coded = [
            contrasts(len(own))[points[:, k].astype(int)]
            if k in self.factors.levels
            else (2 * points[:, [k]] - low[k] - high[k]) / (high[k] - low[k])
            for k, own in self.levels.items()
        ]
        columns, owners = (
            np.hstack(coded),
            np.repeat(range(len(coded)), [c.shape[1] for c in coded]),
        )
        first, second = np.nonzero(owners[:, None] < owners)
        return columns[:, first] * columns[:, second]
