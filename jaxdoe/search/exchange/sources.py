"""Where a search gets its candidates: a table's rows, or points that a space makes on demand."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxdoe.core.criteria import Screened
from jaxdoe.data.copies import first_copies
from jaxdoe.problem.candidates import Chosen
from jaxdoe.runtime.chunks import Chunks, leading, scattered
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

    scorer: SwapScorer
    is_small = False
    count: float = np.inf

    @abstractmethod
    def points(self, rows: np.ndarray) -> np.ndarray:
        """The factors of these candidates."""

    @abstractmethod
    def terms_of(self, rows: np.ndarray) -> np.ndarray:
        """Their coded terms."""

    @abstractmethod
    def numbers_of(self, points: np.ndarray) -> np.ndarray:
        """The candidates that have these factors, or -1 where none has."""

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
        used, items = np.sort(self.items(design)), self.items(rows)
        return self.limits(rows) - (used.searchsorted(items, "right") - used.searchsorted(items))

    def items(self, rows: np.ndarray) -> np.ndarray:
        """What each of `rows` uses up. Those with the same item share their limit."""
        return rows

    def usable_beside(self, rows: np.ndarray, design: np.ndarray) -> np.ndarray:
        """Which of `rows` may take the place of some run of `design`."""
        return self.left(rows, design) > 0

    def may_enter(self, rows: np.ndarray, design: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Whether each of `rows` may take the place of the run in its slot."""
        allowed = (self.left(rows, design) > 0) | (self.items(rows) == self.items(design[slots]))
        if self.scorer.problem.hard:
            allowed &= (self.settings(rows) == self.settings(design)[slots]).all(1)
        return allowed

    def settings(self, rows: np.ndarray) -> np.ndarray:
        """Their factors that are hard to change."""
        return self.points(rows)[:, self.scorer.problem.hard]

    def gains(self, state: DesignState, pool: Pool) -> Values:
        """The gain of each row's best swap into each block, or -inf if it may not go there."""
        gains = self.scorer.best_gains(state, pool.chunks)
        if not self.scorer.problem.hard:
            return gains
        offered = self.settings(pool.numbers(np.arange(pool.chunks.count)))
        plots = self.settings(state.design[np.unique(self.scorer.labels, return_index=True)[1]])
        fits = np.column_stack([(offered == setting).all(1) for setting in plots])
        return np.where(fits, gains, -np.inf)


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

    def numbers_of(self, points: np.ndarray) -> np.ndarray:
        if not len(points):
            return np.empty(0, int)
        rows = np.flatnonzero(np.isin(self._digests, _digest(points)) & self.usable)
        first = first_copies(np.vstack([self.points(rows), points]))[len(rows) :]
        return np.append(rows, -1)[np.minimum(first, len(rows))]

    @cached_property
    def _digests(self) -> np.ndarray:
        chunks = self.scorer.problem.candidates.chunks
        return np.concatenate([_digest(np.asarray(chunk)) for chunk in chunks])[: chunks.count]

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


class UnitSource(TableSource):
    """A table of every kind of unit with every setting. A run uses up one unit of its kind."""

    def __init__(self, scorer: SwapScorer, stock: np.ndarray) -> None:
        super().__init__(scorer)
        self.stock, self.width = stock, self.chunks.count // len(stock)

    def items(self, rows: np.ndarray) -> np.ndarray:
        return rows // self.width

    def limits(self, rows: np.ndarray) -> np.ndarray:
        return self.stock[self.items(rows)]

    def usable_beside(self, rows: np.ndarray, design: np.ndarray) -> np.ndarray:
        return self.limits(rows) > 0

    def start_rows(self, typical: DesignState, count: int) -> np.ndarray:
        """The best rows may all be of a few units, so `count` units join with a few settings."""
        kinds = np.flatnonzero(self.stock)
        kinds = np.repeat(kinds[scattered(len(kinds), count)], 2)
        settings = np.random.default_rng(0).integers(self.width, size=len(kinds))
        return np.union1d(super().start_rows(typical, count), kinds * self.width + settings)

    def gains(self, state: DesignState, pool: Pool) -> Values:
        """A kind that is used up can only give its own runs other settings."""
        gains, scorer = np.array(super().gains(state, pool)), self.scorer
        rows = pool.numbers(np.arange(len(gains)))
        gains[spent := np.flatnonzero(self.left(rows, state.design) <= 0)] = -np.inf
        at, slots = np.nonzero(self.items(rows[spent])[:, None] == self.items(state.design))
        if len(at):
            at, blocks = spent[at], scorer.labels[slots]
            entering = scorer.blocking.attach(self.terms_of(rows[at]), blocks)
            np.maximum.at(gains, (at, blocks), scorer.paired(state, entering, state.runs[slots]))
        return gains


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

    def numbers_of(self, points: np.ndarray) -> np.ndarray:
        return np.where(self.domain.feasible(points), self.enrol(points), -1)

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


class CornerSource(SpaceSource):
    """Only the points of a space that have each range at one of its ends."""

    def start_rows(self, typical: DesignState, count: int) -> np.ndarray:
        return np.unique(self.enrol(self._cornered(self._fresh(2 * count))))

    def _pool(self, points: np.ndarray) -> Pool:
        return super()._pool(self._cornered(points))

    def _cornered(self, points: np.ndarray) -> np.ndarray:
        low, high = self.candidates.factors.low, self.candidates.factors.high
        is_inner = self.domain.feasible_set.is_range & (points > low) & (points < high)
        ends = np.where(self.random.random(points.shape) < 0.5, low, high)
        return np.where(is_inner, ends, points)


def _digest(points: np.ndarray) -> np.ndarray:
    """A number that equal rows share, and others very seldom do."""
    bits = (points + 0.0).view(np.uint64)
    return (bits ^ bits >> 32) @ (np.random.PCG64(0).random_raw(points.shape[1]) | 1)
