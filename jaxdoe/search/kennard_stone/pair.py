"""The farthest pair of rows, without measuring every pair.

Two rows at distances r and s from any centre are at most r + s apart. That rules out nearly all
pairs in a cloud. Where it does not, as between clusters, the rows are split and each two parts get
a centre of their own. The pairs that remain are screened in float32, a tile at a time.
"""

import numpy as np

from jaxdoe.core.distances import FARTHEST, TILE
from jaxdoe.problem.geometry import Geometry
from jaxdoe.runtime.chunks import Chunks
from jaxdoe.runtime.devices import positions
from jaxdoe.runtime.padding import padded
from jaxdoe.runtime.progress import Progress, remark, silent
from jaxdoe.search.kennard_stone import kernels

# Splitting a set of rows costs about as much as screening this many pairs for each row.
_PAIRS_A_ROW = 3000
_SAMPLE = 256
_TILE = 1024
# From so many factors on, the products are the whole cost, and large ones run faster.
_WIDE = 64
# So many multiplications take a few seconds.
_LONG = 2e11
_SHARES = np.array([[0], [1 / 16], [1 / 4], [1 / 2], [1]])


def farthest_pair(
    geometry: Geometry, sketches: Chunks, progress: Progress = silent
) -> tuple[tuple[int, int], float]:
    """The two rows farthest apart; of tied pairs, the one with the lowest indices.

    It reports, and also returns, the share of all pairs that it has had to screen.
    """
    if sketches.count == 1:
        return (0, 0), 0
    # No bound prunes a table of categories, but two rows that differ in all of them end the search.
    for row in geometry.corners:
        point = geometry.chunks.take(np.array([row]))
        reach = geometry.chunks.map(kernels.nearest_distance, point, 0, 1, geometry.metric.weights)
        if (is_opposite := reach >= geometry.diameter * (1 - geometry.tolerance)).any():
            return (row, int(is_opposite.argmax())), 0
    search = _PairSearch(geometry, sketches, progress)
    squared_radii = sketches.values[: sketches.count, -1]
    outermost = np.array([int(squared_radii.argmax())])
    others = padded(sketches.take(outermost), _TILE)
    reach = sketches.scores(kernels.distance_bound, others, 0, 1, FARTHEST)
    search.record(outermost, np.array([int(reach.argmax())]))
    least = np.sqrt(search.level) - np.sqrt(float(others[0, -1]))
    rows = positions(squared_radii >= np.float32(max(least, 0) ** 2))
    pending = [(rows, rows)] if len(rows) else []
    while pending:
        pending += search.visit(*pending.pop())
    remark("")
    return search.pair, search.done


