"""Greedy choice and exchange on a pool of rows, which passes over a long table renew."""

import jax
import numpy as np

from jaxdoe.core.risk import Risk, Sites
from jaxdoe.core.risk.batch import Batch, begin, visit
from jaxdoe.problem.blocks import Blocks, block_rows, bucket, leading, padded
from jaxdoe.search.progress import Progress
from jaxdoe.search.robust.stage import Scout, Stage, risks_after, sites_of, slots_for

POOL = 2048
_ROUGH_NODES = 64
_SWEEPS, _LONG_SWEEPS = 30, 3
# Visits times sites that restarts may take. Only a small problem can afford any.
_RESTART_WORK, _MOST_RESTARTS = 2**18, 24
_VISITS_A_CALL = 128

_begin, _visit = jax.jit(begin), jax.jit(visit)


def pool_size(n: int) -> int:
    """A table up to this length is searched whole."""
    return bucket(4 * n, POOL)


def robust_search(
    stage: Stage,
    table: Blocks,
    stock: np.ndarray,
    first: np.ndarray,
    n: int,
    random: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    """`n` rows of the table, each at most `stock` times. The search starts on the rows `first`."""
    is_whole = len(first) == np.count_nonzero(stock)
    sweeps = _SWEEPS if is_whole else _LONG_SWEEPS
    pool = _Pool(stage, table, stock, first, n)
    best = pool.settled(first[:0], sweeps, lambda share: progress(share / (2 - is_whole)))
    if not is_whole:
        design = pool.rows_of(best)
        gains = np.where(stock > 0, -_screened(stage, table, design), -np.inf)
        rows = np.union1d(design, leading(np.nan_to_num(gains, nan=-np.inf), pool_size(n) - n))
        pool = _Pool(stage, table, stock, rows, n)
        return pool.rows_of(pool.settled(design, sweeps, lambda share: progress((1 + share) / 2)))
    for _ in range(min(_RESTART_WORK // (4 * n * len(pool.stock)), _MOST_RESTARTS)):
        kept = random.permutation(pool.rows_of(best))[: random.integers(n)]
        left = stock[first] - np.bincount(first.searchsorted(kept), minlength=len(first))
        start = np.append(kept, random.choice(first[left > 0]))
        other = pool.settled(start, sweeps, lambda share: None)
        best = other if float(other.risk) < float(best.risk) * (1 - 1e-7) else best
    progress(1)
    return pool.rows_of(best)


class _Pool:
    """Some rows of the table, ascending, as sites."""

    def __init__(
        self, stage: Stage, table: Blocks, stock: np.ndarray, rows: np.ndarray, n: int
    ) -> None:
        self.risk, self.rows, self.n = stage.searched, rows, n
        size = bucket(len(rows), 256)
        self.sites = sites_of(padded(table.take(rows), size), stage.scout, self.risk)
        self.stock = padded(stock[rows].astype(int), size, 0)

    def settled(self, start: np.ndarray, sweeps: int, progress: Progress) -> Batch:
        """The batch that begins with the rows `start`, is completed greedily, and then improved."""
        n, slots = self.n, slots_for(self.n)
        design, live = (
            padded(self.rows.searchsorted(start), slots, 0),
            np.arange(slots) < len(start),
        )
        batch = _begin(self.risk, self.sites, design, 1.0 * live, self.stock)
        stop = (1 + sweeps) * n
        for turn in range(len(start), stop, _VISITS_A_CALL):
            batch = _visit(self.risk, self.sites, batch, n, turn, min(turn + _VISITS_A_CALL, stop))
            if int(batch.calm) >= n:
                break
            progress(min(turn + _VISITS_A_CALL, stop) / stop)
        return batch

    def rows_of(self, batch: Batch) -> np.ndarray:
        return self.rows[np.asarray(batch.design)[: self.n]]


def _screened(stage: Stage, table: Blocks, design: np.ndarray) -> np.ndarray:
    """Roughly, the risk after adding each row to the design."""
    slots = slots_for(len(design))
    rough, runs = _rough(stage.searched, stage.scout, padded(table.take(design), slots))
    live = 1.0 * (np.arange(slots) < len(design))
    blocks = table.resized(block_rows(table.count, 2 * (slots + _ROUGH_NODES)))
    return blocks.map(risks_after, runs, live, stage.scout, rough)


@jax.jit
def _rough(risk: Risk, scout: Scout, rows: jax.Array) -> tuple[Risk, Sites]:
    rough = risk.rough(_ROUGH_NODES)
    return rough, sites_of(rows, scout, rough)
