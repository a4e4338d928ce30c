"""The G criterion: the largest prediction variance over a region."""

import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxdoe.core.criteria.barrier import soft_maximum
from jaxdoe.core.criteria.base import Screened, Targeted
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.swaps import Pivots, Swaps, paired_pivots

_WATCHED = 24
_SHARPNESS = 4


class Maximum(Targeted, Screened):
    """Minimises the largest fᵀM⁻¹f over the rows f of `targets`."""

    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        return jnp.log(squared_norms(matmul(self.targets, factor)).max())

    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        """The gain in a mean variance that leans on the worst rows."""
        solved, variances = self._variances(swaps.inverse)
        weights = (variances / variances.max()) ** _SHARPNESS
        return swaps.gain_of(matmul(solved.T * weights, solved), matmul(weights, variances))

    def may_improve(self, swaps: Swaps) -> Bool[Array, "candidates runs"]:
        """A swap that helps leaves each of the worst rows below the present maximum."""
        solved, variances = self._variances(swaps.inverse)
        _, worst = lax.top_k(variances.astype(jnp.float32), min(_WATCHED, len(variances)))
        level = variances.max() * (1 - 1e-10)

        def watch(hopeful: Array, row: Array) -> tuple[Array, None]:
            f, g = matmul(swaps.entering, solved[row])[:, None], matmul(swaps.leaving, solved[row])
            return hopeful & (variances[row] - swaps.pivots.fall(f * f, f * g, g * g) < level), None

        return lax.scan(watch, jnp.ones_like(swaps.pivots.cross, bool), worst)[0]

    def paired(
        self,
        inverse: Float[Array, "terms terms"],
        entering: Float[Array, "swaps terms"],
        leaving: Float[Array, "swaps terms"],
    ) -> Float[Array, " swaps"]:
        solved, variances = self._variances(inverse)
        pivots = Pivots(*(pivot[:, None] for pivot in paired_pivots(inverse, entering, leaving)))
        f, g = matmul(entering, solved.T), matmul(leaving, solved.T)
        return variances.max() / (variances - pivots.fall(f * f, f * g, g * g)).max(1)

    def relaxed(self, factor: Float[Array, "terms terms"], softness: ArrayLike) -> Float[Array, ""]:
        return soft_maximum(squared_norms(matmul(self.targets, factor)), softness).value

    def bend(self, rows: Float[Array, "rows terms"], softness: ArrayLike) -> Array:
        peak = soft_maximum(squared_norms(self.targets), softness)
        falls, stiffness = matmul(rows, self.targets.T) ** 2, peak.shares**2
        falls -= matmul(falls, stiffness / stiffness.sum())[:, None]
        return matmul(falls * stiffness, falls.T) / peak.weight

    def _variances(self, inverse: Array) -> tuple[Array, Array]:
        solved = matmul(self.targets, inverse)
        return solved, (solved * self.targets).sum(1)
