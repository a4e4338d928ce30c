"""Uniform points of a feasible set: by rejection where that is quick, else by hit-and-run."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from jaxdoe.space.directions import circuits
from jaxdoe.space.feasible import FeasibleSet
from jaxdoe.space.grid import spare
from jaxdoe.space.program import Extent, Program

LEAST_ACCEPTANCE = 0.01
_TRIALS = 2**13
_CHAINS = 1024
_SLIVER = 0.011

Proposal = Callable[[np.ndarray], np.ndarray]


class Sampler:
    """A proposal maps the unit cube uniformly onto a body that holds the set.

    One body is the box between the walls that lie closest together, which need not be the
    factors' own bounds. So a thin slab fills it, and an equality is a side of no length.
    """

    def __init__(self, feasible: FeasibleSet, extent: Extent) -> None:
        from scipy.linalg import qr

        self.feasible, self._extent = feasible, extent
        matrix, is_range = feasible.walls.matrix, feasible.is_range
        gaps = extent.greatest - extent.least
        sides = np.arange(len(feasible.axes))
        if is_range.any():
            normals = matrix[:, is_range] / np.maximum(gaps, 1e-10)[:, None]
            sides[is_range] = qr(normals.T, mode="r", pivoting=True)[1][: is_range.sum()]
        self._corner, self._gaps = extent.least[sides], gaps[sides]
        # Row j changes the height of side j by one, and that of no other side.
        self._edges = np.linalg.inv(matrix[sides]).T * feasible.width

    def draw(
        self,
        n: int,
        rng: np.random.Generator,
        cube: Callable[[int], np.ndarray] | None = None,
        is_rough: bool = False,
    ) -> np.ndarray:
        """`cube(count)` gives the points of the unit cube to propose from: by default, random.

        A draw that `is_rough` may keep to one of several thin pieces.
        """
        if self._proposal is None:
            return self._hit_and_run(n, rng, self._has_slivers and not is_rough)
        size = len(self.feasible.axes)
        found, count = [np.empty((0, size))], 0
        while count < n:
            points = self._proposal(cube(_TRIALS) if cube else rng.random((_TRIALS, size)))
            found.append(points[self.feasible.obeys(points)])
            count += len(found[-1])
        return self.feasible.closest(np.vstack(found)[:n])

    @cached_property
    def _proposal(self) -> Proposal | None:
        """The proposal that is accepted most, if that is often enough."""
        proposals = [self._in_box, self._in_simplex] if self.feasible.mixture else [self._in_box]
        trials = np.random.default_rng(0).random((_TRIALS, len(self.feasible.axes)))
        accepted = [self.feasible.obeys(propose(trials)).mean() for propose in proposals]
        return proposals[np.argmax(accepted)] if max(accepted) >= LEAST_ACCEPTANCE else None

    @property
    def _has_slivers(self) -> bool:
        """Whether forbidden ranges leave pieces so thin that a chain would not find its way in."""
        gaps = ((b - a) / axis.width for axis in self.feasible.axes for a, b in axis.gaps)
        return min(gaps, default=1) <= _SLIVER

    def _in_box(self, cube: np.ndarray) -> np.ndarray:
        heights = self._corner + self._gaps * cube
        for j in np.flatnonzero(~self.feasible.is_range):
            axis = self.feasible.axes[j]
            heights[:, j] = (axis.quantile(cube[:, j]) - axis.low) / axis.width
        return self.feasible.low + heights @ self._edges

    def _in_simplex(self, cube: np.ndarray) -> np.ndarray:
        feasible = self.feasible
        assert feasible.mixture is not None
        points = np.column_stack(
            [axis.quantile(cube[:, j]) for j, axis in enumerate(feasible.axes)]
        )
        components = list(feasible.mixture.components)
        # With m components after it, a component leaves a Beta(m, 1) share of what it found.
        left = cube[:, components[:-1]] ** (1 / np.arange(len(components) - 1, 0, -1))
        points[:, components] = feasible.low[components] + spare(feasible) * broken_stick(left)
        return points

    def _hit_and_run(self, n: int, rng: np.random.Generator, in_slivers: bool) -> np.ndarray:
        """Many chains at once. Every move is symmetric, so they settle on the uniform law."""
        feasible, size = self.feasible, len(self.feasible.axes)
        moves: list[tuple[Callable[..., np.ndarray], np.ndarray]] = [
            (self._slide, np.flatnonzero(feasible.is_range & (self._gaps > 1e-10))),
            (self._jump, np.flatnonzero(~feasible.is_range)),
        ]
        if in_slivers:
            points = rng.choice(self._extent.vertices, min(n, _CHAINS))
            moves += [(self._follow, np.arange(len(self._lines))), (self._shuffle, np.arange(2))]
        else:
            points = np.repeat(Program(feasible).centre(self._extent), min(n, _CHAINS), axis=0)
        found: list[np.ndarray] = []
        while len(found) * len(points) < n:
            for _ in range(3 * size if found else 100 + 30 * size):
                for move, sides in moves:
                    if len(sides):
                        moved = move(points, rng.choice(sides, (2, len(points))), rng)
                        points = np.where(feasible.obeys(moved)[:, None], moved, points)
            found.append(points)
        return feasible.closest(np.vstack(found)[:n])

    def _slide(self, points: np.ndarray, sides: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Anywhere on the chord along a random blend of two edges of the box."""
        blend = rng.standard_normal(sides.shape) * self._gaps[sides]
        return self._on_chords(points, np.einsum("sp,spf->pf", blend, self._edges[sides]), rng)

    def _follow(
        self, points: np.ndarray, lines: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Along a line that changes few factors, and so can stay within a thin piece."""
        return self._on_chords(points, self._lines[lines[0]], rng)

    def _on_chords(
        self, points: np.ndarray, directions: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        chord = self.feasible.chord(self.feasible.heights(points), self.feasible.slopes(directions))
        return points + rng.uniform(*chord)[:, None] * directions

    def _shuffle(
        self, points: np.ndarray, kinds: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Some ranges trade places, which leads from one thin piece to another.

        Where `kinds` is 1 they are components, which trade amounts. Other ranges trade shares.
        """
        feasible, columns = self.feasible, np.arange(points.shape[1])
        is_component = np.isin(columns, feasible.mixture.components if feasible.mixture else ())
        trades = feasible.is_range & (is_component == kinds[0, :, None])
        trades &= rng.random(points.shape) < rng.random((len(points), 1))
        units = np.where(is_component, 1, feasible.width)
        givers = np.where(trades, rng.random(points.shape), 1).argsort(axis=1, kind="stable")
        takers = (~trades).argsort(axis=1, kind="stable")
        sources = np.take_along_axis(givers, takers.argsort(axis=1), axis=1)
        traded = np.take_along_axis((points - feasible.low) / units, sources, axis=1)
        return np.where(trades, feasible.low + units * traded, points)

    def _jump(self, points: np.ndarray, sides: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """To random levels of two factors: a fixed sum lets neither change alone."""
        values, first, counts = self._levels
        for side in sides:
            target = values[first[side] + rng.integers(counts[side])]
            change = (target - points[np.arange(len(points)), side]) / self.feasible.width[side]
            points = points + change[:, None] * self._edges[side]
        return points

    @cached_property
    def _lines(self) -> np.ndarray:
        """The circuits that change no level."""
        directions, _ = circuits(self.feasible)
        return directions[~directions[:, ~self.feasible.is_range].any(axis=1)]

    @cached_property
    def _levels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All factors' levels end to end, where each factor's start, and how many it has."""
        values = [axis.values for axis in self.feasible.axes]
        counts = np.array([len(levels) for levels in values])
        return np.concatenate(values), np.cumsum(counts) - counts, counts


def broken_stick(left: np.ndarray) -> np.ndarray:
    """The pieces of a unit stick, when each break leaves the share `left` of what there was."""
    return -np.diff(np.cumprod(left, axis=1), axis=1, prepend=1, append=0)
