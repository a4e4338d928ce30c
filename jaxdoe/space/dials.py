"""Ranges that can be set only in steps."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from jaxdoe.space.axis import nearest
from jaxdoe.space.feasible import FeasibleSet

_TRIES = 60


class Dials:
    """The factors with a step. Their settings are the low end plus a whole number of steps.

    A factor that has a spacing is a dial too if its settings are `listed`, by column.
    """

    def __init__(self, feasible: FeasibleSet, listed: Mapping[int, np.ndarray]) -> None:
        self.feasible, self._listed = feasible, listed
        self.steps = np.array(
            [max(a.step, a.spacing * (k in listed)) for k, a in enumerate(feasible.axes)]
        )
        self.columns = np.flatnonzero(self.steps)

    def snap(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Feasible points near these, with every dial on a setting, and which of them were found.

        The nearest settings may break a rule. Then others are tried, ever farther off.
        """
        points, pending = points.copy(), np.arange(len(points) if len(self.columns) else 0)
        random = np.random.default_rng(0)
        for attempt in range(_TRIES):
            if not len(pending):
                break
            reach = 0.5 * 1.05**attempt * (attempt > 0)
            nudges = random.uniform(-reach, reach, (len(pending), len(self.columns)))
            tried = self._balanced(self._rounded(points[pending], nudges))
            fine = self.feasible.contains(tried)
            points[pending[fine]], pending = tried[fine], pending[~fine]
        return points, ~np.isin(np.arange(len(points)), pending)

    def settings(self, points: np.ndarray) -> np.ndarray:
        """Those of `snap` that were found."""
        if not len(self.columns):
            return points
        points, found = self.snap(points)
        return points[found]

    def clicks(self, points: np.ndarray) -> np.ndarray:
        """The points with one dial turned a step, or a step moved between two components."""
        turns = np.diag(self.steps)
        parts = self.feasible.mixture.components if self.feasible.mixture else ()
        moves = [sign * turns[k] for k in self.columns for sign in (-1, 1)]
        moves += [
            turns[a] - turns[b]
            for a, b in permutations(np.intersect1d(parts, self.columns).astype(int), 2)
        ]
        width = points.shape[1]
        moved = (points[:, None] + np.reshape(moves, (-1, width))).reshape(-1, width)
        moved = self._balanced(self._rounded(moved, np.zeros((1, len(self.columns)))))
        return moved[self.feasible.contains(moved)]

    def _rounded(self, points: np.ndarray, nudges: np.ndarray) -> np.ndarray:
        for column, nudge in zip(self.columns, nudges.T, strict=True):
            axis = self.feasible.axes[column]
            if self.feasible.is_counted[column]:
                nudge = nudge * (points[:, column] != 0)
            if (settings := self._listed.get(int(column))) is not None:
                at = nearest(settings, points[:, column] + nudge * self.steps[column])
                points[:, column] = settings[at]
                continue
            clicks = np.rint((points[:, column] - axis.low) / axis.step + nudge)
            most = np.floor((axis.width + axis.tolerance) / axis.step)
            points[:, column] = axis.neat(axis.low + axis.step * clicks.clip(0, most))
        return points

    def _balanced(self, points: np.ndarray) -> np.ndarray:
        """Let the ranges with no step make up what rounding took from an equality."""
        matrix, bound, is_equality = self.feasible.system
        if not is_equality.any():
            return points
        free = self.feasible.is_range & (self.steps == 0)
        if self.feasible.at_most:
            free = free & ~(self.feasible.is_counted & (points == 0))
        repair = np.linalg.pinv(matrix[is_equality] * free[..., None, :])
        lack = bound[is_equality] - points @ matrix[is_equality].T
        return points + (repair @ lack[..., None])[..., 0] * free
