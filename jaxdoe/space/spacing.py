"""A least distance between a range's different values in a design. `made` are existing runs'."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from jaxdoe.space.axis import Axis


def least_gap(axis: Axis) -> float:
    """The spacing, rounded up to whole steps."""
    if not axis.step:
        return axis.spacing
    return axis.step * float(np.ceil((axis.spacing - axis.tolerance) / axis.step))


def are_apart(axis: Axis, values: np.ndarray, made: np.ndarray) -> bool:
    """Whether the values that are new keep their distance from each other and from those made."""
    new = np.unique(values[_distances(values, made) > axis.noise])
    gaps = np.r_[np.diff(new), _distances(new, made)]
    return bool((gaps >= axis.spacing - axis.tolerance).all())


def lattice(axis: Axis, made: np.ndarray, wanted: Iterable[float]) -> np.ndarray:
    """Settings that may all be used together.

    They are those made, then the `wanted` ones and the ends as far as they fit, and as many as
    there is room for between those.
    """
    gap, anchors = least_gap(axis), np.unique(made)
    for value in _set(axis, np.array([*wanted, axis.low, axis.high])):
        if _distances(value[None], anchors)[0] >= axis.spacing - axis.tolerance:
            anchors = np.union1d(anchors, value)
    ends = np.unique(anchors.clip(axis.low - gap, axis.high + gap))
    between = [
        np.linspace(a, b, int((b - a + axis.tolerance) // gap) + 1)[1:-1] for a, b in pairwise(ends)
    ]
    new = _set(axis, np.concatenate([[], *between]))
    new = new[_distances(new, anchors) >= axis.spacing - axis.tolerance]
    is_setting = np.abs(_set(axis, anchors) - anchors) <= axis.noise
    return np.union1d(new, anchors[is_setting])


def room(
    axis: Axis, values: np.ndarray, made: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each value's rank among the different ones, and its bounds narrowed to keep that order.

    Equal values share their bounds, and one that was made stays where it is.
    """
    distinct, ranks = np.unique(values, return_inverse=True)
    fences, gap = np.r_[-np.inf, np.unique(made), np.inf], least_gap(axis)
    above, is_made = fences.searchsorted(distinct), _distances(distinct, made) <= axis.noise
    least = np.where(is_made, distinct, fences[above - 1] + axis.spacing)
    most = np.where(is_made, distinct, fences[above] - axis.spacing)
    np.maximum.at(least, ranks, low)
    np.minimum.at(most, ranks, high)
    offsets = gap * np.arange(len(distinct))
    least = np.maximum.accumulate(least - offsets) + offsets
    most = np.minimum.accumulate((most - offsets)[::-1])[::-1] + offsets
    least, most = np.minimum(least, distinct), np.maximum(most, distinct)
    least[is_made] = most[is_made] = distinct[is_made]
    return ranks, least[ranks], most[ranks]


def _set(axis: Axis, values: np.ndarray) -> np.ndarray:
    """The values within the range, and down on a step if it has steps."""
    values = axis.closest(values)
    if axis.step:
        values = axis.low + (values - axis.low + axis.tolerance) // axis.step * axis.step
    return axis.neat(values)


def _distances(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From each value to the nearest of the others."""
    others = np.r_[-np.inf, np.sort(others), np.inf]
    above = others.searchsorted(values)
    return np.minimum(others[above] - values, values - others[above - 1])
