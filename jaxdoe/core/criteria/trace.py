"""The A and I criteria: a sum of variances."""

from typing import Self

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdoe.core.criteria.base import Criterion
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.swaps import Swaps


class Trace(Criterion):
    """Minimises tr(K M⁻¹ Kᵀ), the summed variance of the combinations Kβ.

    For A, `targets` K is the identity. For I, KᵀK is the mean of ffᵀ over the region.
    """

    targets: Float[Array, "targets terms"]

    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        return jnp.log(squared_norms(matmul(self.targets, factor)).sum())

    def sensitivity(self, rows: Float[Array, "rows terms"]) -> Float[Array, " rows"]:
        return squared_norms(matmul(rows, self.targets.T))

    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        solved = matmul(self.targets, swaps.inverse)
        return swaps.gain_of(matmul(solved.T, solved), (solved * self.targets).sum())

    def rebased(self, basis: Float[Array, "terms terms"]) -> Self:
        return type(self)(self.targets @ basis)
