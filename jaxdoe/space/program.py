"""A feasible set as a mixed-integer linear program, which finds points that random trials miss."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxdoe.space.axis import CLEARANCE, TOLERANCE
from jaxdoe.space.feasible import FeasibleSet, Forbidden

if TYPE_CHECKING:
    from jaxdoe.space.solver import Constraint

# For points that a constraint leaves only just outside a forbidden range.
LEAST_CLEARANCE = 4 * TOLERANCE
# Walls are magnified so that the solver's absolute tolerance is no looser than theirs.
_MAGNIFIED = 1e3
_ATTEMPTS = 100


class Extent(NamedTuple):
    """The least and the greatest height of each wall over the set, and points that reach them.

    A wall that involves no range keeps its declared bounds.
    """

    least: np.ndarray
    greatest: np.ndarray
    vertices: np.ndarray


class Program:
    """Its variables lie in [0, 1]: the scaled factors, a margin, then binary indicators.

    Solutions keep `clearance` from forbidden ranges, or less if none can. Curved rules are left
    out.
    """

    def __init__(self, feasible: FeasibleSet, clearance: float = CLEARANCE) -> None:
        self.feasible = feasible = feasible.flat
        self._clearance = clearance
        self._margin = len(feasible.axes)
        self._size = self._margin + 1
        self._rows: list[tuple[dict[int, float], float, float]] = []
        self._levels = {j: self._choice(j) for j in np.flatnonzero(~feasible.is_range).tolist()}
        for rule in feasible.forbidden:
            ways_out = [way for name in rule.terms for way in self._ways_out(rule, name)]
            self._rows.append((dict.fromkeys(ways_out, 1.0), 1, np.inf))
        for counted, most in feasible.at_most:
            zeros = [self._zero(column) for column in counted.tolist()]
            self._rows.append((dict.fromkeys(zeros, 1.0), len(zeros) - most, np.inf))
        self._involves_range = feasible.walls.matrix[:, feasible.is_range].any(axis=1)

    def any_point(self) -> np.ndarray:
        """One feasible point as a row, or no row if the set is empty."""
        return self._solve(np.zeros(self._margin + 1))

    def extent(self) -> Extent:
        matrix, lower, upper, _ = self.feasible.walls
        ends, vertices = np.array([lower, upper]), [self.any_point()]
        for wall in np.flatnonzero(self._involves_range & (lower < upper)):
            for end, sign in enumerate((1, -1)):
                vertices.append(self._solve(np.r_[sign * matrix[wall], 0]))
                if len(vertices[-1]):
                    ends[end, wall] = self.feasible.heights(vertices[-1])[0, wall]
        # The unit cube bounds what the solver did not.
        least = np.maximum(ends[0], np.minimum(matrix, 0).sum(axis=1))
        return Extent(least, np.maximum(ends[1], least), np.vstack(vertices))

    def centre(self, extent: Extent) -> np.ndarray:
        """The point, as a row, that is farthest from the walls in proportion to their extents."""
        room = (extent.greatest - extent.least) * self._involves_range
        found = self._solve(np.r_[np.zeros(self._margin), -1], room)
        return found if len(found) else extent.vertices[:1]

    def fixed(self, point: np.ndarray) -> np.ndarray:
        """Which factors have the same value at every feasible point as in the row `point`."""
        feasible, rng = self.feasible, np.random.default_rng(0)
        is_fixed = np.ones(self._margin, bool)
        # Most factors can be changed alone, which takes no solver.
        for j, axis in enumerate(feasible.axes):
            others = axis.marks[np.abs(axis.marks - point[0, j]) > 2 * axis.tolerance]
            changed = np.where(np.arange(self._margin) == j, others[:, None], point)
            is_fixed[j] = not feasible.obeys(changed).any()
        reach = [2 * axis.tolerance for axis in feasible.axes]
        # The rest are pushed off the point: levels directly, and ranges both ways along a random
        # line. If they can move at all, one of the two pushes moves them.
        while is_fixed.any():
            cost = np.zeros(self._size)
            for j, indicators in self._levels.items():
                cost[indicators[feasible.axes[j].values == point[0, j]]] = is_fixed[j]
            away = np.where(point[0] < feasible.low + feasible.width / 2, -_MAGNIFIED, _MAGNIFIED)
            line = away * rng.uniform(1, 2, self._margin) * (is_fixed & feasible.is_range)
            for sign in 1, -1:
                cost[: self._margin] = sign * line
                found = self._solve(cost)
                # Where the solver fails, nothing is proved.
                if (moved := is_fixed & (np.abs(found - point) > reach).all(axis=0)).any():
                    break
            else:
                break
            is_fixed &= ~moved
        return is_fixed

    def _solve(self, cost: np.ndarray, room: np.ndarray | float = 0.0) -> np.ndarray:
        """Minimise `cost`, keeping margin × `room` from each wall."""
        from jaxdoe.space.solver import minimise

        is_binary = np.arange(self._size) > self._margin
        constraints, padded = self._constraints(room), np.pad(cost, (0, self._size - len(cost)))
        for _ in range(_ATTEMPTS):
            x = minimise(padded, constraints, (0, 1), is_binary)
            if x is None:
                break
            is_on = is_binary & (x > 0.5)
            if not len(point := self._point(x)) and is_on.any():
                # The solver took a near-integer for one. Try its choice exactly, else rule it out.
                x = minimise(padded, constraints, (is_on, is_on | ~is_binary))
                point = self._point(x)
            if len(point) or not is_on.any():
                return point
            constraints.append((is_on[None] * 1.0, 0, is_on.sum() - 1))
        if self.feasible.forbidden and self._clearance > LEAST_CLEARANCE:
            return Program(self.feasible, LEAST_CLEARANCE)._solve(cost, room)
        return self._point(None)

    def _point(self, solution: np.ndarray | None) -> np.ndarray:
        """The solution's factors as a row, or no row unless it is truly feasible."""
        if solution is None:
            return np.empty((0, self._margin))
        feasible = self.feasible
        point = feasible.closest(feasible.low + feasible.width * solution[None, : self._margin])
        return point[feasible.obeys(point)]

    def _constraints(self, room: np.ndarray | float) -> list["Constraint"]:
        matrix, lower, upper, _ = self.feasible.walls
        above, below = np.zeros((2, len(matrix), self._size))
        above[:, : self._margin] = below[:, : self._margin] = matrix
        above[:, self._margin], below[:, self._margin] = -room, room
        logic = np.zeros((len(self._rows), self._size))
        for row, (terms, _, _) in zip(logic, self._rows, strict=True):
            row[list(terms)] = list(terms.values())
        return [
            (_MAGNIFIED * above, _MAGNIFIED * lower, np.inf),
            (_MAGNIFIED * below, -np.inf, _MAGNIFIED * upper),
            (logic, [row[1] for row in self._rows], [row[2] for row in self._rows]),
        ]

    def _indicators(self, count: int) -> list[int]:
        self._size += count
        return list(range(self._size - count, self._size))

    def _choice(self, column: int) -> np.ndarray:
        """An indicator for each level of a factor. Exactly one is on, and it sets the factor."""
        axis = self.feasible.axes[column]
        indicators = self._indicators(len(axis.values))
        scaled = dict(zip(indicators, (axis.values - axis.low) / axis.width, strict=True))
        self._rows += [(dict.fromkeys(indicators, 1.0), 1, 1), ({column: -1.0} | scaled, 0, 0)]
        return np.array(indicators)

    def _zero(self, column: int) -> int:
        """An indicator that is on only where this factor is zero."""
        axis, (indicator,) = self.feasible.axes[column], self._indicators(1)
        zero = -axis.low / axis.width
        self._rows.append(({column: 1, indicator: 1 - zero}, -np.inf, 1))
        self._rows.append(({column: 1, indicator: -zero}, 0, np.inf))
        return indicator

    def _ways_out(self, rule: Forbidden, name: str) -> list[int]:
        """Indicators that are on only where this factor escapes the rule."""
        column = self.feasible.columns[name]
        axis = self.feasible.axes[column]
        if not axis.is_range:
            return self._levels[column][~rule.covers(axis, axis.values)].tolist()
        ends = rule.terms[name][0]
        low, high, *refuges = (np.r_[ends, axis.refuges_around(*ends)] - axis.low) / axis.width
        low, high = max(low - self._clearance, refuges[0]), min(high + self._clearance, refuges[1])
        below, above = self._indicators(2)
        # An indicator that is off loosens its row by 2, more than the whole range.
        self._rows.append(({column: 1, below: 2}, -np.inf, low + 2))
        self._rows.append(({column: 1, above: -2}, high - 2, np.inf))
        return [below, above]
