"""The search for an optimal design on a table of any length.

Chains of swaps run on a working set of a few hundred candidates: those with the best swap for the
design at hand. Each round draws that set anew from a pool of a few thousand. Passes over the whole
table only renew the pool and prove, at the end, that no swap is left.
"""

from dataclasses import dataclass

import numpy as np

from jaxdoe.core.criteria import Criterion
from jaxdoe.problem.blocks import Blocks
from jaxdoe.problem.regression import Regression
from jaxdoe.search import kernels
from jaxdoe.search.chains import Chains, Frame, leading
from jaxdoe.search.progress import Progress
from jaxdoe.search.starts import starting_designs
from jaxdoe.search.stock import Stock

_POOL = 4096
_ROUNDS = 4
_RENEWALS = 2


def exchange_search(
    problem: Regression,
    criterion: Criterion,
    n: int,
    stock: Stock,
    spanning: np.ndarray,
    effort: int,
    seed: int,
    progress: Progress,
) -> Frame:
    """The best of `effort` legs, each of which ends on a local optimum over all candidates.

    A leg does not depend on how many follow it, so more effort never gives a worse design.
    """
    search = _Search(problem, criterion, n, stock, np.random.default_rng(seed))
    spanning = stock.representatives(spanning)
    sample = problem.terms_of(spanning)
    typical = search.chains.frame(spanning, sample * np.sqrt(n / len(sample)))
    pool = first_pool = search.first_pool(typical)
    best = None
    for leg in range(effort):
        if best is None or leg % 2 == 0:
            rows = np.union1d(spanning, first_pool.rows[search.promising(first_pool, typical)])
            starts = starting_designs(problem, typical, rows, stock, n, search.random, leg == 0)
            frames = [search.chains.frame(start, problem.terms_of(start)) for start in starts]
            found = search.best_of([search.round(frame, pool)[0] for frame in frames])
        else:
            found = best
        renewals = _RENEWALS if search.blocks.count > _POOL else 1
        for renewal in range(renewals):
            found = search.wander(found, pool := search.survey(found))
            progress((leg + (renewal + 1) / (renewals + 1)) / effort)
        if best is None or search.best_of([best, found]) is not best:
            best = search.settle(found)
        progress((leg + 1) / effort)
    assert best is not None
    return best


@dataclass(frozen=True)
class _Pool:
    """Candidates, with the gain of each one's best swap into `frame`."""

    rows: np.ndarray
    blocks: Blocks
    frame: Frame | None
    scores: np.ndarray


class _Search:
    def __init__(
        self,
        problem: Regression,
        criterion: Criterion,
        n: int,
        stock: Stock,
        random: np.random.Generator,
    ) -> None:
        self.terms, self.stock, self.n, self.random = problem.model.terms, stock, n, random
        self.chains = Chains(problem, criterion, n, stock, random)
        self.blocks = problem.blocks_for(self.chains.padded_runs)
        self.pool_size = max(_POOL, 4 * n)

    def sensitivity(self, frame: Frame) -> np.ndarray:
        scores = self.blocks.map(kernels.sensitivity, self.terms, frame.basis, frame.criterion)
        scores[self.stock.counts == 0] = -np.inf
        return scores

    def first_pool(self, frame: Frame) -> _Pool:
        scores = self.sensitivity(frame)
        rows = leading(scores, self.pool_size)
        return _Pool(rows, self.blocks.subset(rows), None, scores[rows])

    def promising(self, pool: _Pool, frame: Frame) -> np.ndarray:
        return leading(pool.scores, max(256, 2 * self.n))

    def gains(self, frame: Frame, rows: np.ndarray, blocks: Blocks) -> np.ndarray:
        runs = self.chains.padded(frame)
        gains = blocks.map(kernels.best_gains, self.terms, frame.basis, frame.criterion, runs)
        return np.where(self.stock.left(rows, frame.design) > 0, gains, -np.inf)

    def survey(self, frame: Frame) -> _Pool:
        """A pool that holds the best swaps in the whole table."""
        if self.blocks.count <= self.pool_size:
            rows, blocks = np.arange(self.blocks.count), self.blocks
            return _Pool(rows, blocks, frame, self.gains(frame, rows, blocks))
        scores = self.sensitivity(frame)
        wanted = scores >= scores[frame.design].min() * (1 - 1e-6)
        wanted[leading(scores, self.pool_size)] = True
        rows = np.flatnonzero(wanted)
        gains = self.gains(frame, rows, self.blocks.subset(rows))
        kept = leading(gains, self.pool_size)
        return _Pool(rows[kept], self.blocks.subset(rows[kept]), frame, gains[kept])

    def scored(self, pool: _Pool, frame: Frame) -> np.ndarray:
        return pool.scores if pool.frame is frame else self.gains(frame, pool.rows, pool.blocks)

    def round(self, frame: Frame, pool: _Pool) -> tuple[Frame, Frame]:
        return self.chains.run(frame, pool.rows, self.scored(pool, frame))

    def best_of(self, frames: list[Frame]) -> Frame:
        return self.chains.best_of(frames)

    def wander(self, best: Frame, pool: _Pool) -> Frame:
        here = best
        for _ in range(_ROUNDS):
            found, last = self.round(here, pool)
            best = self.best_of([best, found])
            here = best if best is found else last
        return best

    def settle(self, frame: Frame) -> Frame:
        """Descend until no candidate in the whole table offers a swap."""
        while True:
            pool, start = self.survey(frame), frame
            while (gains := self.scored(pool, frame)).max(initial=0) > 1 + 4 * self.chains.least_gain:
                found = self.best_of([frame, self.chains.run(frame, pool.rows, gains)[0]])
                if found is frame:
                    break
                frame = found
            if frame is start:
                return frame
