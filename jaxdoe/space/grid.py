"""The feasible points of a grid, listed without listing the others."""

import math
from collections.abc import Sequence

import numpy as np

from jaxdoe.space.feasible import FeasibleSet


def grid_bound(feasible: FeasibleSet, counts: Sequence[int]) -> int:
    """At least the number of grid points, when each range has its `counts` of levels."""
    pairs = zip(feasible.axes, counts, strict=True)
    sizes = [count if axis.is_range else len(axis.levels) for axis, count in pairs]
    if feasible.mixture is None:
        return math.prod(sizes)
    components = feasible.mixture.components
    blends = math.comb(counts[components[0]] + len(components) - 2, len(components) - 1)
    return blends * math.prod(size for j, size in enumerate(sizes) if j not in components)


def grid_values(feasible: FeasibleSet, counts: Sequence[int]) -> list[np.ndarray]:
    """Each factor's values. A mixture's divide what the lower bounds leave of the total."""
    values = [axis.spaced(count) for axis, count in zip(feasible.axes, counts, strict=True)]
    for j in feasible.mixture.components if feasible.mixture else ():
        axis = feasible.axes[j]
        shares = np.linspace(0, 1, counts[j]) if spare(feasible) > axis.tolerance else np.zeros(1)
        values[j] = axis.neat(axis.low + spare(feasible) * shares)
    return values


def spare(feasible: FeasibleSet) -> float:
    """What a mixture's lower bounds leave of its total."""
    assert feasible.mixture is not None
    return max(feasible.mixture.total - feasible.low[list(feasible.mixture.components)].sum(), 0.0)


def combinations(
    feasible: FeasibleSet, values: Sequence[np.ndarray], most: float = math.inf
) -> np.ndarray | None:
    """The feasible combinations of `values`, or None if listing them takes more than `most` rows.

    Rows grow by a factor at a time, and are dropped once no later values can save a linear rule.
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
    for column, share in zip(values, shares, strict=True):
        floor, ceiling = floor + share.max(axis=0), ceiling + share.min(axis=0)
        kept, count = [], 0
        for added in share:
            is_viable = (heights >= floor - added) & (heights <= ceiling - added)
            kept.append(np.flatnonzero(is_viable.all(axis=1)))
            if (count := count + len(kept[-1])) > most:
                return None
        rows, levels = np.concatenate(kept), np.repeat(range(len(kept)), list(map(len, kept)))
        order = np.argsort(rows, kind="stable")
        rows, levels = rows[order], levels[order]
        points, heights = np.c_[points[rows], column[levels]], heights[rows] + share[levels]
    return points[feasible.obeys(points)]
