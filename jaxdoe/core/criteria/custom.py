"""A user's own function of the information matrix, as a criterion."""

from collections.abc import Callable
from dataclasses import field, replace
from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxdoe.core.criteria.base import Screened, Targeted
from jaxdoe.core.numerics import matmul
from jaxdoe.core.swaps import Swaps, swapped_inverse


class Custom(Targeted, Screened):
    """Minimises weight · function(M), or weight · log |function(M)| if `logarithmic`.

    M is (K V Kᵀ)⁻¹, the information about the combinations Kβ. Choose the weight so that 0.01 in
    the loss is about 1% in efficiency.
    """

    weight: Float[Array, ""]
    function: Callable[[Array], Array] = field(metadata={"static": True})
    logarithmic: bool = field(metadata={"static": True})

    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        return self._loss(matmul(factor, factor.T))

    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        """From the loss's tangent in V, which is exact for a sum of variances."""
        fall = swaps.fall_of(self._slope(swaps.inverse))
        return jnp.where(fall > 0, 1 + fall, 1 / (1 - fall))

    def may_improve(self, swaps: Swaps) -> Bool[Array, "candidates runs"]:
        """A loss that is convex in M, or rises with one that is, can fall only along its slope."""
        slope = self._slope(swaps.inverse)
        entering, leaving = ((matmul(r, slope) * r).sum(1) for r in (swaps.entering, swaps.leaving))
        return ~(entering[:, None] < leaving)

    def paired(
        self,
        inverse: Float[Array, "terms terms"],
        entering: Float[Array, "swaps terms"],
        leaving: Float[Array, "swaps terms"],
    ) -> Float[Array, " swaps"]:
        after = jax.vmap(lambda f, g: self._loss(swapped_inverse(inverse, f, g)))(entering, leaving)
        return jnp.exp(jnp.minimum(self._loss(inverse) - after, 50))

    def unit(self, factor: Float[Array, "terms terms"]) -> Self:
        """Only rebased: the function may depend on the scale of M."""
        return replace(self, targets=matmul(self.targets, factor))

    def _loss(self, inverse: Array) -> Array:
        information = jnp.linalg.inv(matmul(matmul(self.targets, inverse), self.targets.T))
        value = self.function((information + information.T) / 2)
        return self.weight * (jnp.log(jnp.abs(value)) if self.logarithmic else value)

    def _slope(self, inverse: Array) -> Array:
        """VLV for L = ∂loss/∂V, which is −∂loss/∂M."""
        slope = jax.grad(self._loss)(inverse)
        return matmul(matmul(inverse, slope + slope.T), inverse) / 2
