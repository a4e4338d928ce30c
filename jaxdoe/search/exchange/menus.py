"""The candidates of a split-plot search, sorted by their setting of the hard factors."""

from itertools import islice

import numpy as np

from jaxdoe.data.checks import listing
from jaxdoe.data.copies import copies_before, first_copies
from jaxdoe.problem.problem import Problem
from jaxdoe.search.exchange.sources import TableSource

_LISTED, _SAMPLE = 2**15, 4096
_MOST_OFFERS, MOST_OPTIONS = 27, 256
_TRIES = 20


class Menu:
    """A table's usable `rows`. Those of a setting lie together, in the order of the easy factors.

    Designs come as chains × slots of the table's row numbers.
    """

    def __init__(self, source: TableSource, random: np.random.Generator) -> None:
        self.source, self.random, self.problem = source, random, source.scorer.problem
        rows = np.flatnonzero(source.usable)
        points, hard = source.points(rows), self.problem.hard
        setting, easy = _ranks(points[:, hard]), _ranks(np.delete(points, hard, 1))
        self.stride = easy.max() + 1
        order = np.argsort(keys := setting * self.stride + easy)
        self.rows, self.keys = rows[order], keys[order]
        self.key_of = np.zeros(source.chunks.count, int)
        self.key_of[rows] = keys
        self.sizes = np.bincount(setting)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.settings = points[order[self.starts]][:, hard]

        homes, self.plots = np.unique(self.problem.blocking.plots, return_inverse=True)
        self.held = np.full(len(homes), -1)
        for plot, values in self.problem.held.items():
            self.held[homes == plot] = np.abs(self.settings - values[list(hard)]).sum(1).argmin()
        self.first = np.unique(self.plots, return_index=True)[1]
        self.offers = min(len(self.sizes), _MOST_OFFERS)
        self.is_complete = self.sizes.max() <= MOST_OPTIONS

    def setting_of(self, rows: np.ndarray) -> np.ndarray:
        return self.key_of[rows] // self.stride

    def drawn(self, chains: int) -> np.ndarray:
        """Random designs."""
        if not self.problem.replicates:
            packed = (self._packed() for _ in range(_TRIES * chains))
            found = list(islice((design for design in packed if design is not None), chains))
            if not found:
                names = listing(self.problem.candidates.factors.names[k] for k in self.problem.hard)
                raise ValueError(
                    f"The runs of a whole plot share one setting of {names}, and too few "
                    "candidates do so to fill these plots. Use smaller plots, add candidates, or "
                    "set replicates=True."
                )
            return np.array(found)[np.arange(chains) % len(found)]
        settings = self.random.integers(len(self.sizes), size=(chains, len(self.held)))
        settings = np.where(self.held < 0, settings, self.held)[:, self.plots]
        return self.rows[self.starts[settings] + self.random.integers(self.sizes[settings])]

    def _packed(self) -> np.ndarray | None:
        """A random design with no row used too often, unless the plots happen not to fit."""
        stock, sizes = self.source.limits(self.rows), np.bincount(self.plots)
        room, design = np.add.reduceat(stock, self.starts), np.empty(len(self.plots), int)
        for plot in np.lexsort([-sizes, self.held < 0]):
            fitting = np.flatnonzero(room >= sizes[plot])
            fitting = fitting if self.held[plot] < 0 else fitting[fitting == self.held[plot]]
            if not len(fitting):
                return None
            setting = self.random.choice(fitting)
            at = self.starts[setting] + np.arange(self.sizes[setting])
            at = self.random.choice(np.repeat(at, stock[at]), sizes[plot], replace=False)
            np.subtract.at(stock, at, 1)
            design[self.plots == plot] = self.rows[at]
            room[setting] -= sizes[plot]
        return design

    def moved(self, designs: np.ndarray) -> np.ndarray:
        """Chains × offers × slots: each plot at other settings, with its easy ones as they are.

        A run that has no like row there takes one nearby, and is -1 if none is in stock.
        """
        settings = self._others(self.setting_of(designs[:, self.first]))[..., self.plots]
        wanted = settings * self.stride + self.key_of[designs][:, None] % self.stride
        starts, sizes = self.starts[settings], self.sizes[settings]
        at = np.minimum(self.keys.searchsorted(wanted) - starts, sizes - 1)
        rows, lacking = self.rows[starts + at], np.zeros(at.shape, bool)
        offer = np.arange(at[..., 0].size).reshape(len(at), -1, 1) * len(self.held) + self.plots
        for _ in range(0 if self.problem.replicates else _TRIES):
            rows = self.rows[starts + (at := (at + lacking) % sizes)]
            left = np.array(list(map(self.source.left, rows, designs)))
            before = copies_before((offer * len(self.key_of) + rows).ravel())
            if not (lacking := left <= before.reshape(rows.shape)).any():
                break
        return np.where(lacking | (self.held >= 0)[self.plots], -1, rows)

    def _others(self, settings: np.ndarray) -> np.ndarray:
        """All settings if they are few. Else random ones, most of them one factor away."""
        shape, count = (len(settings), self.offers, settings.shape[1]), len(self.sizes)
        if count == self.offers:
            return np.broadcast_to(np.arange(count)[:, None], shape)
        others, width = self.random.integers(count, size=shape), self.settings.shape[1]
        taken = self.random.integers(width, size=(*shape, 1)) == np.arange(width)
        near = np.where(taken, self.settings[others], self.settings[settings][:, None])
        found = first_copies(np.vstack([self.settings, near.reshape(-1, width)]))[count:]
        found = found.reshape(shape)
        return np.where((found < count) & (found != settings[:, None]), found, others)

    def options(self, runs: np.ndarray) -> np.ndarray:
        """Rows with the setting of each group of `runs`, filled up with -1.

        Of many, they are the runs and a sample.
        """
        settings = self.setting_of(runs[..., :1])
        starts, sizes = self.starts[settings], self.sizes[settings]
        if self.is_complete:
            at = np.arange(-(-self.sizes.max() // 4) * 4)
            return np.where(at < sizes, self.rows[starts + np.minimum(at, sizes - 1)], -1)
        at = self.random.integers(sizes, size=(*runs.shape[:-1], MOST_OPTIONS))
        rows = np.sort(np.concatenate([runs, self.rows[starts + at]], -1))
        rows[..., 1:][rows[..., 1:] == rows[..., :-1]] = -1
        return rows


def _ranks(points: np.ndarray) -> np.ndarray:
    """Each row's position among the different rows, in their sorted order."""
    order = np.lexsort([np.zeros(len(points)), *points.T[::-1]])
    ranks = np.zeros(len(points), int)
    ranks[order[1:]] = np.cumsum(np.diff(points[order], axis=0).any(1))
    return ranks


def tables_for(problem: Problem, random: np.random.Generator) -> list[np.ndarray]:
    """Tables that stand for a space, in which each setting of the hard factors has many rows.

    The coarsest grid that suits the model is enough for a polynomial in a box. Else it comes first.
    """
    domain, model = problem.candidates.domain, problem.candidates.model
    assert domain is not None
    has_powers = any(map(model.is_power, range(len(model.names))))
    is_blend = model.is_polynomial and bool(domain.factors.mixtures)
    levels = model.terms.picks.shape[-1] + 1 if has_powers or is_blend else 2
    is_box = model.is_polynomial and not domain.feasible_set.rules and problem.replicates
    grids = []
    if domain.grid_size(levels) <= _LISTED and (domain.is_finite or not problem.held):
        grids.append(domain.grid(levels))
        if domain.is_finite or is_box:
            return grids
    sample = domain.scatter(_SAMPLE, random)
    if is_box and not has_powers and not len(domain.dials.columns):
        ends = np.where(random.random(sample.shape) < 0.5, domain.factors.low, domain.factors.high)
        sample = np.where(domain.feasible_set.is_range, ends, sample)
    elif not domain.is_finite and not model.is_polynomial:
        sample = np.vstack([sample, domain.probe(_SAMPLE // 4, random)])
    return [*filter(len, grids), _crossed(problem, sample, random)]


def _crossed(problem: Problem, sample: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The commonest hard settings in a sample of the space, with the commonest easy ones.

    Where rules tie the two kinds, few of those are feasible, so the moves that keep a setting join.
    """
    domain = problem.candidates.domain
    assert domain is not None
    hard = np.isin(range(sample.shape[1]), problem.hard)

    def commonest(columns: np.ndarray, count: int) -> np.ndarray:
        counts = np.bincount(first_copies(sample * columns))
        return sample[np.argsort(-counts, kind="stable")[: min(count, np.count_nonzero(counts))]]

    anchors = commonest(hard, max(4 * problem.blocking.count, 64))
    anchors = np.vstack([anchors, *problem.held.values()])
    easy = commonest(~hard, MOST_OPTIONS // 2)
    crossed = np.where(hard, anchors[:, None], easy).reshape(-1, len(hard))
    parts = [anchors, crossed[feasible := domain.feasible(crossed)]]
    if not feasible.all():
        near = anchors
        for _ in range(2):
            near = domain.neighbours(near[random.permutation(len(near))[:512]], random)
            near = near[
                first_copies(np.vstack([anchors, near]) * hard)[len(anchors) :] < len(anchors)
            ]
            parts.append(near := np.vstack([anchors, near]))
    points = np.vstack(parts)
    return points[first_copies(points) == np.arange(len(points))]
