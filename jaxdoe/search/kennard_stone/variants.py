"""Kennard-Stone's relatives for splitting a table: Duplex and SPXY.

Each pick is measured against every row, so the time is in proportion to rows × picks.
"""

from collections.abc import Callable

import numpy as np

from jaxdoe.problem.geometry import Geometry
from jaxdoe.runtime.progress import silent
from jaxdoe.search.kennard_stone.picks import central_row, spread

_PAIRS_AT_ONCE = 2**20

Distances = Callable[[np.ndarray, np.ndarray | slice], np.ndarray]
"""From some rows, by position, to some others."""


def duplex(
    geometry: Geometry, sizes: tuple[int, int], groups: np.ndarray | None
) -> list[np.ndarray]:
    """Snee's two sets (1977). Each starts from the farthest pair left, and they pick in turn."""
    available, distances = np.ones(geometry.chunks.count, bool), _distances(geometry)
    sets = [_Picker(distances, size, available, groups, geometry.tolerance) for size in sizes]
    for each in sets:
        if each.room:
            rows = np.flatnonzero(available)
            each.begin(rows[_ends(geometry.of_rows(rows))])
    while growing := [each for each in sets if each.room]:
        if len(growing) == 1 and growing[0].room == np.count_nonzero(available):
            growing[0].rows += np.flatnonzero(available).tolist()
            break
        for each in growing:
            each.pick()
    return [np.array(each.rows, int) for each in sets]


def spxy(x: Geometry, y: Geometry, n: int, groups: np.ndarray | None) -> np.ndarray:
    """Kennard-Stone on the sum of the distances in x and y, each over its largest (Galvão 2005)."""
    parts = [(_distances(each), _ends(each)) for each in (x, y)]
    largest = [part(ends, ends).max() or 1.0 for part, ends in parts]

    def distances(rows: np.ndarray, others: np.ndarray | slice) -> np.ndarray:
        return parts[0][0](rows, others) / largest[0] + parts[1][0](rows, others) / largest[1]

    tolerance = max(x.tolerance, y.tolerance)
    picker = _Picker(distances, n, np.ones(x.chunks.count, bool), groups, tolerance)
    picker.begin(_farthest_pair(distances, central_row(x), tolerance))
    while picker.room:
        picker.pick()
    return np.array(picker.rows, int)


class _Picker:
    """A set with `room` for more rows, or groups. Another set may share the `available` rows."""

    def __init__(
        self,
        distances: Distances,
        room: int,
        available: np.ndarray,
        groups: np.ndarray | None,
        tolerance: float,
    ) -> None:
        self.distances, self.room, self.available = distances, room, available
        self.groups, self.tolerance = groups, tolerance
        self.nearest = np.full(len(available), np.inf)
        self.rows: list[int] = []

    def begin(self, pair: np.ndarray) -> None:
        for row in pair:
            if self.room and self.available[row]:
                self._take(row)

    def pick(self) -> None:
        nearest = np.where(self.available, self.nearest, -1)
        self._take(int(np.argmax(nearest >= nearest.max() * (1 - self.tolerance))))

    def _take(self, row: int) -> None:
        self.room -= 1
        members = [row] if self.groups is None else np.flatnonzero(self.groups == self.groups[row])
        for member in [row, *members]:
            if self.available[member]:
                self.available[member] = False
                self.rows.append(member)
                reach = self.distances(np.array([member]), slice(None))[0]
                np.minimum(self.nearest, reach, out=self.nearest)


def _distances(geometry: Geometry) -> Distances:
    from scipy.spatial.distance import cdist

    points = geometry.metric.code(geometry.chunks.take(np.arange(geometry.chunks.count)))
    return lambda rows, others: cdist(points[rows], points[others])


def _ends(geometry: Geometry) -> np.ndarray:
    count = geometry.chunks.count
    return spread(geometry, min(count, 2), np.ones(count, bool), None, silent)


def _farthest_pair(distances: Distances, centre: int, tolerance: float) -> np.ndarray:
    """For any metric. Two rows are no farther apart than the sum of their radii about `centre`."""
    radii = distances(np.array([centre]), slice(None))[0]
    order, reach = np.argsort(-radii), np.zeros(len(radii))
    step = 1 + min(_PAIRS_AT_ONCE // len(radii), 64)
    for start in range(0, len(order), step):
        least = reach.max() * (1 - 2 * tolerance) - radii[order[start]]
        rows, others = order[start : start + step], order[start:][radii[order[start:]] >= least]
        if not len(others):
            break
        found = distances(rows, others)
        reach[rows] = np.maximum(reach[rows], found.max(1))
        reach[others] = np.maximum(reach[others], found.max(0))
    first = np.argmax(reach >= (level := reach.max() * (1 - tolerance)))
    is_end = distances(np.array([first]), slice(None))[0] >= level
    return np.array([first, np.argmax(is_end & (np.arange(len(radii)) != first))])
