"""Kennard-Stone's picks from a large table, while looking at few of its rows.

A row's distance to its nearest pick only shrinks, so an old value is an upper bound. The search
sets all but the farthest rows aside, and picks among those for as long as the winner beats every
bound outside. Only then are the others brought up to date, against all new picks at once. The rows
kept are narrowed in the same way, down to a shortlist that fits the cache.
"""

import jax.numpy as jnp
import numpy as np

from jaxdoe.core.distances import NEAREST
from jaxdoe.core.farthest import Usage
from jaxdoe.data.copies import first_copies, repetition
from jaxdoe.data.levels import MOST_LEVELS
from jaxdoe.problem.geometry import Geometry, shortlist_size
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.devices import Values, assigned, fetched, is_resident, positions, ranked
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.progress import Progress, portion
from jaxdoe.search.kennard_stone import kernels
from jaxdoe.search.kennard_stone.pair import farthest_pair

_NARROWING = 8
_SAMPLE = 8191
_MANY_COPIES = 16
_MOST_MISSES = 4
_BELOW_ANY_DISTANCE = -1.0


def central_row(geometry: Geometry) -> int:
    """The first of the rows nearest to the mean."""
    centre, weights = geometry.metric
    distance = geometry.chunks.scores(kernels.nearest_distance, centre[None], 0, 1, weights)
    # The mean is rounded, by an amount that does not shrink with a row's distance from it.
    margin = geometry.tolerance * float(distance.mean()) ** 0.5
    return int(positions(distance <= (float(distance.min()) ** 0.5 + margin) ** 2, 1)[0])


def spread(
    geometry: Geometry,
    n: int,
    available: np.ndarray,
    groups: np.ndarray | None,
    progress: Progress,
    start: int | None = None,
) -> np.ndarray:
    """The rows of `n` picks, in order. With `groups`, a code a row, a pick takes its group.

    The first is the row `start`, or else an end of the farthest pair.
    """
    chunks, weights = geometry.chunks, geometry.metric.weights
    has_levels = geometry.levels.size > 0
    plain = groups is None and not len(geometry.existing)
    if plain and max(chunks.count, chunks.size) <= shortlist_size(len(weights)):
        levels = padded(geometry.levels, chunks.size) if has_levels else None
        order = kernels.kennard_stone_order(
            *chunks, n, chunks.count, weights, geometry.tolerance, levels, start
        )
        return np.asarray(order)[:n].copy()
    if groups is None and not is_resident(chunks.values) and repetition(chunks) > _MANY_COPIES:
        # Copies would crowd the shortlist, and none is picked while a distinct row is left.
        first = first_copies(chunks.values[: chunks.count])
        if start is not None:
            first[first == first[start]] = start
        rows = np.flatnonzero(first == np.arange(chunks.count))
        if np.count_nonzero(available[rows]) >= n + len(geometry.existing):
            start = None if start is None else int(rows.searchsorted(start))
            return rows[spread(geometry.of_rows(rows), n, available[rows], None, progress, start)]
    sketches = chunks.transform(kernels.sketch, geometry.metric)
    search = _Spread(geometry, n, available.copy(), groups, progress)
    if len(geometry.existing):
        search.remember(geometry.existing, geometry.existing_levels)
    elif start is not None:
        search.take(np.array([start]))
    else:
        # Measuring every pair is as much work as picking half of the rows.
        share = chunks.count / (chunks.count + 2 * n)
        pair, done = farthest_pair(geometry, sketches, portion(progress, 0, share))
        search.progress = portion(progress, done * share, 1)
        # The first row may have several partners, and then their levels decide.
        for row in pair[:1] if has_levels and groups is None else pair:
            if search.left and search.available[row]:
                search.take(np.array([row]))
    if search.left:
        bound = assigned(search.bound(sketches, 0), np.flatnonzero(~search.available), -np.inf)
        rows = np.arange(len(bound), dtype=np.int32 if len(bound) < 2**31 else int)
        search.narrow(rows, sketches, bound, _BELOW_ANY_DISTANCE)
    return np.array(search.picks)


