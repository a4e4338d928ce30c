"""The independent parts of a space: a free factor, or factors that rules tie together."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from jaxdoe.space import quadrature
from jaxdoe.space.axis import CLEARANCE, LANDMARK_SHARE, TOLERANCE, Axis, nearest
from jaxdoe.space.feasible import FeasibleSet
from jaxdoe.space.grid import combinations, grid_bound, grid_values
from jaxdoe.space.moves import Mover, Moves
from jaxdoe.space.program import LEAST_CLEARANCE, Extent, Program
from jaxdoe.space.sampling import Sampler
from jaxdoe.space.skeleton import skeleton

MOST_LISTED = 2**16
_WALKERS = 192
_HOPS = 16


class Free:
    """A factor that no rule mentions. Its points are one column."""

    def __init__(self, axis: Axis) -> None:
        self.axis = axis

    def grid_size(self, counts: Sequence[int]) -> int:
        return counts[0] if self.axis.is_range else len(self.axis.levels)

    def grid(self, counts: Sequence[int]) -> np.ndarray:
        return self.axis.spaced(counts[0])[:, None]

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.axis.quantile(rng.random((n, 1)))

    def scatter(self, n: int, rng: np.random.Generator) -> np.ndarray:
        marks = self.axis.marks
        chosen = rng.integers(len(marks), size=n)
        if not self.axis.is_categorical and len(marks) > 3:
            landmark = np.array([0, 0, len(marks) // 2, -1, -1])[rng.integers(5, size=n)]
            chosen = np.where(rng.random(n) < LANDMARK_SHARE, landmark, chosen)
        return marks[chosen, None]

    def neighbours(self, points: np.ndarray, rng: np.random.Generator | None) -> Moves:
        marks, last = self.axis.marks, len(self.axis.marks) - 1
        if rng and self.axis.is_range:
            chosen = np.tile([0, last // 2, last, 0, 0], (len(points), 1))
            near = nearest(marks, points[:, 0]) + 2 * rng.integers(2, size=len(points)) - 1
            chosen[:, 3], chosen[:, 4] = near.clip(0, last), rng.integers(1, last, len(points))
            targets = marks[chosen]
        else:
            targets = np.broadcast_to(marks, (len(points), len(marks)))
        origins, stops = np.nonzero(np.abs(targets - points) > self.axis.tolerance)
        return Moves(origins, targets[origins, stops, None])

    @cached_property
    def rule(self) -> quadrature.Rule:
        if self.axis.is_range:
            return quadrature.gauss_legendre(self.axis)
        return quadrature.equal_weights(self.axis.values[:, None])


class Tied:
    """Factors that share rules. What is costly to work out waits until it is needed."""

    def __init__(self, feasible: FeasibleSet) -> None:
        self.feasible = feasible

    def grid_size(self, counts: Sequence[int]) -> int:
        return grid_bound(self.feasible, counts) if self._listed is None else len(self._listed)

    def grid(self, counts: Sequence[int]) -> np.ndarray:
        points = combinations(self.feasible, grid_values(self.feasible, counts))
        assert points is not None
        return points

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self._sampler.draw(n, rng) if self._listed is None else rng.choice(self._listed, n)

    def scatter(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self._stock if self._listed is None else self._listed, n)

    def neighbours(self, points: np.ndarray, rng: np.random.Generator | None) -> Moves:
        moves = self._mover.neighbours(points, rng)
        if rng:
            return moves
        # The centre of a face is on no line through a vertex, so it takes a jump.
        origins, stops = np.indices((len(points), len(self._skeleton))).reshape(2, -1)
        return Moves(
            np.r_[moves.origins, origins], np.vstack([moves.points, self._skeleton[stops]])
        )

    @cached_property
    def rule(self) -> quadrature.Rule:
        if self._listed is not None:
            return quadrature.equal_weights(self._listed)
        return quadrature.conical_product(self.feasible) or quadrature.quasi_monte_carlo(
            self._sampler
        )

    def fixed_values(self) -> dict[str, float] | None:
        """The factors that the rules leave only one value, with that value. None if it is empty."""
        feasible = self.feasible
        if feasible.curved and self._listed is not None:
            points = self._listed
            is_fixed = (points == points[:1]).all(axis=0)
        elif len(points := Program(feasible).any_point()):
            is_fixed = Program(feasible, LEAST_CLEARANCE).fixed(points)
        if not len(points):
            return None
        if feasible.curved and self._listed is None and not self._sampler.finds_points:
            return None
        return {
            axis.name: float(axis.neat(points[0, j]) if axis.is_range else points[0, j])
            for j, axis in enumerate(feasible.axes)
            if is_fixed[j]
        }

    def single_settings(self) -> dict[str, float]:
        """The ranges with steps that can reach only one of their settings, with that setting."""
        settings = {}
        for j, axis in enumerate(self.feasible.axes):
            if axis.step:
                slack = 2 * CLEARANCE * bool(self.feasible.forbidden) + 2 * TOLERANCE
                first = np.ceil(max(self._extent.least[j] - slack, 0) * axis.width / axis.step)
                last = (
                    min(self._extent.greatest[j] + slack, 1 + TOLERANCE) * axis.width // axis.step
                )
                if first == last:
                    settings[axis.name] = float(axis.neat(axis.low + axis.step * first))
        return settings

    @cached_property
    def _listed(self) -> np.ndarray | None:
        """Every feasible point, if they are few."""
        if self.feasible.is_range.any():
            return None
        return combinations(
            self.feasible, [axis.values for axis in self.feasible.axes], MOST_LISTED
        )

    @cached_property
    def _extent(self) -> Extent:
        return Program(self.feasible).extent()

    @cached_property
    def rough_sample(self) -> np.ndarray:
        """Enough points to show the set's shape."""
        return self._sampler.draw(2 * _WALKERS, np.random.default_rng(0), is_rough=True)

    @cached_property
    def reach(self) -> Extent:
        """The extent within the curved rules too, as far as a sample shows it."""
        least, greatest, vertices = self._extent
        if not self.feasible.curved:
            return self._extent
        heights = self.feasible.heights(self.rough_sample)
        margin = np.ptp(heights, axis=0) / 4
        return Extent(
            np.maximum(least, heights.min(axis=0) - margin),
            np.minimum(greatest, heights.max(axis=0) + margin),
            vertices[self.feasible.obeys(vertices)],
        )

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.feasible, self._extent)

    @cached_property
    def _mover(self) -> Mover:
        return Mover(self.feasible, self.reach)

    @cached_property
    def _skeleton(self) -> np.ndarray:
        vertices = self.reach.vertices.copy()
        if not self.feasible.is_range.all():
            return vertices[:0]
        return skeleton(self._mover, self._mover.tidy(vertices, np.ones(vertices.shape, bool)))

    @cached_property
    def _stock(self) -> np.ndarray:
        """Design-like points: short random walks from vertices and from lattice points."""
        feasible, mover, rng = self.feasible, self._mover, np.random.default_rng(0)
        vertices = self.reach.vertices.copy()
        uniform = self._sampler.draw(_WALKERS, rng, is_rough=True)
        sources = [
            mover.tidy(vertices, np.ones(vertices.shape, bool)),
            np.hstack([Free(axis).scatter(16 * _WALKERS, rng) for axis in feasible.axes]),
            mover.rounded(uniform),
        ]
        if feasible.curved or feasible.at_most:
            sources.append(uniform)
        # A vertex that grazes a forbidden range is no setting that anyone would choose.
        sources = [points[feasible.obeys(points, 2 * CLEARANCE)] for points in sources]
        sources = [points for points in sources if len(points)] or [uniform]
        walk = [np.vstack([rng.choice(points, _WALKERS) for points in sources])]
        for _ in range(_HOPS):
            walk.append(mover.hop(walk[-1], rng))
        # Walks drift inwards, so their starts count several times.
        walks = np.vstack(walk[:1] * (_HOPS // 4) + walk)
        return np.vstack([walks, *[self._skeleton] * (len(walks) // max(len(self._skeleton), 1))])


def fixed_values(feasible: FeasibleSet) -> dict[str, float]:
    """The factors that the rules leave only one value, with that value. An empty set is refused."""
    values: dict[str, float] = {}
    for _, part in feasible.split():
        if part.rules:
            if (fixed := Tied(part).fixed_values()) is None:
                raise _conflict(part)
            values |= fixed
    return values


def _conflict(feasible: FeasibleSet) -> ValueError:
    """The error for an empty set. It names rules that conflict, and that are all needed to."""
    rules = feasible.rules
    for label in dict.fromkeys(rule.label for rule in rules):
        others = tuple(rule for rule in rules if rule.label != label)
        if Tied(FeasibleSet(feasible.axes, others)).fixed_values() is None:
            rules = others
    labels = list(dict.fromkeys(rule.label for rule in rules))
    involved = [axis for axis in feasible.axes if any(axis.name in rule.terms for rule in rules)]
    values = "; ".join(f"{axis.name}: {axis}" for axis in involved[:8])
    is_curved = bool(FeasibleSet(feasible.axes, rules).curved)
    finding = "no room was found within" if is_curved else "no point satisfies"
    return ValueError(
        f"The space is empty: {finding} {' together with '.join(labels)}. Relax "
        f"{'it' if len(labels) == 1 else 'one of them'}, or widen the factors "
        f"({values}{'; ...' if involved[8:] else ''})."
    )
