"""Factors and the rules that tie them: which points are feasible."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxdoe.data.expression import Node
from jaxdoe.data.factors import Mixture
from jaxdoe.space.axis import Axis

_HALVINGS = 48


class Linear(NamedTuple):
    """The sum of `terms[name]` times each factor is at most `bound`, or equal to it."""

    label: str
    terms: dict[str, float]
    bound: float
    is_equality: bool = False
    is_mixture: bool = False


class Forbidden(NamedTuple):
    """No point has every factor in one of its `terms[name]`: closed intervals, a row each."""

    label: str
    terms: dict[str, np.ndarray]

    def covers(self, axis: Axis, values: np.ndarray, clearance: float = 0.0) -> np.ndarray:
        """Whether each value is in an interval, or within `clearance` of a range's width of it.

        Neither that nor the tolerance ever closes a gap.
        """
        low, high = self.terms[axis.name].T
        reach = axis.tolerance + clearance * axis.width * axis.is_range
        below, above = axis.refuges_around(low[0], high[0])
        low = np.maximum(low - reach, (low + below) / 2)
        high = np.minimum(high + reach, (high + above) / 2)
        return ((values[:, None] >= low) & (values[:, None] <= high)).any(axis=1)


class AtMost(NamedTuple):
    """At most `most` of the factors `terms` are not exactly zero."""

    label: str
    terms: tuple[str, ...]
    most: int


class Curved(NamedTuple):
    """`excess`, which is not linear in the factors `terms`, is at most zero."""

    label: str
    terms: tuple[str, ...]
    excess: Node


AnyRule = Linear | Forbidden | AtMost | Curved


class System(NamedTuple):
    """The linear rules in the user's units: matrix @ x ≤ bound, or = in the rows of equalities."""

    matrix: np.ndarray
    bound: np.ndarray
    is_equality: np.ndarray


class Walls(NamedTuple):
    """lower ≤ matrix @ u ≤ upper, within `tolerance`, for points u scaled to the unit cube.

    The factors' own bounds come first, then the linear rules. A row's largest entry is ±1, so
    neither the factors' units nor a constraint's matter.
    """

    matrix: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    tolerance: np.ndarray