def _lowered(bound: Values, newer: Values) -> Values:
    return jnp.minimum(bound, newer) if is_resident(bound) else np.minimum(bound, newer, out=bound)


class _Spread:
    def __init__(
        self,
        geometry: Geometry,
        n: int,
        available: np.ndarray,
        groups: np.ndarray | None,
        progress: Progress,
    ) -> None:
        self.chunks, self.metric = geometry.chunks, geometry.metric
        self.tolerance = geometry.tolerance
        self.available, self.groups, self.progress = available, groups, progress
        self.n = self.left = n
        self.size = shortlist_size(len(self.metric.weights))
        self.chunk = chunk_rows(self.chunks.count, len(self.metric.weights), self.size)
        self.picks: list[int] = []
        self.history: list[tuple[int, float]] = []
        # The existing runs and the picks: `count` rows, then repeats of the first.
        self.points, self.count = geometry.existing[:0], 0
        self.levels = geometry.levels
        # Categorical factors × levels: how many of those points have each.
        self.uses = np.zeros((self.levels.shape[1], MOST_LEVELS), np.int32)

    def remember(self, points: np.ndarray, levels: np.ndarray) -> None:
        for uses, codes in zip(self.uses, levels.T, strict=True):
            np.add.at(uses, codes, 1)
        count = self.count + len(points)
        if count > len(self.points):
            known = np.concatenate([self.points[: self.count], points])
            self.points = padded(known, bucket(count, self.size))
        self.points[self.count : count] = points
        self.count = count

    def take(self, rows: np.ndarray) -> None:
        self.left -= len(rows)
        self.available[rows] = False
        if self.groups is not None:
            members = np.flatnonzero(self.available & (self.groups == self.groups[rows[0]]))
            self.available[members] = False
            rows = np.concatenate([rows, members])
        self.picks += rows.tolist()
        self.remember(self.chunks.take(rows), self.levels[rows])
        self.progress(1 - self.left / self.n)

    def bound(self, sketches: Chunks, since: int) -> Values:
        """At least the squared distance to the nearest of `points[since:]`."""
        others = kernels.sketch(self.points, self.metric)
        return sketches.scores(kernels.distance_bound, others, since, self.count, NEAREST)

    def distance(self, chunks: Chunks, since: int) -> Values:
        weights = self.metric.weights
        return chunks.scores(kernels.nearest_distance, self.points, since, self.count, weights)

    def narrow(self, rows: np.ndarray, sketches: Chunks, bound: Values, floor: float) -> None:
        """Pick among `rows`, which ascend, for as long as the winner clearly beats `floor`."""
        # An accelerator passes over all rows sooner than the host could sort them into tiers.
        last = is_resident(bound) or len(rows) <= max(self.chunk, 16 * self.size)
        exact = None
        while self.left:
            picked, known = len(self.picks), self.count
            cut = max(floor, self._cut(bound, last))
            kept = positions(bound > cut)
            if last:
                self._pick(rows[kept], fetched(bound, kept), cut)
            elif len(kept):
                self.narrow(rows[kept], sketches.subset(kept, self.chunk), bound[kept], cut)
            if cut == floor and (self.groups is None or self.count == known):
                return
            if self.count == known:
                # Too many rows are level at the top, in truth or as far as float32 can tell.
                if exact is None:
                    whole = len(rows) == self.chunks.count
                    exact = self.chunks if whole else self.chunks.subset(rows, self.chunk)
                    taken = np.flatnonzero(~self.available[rows])
                    bound = assigned(self.distance(exact, 0), taken, -np.inf)
                if float(bound.max()) * (1 - self.tolerance) <= floor:
                    return
                bound = self._break_tie(rows, bound)
            if self.left:
                newer = self.distance(exact, known) if exact else self.bound(sketches, known)
                bound = _lowered(bound, newer)
                # Of another type, the picks would have NumPy convert all the rows.
                at = rows.searchsorted(np.array(self.picks[picked:], rows.dtype))
                at = at.clip(max=len(rows) - 1)
                bound = assigned(bound, at[~self.available[rows[at]]], -np.inf)

    def _cut(self, bound: Values, last: bool) -> float:
        """The bound that a shortlist's worth of rows exceed, or else about an eighth of them."""
        keep, chunk = self.size, self.chunk
        if not last:
            share = 0.94 * chunk * -(-len(bound) // (_NARROWING * chunk)) / len(bound)
            bound = bound[:: 1 + len(bound) // _SAMPLE]
            keep = int(share * len(bound))
            # A somewhat larger set pays if it is likely to last until the final pick.
            lasting = int(np.count_nonzero(bound > self._final_distance()))
            keep = lasting if keep < lasting < len(bound) // 2 else keep
        return ranked(bound, keep + 1)

    def _final_distance(self) -> float:
        """A guess at the last pick's squared distance, which falls as a power of the count."""
        if len(self.history) < 2:
            return np.inf
        counts, distances = np.log(self.history).T
        halving = distances[-1] - np.interp(counts[-1] - np.log(2), counts, distances)
        return 0.9 * np.exp(distances[-1] + halving * np.log2(1 + self.left / self.count))

    def _break_tie(self, rows: np.ndarray, distance: Values) -> Values:
        level = float(distance.max()) * (1 - self.tolerance)
        if self.levels.size:
            self._take_least_used(rows[positions(distance >= level)], level)
            return distance
        tied = positions(distance >= level, self.size)
        floor = level * (1 - self.tolerance) if level > 0 else _BELOW_ANY_DISTANCE
        return assigned(distance, tied, self._pick(rows[tied], fetched(distance, tied), floor))

    def _take_least_used(self, tied: np.ndarray, level: float) -> None:
        """Pick among all the rows that are tied at `level`, until few of them still are.

        Only the least used are measured against the new picks.
        """
        levels, known, misses = [codes[tied] for codes in self.levels.T], self.count, 0
        times, out = self._times_used(tied), np.iinfo(np.int32).max // 2
        while self.left and misses < _MOST_MISSES and (fewest := times.min()) < out:
            least = np.flatnonzero(times == fewest)[: self.size]
            is_tied = self.distance(self.chunks.subset(tied[least], self.size), known) >= level
            times[least[~is_tied]] = out
            misses = 0 if is_tied.any() else misses + 1
            for pick in least[is_tied][:1]:
                self.take(tied[[pick]])
                if self.groups is not None:
                    return
                times[pick] = out
                for codes in levels:
                    times += codes == codes[pick]

    def _times_used(self, rows: np.ndarray) -> np.ndarray:
        """How often each row's levels have been used, summed over the factors."""
        times = np.zeros(len(rows), np.int32)
        for uses, codes in zip(self.uses, self.levels.T, strict=True):
            times += uses.take(codes[rows])
        return times

    def _pick(self, rows: np.ndarray, bound: np.ndarray, floor: float) -> np.ndarray:
        """Pick from a shortlist, and return its new bounds."""
        if not len(rows):
            return bound
        usage = None
        if self.levels.size:
            filled = padded(rows, self.size)
            usage = Usage(
                *map(jnp.asarray, (self.levels[filled], self._times_used(filled).astype(int)))
            )
        picks = kernels.pick_farthest(
            *self.chunks.subset(rows, self.size),
            padded(bound.astype(float), self.size, -np.inf),
            self.points,
            self.count,
            self.left if self.groups is None else 1,
            float(floor),
            self.metric.weights,
            self.tolerance,
            usage,
        )
        if count := int(picks.taken):
            self.take(rows[np.asarray(picks.order)[:count]])
            if floor > 0:
                self.history.append((self.count, floor))
        return np.asarray(picks.bound)[: len(rows)]
