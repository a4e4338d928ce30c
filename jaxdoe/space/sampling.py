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
_SHRINKINGS = 30
_PARTICLES, _SURVIVORS, _MOST_ROUNDS, _PATIENCE = 512, 0.25, 200, 5

Proposal = Callable[[np.ndarray], np.ndarray]
Allowed = Callable[[np.ndarray], np.ndarray]


class Sampler:
    """A proposal maps the unit cube uniformly onto a body that holds the set.

    One body is the box between the walls that lie closest together, which need not be the
    factors' own bounds. So a thin slab fills it, and an equality is a side of no length.
    """

    def __init__(self, feasible: FeasibleSet, extent: Extent) -> None:
        from scipy.linalg import qr

        self.feasible, self._extent = feasible, extent
        # A second number for each factor ranks it for a place among the non-zero ones.
        self.dimension = len(feasible.axes) * (1 + bool(feasible.at_most))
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
        size = self.dimension
        found, count = [np.empty((0, len(self.feasible.axes)))], 0
        while count < n:
            points = self._proposal(cube(_TRIALS) if cube else rng.random((_TRIALS, size)))
            found.append(points[self.feasible.obeys(points)])
            count += len(found[-1])
        return self.feasible.closest(np.vstack(found)[:n])

    @property
    def finds_points(self) -> bool:
        """Whether curved rules leave any room in what the others allow."""
        return self._proposal is not None or len(self._particles) > 0

    @cached_property
    def _proposal(self) -> Proposal | None:
        """The proposal that is accepted most, if that is often enough."""
        proposals = [self._in_box, self._in_simplex] if self.feasible.mixture else [self._in_box]
        proposals = [self._in_faces] if self.feasible.at_most else proposals
        trials = np.random.default_rng(0).random((_TRIALS, self.dimension))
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

    def _in_faces(self, cube: np.ndarray) -> np.ndarray:
        """Factors get to be non-zero in a random order, for as long as `at_most` allows."""
        feasible, rows = self.feasible, np.arange(len(cube))
        shares, ranks = np.hsplit(cube, 2)
        is_on = np.zeros(ranks.shape, bool)
        counts = np.zeros((len(cube), len(feasible.at_most)), int)
        members = np.transpose([np.isin(range(ranks.shape[1]), js) for js, _ in feasible.at_most])
        for j in ranks.argsort(axis=1).T:
            is_on[rows, j] = (counts + members[j] <= [k for _, k in feasible.at_most]).all(axis=1)
            counts += members[j] & is_on[rows, j, None]
        points = np.column_stack([a.quantile(shares[:, j]) for j, a in enumerate(feasible.axes)])
        if feasible.mixture:
            # Exponential numbers over their sum are uniform on a simplex.
            parts = list(feasible.mixture.components)
            amounts = -np.log1p(-shares[:, parts]) * is_on[:, parts]
            amounts /= np.maximum(amounts.sum(axis=1, keepdims=True), 1e-300)
            points[:, parts] = feasible.low[parts] + spare(feasible) * amounts
        return np.where(is_on, points, 0.0)

    @cached_property
    def _particles(self) -> np.ndarray:
        """Points within curved rules that leave too little for rejection, or none if none is found.

        In each round, those that break the rules least multiply and spread, and never get worse.
        """
        feasible, rng = self.feasible, np.random.default_rng(0)
        points = Sampler(feasible.flat, self._extent).draw(_PARTICLES, rng)
        # Each rule is measured against its own size, so that units do not matter.
        sizes = [np.abs(feasible.excess(rule, points)) for rule in feasible.curved]
        units = [np.median(s[s < np.inf]) or 1.0 if s.min() < np.inf else 1.0 for s in sizes]

        def excess(points: np.ndarray) -> np.ndarray:
            pairs = zip(feasible.curved, units, strict=True)
            return np.max([feasible.excess(rule, points) / unit for rule, unit in pairs], axis=0)

        def allowed(points: np.ndarray) -> np.ndarray:
            return feasible.flat.obeys(points) & (excess(points) <= level)

        level, idle = np.inf, 0
        for _ in range(_MOST_ROUNDS):
            excesses = excess(points)
            if feasible.obeys(points).mean() >= _SURVIVORS or idle == _PATIENCE:
                break
            lower = np.quantile(excesses, _SURVIVORS, method="lower")
            lower = min(lower, excesses[excesses < level].max(initial=excesses.min()))
            level, idle = lower, 0 if lower < level * (1 - 1e-4) else idle + 1
            points = rng.choice(points[excesses <= level], _PARTICLES)
            points = self._walk(points, 2 * len(feasible.axes), self._has_slivers, allowed, rng)
        points = points[feasible.obeys(points)]
        # Points that have closed in on a corner or a face of the set have found no room.
        is_wide = np.ptp(feasible.heights(points), axis=0) > 1e-8 if len(points) else False
        involves_range = feasible.walls.matrix[:, feasible.is_range].any(axis=1)
        has_room = involves_range & (self._extent.greatest - self._extent.least > 1e-6)
        has_room[: len(feasible.axes)] &= ~feasible.is_counted
        return points if (is_wide | ~has_room).all() else points[:0]

    def _hit_and_run(self, n: int, rng: np.random.Generator, in_slivers: bool) -> np.ndarray:
        """Many chains at once. Every move is symmetric, so they settle on the uniform law."""
        feasible, size, chains = self.feasible, len(self.feasible.axes), min(n, _CHAINS)
        if feasible.curved:
            points = rng.choice(self._particles, chains)
        elif in_slivers or feasible.at_most:
            points = rng.choice(self._extent.vertices, chains)
        else:
            points = np.repeat(Program(feasible).centre(self._extent), chains, axis=0)
        found: list[np.ndarray] = []
        while len(found) * chains < n:
            steps = 3 * size if found else 100 + 30 * size
            found.append(points := self._walk(points, steps, in_slivers, feasible.obeys, rng))
        return feasible.closest(np.vstack(found)[:n])

    def _walk(
        self,
        points: np.ndarray,
        steps: int,
        in_slivers: bool,
        allowed: Allowed,
        rng: np.random.Generator,
    ) -> np.ndarray:
        feasible = self.feasible
        moves: list[tuple[Callable[..., np.ndarray], np.ndarray]] = [
            (self._slide, np.flatnonzero(feasible.is_range & (self._gaps > 1e-10))),
            (self._jump, np.flatnonzero(~feasible.is_range)),
        ]
        if in_slivers or feasible.at_most:
            moves += [(self._follow, np.arange(len(self._lines))), (self._shuffle, np.arange(2))]
            moves += [(self._swap, counted) for counted, _ in feasible.at_most]
        for _ in range(steps):
            for move, sides in moves:
                if len(sides):
                    moved = move(points, rng.choice(sides, (2, len(points))), rng)
                    if move in (self._slide, self._follow):
                        moved = self._on_chords(points, moved, allowed, rng)
                    points = np.where(allowed(moved)[:, None], moved, points)
        return points

    def _slide(self, points: np.ndarray, sides: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Directions: random blends of two edges of the box."""
        blend = rng.standard_normal(sides.shape) * self._gaps[sides]
        return np.einsum("sp,spf->pf", blend, self._edges[sides])

    def _follow(
        self, points: np.ndarray, lines: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Directions that change few factors, and so can stay within a thin piece."""
        return self._lines[lines[0]]

    def _on_chords(
        self, points: np.ndarray, directions: np.ndarray, allowed: Allowed, rng: np.random.Generator
    ) -> np.ndarray:
        """Anywhere on the chords. A step that crosses a curved rule cuts its chord short there."""
        feasible, pending = self.feasible, np.arange(len(points))
        least, greatest = feasible.chord(feasible.heights(points), feasible.slopes(directions))
        steps = rng.uniform(least, greatest)
        for _ in range(_SHRINKINGS * bool(feasible.curved)):
            tried = points[pending] + steps[pending, None] * directions[pending]
            if not len(pending := pending[~allowed(tried) & feasible.flat.obeys(tried)]):
                break
            least, greatest = np.where(steps < 0, (steps, greatest), (least, steps))
            steps[pending] = rng.uniform(least[pending], greatest[pending])
        return points + steps[:, None] * directions

    def _swap(self, points: np.ndarray, pairs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Two factors trade amounts, which leads to another choice of the non-zero ones."""
        rows, moved = np.arange(len(points)), points.copy()
        moved[rows, pairs] = points[rows, pairs[::-1]]
        return np.where(self.feasible.contains(moved)[:, None], moved, points)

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
