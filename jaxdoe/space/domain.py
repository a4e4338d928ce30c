"""What a search asks of a space."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.data.checks import listing
from jaxdoe.data.copies import first_copies
from jaxdoe.data.factors import Factors
from jaxdoe.space import spacing
from jaxdoe.space.dials import Dials
from jaxdoe.space.feasible import FeasibleSet
from jaxdoe.space.groups import Free, Tied, fixed_values

if TYPE_CHECKING:
    import pandas as pd

_THIN = 0.1


class Domain:
    """A feasible set that is not empty, as the product of its independent groups of factors.

    Points are float64 rows × factors in the user's units, with a categorical factor as the
    position of its level. In `feasible_set`, a factor that the `declared` rules leave only one
    value has that one level, and is in no rule.

    A spacing is about a design's runs together. Only the domain that `spaced` gives keeps it.
    """

    def __init__(self, declared: FeasibleSet) -> None:
        self.declared = declared
        self.kept_apart: dict[int, np.ndarray] = {}
        """For each column whose spacing is kept, the values in the existing runs."""
        self._adopt(declared)

    def _adopt(self, feasible: FeasibleSet) -> None:
        fixed = fixed_values(feasible)
        stepped = [axis for axis in feasible.axes if axis.step]
        self.feasible_set = feasible = feasible.fixing(fixed)
        self._groups: list[tuple[list[int], Free | Tied]] = [
            (columns, Tied(part) if part.rules else Free(part.axes[0]))
            for columns, part in feasible.split()
        ]
        self.dials = self._stops = Dials(feasible, {})
        if not stepped:
            return
        if any(
            abs(math.remainder(fixed.get(axis.name, axis.low) - axis.low, axis.step))
            > axis.tolerance
            for axis in stepped
        ) or not len(self.scatter(512, np.random.default_rng(0))):
            names = listing(axis.name for axis in stepped)
            raise ValueError(f"No setting in the steps of {names} was found that keeps the rules.")
        tied = (group for _, group in self._groups if isinstance(group, Tied))
        if settings := {name: at for group in tied for name, at in group.single_settings().items()}:
            self._adopt(feasible.fixing(settings))

    @property
    def factors(self) -> Factors:
        axes = self.feasible_set.axes
        levels = {j: tuple(axis.levels) for j, axis in enumerate(axes) if axis.is_categorical}
        low, high = np.array([axis.low for axis in axes]), np.array([axis.high for axis in axes])
        mixtures = () if self.feasible_set.mixture is None else (self.feasible_set.mixture,)
        fixed = tuple(np.flatnonzero(low == high).tolist())
        return Factors(tuple(self.feasible_set.columns), levels, low, high, mixtures, fixed)

    @property
    def is_finite(self) -> bool:
        return not self.feasible_set.is_range.any()

    @property
    def has_tied_ranges(self) -> bool:
        return any(isinstance(g, Tied) and g.feasible.is_range.any() for _, g in self._groups)

    @property
    def inequalities(self) -> tuple[np.ndarray, np.ndarray]:
        """A and b of A x ≤ b, without the factors' own bounds."""
        matrix, bound, is_equality = self.feasible_set.system
        return matrix[~is_equality], bound[~is_equality]

    @property
    def equalities(self) -> tuple[np.ndarray, np.ndarray]:
        """E and e of E x = e, the mixture's sum included."""
        matrix, bound, is_equality = self.feasible_set.system
        return matrix[is_equality], bound[is_equality]

    def to_frame(self, points: np.ndarray) -> "pd.DataFrame":
        import pandas as pd

        pairs = zip(self.feasible_set.axes, np.transpose(points), strict=True)
        return pd.DataFrame({axis.name: axis.shown(values) for axis, values in pairs})

    def feasible(self, points: np.ndarray) -> np.ndarray:
        return self.feasible_set.contains(points)

    @property
    def spacing(self) -> dict[str, int]:
        """The column of each spacing, by the rule's name."""
        axes = enumerate(self.feasible_set.axes)
        return {f"the spacing {a.spacing:.12g} of {a.name!r}": k for k, a in axes if a.spacing}

    def refuse_spacing(self, subject: str) -> None:
        """For a verb or an argument that cannot keep a spacing."""
        if self.spacing:
            raise ValueError(
                f"{subject} cannot keep {' and '.join(self.spacing)}. Give steps in its place."
            )

    def spaced(self, existing: np.ndarray, wanted: np.ndarray) -> "Domain":
        """A domain whose points all keep the spacing, from each other and the `existing` runs.

        It has the values of the `wanted` runs where it can. Polishing in it keeps the spacing too.
        """
        feasible, domain, settings = self.feasible_set, copy(self), {}
        domain.kept_apart = {k: existing[:, k] for k in self.spacing.values()}
        for k, made in domain.kept_apart.items():
            first = [0.0] if feasible.is_counted[k] else []
            settings[k] = spacing.lattice(feasible.axes[k], made, [*first, *np.sort(wanted[:, k])])
        domain._stops = Dials(feasible, settings)
        rng = np.random.default_rng(0)
        if not all(map(len, settings.values())) or not len(domain.scatter(512, rng)):
            raise ValueError("No setting is left that keeps the other rules.")
        return domain

    def reach(self) -> tuple[np.ndarray, np.ndarray]:
        """Where what the rules leave of each range starts, and how long it is."""
        feasible = self.feasible_set
        least, span = np.zeros(len(feasible.axes)), np.ones(len(feasible.axes))
        for columns, group in self._groups:
            if isinstance(group, Tied) and group.feasible.is_range.any():
                low, high = (ends[: len(columns)] for ends in group.reach[:2])
                least[columns], span[columns] = low, np.where(high > low, high - low, 1)
        return feasible.low + feasible.width * least, feasible.width * span

    def frame(self) -> np.ndarray | None:
        """Rows that span the set, in units of its `reach`. None if the axes do that well enough."""
        frame, spans = np.eye(len(self.feasible_set.axes)), self.reach()[1]
        for columns, group in self._groups:
            if isinstance(group, Tied) and group.feasible.is_range.any():
                ranges = np.array(columns)[group.feasible.is_range]
                points = group.rough_sample[:, group.feasible.is_range] / spans[ranges]
                _, widths, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
                # An equality leaves a direction with no width, along which nothing moves.
                widths = np.where(widths > 1e-9 * widths[0], widths / (widths[0] or 1), 1)
                if widths.min() < _THIN:
                    frame[np.ix_(ranges, ranges)] = axes.T * widths @ axes
        return None if np.array_equal(frame, np.eye(len(frame))) else frame

    def broken_by(self, runs: np.ndarray, existing: np.ndarray | None = None) -> list[str]:
        """The rules that a design breaks, by name."""
        axes, rules = self.feasible_set.axes, self.feasible_set.rules
        broken = (rule for rule in rules if not FeasibleSet(axes, (rule,)).obeys(runs).all())
        made = runs[:0] if existing is None else existing
        return [*dict.fromkeys(rule.label for rule in broken)] + [
            label
            for label, k in self.spacing.items()
            if not spacing.are_apart(axes[k], runs[:, k], made[:, k])
        ]

    def grid_size(self, levels: int | Sequence[int]) -> int:
        """At least the number of rows of `grid(levels)`."""
        return math.prod(group.grid_size(counts) for group, counts in self._with_counts(levels))

    def grid(self, levels: int | Sequence[int]) -> np.ndarray:
        """The feasible points, perhaps none, with this many levels of every range, or of each."""
        parts = [group.grid(counts) for group, counts in self._with_counts(levels)]
        sizes = [len(part) for part in parts]
        rows, stride = np.arange(math.prod(sizes)), np.cumprod([1, *sizes[:0:-1]])[::-1]
        tiled = (part[rows // stride[k] % len(part)] for k, part in enumerate(parts))
        points = self._stops.settings(self._joined(len(rows), tiled))
        if len(self._stops.columns):
            points = points[first_copies(points) == np.arange(len(points))]
        return points

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform feasible points."""
        points = self._stops.settings(self._joined(n, (g.sample(n, rng) for _, g in self._groups)))
        if len(points) < n:
            # Steps and rules together left some without a setting, so the others repeat.
            points = np.concatenate([points, self.scatter(512, rng)[: 512 * (not len(points))]])
            points = np.concatenate([points, rng.choice(points, n)])[:n]
        return points

    def scatter(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Feasible points like a design's, with repeats: vertices, middles, some lattice points."""
        return self._stops.settings(self._joined(n, (g.scatter(n, rng) for _, g in self._groups)))

    def probe(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """About n feasible points off the lattice: uniform, and ever closer to the ranges' ends.

        A decay can be over, or a cycle complete, between two points of the lattice.
        """
        points = self.scatter(n, rng)
        feasible, shape = self.feasible_set, points.shape
        depth = 10 ** rng.uniform(-6, 0, shape)
        shares = np.where(rng.random(shape) < 0.7, depth, 1 - depth)
        moved = feasible.is_range & (rng.random(shape) < 0.7)
        points = self._stops.settings(
            np.where(moved, feasible.low + feasible.width * shares, points)
        )
        return np.concatenate([points[self.feasible(points)], self.sample(n // 2, rng)])

    def neighbours(self, points: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """Feasible points one move from any of the feasible `points`, with repeats.

        A move changes a level, or follows a line to its ends, its middle and its lattice points:
        all of those, or with `rng` a near one and a far one.
        """
        moves = [group.neighbours(points[:, columns], rng) for columns, group in self._groups]
        found, start = points.take(np.concatenate([move.origins for move in moves]), axis=0), 0
        for (columns, _), move in zip(self._groups, moves, strict=True):
            found[start : start + len(move.points), columns] = move.points
            start += len(move.points)
        if len(self._stops.columns):
            return np.concatenate([self._stops.settings(found), self._stops.clicks(points)])
        return found

    def quadrature(self) -> list[tuple[tuple[int, ...], np.ndarray, np.ndarray]]:
        """Columns, nodes and weights of each independent group, for means over the space."""
        return [(tuple(columns), *group.rule) for columns, group in self._groups]

    def _with_counts(self, levels: int | Sequence[int]) -> list[tuple[Free | Tied, list[int]]]:
        counts = (
            levels if isinstance(levels, Sequence) else [int(levels)] * len(self.feasible_set.axes)
        )
        return [(group, [counts[j] for j in columns]) for columns, group in self._groups]

    def _joined(self, n: int, parts: Iterable[np.ndarray]) -> np.ndarray:
        points = np.empty((n, len(self.feasible_set.axes)))
        for (columns, _), part in zip(self._groups, parts, strict=True):
            points[:, columns] = part
        return points
