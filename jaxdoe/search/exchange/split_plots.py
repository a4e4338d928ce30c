"""The search for a split-plot design, whose hard factors change only between whole plots.

Two moves take turns, on several designs at once: a plot takes another setting of the hard factors,
and chains of swaps change the easy ones. Each generation then goes on from the best designs so far,
with a plot or two thrown to other settings.
"""

from typing import NamedTuple

import numpy as np

from jaxdoe.core.criteria import Criterion, Determinant, Screened
from jaxdoe.core.exchange import LEAVE_BAN, RETURN_BAN, Bans, Supply
from jaxdoe.data.copies import copies_before
from jaxdoe.problem.candidates import is_listable
from jaxdoe.problem.estimability import singular_designs, too_few_plots, typical_runs
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.progress import Progress
from jaxdoe.search.exchange import kernels
from jaxdoe.search.exchange.menus import MOST_OPTIONS, Menu
from jaxdoe.search.exchange.moves import interchange
from jaxdoe.search.exchange.scoring import DesignState
from jaxdoe.search.exchange.sources import TableSource
from jaxdoe.space import Domain

# A singular design is merely a bad one, so that the moves can lead away from it.
_RIDGE = 1e-7
_KEPT_ROWS = 2**15


class Breeding(NamedTuple):
    """Each of the `generations` has `chains` of `steps` swaps."""

    generations: int
    chains: int
    steps: int


