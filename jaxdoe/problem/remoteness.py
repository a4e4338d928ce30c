"""How a model's error grows away from the bulk of a table.

A stationary kernel says that the error is as large at a remote row as at a central one. Real
residuals are many times larger there. How much is read off the source as a curve in h, the squared
Mahalanobis distance over its mean. Past the last of the evidence it grows as h², because a model is
a local expansion and what that leaves out is at least quadratic. Remote rows point in unrelated
directions, so their extra errors count as independent.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.data.factors import Factors
from jaxdoe.runtime.compiling import compiled

_KNOTS, _FEWEST_ROWS = 16, 16


class Growth(NamedTuple):
    """An extra variance: `values` at h = `knots`, plus `beyond`·(h − the last)² past them."""

    knots: Any
    values: Any
    beyond: Any

    @classmethod
    def through(cls, knots: Any, values: Any, beyond: float) -> "Growth":
        """With a fixed number of knots, so that one program serves all."""
        even = np.geomspace(1, knots[-1], _KNOTS)
        return cls(even, np.interp(even, knots, values), beyond)

    def __call__(self, remoteness: Any) -> Any:
        outside = jnp.maximum(remoteness - self.knots[-1], 0)
        return jnp.interp(remoteness, self.knots, self.values) + self.beyond * outside**2

    def scaled(self, scale: float) -> "Growth":
        return Growth(self.knots, scale * self.values, scale * self.beyond)

    def observed(self, remoteness: np.ndarray, residuals: np.ndarray) -> "Growth":
        """By how much a fit's squared residuals exceed those of the rows with h up to 1.

        The rows beyond go in groups that halve in size, and the curve never falls.
        """
        order = np.argsort(-remoteness)
        remote = np.count_nonzero(remoteness > 1)
        if not _FEWEST_ROWS <= remote < len(order):
            return self
        cuts = _FEWEST_ROWS * (2 ** np.arange(1, np.log2(remote / _FEWEST_ROWS), dtype=int) - 1)
        groups = np.split(order[:remote], cuts)[::-1]
        squares = np.array([np.mean(residuals[rows] ** 2) for rows in [order[remote:], *groups]])
        knots = [1, *(np.median(remoteness[rows]) for rows in groups)]
        return self.through(knots, np.maximum.accumulate(squares) - squares[0], self.beyond)


NO_GROWTH = Growth.through([1], [0], 0.0)


class Bulk(NamedTuple):
    """Maps rows to their h."""

    centre: Any
    whitening: Any

    @classmethod
    def of(cls, rows: np.ndarray, factors: Factors) -> "Bulk":
        """From the factors that are numbers. One with two values is no more remote at either."""
        centre = rows.mean(0)
        counts = (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(0)
        counts[list(factors.levels)] = 0
        weights = np.where(counts > 1, 1 / np.where(counts > 1, rows.std(0), 1), 0)
        coded = (rows - centre) * weights
        spectrum, axes = np.linalg.eigh(coded.T @ coded / len(rows))
        # Directions with less than this are the rounding of a file, or a mixture's fixed sum.
        varies = spectrum > 1e-5
        scales = np.where(varies, spectrum * varies.sum(), np.inf) ** -0.5
        return cls(centre, weights[:, None] * axes * scales)

    def __call__(self, rows: Any) -> Any:
        return squared_norms(matmul(rows - self.centre, self.whitening))


@compiled
def remoteness_of(rows: Any, bulk: Bulk) -> Any:
    return bulk(rows)
