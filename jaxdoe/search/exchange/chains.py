"""One round of exchange chains, on a working set of a few hundred candidates."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxdoe.core.exchange import Bans, Supply
from jaxdoe.problem.blocks import leading, padded
from jaxdoe.problem.regression import square_root
from jaxdoe.search.exchange import kernels
from jaxdoe.search.exchange.frames import Frame, Judge, slots_for
from jaxdoe.search.exchange.sources import Batch, Source

_MOST_SLOTS = 128
_W, _C, _STEPS, _RET, _LEAVE, _FIRST = 256, 2, 48, (3, 12), (1, 4), 8


class Offers(NamedTuple):
    """Candidates in stock, each with a block, and the gain of its best swap there."""

    rows: np.ndarray
    blocks: np.ndarray
    gains: np.ndarray


def supply(stock: np.ndarray, rows: np.ndarray, blocks: np.ndarray, size: int) -> Supply:
    """The core's account of these candidates, padded with ones that are never in stock."""
    parts: Any = (padded(part.astype(int), size, -1) for part in (stock, rows, blocks))
    return Supply(*parts)


class Chains:
    def __init__(self, judge: Judge, source: Source, random: np.random.Generator) -> None:
        self.judge, self.source, self.random = judge, source, random
        self.slots = min(slots_for(len(judge.labels)), _MOST_SLOTS)
        self.size = _W if self.slots <= 64 else 3 * _W // 2
        self.count = _C if jax.default_backend() == "cpu" else 32

    def offers(self, frame: Frame, batch: Batch, gains: np.ndarray) -> Offers:
        """The best of a scored batch: as many as fit in the working set beside the design."""
        room = self.size - min(len(frame.design), self.slots)
        best = leading(gains.ravel(), room + len(frame.design) * gains.shape[1])
        positions, blocks = np.divmod(best, gains.shape[1])
        rows = batch.numbers(positions)
        kept = leading(np.where(self.source.left(rows, frame.design) > 0, gains.flat[best], -np.inf), room)
        return Offers(rows[kept], blocks[kept], gains.flat[best[kept]])

    def run(self, frame: Frame, offers: Offers) -> tuple[Frame, Frame]:
        """The best design that chains from `frame` meet, and the one where that chain ends."""
        if not len(offers.rows):
            return frame, frame
        judge, count = self.judge, self.judge.blocking.count
        moving = self._moving(frame, offers)
        design = frame.design[moving] * count + judge.labels[moving]
        choices = np.union1d(offers.rows * count + offers.blocks, design)
        rows, blocks = np.divmod(choices, count)
        runs = judge.blocking.attach(self.source.terms_of(rows), blocks)
        fixed = np.delete(frame.runs, moving, axis=0)
        shape = (self.count, _STEPS)
        chains = kernels.chains(
            frame.criterion,
            padded(runs @ frame.basis, self.size, 0),
            square_root(judge.problem.base @ frame.basis, fixed @ frame.basis),
            padded(choices.searchsorted(design), self.slots),
            padded(judge.labels[moving], self.slots, -1),
            supply(self.source.left(rows, frame.design), rows, blocks, self.size),
            Bans(
                _FIRST * self.random.integers(2, size=(self.count, self.size)) * (np.arange(self.count)[:, None] > 0),
                self.random.integers(*_RET, size=shape),
                self.random.integers(*_LEAVE, size=shape),
            ),
            judge.least_gain,
        )
        best, losses, last = map(np.asarray, chains)
        winner = np.argmax(losses <= losses.min() + judge.least_gain)
        best, last = best[winner, : len(moving)], last[winner, : len(moving)]
        return (
            judge.changed(frame, moving, rows[best], runs[best]),
            judge.changed(frame, moving, rows[last], runs[last]),
        )

    def _moving(self, frame: Frame, offers: Offers) -> np.ndarray:
        """The slots that may change: in a long design, those with the best swaps."""
        judge, n = self.judge, len(frame.design)
        if n <= self.slots:
            return np.arange(n)
        entering = judge.blocking.attach(self.source.terms_of(offers.rows), offers.blocks)
        gains = kernels.gains(
            frame.criterion,
            padded(entering @ frame.basis, self.size),
            padded(frame.runs @ frame.basis, slots_for(n)),
        )
        fitting = offers.blocks[:, None] == judge.labels
        return leading((np.asarray(gains)[: len(entering), :n] * fitting).max(0), self.slots)