class FeasibleSet:
    """Points are rows × factors, in the user's units."""

    def __init__(self, axes: tuple[Axis, ...], rules: tuple[AnyRule, ...]) -> None:
        self.axes, self.rules = axes, rules
        self.columns = {axis.name: column for column, axis in enumerate(axes)}
        self.linear = [rule for rule in rules if isinstance(rule, Linear)]
        self.forbidden = [rule for rule in rules if isinstance(rule, Forbidden)]
        self.curved = [rule for rule in rules if isinstance(rule, Curved)]
        self.at_most = [
            (np.array([self.columns[name] for name in rule.terms]), rule.most)
            for rule in rules
            if isinstance(rule, AtMost)
        ]
        self.is_counted = np.isin(range(len(axes)), [j for js, _ in self.at_most for j in js])
        self.low = np.array([axis.low for axis in axes])
        self.width = np.array([axis.width for axis in axes])
        self.is_range = np.array([axis.is_range for axis in axes])

    @cached_property
    def flat(self) -> "FeasibleSet":
        """The set without its curved rules."""
        rules = tuple(rule for rule in self.rules if not isinstance(rule, Curved))
        return FeasibleSet(self.axes, rules) if self.curved else self

    @cached_property
    def mixture(self) -> Mixture | None:
        for rule in self.linear:
            if rule.is_mixture:
                return Mixture(tuple(sorted(self.columns[name] for name in rule.terms)), rule.bound)
        return None

    @cached_property
    def system(self) -> System:
        rows = [[rule.terms.get(name, 0.0) for name in self.columns] for rule in self.linear]
        matrix = np.reshape(rows, (-1, len(self.axes)))
        bound = np.array([rule.bound for rule in self.linear])
        return System(matrix, bound, np.array([rule.is_equality for rule in self.linear], bool))

    @cached_property
    def walls(self) -> Walls:
        system, size = self.system, len(self.axes)
        scale = np.abs(system.matrix * self.width).max(axis=1)
        matrix = np.vstack([np.eye(size), system.matrix * self.width / scale[:, None]])
        bound = (system.bound - system.matrix @ self.low) / scale
        lower = np.r_[np.zeros(size), np.where(system.is_equality, bound, -np.inf)]
        tolerance = np.abs(matrix) @ [axis.tolerance / axis.width for axis in self.axes]
        return Walls(matrix, lower, np.r_[np.ones(size), bound], tolerance)

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Points × walls: the values that the walls bound."""
        unit = (points - self.low) / self.width
        return np.hstack([unit, unit @ self.walls.matrix[len(self.axes) :].T])

    def obeys(self, points: np.ndarray, clearance: float = 0.0) -> np.ndarray:
        """Whether each point keeps the bounds and the rules. It may lie between levels."""
        _, lower, upper, tolerance = self.walls
        heights = self.heights(points)
        good = ((heights >= lower - tolerance) & (heights <= upper + tolerance)).all(axis=1)
        for rule in self.forbidden:
            columns = [self.columns[name] for name in rule.terms]
            hits = [rule.covers(self.axes[j], points[:, j], clearance) for j in columns]
            good &= ~np.all(hits, axis=0)
        for counted, most in self.at_most:
            good &= np.count_nonzero(points[:, counted], axis=1) <= most
        for curve in self.curved:
            good[good] = self._within(curve, points[good])
        return good

    def excess(self, rule: Curved, points: np.ndarray) -> np.ndarray:
        """By how much each point breaks the rule. Where it has no value, that is infinite."""
        with np.errstate(all="ignore"):
            excess = rule.excess.evaluate(lambda name: points[:, self.columns[name]], np)
        return np.where(np.isnan(excess), np.inf, excess)

    def _within(self, rule: Curved, points: np.ndarray) -> np.ndarray:
        """A point may miss the rule by what rounding noise in its factors explains."""
        excess = self.excess(rule, points)
        doubtful = np.flatnonzero((excess > 0) & (excess < np.inf))
        points, missed = points[doubtful], excess[doubtful]
        for j in map(self.columns.__getitem__, rule.terms):
            nudged = points.copy()
            nudged[:, j] += 10 * self.axes[j].noise
            change = np.abs(self.excess(rule, nudged) - missed)
            excess[doubtful] -= np.where(change < np.inf, change, 0)
        return excess <= 0

    def crossing(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """Points on the curved boundary between these, by bisection."""
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            is_in = np.all([self.excess(rule, middle) <= 0 for rule in self.curved], axis=0)[
                :, None
            ]
            inside, outside = np.where(is_in, middle, inside), np.where(is_in, outside, middle)
        return inside

    def contains(self, points: np.ndarray) -> np.ndarray:
        good = self.obeys(points)
        for column in np.flatnonzero(~self.is_range):
            good &= self.axes[column].holds(points[:, column])
        return good

    def closest(self, points: np.ndarray) -> np.ndarray:
        """The points with every factor exactly on a level or within its range.

        A factor that `at_most` counts is exactly zero if it was all but zero.
        """
        points = np.column_stack([axis.closest(points[:, j]) for j, axis in enumerate(self.axes)])
        tolerance = [axis.tolerance for axis in self.axes]
        return np.where(self.is_counted & (np.abs(points) <= tolerance), 0.0, points)

    def slopes(self, directions: np.ndarray) -> np.ndarray:
        """Directions × walls: how fast each height changes, and exactly 0 along a wall."""
        unit = directions / self.width
        slopes = unit @ self.walls.matrix.T
        return np.where(np.abs(slopes) > 1e-11 * np.abs(unit).max(axis=1)[:, None], slopes, 0.0)

    def chord(self, heights: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest step along each line that stays within the walls."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = (self.walls.lower - heights) / slopes, (self.walls.upper - heights) / slopes
        least = np.where(slopes == 0, -np.inf, np.minimum(*ends)).max(axis=1)
        greatest = np.where(slopes == 0, np.inf, np.maximum(*ends)).min(axis=1)
        return np.minimum(least, 0), np.maximum(greatest, 0)

    def fixing(self, values: Mapping[str, float]) -> "FeasibleSet":
        """The set with these factors at these values, which it must allow. No rule names them."""
        axes = {axis.name: axis for axis in self.axes}
        rules: list[AnyRule] = []
        for rule in self.rules:
            fixed = [name for name in rule.terms if name in values]
            left = tuple(name for name in rule.terms if name not in values)
            if isinstance(rule, Curved):
                rules.append(rule._replace(terms=left, excess=rule.excess.fixing(values)))
            elif isinstance(rule, AtMost):
                if (most := rule.most - sum(values[name] != 0 for name in fixed)) < len(left):
                    rules.append(rule._replace(terms=left, most=most))
            elif isinstance(rule, Linear):
                taken = sum(rule.terms[name] * values[name] for name in fixed)
                terms = {name: k for name, k in rule.terms.items() if name not in values}
                rules.append(rule._replace(terms=terms, bound=rule.bound - taken))
            elif all(rule.covers(axes[name], np.array([values[name]]))[0] for name in fixed):
                ranges = {name: ends for name, ends in rule.terms.items() if name not in values}
                rules.append(rule._replace(terms=ranges))
        axes |= {name: axes[name].fixed_at(value) for name, value in values.items()}
        return FeasibleSet(tuple(axes.values()), tuple(rule for rule in rules if rule.terms))

    def split(self) -> Iterator[tuple[list[int], "FeasibleSet"]]:
        """The smallest groups of columns that no rule ties to another, each with its own set."""
        group = np.arange(len(self.axes))
        for rule in self.rules:
            tied = group[[self.columns[name] for name in rule.terms]]
            group[np.isin(group, tied)] = tied.min()
        for first in np.unique(group):
            columns = np.flatnonzero(group == first).tolist()
            axes = tuple(self.axes[column] for column in columns)
            names = {axis.name for axis in axes}
            rules = tuple(rule for rule in self.rules if names.issuperset(rule.terms))
            yield columns, FeasibleSet(axes, rules)
