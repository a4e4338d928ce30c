"""Where a search gets its candidates: a table's rows, or points that a space makes on demand."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxdoe.core.criteria import Screened
from jaxdoe.data.copies import first_copies
from jaxdoe.problem.candidates import Chosen
from jaxdoe.runtime.chunks import Chunks, leading
from jaxdoe.runtime.devices import Values, assigned, fetched, positions
from jaxdoe.search.exchange.scoring import DesignState, SwapScorer, best_block

_POOL = 4096
_FRESH = 512


class Pool(NamedTuple):
    """Candidates to score. `numbers` tells the search's numbers for positions among them."""

    chunks: Chunks
    numbers: Callable[[np.ndarray], np.ndarray]


class CandidateSource(ABC):
    """Candidates, known by number. `count` is how many differ; if `is_small`, all are `nearby`."""

    is_small = False
    count: float = np.inf

    @abstractmethod
    def points(self, rows: np.ndarray) -> np.ndarray:
        """The factors of these candidates."""

    @abstractmethod
    def terms_of(self, rows: np.ndarray) -> np.ndarray:
        """Their coded terms."""

    @abstractmethod
    def limits(self, rows: np.ndarray) -> np.ndarray:
        """How many runs may be made at each of `rows`."""

    @abstractmethod
    def start_rows(self, typical: DesignState, count: int) -> np.ndarray:
        """Candidates to build a first design from: the `typical` sample, and `count` good ones."""

    @abstractmethod
    def nearby(self, state: DesignState) -> Pool:
        """A few thousand candidates that are likely to help."""

    @abstractmethod
    def reachable(self, state: DesignState) -> Pool:
        """Every candidate that could help."""

    @abstractmethod
    def chosen(self, design: np.ndarray) -> Chosen:
        """A finished design as the user's runs."""

    def favour(self, pool: Pool, gains: Values) -> None:  # noqa: B027
        """Hear how everything `reachable` scored."""

    def left(self, rows: np.ndarray, design: np.ndarray) -> np.ndarray:
        """How many more runs may be made at each of `rows`, beside `design`."""
        used = np.sort(design)
        return self.limits(rows) - (used.searchsorted(rows, "right") - used.searchsorted(rows))


class TableSource(CandidateSource):
    """Keeps a pool of the most promising rows, so that few passes go over the whole table."""

    def __init__(self, scorer: SwapScorer) -> None:
        self.scorer, self.availability = scorer, scorer.problem.availability()
        self.chunks = scorer.fitted(scorer.problem.candidates.inputs)
        self.pool_size = max(_POOL, 4 * len(scorer.labels))
        self.is_small = self.chunks.count <= self.pool_size
        self.usable = self.availability.counts > 0
        self.spent = np.flatnonzero(~self.usable)
        self.count = self.chunks.count - len(self.spent)
        self.pool = self._pool(np.flatnonzero(self.usable)) if self.is_small else None

    def points(self, rows: np.ndarray) -> np.ndarray:
        return self.scorer.problem.candidates.chunks.take(rows)

    def terms_of(self, rows: np.ndarray) -> np.ndarray:
        return self.scorer.problem.candidates.terms_of(rows)

    def limits(self, rows: np.ndarray) -> np.ndarray:
        return self.availability.counts[rows]

    def start_rows(self, typical: DesignState, count: int) -> np.ndarray:
        scores = self._of_usable(self.scorer.sensitivity(typical, self.chunks))
        self.pool = self._pool(rows := leading(scores, self.pool_size))
        sample = self.availability.representatives(typical.design)
        best = rows[leading(fetched(scores, rows), count)]
        return np.union1d(sample[self.usable[sample]], best)

    def nearby(self, state: DesignState) -> Pool:
        assert self.pool is not None
        return self.pool

    def reachable(self, state: DesignState) -> Pool:
        if self.is_small:
            return self.nearby(state)
        if isinstance(state.criterion, Screened):
            return self._pool(np.flatnonzero(self.usable))
        scores = self.scorer.sensitivity(state, self.chunks)
        weakest = fetched(scores, state.design)[range(len(state.design)), self.scorer.labels].min()
        scores = self._of_usable(scores)
        wanted = positions(scores >= weakest * (1 - 1e-6))
        if len(wanted) < self.pool_size:
            wanted = np.union1d(wanted, leading(scores, self.pool_size))
        return self._pool(wanted)

    def favour(self, pool: Pool, gains: Values) -> None:
        if not self.is_small:
            self.pool = self._pool(pool.numbers(leading(best_block(gains), self.pool_size)))

    def chosen(self, design: np.ndarray) -> Chosen:
        indices = self.availability.indices(design)
        return self.scorer.problem.candidates.chosen(indices, self.points(design))

    def _of_usable(self, scores: Values) -> Values:
        return assigned(best_block(scores), self.spent, -np.inf)

    def _pool(self, rows: np.ndarray) -> Pool:
        whole = len(rows) == self.chunks.count
        return Pool(self.chunks if whole else self.chunks.subset(rows), rows.__getitem__)


