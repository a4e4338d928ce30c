"""One round of exchange chains, on a working set of a few hundred candidates."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from jaxdoe.core.exchange import LEAVE_BAN, RETURN_BAN, Bans, Supply
from jaxdoe.runtime.chunks import leading
from jaxdoe.runtime.compiling import platform
from jaxdoe.runtime.devices import Values, fetched
from jaxdoe.runtime.padding import padded
from jaxdoe.runtime.rank import square_root
from jaxdoe.search.exchange import kernels
from jaxdoe.search.exchange.scoring import DesignState, SwapScorer
from jaxdoe.search.exchange.sources import CandidateSource, Pool

_MOST_SLOTS, _MOST_TIES = 128, 32


class Pace(NamedTuple):
    """A leg renews its pool up to `renewals` times, and runs `rounds` of chains on each pool.

    A round has `chains` of `steps` swaps, among `slots` runs and `size` candidates.
    """

    renewals: int
    rounds: int
    chains: int
    steps: int
    slots: int
    size: int


def pace_for(choices: float, slots: int, layers: int) -> Pace:
    """Many short chains suit few choices. Many choices, or tall stacks, want a few long ones."""
    slots = min(slots, _MOST_SLOTS)
    size = 256 if slots <= 64 else 384
    width = 1 if platform() == "cpu" else 16
    if layers > 8:
        return Pace(1 + (choices > 4096), 2, 2 * width, max(16, slots), slots, max(64, 3 * slots))
    if choices <= 64 and slots <= 32:
        return Pace(1, 1, 16 * width, 48, slots, 96)
    if choices <= 1024:
        return Pace(1, 1, 4 * width, max(48, 3 * slots // 2), slots, size)
    return Pace(int(np.clip(np.log2(choices / 2048), 1, 5)), 3, 2 * width, 96, slots, size)


_DETOUR_STEPS, _DETOUR_SHARE = 6, 0.25


class Offers(NamedTuple):
    """Candidates in stock, each with a block, and the gain of its best swap there."""

    rows: np.ndarray
    blocks: np.ndarray
    gains: np.ndarray


def supply(stock: np.ndarray, items: np.ndarray, blocks: np.ndarray, size: int) -> Supply:
    """The core's account of these candidates, padded with ones that are never in stock."""
    return Supply(*(padded(part.T.astype(int), size, -1).T for part in (stock, items, blocks)))


class Chains:
    """Runs rounds for one search."""

    def __init__(
        self, scorer: SwapScorer, source: CandidateSource, random: np.random.Generator
    ) -> None:
        self.scorer, self.source, self.random = scorer, source, random
        layers, slots = prod(scorer.objective.model.stack), scorer.slots_for(len(scorer.labels))
        self.pace = pace_for(source.count * scorer.blocking.count, slots, layers)
        self.slots, self.size = self.pace.slots, self.pace.size
        self.ties: list[tuple[float, Callable[[], DesignState]]] = []

    def offers(self, state: DesignState, pool: Pool, gains: Values) -> Offers:
        """The best of a scored batch: as many as fit in the working set beside the design."""
        room = self.size - min(len(state.design), self.slots)
        best = leading(gains.ravel(), room + len(state.design) * gains.shape[1])
        positions, blocks = np.divmod(best, gains.shape[1])
        rows, gains = pool.numbers(positions), fetched(gains.ravel(), best)
        stocked = self.source.usable_beside(rows, state.design)
        kept = leading(np.where(stocked, gains, -np.inf), room)
        return Offers(rows[kept], blocks[kept], gains[kept])

    def run(
        self, states: list[DesignState], offers: Offers, best: DesignState | None = None
    ) -> DesignState:
        """The best design that chains from `states` meet; if `best` is as good, where they end.

        `offers` are for the first state. The others take part as far as there is room for them.
        """
        state, scorer, count = states[0], self.scorer, self.scorer.blocking.count
        if not len(offers.rows):
            return state
        moving = self._moving(state, offers)
        designs = [other.design[moving] * count + scorer.labels[moving] for other in states]
        most = 0.6 * self.size if len(state.design) <= self.slots else 0
        while len(designs) > 1 and len(np.unique(designs)) > most:
            designs.pop()
        offered = offers.rows * count + offers.blocks
        fresh = np.where(np.isin(offered, designs), -np.inf, offers.gains)
        choices = np.union1d(designs, offered[leading(fresh, self.size - len(np.unique(designs)))])
        rows, blocks = np.divmod(choices, count)
        runs = scorer.blocking.attach(self.source.terms_of(rows), blocks)
        fixed = np.delete(state.runs, moving, axis=0)
        turns = np.arange(self.pace.chains) % len(designs)
        stock = np.array([self.source.left(rows, other.design) for other in states[: len(designs)]])
        offer = supply(stock[turns], self.source.items(rows), blocks, self.size)
        chains = kernels.chains(
            state.criterion,
            padded(runs @ state.basis, self.size, 0),
            square_root(scorer.problem.base @ state.basis, fixed @ state.basis),
            padded(choices.searchsorted(designs)[turns].T, self.slots).T,
            padded(scorer.labels[moving], self.slots, -1),
            offer if scorer.problem.units is None else offer._replace(unit=offer.item),
            self._bans(len(designs)),
            scorer.least_gain,
        )
        met, losses, last = map(np.asarray, chains)
        winner, *level = np.flatnonzero(~(losses > losses.min() + scorer.least_gain))

        def reached(design: np.ndarray) -> DesignState:
            chosen = design[: len(moving)]
            return scorer.changed(state, moving, rows[chosen], runs[chosen])

        found = reached(met[winner])
        self.ties += [(found.loss, partial(reached, met[chain])) for chain in (winner, *level)]
        self.ties = sorted(self.ties, key=lambda tie: tie[0])[:_MOST_TIES]
        return reached(last[winner]) if best and scorer.best_of(best, found) is best else found

    def level_with(self, state: DesignState) -> list[DesignState]:
        """Designs that chains have met, and that are as good as this one."""
        return [
            tie() for loss, tie in self.ties if abs(loss - state.loss) <= self.scorer.least_gain
        ]

    def _bans(self, starts: int) -> Bans:
        """A chain that shares its start with an earlier one may at first use only some rows."""
        barred = self.random.random((self.pace.chains, self.size)) > _DETOUR_SHARE
        barred[:starts] = False
        shape = self.pace.chains, self.pace.steps
        returning, leaving = (self.random.integers(*b, shape) for b in (RETURN_BAN, LEAVE_BAN))
        return Bans(_DETOUR_STEPS * barred, returning, leaving)

    def _moving(self, state: DesignState, offers: Offers) -> np.ndarray:
        """The slots that may change: in a long design, those with the best swaps."""
        scorer, n = self.scorer, len(state.design)
        if n <= self.slots:
            return np.arange(n)
        entering = scorer.blocking.attach(self.source.terms_of(offers.rows), offers.blocks)
        gains = kernels.gains(
            state.criterion,
            padded(entering @ state.basis, self.size),
            padded(state.runs @ state.basis, scorer.slots_for(n)),
        )
        fitting = offers.blocks[:, None] == scorer.labels
        items = self.source.items(offers.rows), self.source.items(state.design)
        in_stock = self.source.left(offers.rows, state.design) > 0
        fitting &= in_stock[:, None] | (items[0][:, None] == items[1])
        return leading((np.asarray(gains)[: len(entering), :n] * fitting).max(0), self.slots)
