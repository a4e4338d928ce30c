"""The D criterion: the volume of the coefficients' confidence ellipsoid."""

from typing import Any, Self

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.criteria.base import Criterion
from jaxdoe.core.numerics import matmul
from jaxdoe.core.swaps import Swaps


class Determinant(Criterion):
    """Minimises log det M⁻¹."""

    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        return 2 * jnp.log(jnp.abs(jnp.diagonal(factor))).sum()

    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        return swaps.pivots.ratio

    def rebased(self, basis: Float[Any, "... terms terms"]) -> Self:
        return self

    def relaxed(self, factor: Float[Array, "terms terms"], softness: ArrayLike) -> Float[Array, ""]:
        return self.loss(factor) / len(factor)

    def bend(self, rows: Float[Array, "rows terms"], softness: ArrayLike) -> Array:
        return -(matmul(rows, rows.T) ** 2) / rows.shape[1]