class SpaceSource(CandidateSource):
    """Offers the points one move away from the design's runs, and numbers those that get used."""

    def __init__(self, scorer: SwapScorer, random: np.random.Generator) -> None:
        self.scorer, self.random, self.replicates = scorer, random, scorer.problem.replicates
        self.candidates = scorer.problem.candidates
        assert self.candidates.domain is not None
        self.domain = self.candidates.domain
        self._numbers: dict[bytes, int] = {}
        self._points: list[np.ndarray] = []
        self._made = len(np.unique(self.enrol(scorer.problem.existing.rows)))

    def points(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self._points[row] for row in rows])

    def terms_of(self, rows: np.ndarray) -> np.ndarray:
        return self.candidates.model_matrix(self.points(rows), "the space")

    def limits(self, rows: np.ndarray) -> np.ndarray:
        return (
            np.full(len(rows), len(self.scorer.labels))
            if self.replicates
            else 1 * (rows >= self._made)
        )

    def start_rows(self, typical: DesignState, count: int) -> np.ndarray:
        sample = self.candidates.chunks.take(typical.design)
        rows = np.unique(self.enrol(np.concatenate([sample, self._fresh(count)])))
        if self.limits(rows).sum() < len(self.scorer.labels):
            rows = np.union1d(rows, self.enrol(self.domain.sample(2 * count, self.random)))
        return rows[self.limits(rows) > 0]

    def nearby(self, state: DesignState) -> Pool:
        moved = self.domain.neighbours(self.points(np.unique(state.design)), self.random)
        return self._pool(np.concatenate([moved, self._fresh(_FRESH)]))

    def reachable(self, state: DesignState) -> Pool:
        runs = self.points(np.unique(state.design))
        return self._pool(np.concatenate([runs, self.domain.neighbours(runs, None)]))

    def chosen(self, design: np.ndarray) -> Chosen:
        return self.candidates.chosen(None, self.points(design))

    def _fresh(self, count: int) -> np.ndarray:
        """Random points. Only a polynomial is sure to do nothing between those of the lattice."""
        points = self.domain.scatter(count, self.random)
        if self.domain.is_finite or self.candidates.model.is_polynomial:
            return points
        return np.concatenate([points[::2], self.domain.probe(count // 2, self.random)])

    def _pool(self, points: np.ndarray) -> Pool:
        points = points[first_copies(points) == np.arange(len(points))]
        chunks = self.scorer.fitted(self.candidates.prepared(points, "the space", 2048))
        return Pool(chunks, lambda positions: self.enrol(points[positions]))

    def enrol(self, points: np.ndarray) -> np.ndarray:
        """The numbers of these points, old or new."""
        rows = np.empty(len(points), int)
        for position, point in enumerate(points + 0.0):
            rows[position] = self._numbers.setdefault(point.tobytes(), len(self._points))
            if rows[position] == len(self._points):
                self._points.append(point)
        return rows