class _PairSearch:
    """Keeps the best `pair` so far, and its squared distance `best`."""

    def __init__(self, geometry: Geometry, sketches: Chunks, progress: Progress) -> None:
        self.chunks, self.metric = geometry.chunks, geometry.metric
        self.tolerance, self.sketches, self.progress = geometry.tolerance, sketches, progress
        self.best, self.pair, self.done = 0.0, (0, 1), 0.0

    @property
    def level(self) -> float:
        """The squared distance from which a pair ties with the best."""
        return self.best * (1 - self.tolerance)

    def record(self, rows: np.ndarray, others: np.ndarray) -> None:
        """Measure these pairs in float64. No norm exceeds the best, so little cancels."""
        left, right = self._coded(rows), self._coded(others)
        distances = _norms(left)[:, None] - 2 * np.einsum("ik,jk->ij", left, right) + _norms(right)
        distances[rows[:, None] == others] = -1
        if distances.max() < self.level:
            return
        pairs = [self.pair]
        if distances.max() * (1 - self.tolerance) > self.best:
            self.best, pairs = float(distances.max()), []
        at, partner = np.nonzero(distances >= self.level)
        ends = np.sort([rows[at], others[partner]], axis=0)
        pairs += [(int(i), int(j)) for i, j in ends.T[np.lexsort(ends[::-1])[:1]]]
        self.pair = min(pairs)

    def visit(self, left: np.ndarray, right: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Settle the pairs between two sets of rows, or return smaller sets to visit instead."""
        within, goal = left is right, np.sqrt(self.best) * (1 + self.tolerance / 2)
        centre, pairs_left = self._centre(left, right, goal)
        # A row up to the best pair's first also matters in a mere tie, so it gets a head start.
        r, *others = (
            self._lengths(rows, centre) + (rows <= self.pair[0]) * (self.tolerance * goal)
            for rows in ([left] if within else [left, right])
        )
        s = r if within else others[0]
        ours, theirs = r > goal - s.max(), s > goal - r.max()
        left, r, right, s = left[ours], r[ours], right[theirs], s[theirs]
        if not (len(left) and len(right)):
            return []
        if pairs_left * len(centre) > _LONG * (1 + within):
            remark('finding the farthest pair, which start="center" skips')
        is_few = pairs_left <= _PAIRS_A_ROW * (len(left) + len(right))
        if is_few or self._grain(left) + self._grain(right) > goal:
            first, second = np.argsort(-r), np.argsort(-s)
            pairs = np.searchsorted(-s[second], r[first] - goal)
            self._screen(left[first], right[second], pairs, within)
            return []
        parts = self._halves(left, int(r.argmax()))
        if within:
            return [(a, b) for k, a in enumerate(parts) for b in parts[: k + 1]]
        return [(a, b) for b in self._halves(right, int(s.argmax())) for a in parts]

    def _coded(self, rows: np.ndarray) -> np.ndarray:
        return self.metric.code(self.chunks.take(rows))

    def _lengths(self, rows: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """The rows' distances from `centre`, in float64."""
        if len(rows) <= _TILE:
            return np.sqrt(_norms(self.metric._replace(centre=centre).code(self.chunks.take(rows))))
        parts = np.split(rows, range(self.chunks.size, len(rows), self.chunks.size))
        measuring = kernels.nearest_distance, centre[None], 0, 1, self.metric.weights
        squares = [self.chunks.subset(part, 4 * _TILE).map(*measuring) for part in parts]
        return np.sqrt(np.concatenate(squares))

    def _centre(self, left: np.ndarray, right: np.ndarray, goal: float) -> tuple[np.ndarray, float]:
        """The centre that leaves the fewest pairs in reach of `goal`, and about how many those are.

        It is sought between the middle of the best pair and that of the two sets.
        """
        samples = [self.chunks.take(rows[:: 1 + len(rows) // _SAMPLE]) for rows in (left, right)]
        start = self.chunks.take(np.array(self.pair)).mean(0)
        step = (samples[0].mean(0) + samples[1].mean(0)) / 2 - start
        around, along = self.metric._replace(centre=start), step * self.metric.weights
        radii = []
        for sample in map(around.code, samples):
            shifts = _SHARES * (_SHARES * (along @ along) - 2 * (sample @ along))
            radii.append(np.sort(np.sqrt(np.abs(_norms(sample) + shifts))))
        shares = [1 - r.searchsorted(goal - s).mean() / len(r) for r, s in zip(*radii, strict=True)]
        best = np.lexsort([radii[0][:, -1] + radii[1][:, -1], shares])[0]
        return start + _SHARES[best] * step, shares[best] * len(left) * len(right)

    def _grain(self, rows: np.ndarray) -> float:
        """About the radius of the smallest parts that splitting would give.

        In many factors, rows a distance d from their neighbours are d / √2 from their centre.
        """
        sample = self._coded(rows[:: 1 + len(rows) // _SAMPLE])
        squares = _norms(sample)[:, None] + _norms(sample) - 2 * sample @ sample.T
        return float(np.sqrt(np.median(np.abs(np.sort(squares)[:, :2][:, -1])) / 2))

    def _halves(self, rows: np.ndarray, pole: int) -> list[np.ndarray]:
        """The rows near `rows[pole]` and those far from it. Equal rows shrink to the lowest."""
        lengths = self._lengths(rows, self.chunks.take(rows[[pole]])[0])
        far = lengths > lengths.mean()
        return [rows[far], rows[~far]] if far.any() else [rows.min(keepdims=True)]

    def _screen(self, left: np.ndarray, right: np.ndarray, pairs: np.ndarray, within: bool) -> None:
        """Bound each row of `left` against its first `pairs` rows of `right`, tile by tile."""
        tile, step = _TILE, _TILE // 2 if len(self.metric.weights) > _WIDE else TILE
        tiles = list(self.sketches.subset(left, tile))
        for start, others in zip(
            range(0, len(right), tile), self.sketches.subset(right, tile), strict=True
        ):
            reaching = range(start if within else 0, np.count_nonzero(pairs > start), tile)
            stops = [min(int(pairs[at]) - start, tile) for at in reaching]
            bounds = [
                kernels.distance_bound(tiles[at // tile], others, 0, stop, FARTHEST, step)
                for at, stop in zip(reaching, stops, strict=True)
            ]
            for at, stop, bound in zip(reaching, stops, bounds, strict=True):
                rows = left[at : at + tile]
                self._confirm(rows, np.asarray(bound, float)[: len(rows)], right[start:][:stop])
            self.done = min(self.done + 2 * tile * sum(stops) / self.chunks.count**2, 1)
            self.progress(self.done)

    def _confirm(self, rows: np.ndarray, bound: np.ndarray, others: np.ndarray) -> None:
        """Record the `rows` whose bound reaches the best, the most promising first."""
        waiting = np.flatnonzero(bound >= self.level)
        waiting, batch = waiting[np.argsort(-bound[waiting])], 2
        while len(waiting):
            self.record(rows[waiting[:batch]], others)
            waiting, batch = waiting[batch:], 4 * batch
            waiting = waiting[bound[waiting] >= self.level]


def _norms(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)
