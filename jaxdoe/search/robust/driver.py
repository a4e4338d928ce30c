"""Greedy choice and exchange on a pool of rows, which passes over a long table renew."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.numerics import LEVEL
from jaxdoe.core.risk import Risk, Sites
from jaxdoe.core.risk.batch import Batch, begin, visit
from jaxdoe.data.copies import first_copies
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.estimability import require_enough_runs, spanning_rows
from jaxdoe.problem.problem import Problem
from jaxdoe.runtime.chunks import Chunks, chunk_rows, leading
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.progress import Progress, portion, silent
from jaxdoe.search.polish import Loss, polish
from jaxdoe.search.robust.joint import JointObjective
from jaxdoe.search.robust.objective import Features, RiskObjective, risks_after, sites_of, slots_for

_POOL = 2048
_ROUGH_NODES = 128
_MOST_SWEEPS, _LEFT = 30, 0.75
# A long table is screened in this many interleaved parts, with a sweep after each.
_PARTS = 4
_ROWS_A_SCREEN = 2**18
# Visits times sites that restarts may take. Only a small problem can afford any.
_RESTART_WORK, _MOST_RESTARTS = 2**18, 24
# Slots times sites that one call may visit, so that a long batch can report and be interrupted.
_WORK_A_CALL, _MOST_VISITS = 2**26, 128
_RATES = np.geomspace(0.02, 1e-5, 250)
# Less than this is not worth giving up round numbers for.
_WORTHWHILE = 1e-6

_Searched = RiskObjective | JointObjective

_begin, _visit = compiled(begin), compiled(visit, "thorough")


def pool_size(n: int) -> int:
    """A table up to this length is searched whole."""
    return bucket(4 * n, _POOL)


def partial_pool_size(n: int) -> int:
    """A longer one is searched so many rows at a time."""
    return pool_size(n) // 2


def robust_search(
    problem: Problem, objective: _Searched, random: np.random.Generator, progress: Progress
) -> Chosen:
    """The best runs that are found."""
    n, candidates = problem.n, problem.candidates
    require_enough_runs(problem)
    listed, spanning = candidates.sampled(spanning_rows(problem), pool_size(n), n, random)
    availability = problem.among(listed).availability()
    if len(first := np.flatnonzero(availability.counts)) > pool_size(n):
        first = availability.sample(spanning, partial_pool_size(n), n, random)
    rows = _exchange(objective, listed.chunks, availability.counts, first, n, random, progress)
    points = listed.chunks.take(rows)
    if candidates.is_continuous:
        points = _polished(problem, objective, points)
    value = objective.value(points)
    if problem.basis(candidates.model_matrix(points, "the design")) is None or not value >= 0:
        raise ValueError(
            "No design was found that can be fitted. Add runs, drop terms, or give a prior."
        )
    return candidates.chosen(availability.indices(rows), points)


class _RiskLoss(Loss):
    sites: Features
    risk: Risk
    live: np.ndarray

    def __call__(self, features: jax.Array, step: jax.Array, rate: jax.Array) -> jax.Array:
        return jnp.log(self.risk(self.risk.sites(*self.sites(features)), jnp.asarray(self.live)))


def _polished(problem: Problem, objective: _Searched, runs: np.ndarray) -> np.ndarray:
    """The runs at a nearby optimum. Without replicates they differ from all others."""
    n, slots, made = len(runs), bucket(len(runs), 16), problem.existing.rows
    loss = _RiskLoss(objective.features, objective.searched, 1.0 * (np.arange(slots) < n))
    options = [runs, *polish(loss, problem.candidates, runs, slots, _RATES)]
    if not problem.replicates:
        own = len(made) + np.arange(n)
        options = [x for x in options if (first_copies(np.vstack([made, x]))[own] == own).all()]
    risks = np.nan_to_num([objective.value(points) for points in options], nan=np.inf)
    return options[int(np.argmax(risks <= risks.min() * (1 + _WORTHWHILE)))]


def _exchange(
    objective: _Searched,
    table: Chunks,
    stock: np.ndarray,
    first: np.ndarray,
    n: int,
    random: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    """`n` rows of the table, each at most `stock` times. The search starts on the rows `first`."""
    pool = _Shortlist(objective, table, stock, first, n)
    if len(first) < np.count_nonzero(stock):
        step = 1 / (1 + _PARTS)
        design = pool.rows_of(pool.settled(first[:0], 0, portion(progress, 0, step)))
        stocked, kept, room = np.flatnonzero(stock), first[:0], partial_pool_size(n) - n
        for part in range(_PARTS):
            rows = stocked[part::_PARTS]
            merits = -_screened(objective, table, rows, design)
            chosen = np.concatenate([design, kept, rows[leading(merits, room - len(kept))]])
            # The very best get more chances: they may pay only beside rows that come later.
            kept = np.append(kept, rows[leading(merits, room // (4 * _PARTS))])
            pool = _Shortlist(objective, table, stock, np.unique(chosen), n)
            report = portion(progress, (1 + part) * step, (2 + part) * step)
            design = pool.rows_of(pool.settled(design, 1, report))
        return design

    best = pool.settled(first[:0], _MOST_SWEEPS, progress)
    for _ in range(min(_RESTART_WORK // (4 * n * len(pool.stock)), _MOST_RESTARTS)):
        kept = random.permutation(pool.rows_of(best))[: random.integers(n)]
        left = stock[first] - np.bincount(first.searchsorted(kept), minlength=len(first))
        other = pool.settled(np.append(kept, random.choice(first[left > 0])), _MOST_SWEEPS)
        best = other if float(other.risk) < float(best.risk) * (1 - LEVEL) else best
    return pool.rows_of(best)


class _Shortlist:
    """Some rows of the table, ascending, as sites."""

    def __init__(
        self, objective: _Searched, table: Chunks, stock: np.ndarray, rows: np.ndarray, n: int
    ) -> None:
        self.risk, self.rows, self.n = objective.searched, rows, n
        size = bucket(len(rows), 256)
        self.sites = sites_of(padded(table.take(rows), size), objective.features, self.risk)
        self.stock = padded(stock[rows].astype(int), size, 0)

    def settled(self, start: np.ndarray, sweeps: int, progress: Progress = silent) -> Batch:
        """The batch that begins with the rows `start`, is completed greedily, and then improved."""
        n, slots = self.n, slots_for(self.n)
        design, live = (
            padded(self.rows.searchsorted(start), slots, 0),
            np.arange(slots) < len(start),
        )
        batch = _begin(self.risk, self.sites, design, 1.0 * live, self.stock)
        stop = (1 + sweeps) * n
        visits = min(max(_WORK_A_CALL // (slots * len(self.stock)), 1), _MOST_VISITS)
        for turn in range(len(start), stop, visits):
            end = min(turn + visits, stop)
            batch = _visit(self.risk, self.sites, batch, n, turn, end)
            if int(batch.calm) >= n:
                break
            # Most batches settle within a few sweeps, so each counts for less than the last.
            done, whole = 1 - _LEFT ** ((np.array([end, stop]) - len(start)) / n)
            progress(done / whole)
        return batch

    def rows_of(self, batch: Batch) -> np.ndarray:
        return self.rows[np.asarray(batch.design)[: self.n]]


def _screened(
    objective: _Searched, table: Chunks, rows: np.ndarray, design: np.ndarray
) -> np.ndarray:
    """Roughly, the risk after adding each of these rows to the design."""
    slots = slots_for(len(design))
    rough, runs = _rough(objective.searched, objective.features, padded(table.take(design), slots))
    live = 1.0 * (np.arange(slots) < len(design))
    size = chunk_rows(table.count, 2 * (slots + _ROUGH_NODES))
    risks = [
        table.subset(some, size).map(risks_after, runs, live, objective.features, rough)
        for some in np.split(rows, range(_ROWS_A_SCREEN, len(rows), _ROWS_A_SCREEN))
    ]
    return np.nan_to_num(np.concatenate(risks), nan=np.inf)


@compiled
def _rough(risk: Risk, features: Features, rows: jax.Array) -> tuple[Risk, Sites]:
    rough = risk.rough(_ROUGH_NODES)
    return rough, rough.sites(*features(rows))
