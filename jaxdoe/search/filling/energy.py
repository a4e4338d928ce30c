"""The rows of a table that represent it best, by energy distance.

Picks come from a random pool of the rows, and are compared with a larger sample. Many picks are
shared among cells of the table, so the work grows only in proportion to their number.
"""

import numpy as np

from jaxdoe.core.filling.energy import herd, summed_distances
from jaxdoe.problem.geometry import Geometry
from jaxdoe.runtime.chunks import Chunks
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.progress import Progress, portion

_MOST_PICKS, _POOL, _POPULATION = 1024, 4096, 16_384
_TILE, _SWEEPS = 512, 3

_summed_distances = compiled(summed_distances, "thorough")
_herd = compiled(herd, "thorough")


def representatives(
    geometry: Geometry,
    n: int,
    available: np.ndarray,
    random: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    """The positions of `n` of the `available` rows."""

    def coded(rows: np.ndarray) -> np.ndarray:
        return geometry.metric.code(geometry.chunks.take(rows))

    def within(rows: np.ndarray, made: np.ndarray, n: int, progress: Progress) -> np.ndarray:
        """`rows` are in a random order."""
        if not n:
            return rows[:0]
        population = coded(rows[:_POPULATION])
        if n <= _MOST_PICKS:
            pool = np.sort(rows[available[rows]][: _POOL * (1 + (2 * n > _MOST_PICKS))])
            return pool[_herded(coded(pool), population, made, n, progress)]
        axis = _long_axis(population)
        parts = np.split(rows, range(_POOL, len(rows), _POOL))
        heights = np.concatenate([coded(part) @ axis for part in parts])
        # The cut leaves each side a whole number of picks, with as many rows for each.
        order = np.argsort(heights, kind="stable")
        cut = len(rows) * (n // 2) // n
        is_low, made_low = np.zeros(len(rows), bool), made @ axis < heights[order[cut]]
        is_low[order[:cut]] = True
        fair = round((n + len(made)) * cut / len(rows)) - np.count_nonzero(made_low)
        room = [np.count_nonzero(available[rows[side]]) for side in (is_low, ~is_low)]
        low = int(np.clip(np.clip(fair, 0, n), n - room[1], room[0]))
        return np.r_[
            within(rows[is_low], made[made_low], low, portion(progress, 0, low / n)),
            within(rows[~is_low], made[~made_low], n - low, portion(progress, low / n, 1)),
        ]

    made = geometry.metric.code(geometry.existing)
    return within(random.permutation(len(available)), made, n, progress)


def _herded(
    pool: np.ndarray, population: np.ndarray, made: np.ndarray, n: int, progress: Progress
) -> np.ndarray:
    """Greedy picks from the pool, and then sweeps that replace each by a better one."""
    # Unlike the mean, the median stays among the rows however wild a few of them are.
    centre = np.median(pool[:: 1 + len(pool) // _TILE], axis=0)
    points = padded(pool - centre, bucket(len(pool), _TILE))
    far = _sums(points, population - centre, portion(progress, 0, 0.6)) / len(population)
    far[len(pool) :] = np.inf
    state = np.full(_MOST_PICKS, -1), _sums(points, made - centre, portion(progress, 0.6, 0.6))
    for sweep in range(_SWEEPS):
        state = _herd(points, far, state[1], state[0], n, len(made))
        progress(0.6 + 0.4 * sweep / _SWEEPS)
    return np.asarray(state[0])[:n]


def _sums(points: np.ndarray, others: np.ndarray, progress: Progress) -> np.ndarray:
    """Each point's summed distances to the `others`."""
    sums, ours, theirs = np.zeros(len(points)), Chunks.of(points, _TILE), Chunks.over(others, _TILE)
    for k, (tile, count) in enumerate(zip(theirs, theirs.counts, strict=True)):
        sums += ours.map(_summed_distances, tile, 1.0 * (np.arange(_TILE) < count))
        progress(k / len(theirs.counts))
    return sums


def _long_axis(points: np.ndarray) -> np.ndarray:
    """About the direction in which the points vary most."""
    points = points - points.mean(0)
    axis = np.ones(points.shape[1]) + np.arange(points.shape[1]) ** 0.5
    for _ in range(8):
        axis = points @ axis @ points
        axis /= np.abs(axis).max() or 1
    return axis