def breeding_for(runs: int, options: int) -> Breeding:
    """Many short chains suit few swaps to choose from, and a few long ones suit many."""
    swaps = runs * min(options, MOST_OPTIONS)
    if swaps <= 4096:
        return Breeding(4 if swaps <= 128 else 8, 8, max(32, runs // 2))
    return Breeding(5, 4, max(48, 2 * runs // 3))


class PlotSearch:
    """Works in the basis of a typical design, on the table of `source`."""

    def __init__(
        self, source: TableSource, spanning: np.ndarray, random: np.random.Generator
    ) -> None:
        self.source, self.scorer, self.random = source, source.scorer, random
        problem, self.menu = self.scorer.problem, Menu(source, random)
        typical = self.scorer.state(spanning, typical_runs(problem, spanning))
        if typical is None:
            raise singular_designs(problem)
        self.basis, self.criterion, blocking = typical.basis, typical.criterion, problem.blocking
        self.base = np.vstack([problem.base @ self.basis, _RIDGE**0.5 * np.eye(len(self.basis))])
        self.own, effects = np.split(self.basis, [len(problem.candidates.model.names)])
        self.shifts = blocking.effects @ effects
        self.by_block, self.by_plot = _grouped(blocking.labels), _grouped(self.menu.plots)
        self.kept, self.tied = None, np.empty((0, problem.n), int)
        if source.chunks.count <= _KEPT_ROWS:
            self.kept = source.terms_of(np.arange(source.chunks.count)) @ self.own
        self.breeding = breeding_for(problem.n, int(self.menu.sizes.max()))

    @property
    def is_exact(self) -> bool:
        """Whether the chains measure every swap as it is. Beside a vague prior the ridge tells."""
        return not isinstance(self.criterion, Screened) and not self.scorer.problem.has_prior

    def lists(self, domain: Domain | None) -> bool:
        """Whether the table has all the candidates, which may be those of a space."""
        if domain is None or is_listable(domain):
            return True
        return domain.is_finite and self.source.chunks.count == domain.grid_size(2)

    def best(self, progress: Progress) -> DesignState:
        generations, chains, _ = self.breeding
        designs = self.swept(self.menu.drawn(chains), Determinant(), 2)
        pool, losses, best = designs[:0], np.empty(0), None
        for generation in range(generations):
            designs, found = self.swapped(designs)
            if state := self.state(designs[top := found.argmin()]):
                if not self.scorer.problem.replicates:
                    # With few rows to spare, a run can get to another plot only by a trade.
                    before, state = state.loss, interchange(self.scorer, self.source, state)
                    designs[top], found[top] = state.design, found[top] + state.loss - before
                best = self.scorer.best_of(best or state, state)
                self.criterion = self.scorer.watchlist.at(best.basis)[0].rebased(self.basis)
            pool, losses = np.vstack([pool, designs]), np.r_[losses, found]
            self.tied = pool[losses <= losses.min() + _RIDGE]
            kept = np.unique(losses.round(7), return_index=True)[1][: max(chains // 4, 2)]
            pool, losses = pool[kept], losses[kept]
            progress((generation + 1) / generations)
            if generation + 1 < generations:
                parents = pool[np.arange(chains) % len(pool)]
                designs = self.thrown(parents)
        if best is None:
            rows = self.menu.rows[scattered(len(self.menu.rows), _KEPT_ROWS)]
            settings = np.unique(self.menu.setting_of(rows), return_inverse=True)[1]
            raise too_few_plots(self.scorer.problem, self.source.terms_of(rows), settings)
        while True:
            designs, found = self.swapped(np.tile(best.design, (chains, 1)))
            state = self.scorer.best_of(best, self.state(designs[found.argmin()]) or best)
            if state is best:
                return best
            best = state

    def level(self) -> list[DesignState]:
        """The designs of the last generation that were as good as any."""
        return [state for design in self.tied if (state := self.state(design))]

    def state(self, design: np.ndarray) -> DesignState | None:
        runs = self.scorer.blocking.attach(self.source.terms_of(design), self.scorer.labels)
        return self.scorer.state(design.copy(), runs)

    def runs(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Rows of X for these rows of the table in these blocks; zeros where the label is -1."""
        if self.kept is None:
            used, at = np.unique(rows.clip(0), return_inverse=True)
            runs = (self.source.terms_of(used) @ self.own)[at]
        else:
            runs = self.kept[rows]
        runs += self.shifts[labels]
        if ((scales := self.scorer.blocking.scales(labels) * (labels >= 0)) != 1).any():
            runs *= scales[..., None]
        return runs

    def thrown(self, designs: np.ndarray) -> np.ndarray:
        """With a random plot at a random other setting, and the other plots' answer to that."""
        offers, chains = self.menu.moved(designs), np.arange(len(designs))
        plots = self.random.integers(len(self.by_plot), size=(len(designs), 1))
        moved = offers[chains, self.random.integers(offers.shape[1], size=len(designs))]
        at = self.menu.plots == plots
        at &= ~(at & (moved < 0)).any(1, keepdims=True)
        return self.swept(np.where(at, moved, designs), self.criterion, 1, plots)

    def swept(
        self, designs: np.ndarray, criterion: Criterion, sweeps: int, spared: np.ndarray | int = -1
    ) -> np.ndarray:
        """After each plot but the `spared` one has taken its best setting, `sweeps` times."""
        slots, is_live = self.by_plot, self.by_plot >= 0
        offers = np.concatenate([designs[:, None], self.menu.moved(designs)], 1)
        rows = offers[:, :, slots].swapaxes(1, 2)
        possible = ((rows >= 0) | ~is_live[:, None]).all(3)
        possible &= (np.arange(len(slots)) != spared)[..., None]
        labels = np.where(is_live, self.scorer.labels[slots], -1)[:, None]
        items = np.where(is_live[:, None] & (not self.scorer.problem.replicates), rows, -1)
        turns = np.tile(self.random.permutation(len(slots)), sweeps)
        runs = self.runs(rows, labels)
        choices = np.asarray(
            kernels.plot_sweeps(criterion, self.base, runs, items, possible, turns)
        )
        return np.take_along_axis(offers, choices[:, None, self.menu.plots], 1)[:, 0]

    def swapped(self, designs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best design that a chain of swaps from each of these meets, and its loss."""
        slots, chains = self.by_block, len(designs)
        current = designs[:, np.where(slots < 0, slots[:, :1], slots)]
        options = self.menu.options(current)
        groups = np.arange(len(slots))[:, None]
        start = (options[:, :, None] == current[..., None]).argmax(3) + groups * options.shape[2]
        runs = self.runs(options, groups).reshape(chains, -1, len(self.basis))
        blocks, options = (
            np.where(options < 0, -1, groups).reshape(chains, -1),
            options.reshape(chains, -1),
        )
        stock = np.array(list(map(self.source.left, options, designs)))
        shape = chains, self.breeding.steps
        bans = [self.random.integers(*ban, shape) for ban in (RETURN_BAN, LEAVE_BAN)]
        met, losses, _ = kernels.plot_chains(
            self.criterion,
            runs,
            self.base,
            start,
            np.where(slots < 0, -1, groups),
            Supply(stock * (options >= 0), options, blocks),
            Bans(np.zeros_like(options), *bans),
            self.scorer.least_gain,
        )
        found = np.empty_like(designs)
        is_live = slots.ravel() >= 0
        found[:, slots.ravel()[is_live]] = np.take_along_axis(options, np.asarray(met), 1)[
            :, is_live
        ]
        return found, np.array(losses)


def _grouped(labels: np.ndarray) -> np.ndarray:
    """The slots of each label as a row, filled up with -1."""
    slots = np.full((labels.max() + 1, np.bincount(labels).max()), -1)
    slots[labels, copies_before(labels)] = np.arange(len(labels))
    return slots
