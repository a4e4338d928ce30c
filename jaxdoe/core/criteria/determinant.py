"""The D criterion: the volume of the coefficients' confidence ellipsoid."""

from typing import Self

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdoe.core.criteria.base import Criterion
from jaxdoe.core.swaps import Swaps


class Determinant(Criterion):
    """Minimises log det M⁻¹."""

    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        return 2 * jnp.log(jnp.abs(jnp.diagonal(factor))).sum()

    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        return swaps.pivots.ratio

    def rebased(self, basis: Float[Array, "terms terms"]) -> Self:
        return self
