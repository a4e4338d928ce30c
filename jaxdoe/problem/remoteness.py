"""How a model's error grows away from the bulk of a table.

A model is a local expansion, so what it leaves out is at least quadratic in the distance from where
the rows lie. Its variance then grows as h², for h the squared Mahalanobis distance over its mean. A
stationary kernel cannot say so. Remote rows point in unrelated directions, so their errors count
as independent.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.problem.compiled import compiled
from jaxdoe.problem.factors import Factors


class Growth(NamedTuple):
    """The variance `rate`·(h − 1)₊² + `beyond`·(h − `reach`)₊².

    Responses tell the rate only as far out as they reach. `beyond` is what is assumed from there.
    """

    rate: Any
    reach: Any
    beyond: Any

    def __call__(self, remoteness: Any) -> Any:
        within, outside = (jnp.maximum(remoteness - start, 0) for start in (1, self.reach))
        return self.rate * within**2 + self.beyond * outside**2

    def scaled(self, scale: float) -> "Growth":
        return Growth(scale * self.rate, self.reach, scale * self.beyond)


NO_GROWTH = Growth(0.0, 1.0, 0.0)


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


def observed_rate(remoteness: np.ndarray, residuals: np.ndarray) -> float:
    """The `rate` at which a fit's squared residuals outgrow those of the rows with h below 1.

    Each row is weighted down by its growth, so that no one of them decides.
    """
    growth, squares = (remoteness - 1).clip(0) ** 2, residuals**2
    if growth.all() or not growth.any():
        return 0.0
    weights = growth / (1 + growth) ** 2
    return max(float(weights @ (squares - squares[growth == 0].mean()) / (weights @ growth)), 0.0)


@compiled
def remoteness_of(rows: Any, bulk: Bulk) -> Any:
    return bulk(rows)
