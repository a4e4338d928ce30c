"""The feasible points of a grid, listed without listing the others."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jaxdoe.space.feasible import FeasibleSet


def grid_bound(feasible: FeasibleSet, counts: Sequence[int]) -> int:
    """At least the number of grid points, when each range has its `counts` of levels."""
    pairs = zip(feasible.axes, counts, strict=True)
    sizes = [count if axis.is_range else len(axis.levels) for axis, count in pairs]
    sizes = [size + _spans_zero(feasible, j) for j, size in enumerate(sizes)]
    bound, left = 1, set(range(len(sizes)))
    if feasible.mixture:
        components = feasible.mixture.components
        bound = math.comb(counts[components[0]] + len(components) - 2, len(components) - 1)
        left -= set(components)
    for counted, most in feasible.at_most:
        # The coefficient of tᵏ in the product of 1 + (size − 1)t counts points with k non-zero.
        ways = [1] + [0] * most
        for j in left.intersection(counted):
            ways = [1, *(b + a * (sizes[j] - 1) for a, b in pairwise(ways))]
        bound, left = bound * sum(ways), left.difference(counted)
    return bound * math.prod(sizes[j] for j in left)


def _spans_zero(feasible: FeasibleSet, column: int) -> bool:
    """Whether a range needs zero as a further value, to be left out of a run."""
    axis = feasible.axes[column]
    return bool(feasible.is_counted[column]) and axis.is_range and axis.low < 0 < axis.high


def grid_values(feasible: FeasibleSet, counts: Sequence[int]) -> list[np.ndarray]:
    """Each factor's values. A mixture's divide what the lower bounds leave of the total."""
    values = [axis.spaced(count) for axis, count in zip(feasible.axes, counts, strict=True)]
    for j in feasible.mixture.components if feasible.mixture else ():
        axis = feasible.axes[j]
        shares = np.linspace(0, 1, counts[j]) if spare(feasible) > axis.tolerance else np.zeros(1)
        values[j] = axis.neat(axis.low + spare(feasible) * shares)
    return [np.union1d(v, 0.0) if _spans_zero(feasible, j) else v for j, v in enumerate(values)]


def spare(feasible: FeasibleSet) -> float:
    """What a mixture's lower bounds leave of its total."""
    assert feasible.mixture is not None
    return max(feasible.mixture.total - feasible.low[list(feasible.mixture.components)].sum(), 0.0)


def combinations(
    feasible: FeasibleSet, values: Sequence[np.ndarray], most: float = math.inf
) -> np.ndarray | None:
    """The feasible combinations of `values`, or None if listing them takes more than `most` rows.

    Rows grow by a factor at a time, and are dropped once no later values can save a linear rule,
    or they have too many that are not zero.
    """
    size = len(values)
    matrix, lower, upper, tolerance = (part[size:] for part in feasible.walls)
    values = [v[v <= axis.high] for axis, v in zip(feasible.axes, values, strict=True)]
    shares = [
        np.outer((values[j] - feasible.low[j]) / feasible.width[j], matrix[:, j])
        for j in range(size)
    ]
    floor = lower - tolerance - sum(share.max(axis=0) for share in shares)
    ceiling = upper + tolerance - sum(share.min(axis=0) for share in shares)

    points, heights = np.empty((1, 0)), np.zeros((1, len(matrix)))
    for j, (column, share) in enumerate(zip(values, shares, strict=True)):
        floor, ceiling = floor + share.max(axis=0), ceiling + share.min(axis=0)
        kept, count, roomy = [], 0, np.arange(len(points))
        for counted, limit in feasible.at_most:
            if j in counted:
                present = np.count_nonzero(points[:, counted[counted < j]], axis=1)
                roomy = roomy[present[roomy] < limit]
        choices = (np.arange(len(points)), heights), (roomy, heights[roomy])
        for value, added in zip(column, share, strict=True):
            rows, reached = choices[bool(value)]
            is_viable = (reached >= floor - added) & (reached <= ceiling - added)
            kept.append(rows[is_viable.all(axis=1)])
            if (count := count + len(kept[-1])) > most:
                return None
        rows, levels = np.concatenate(kept), np.repeat(range(len(kept)), list(map(len, kept)))
        order = np.argsort(rows, kind="stable")
        rows, levels = rows[order], levels[order]
        points, heights = np.c_[points[rows], column[levels]], heights[rows] + share[levels]
    return points[feasible.obeys(points)]
