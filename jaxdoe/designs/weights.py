"""The result of an approximate design."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxdoe.designs.design import Design
from jaxdoe.designs.summary import Summarised


@dataclass(frozen=True, repr=False, eq=False)
class Weights(Summarised):
    """The share of the runs to make at each candidate.

    Attributes:
        weights: One for each candidate, summing to 1.
        efficiency: A proven lower bound, from 0 to 1, against the best weights.
        converged: Whether that is within the tolerance of 1.
        value: The criterion's value, at M = base + n Σ wᵢfᵢfᵢᵀ with n = 1 if none was given.
        indices: The positions of the candidates that have weight.
        support: Those candidates, as the kind of table that was given.
        candidates: For a `Space`, the table of its points that `weights` refers to; else None.
        terms: The model's terms by name.
    """

    title: str
    summary: Mapping[str, str]
    weights: np.ndarray
    efficiency: float
    converged: bool
    value: float
    indices: np.ndarray
    support: Any
    candidates: Any
    terms: tuple[str, ...]
    rounding: Callable[[int, int], Design] = field(repr=False)

    def round(self, n: int, *, seed: int = 0) -> Design:
        """An exact design of `n` runs on the support, with replicates, in a random order.

        The weights are apportioned by Pukelsheim and Rieder's efficient rounding, and then runs
        are exchanged among the support points for as long as that helps.
        """
        return self.rounding(n, seed)


def apportion(weights: np.ndarray, n: int) -> np.ndarray:
    """Whole numbers that sum to `n`, and make the least of count / weight as large as can be.

    >>> apportion(np.array([0.25, 0.5, 0.25]), 8)
    array([2, 4, 2])
    """
    if n < len(weights):
        return 1 * np.isin(np.arange(len(weights)), np.argsort(-weights, kind="stable")[:n])
    counts = np.ceil((n - len(weights) / 2) * weights).astype(int)
    while (excess := counts.sum() - n) != 0:
        at = ((counts - 1) / weights).argmax() if excess > 0 else (counts / weights).argmin()
        counts[at] -= np.sign(excess)
    return counts
