"""Levenberg and Marquardt's method, for a sum of squares or a likelihood by Fisher scoring."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_STEPS, _LAST_STEPS = 2000, 30
_ROUNDING = 1e-15


class Minimum(NamedTuple):
    """Where a search ended, and its `root` there. `steepest` is each slope's largest size."""

    at: np.ndarray
    cost: float
    root: np.ndarray
    steepest: np.ndarray


@np.errstate(all="ignore")
def minimise(
    cost: Callable[[np.ndarray], float],
    linearised: Callable[[np.ndarray], np.ndarray],
    at: np.ndarray,
    is_relative: bool,
) -> Minimum:
    """Lower `cost` from `at`. `linearised` gives the triangular root of [slopes, residuals].

    A step is measured by its effect on the fit, or if it `is_relative`, against the parameters.
    """
    if not np.isfinite(value := cost(at)):
        return Minimum(at, np.inf, np.full((len(at) + 1,) * 2, np.nan), np.ones(len(at)))
    root, steepest, damping, growth = linearised(at), np.zeros(len(at)), 1e-3, 2.0
    first = np.where(at == 0, 1, np.abs(at))
    for _ in range(_STEPS if np.isfinite(root).all() else 0):
        slopes, left = root[:-1, :-1], root[:-1, -1]
        steepest = np.maximum(steepest, np.linalg.norm(slopes, axis=0))
        units = np.abs(at) + 1e-3 * first if is_relative else 1 / np.where(steepest, steepest, 1)
        outer, singular, axes = np.linalg.svd(slopes * units)
        shrunk = singular / (singular**2 + damping * singular[0] ** 2)
        step = units * (shrunk * (left @ outer) @ axes)
        promised = (change := slopes @ step) @ (2 * left - change)
        if not promised > _ROUNDING * abs(value) or (at + step == at).all():
            # Heavy damping alone can hide a direction in which much is still to gain.
            if growth > 2 or damping < 1e-30 or not left @ left > _ROUNDING * abs(value):
                break
            damping /= 100
            continue
        gain = (value - (tried := cost(at + step))) / promised
        if gain > 1e-4 and np.isfinite(moved := linearised(at + step)).all():
            at, value, root = at + step, tried, moved
            damping, growth = damping * max(0.1, 1 - (2 * gain - 1) ** 3), 2.0
        else:
            damping, growth = damping * growth, 2 * growth
    # The cost is flat to rounding long before its slope is 0, so the last digits come from that.
    for _ in range(_LAST_STEPS):
        if not (np.isfinite(root).all() and np.diag(root)[:-1].all()):
            break
        nearer = at + np.linalg.solve(root[:-1, :-1], root[:-1, -1])
        if not (tried := cost(nearer)) <= value + 1e-9 * abs(value):
            break
        moved = linearised(nearer)
        if not np.linalg.norm(moved[:-1, -1]) < np.linalg.norm(root[:-1, -1]):
            break
        at, value, root = nearer, tried, moved
    return Minimum(at, value, root, steepest)
