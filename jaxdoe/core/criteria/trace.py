"""The A and I criteria: a sum of variances."""

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.criteria.base import Targeted
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.swaps import Swaps


class Trace(Targeted):
    """Minimises tr(K M⁻¹ Kᵀ), the summed variance of the combinations Kβ.

    For A, `targets` K is the identity. For I, KᵀK is the mean of ffᵀ over the region.
    """

    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        return jnp.log(squared_norms(matmul(self.targets, factor)).sum())

    def sensitivity(self, rows: Float[Array, "rows terms"]) -> Float[Array, " rows"]:
        return squared_norms(matmul(rows, self.targets.T))

    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        solved = matmul(self.targets, swaps.inverse)
        return swaps.gain_of(matmul(solved.T, solved), (solved * self.targets).sum())

    def bend(self, rows: Float[Array, "rows terms"], softness: ArrayLike) -> Array:
        return -jnp.outer(self.sensitivity(rows), self.sensitivity(rows))
