"""The feasible points that one move along a line leads to, among factors that rules tie."""

from typing import NamedTuple

import numpy as np

from jaxdoe.space.axis import LANDMARK_SHARE, RANGE_STEPS, nearest
from jaxdoe.space.directions import circuits
from jaxdoe.space.feasible import FeasibleSet
from jaxdoe.space.program import Extent

MIXTURE_STEPS = 60
# Lines through one point besides the axes: when searching at random, and when finishing.
RANDOM_LINES = 24
MOST_LINES = 256


class Moves(NamedTuple):
    """`points[i]` is one move from the point at position `origins[i]`."""

    origins: np.ndarray
    points: np.ndarray


class Mover:
    """Each direction has a lead factor, whose marks are the stops on its lines.

    That is a factor with levels if it moves one, else the factor that passes the most marks.
    """

    def __init__(self, feasible: FeasibleSet, extent: Extent) -> None:
        self.feasible = feasible
        self._marks = [_marks(feasible, extent, column) for column in range(len(feasible.axes))]
        # Factors × marks, filled up with NaN.
        self._stops = np.full((len(self._marks), max(map(len, self._marks))), np.nan)
        for row, marks in zip(self._stops, self._marks, strict=True):
            row[: len(marks)] = marks
        self._is_fence = _fences(feasible, self._stops)

        directions, held = circuits(feasible)
        speed = np.abs(directions) / [np.median(np.diff(marks)) for marks in self._marks]
        self._lead = np.where(feasible.is_range | (speed == 0), speed, np.inf).argmax(axis=1)
        self._directions = directions / directions[np.arange(len(held)), self._lead][:, None]
        self._slopes = feasible.slopes(self._directions)
        self._is_axis = np.count_nonzero(directions, axis=1) == 1
        # Levels are stopped by a wall that they do not touch, so they slide anywhere.
        self._held = held * feasible.is_range[self._lead]

    def neighbours(self, points: np.ndarray, rng: np.random.Generator | None) -> Moves:
        ranks = (rng or np.random.default_rng(0)).random((len(points), len(self._lead)))
        most = self._is_axis.sum() + (RANDOM_LINES if rng else MOST_LINES)
        moves = self._along(points, ranks + self._is_axis, most, rng)
        if not self.feasible.at_most:
            return moves
        replaced = self._replacements(points, moves, rng)
        return Moves(*map(np.concatenate, zip(moves, replaced, strict=True)))

    def _replacements(
        self, points: np.ndarray, moves: Moves, rng: np.random.Generator | None
    ) -> Moves:
        """Two moves at once: a factor that `at_most` counts goes to zero, and another leaves it."""
        random, is_zero = rng or np.random.default_rng(0), (points == 0) & self.feasible.is_counted
        dropped = (moves.points == 0) & self.feasible.is_counted & ~is_zero[moves.origins]
        rows = random.permutation(np.flatnonzero(dropped.any(axis=1)))
        # One way to drop each factor from each point; with `rng`, only one factor.
        keys = moves.origins[rows] * points.shape[1] + dropped[rows].argmax(axis=1) * (not rng)
        rows = rows[np.unique(keys, return_index=True)[1]]
        was_zero = is_zero[moves.origins[rows]]
        ranks = random.random((len(rows), len(self._lead))) + (was_zero @ self._directions.T != 0)
        most = RANDOM_LINES if rng else MOST_LINES
        origins, moved = self._along(moves.points[rows], ranks, most, random)
        is_new = (was_zero[origins] & (moved != 0)).any(axis=1)
        return Moves(moves.origins[rows][origins[is_new]], moved[is_new])

    def hop(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The points, each after one random move if it finds one."""
        ranks = rng.random((len(points), len(self._lead)))
        origins, moved = self._along(points, ranks, 1, rng, lattice_share=1 - LANDMARK_SHARE)
        order = rng.permutation(len(origins))
        origins, first = np.unique(origins[order], return_index=True)
        points = points.copy()
        points[origins] = moved[order[first]]
        return points

    def rounded(self, points: np.ndarray) -> np.ndarray:
        """The points with every factor on its nearest mark, feasible or not."""
        pairs = zip(self._marks, points.T, strict=True)
        return np.column_stack([marks[nearest(marks, values)] for marks, values in pairs])

    def tidy(self, points: np.ndarray, changed: np.ndarray) -> np.ndarray:
        """Clear the `changed` cells of rounding noise, in place."""
        for column, axis in enumerate(self.feasible.axes):
            rows = np.flatnonzero(changed[:, column])
            points[rows, column] = axis.neat(points[rows, column], self._marks[column])
        if self.feasible.mixture:
            # What rounding takes from the total would add up over a long search.
            components, total = (
                np.array(self.feasible.mixture.components),
                self.feasible.mixture.total,
            )
            lack = total - points @ np.isin(range(points.shape[1]), components)
            rows = np.flatnonzero(np.abs(lack) > 2e-13 * total)
            above = (points[rows] - self.feasible.low)[:, components]
            room = np.minimum(above, self.feasible.width[components] - above)
            points[rows, components[room.argmax(axis=1)]] += lack[rows]
        return points

    def _along(
        self,
        points: np.ndarray,
        ranks: np.ndarray,
        most: int,
        rng: np.random.Generator | None,
        lattice_share: float = 1.0,
    ) -> Moves:
        """The moves along the `most` open lines of highest rank through each point."""
        feasible, heights = self.feasible, self.feasible.heights(points)
        is_chosen = self._is_open(heights)
        if most < ranks.shape[1]:
            ranks = np.where(is_chosen, ranks, -1)
            is_chosen &= ranks >= np.partition(ranks, -most, axis=1)[:, -most, None]
        origins, lines = np.nonzero(is_chosen)
        lead = self._lead[lines]
        chord = feasible.chord(heights[origins], self._slopes[lines])
        rows, steps = self._steps(points[origins, lead], lead, *chord, rng, lattice_share)

        directions = self._directions[lines[rows]]
        moved = self.tidy(points[origins[rows]] + steps[:, None] * directions, directions != 0)
        is_feasible = feasible.contains(moved)
        if feasible.curved:
            # Each way along a range's line, the first stop beyond a curved rule goes onto it.
            out = np.flatnonzero(~is_feasible & feasible.is_range[lead[rows]])
            out = out[feasible.flat.contains(moved[out])]
            out = out[np.abs(steps[out]).argsort(kind="stable")]
            out = out[np.unique(2 * rows[out] + (steps[out] > 0), return_index=True)[1]]
            start = points[origins[rows[out]]]
            moved[out] = self.tidy(feasible.crossing(start, moved[out]), directions[out] != 0)
            has_moved = (np.abs(moved[out] - start) > 1e-6 * feasible.width).any(axis=1)
            is_feasible[out] = has_moved & feasible.contains(moved[out])
        return Moves(origins[rows][is_feasible], moved[is_feasible])

    def _is_open(self, heights: np.ndarray) -> np.ndarray:
        """Points × directions: the point is on the walls to slide along, and can go some way."""
        _, lower, upper, tolerance = self.feasible.walls
        touches = np.hstack([heights <= lower + tolerance, heights >= upper - tolerance])
        touches, outward = touches.astype(np.float32), np.hstack([-self._slopes, self._slopes]).T
        is_stuck = (touches @ (outward > 0) > 0) & (touches @ (outward < 0) > 0)
        is_inequality = np.r_[np.zeros(len(lower), bool), np.isinf(lower)]
        alongside = touches[:, is_inequality] @ (outward[is_inequality] == 0)
        return ~is_stuck & (alongside >= self._held)

    def _steps(
        self,
        values: np.ndarray,
        lead: np.ndarray,
        least: np.ndarray,
        greatest: np.ndarray,
        rng: np.random.Generator | None,
        lattice_share: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Changes to the lead factors' `values` within their chords, and the line of each.

        With `rng`, a range stops at a near and a far mark, on `lattice_share` of the lines.
        """
        is_range = self.feasible.is_range[lead, None]
        tolerance = np.array([axis.tolerance for axis in self.feasible.axes])[lead, None]
        ends = np.column_stack([least, greatest, (least + greatest) / 2])
        steps = self._stops[lead] - values[:, None]
        # A range's ends are among the steps already.
        reach = np.where(is_range, -tolerance, tolerance)
        is_stop = (steps >= ends[:, :1] - reach) & (steps <= ends[:, 1:2] + reach)
        if rng:
            below = (steps < -tolerance).sum(axis=1) - 1
            near = np.where(rng.random(len(lead)) < 0.5, below, (steps <= tolerance).sum(axis=1))
            far = is_stop.argmax(axis=1) + rng.integers(np.maximum(is_stop.sum(axis=1), 1))
            stop = np.arange(steps.shape[1])
            is_drawn = (stop == near[:, None]) | (stop == far[:, None])
            is_drawn &= rng.random((len(lead), 1)) < lattice_share
            is_stop &= is_drawn | self._is_fence[lead] | ~is_range
        steps, is_stop = np.hstack([ends, steps]), np.hstack([np.tile(is_range, 3), is_stop])
        rows, columns = np.nonzero(is_stop & (np.abs(steps) > tolerance))
        return rows, steps[rows, columns]


def _marks(feasible: FeasibleSet, extent: Extent, column: int) -> np.ndarray:
    """A factor's levels or lattice, with a finer one where the rules leave it only a few steps."""
    axis = feasible.axes[column]
    marks = axis.marks
    if not axis.is_range:
        return marks
    if feasible.mixture and column in feasible.mixture.components:
        marks = feasible.mixture.total * np.arange(MIXTURE_STEPS + 1) / MIXTURE_STEPS
    low, high = axis.low + axis.width * np.array([extent.least[column], extent.greatest[column]])
    marks = marks[(marks >= low - axis.tolerance) & (marks <= high + axis.tolerance)]
    if len(marks) < RANGE_STEPS // 2:
        marks = np.linspace(low, high, RANGE_STEPS + 1)
    zero = [0.0] if feasible.is_counted[column] else []
    return np.unique(axis.neat(np.r_[axis.low, marks, axis.refuges, zero, axis.high]))


def _fences(feasible: FeasibleSet, stops: np.ndarray) -> np.ndarray:
    """Factors × marks: those next to a forbidden range, and the zeros that `at_most` counts."""
    is_fence = feasible.is_counted[:, None] & (stops == 0)
    for rule in feasible.forbidden:
        for column in map(feasible.columns.__getitem__, rule.terms):
            is_covered = rule.covers(feasible.axes[column], stops[column])
            is_fence[column] |= np.convolve(is_covered, [1, 0, 1])[1:-1] > 0
    return is_fence
