"""One round of exchange chains on a working set."""

from dataclasses import dataclass

import jax
import numpy as np

from jaxdoe.core.criteria import Criterion
from jaxdoe.core.exchange import LEVEL, Bans
from jaxdoe.problem.blocks import bucket, padded
from jaxdoe.problem.regression import Regression, square_root
from jaxdoe.search import kernels
from jaxdoe.search.stock import Stock

_SLOTS = (32, 48, 64, 96, 128)
_W, _C, _STEPS, _RET, _LEAVE, _FIRST = 256, 2, 48, (3, 12), (1, 4), 8


@dataclass(frozen=True)
class Frame:
    """A design, seen in the basis where its own information is the identity.

    Terms times `basis` are in that basis, and `criterion` expects them so.
    """

    design: np.ndarray
    runs: np.ndarray
    basis: np.ndarray
    criterion: Criterion
    loss: float


def leading(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions, ascending, of the `count` highest scores above -inf. Ties go to the lowest."""
    cut = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    if cut == -np.inf:
        return np.flatnonzero(scores > cut)
    near = np.flatnonzero(scores >= cut - LEVEL * abs(cut))
    tied = scores[near] <= cut + LEVEL * abs(cut)
    return near[~tied | (np.cumsum(tied) <= count - np.count_nonzero(~tied))]


class Chains:
    def __init__(
        self,
        problem: Regression,
        criterion: Criterion,
        n: int,
        stock: Stock,
        random: np.random.Generator,
    ) -> None:
        self.problem, self.criterion, self.stock, self.random = problem, criterion, stock, random
        self.slots = next((slots for slots in _SLOTS if slots >= n), _SLOTS[-1])
        self.padded_runs = bucket(n, self.slots)
        self.size = _W if self.slots <= 64 else 3 * _W // 2
        self.count = _C if jax.default_backend() == "cpu" else 32
        self.least_gain = float(np.clip(1024 * problem.noise, 1e-10, 1e-6))

    def frame(self, design: np.ndarray, runs: np.ndarray) -> Frame:
        basis = np.linalg.inv(square_root(self.problem.base, runs))
        loss = float(kernels.loss(self.criterion, basis))
        return Frame(design, runs, basis, self.criterion.rebased(basis), loss)

    def padded(self, frame: Frame) -> np.ndarray:
        return padded(frame.runs @ frame.basis, self.padded_runs)

    def best_of(self, frames: list[Frame]) -> Frame:
        """The first frame that no other clearly beats."""
        least = min(frame.loss for frame in frames)
        return next(frame for frame in frames if frame.loss <= least + self.least_gain)

    def run(self, frame: Frame, rows: np.ndarray, gains: np.ndarray) -> tuple[Frame, Frame]:
        """The best design that chains from `frame` meet, and the one where that chain ends."""
        offered = rows[leading(gains, self.size - min(len(frame.design), self.slots))]
        if not len(offered):
            return frame, frame
        moving = self._moving(frame, offered)
        rows = np.union1d(offered, frame.design[moving])
        terms = self.problem.terms_of(rows)
        base = square_root(self.problem.base @ frame.basis, frame.runs[~moving] @ frame.basis)
        shape = (self.count, _STEPS)
        chains = kernels.exchange(
            frame.criterion,
            padded(terms @ frame.basis, self.size, 0),
            base,
            padded(np.searchsorted(rows, frame.design[moving]), self.slots),
            int(moving.sum()),
            padded(self.stock.left(rows, frame.design), self.size, 0),
            Bans(
                _FIRST * self.random.integers(2, size=(self.count, self.size)),
                self.random.integers(*_RET, size=shape),
                self.random.integers(*_LEAVE, size=shape),
            ),
            self.least_gain,
        )
        best, losses, last = map(np.asarray, chains)
        winner = np.argmax(losses <= losses.min() + self.least_gain)

        def moved(positions: np.ndarray) -> Frame:
            design, runs = frame.design.copy(), frame.runs.copy()
            design[moving] = rows[positions[: moving.sum()]]
            runs[moving] = terms[positions[: moving.sum()]]
            return self.frame(design, runs)

        return moved(best[winner]), moved(last[winner])

    def _moving(self, frame: Frame, offered: np.ndarray) -> np.ndarray:
        """A mask of the runs that may be swapped: in a long design, those with the best swaps."""
        n = len(frame.design)
        if n <= self.slots:
            return np.ones(n, bool)
        entering = padded(self.problem.terms_of(offered) @ frame.basis, self.size)
        gains = np.asarray(kernels.gains(frame.criterion, entering, self.padded(frame)))
        return np.isin(np.arange(n), leading(gains.max(0)[:n], self.slots))
