"""The E criterion: the variance of the worst-estimated combination of coefficients.

Let K V Kᵀ have eigenvalues μ, and let z be KVf in its eigenvectors' coordinates. A swap changes it
by rank two, so whether every new eigenvalue is below t is told by the inertia of a 2 × 2 matrix,

    S(t) = [[1 + fᵀVf, fᵀVg], [fᵀVg, gᵀVg − 1]] + Σ [z_f z_g]ᵀ[z_f z_g] / (t − μ).

One eigendecomposition thus serves every swap.
"""

import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxdoe.core.criteria.barrier import soft_maximum
from jaxdoe.core.criteria.base import Screened, Targeted
from jaxdoe.core.numerics import matmul
from jaxdoe.core.swaps import Pivots, Swaps, paired_pivots

_BARRIER = 1.7
_SECTIONS, _ROUNDS = 4, 20


class Eigenvalue(Targeted, Screened):
    """Minimises the largest eigenvalue of K M⁻¹ Kᵀ. With K = I, it maximises M's smallest."""

    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        root = matmul(self.targets, factor)
        return jnp.log(jnp.linalg.eigvalsh(matmul(root, root.T))[-1])

    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        """The growth of det(t − KVKᵀ) for a t above its eigenvalues, which repels them."""
        _, shifted = self._shifted(swaps, _BARRIER)
        return shifted.ratio / swaps.pivots.ratio

    def may_improve(self, swaps: Swaps) -> Bool[Array, "candidates runs"]:
        level = 1 - 1e-8
        spectrum, shifted = self._shifted(swaps, level)
        return _all_below(shifted, (spectrum > level).sum())

    def paired(
        self,
        inverse: Float[Array, "terms terms"],
        entering: Float[Array, "swaps terms"],
        leaving: Float[Array, "swaps terms"],
    ) -> Float[Array, " swaps"]:
        spectrum, axes = self._spectrum(inverse)
        f, g = matmul(axes.T, entering.T), matmul(axes.T, leaving.T)
        pivots = jnp.stack(paired_pivots(inverse, entering, leaving))
        products = jnp.stack([f * f, f * g, g * g], axis=1)
        cuts = jnp.arange(1, _SECTIONS)[:, None] / _SECTIONS

        def narrow(_: int, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
            # The swaps are the last axis, along which the arithmetic vectorises.
            low, width = bracket
            poles = 1 / (jnp.exp(low + width * cuts) - spectrum[:, None, None])
            shifted = pivots[:, None] + (products[:, :, None] * poles[:, None]).sum(0)
            below = _all_below(Pivots(*shifted), (poles < 0).sum(0))
            return low + width / _SECTIONS * (~below).sum(0), width / _SECTIONS

        # An uneven bracket, so that no trial level is exactly the present eigenvalue, 1.
        start = jnp.full(len(entering), -20.1, f.dtype), jnp.asarray(29.3, f.dtype)
        low, width = lax.fori_loop(0, _ROUNDS, narrow, start)
        return jnp.exp(-low - width)

    def relaxed(self, factor: Float[Array, "terms terms"], softness: ArrayLike) -> Float[Array, ""]:
        root = matmul(self.targets, factor)
        return soft_maximum(jnp.linalg.eigvalsh(matmul(root, root.T)), softness).value

    def bend(self, rows: Float[Array, "rows terms"], softness: ArrayLike) -> Array:
        spectrum, axes = self._spectrum(jnp.eye(rows.shape[1], dtype=rows.dtype))
        peak, z = soft_maximum(spectrum, softness), matmul(rows, axes)
        level = matmul(z * z, peak.shares**2) / jnp.linalg.norm(peak.shares)
        return (matmul(z * peak.shares, z.T) ** 2 - jnp.outer(level, level)) / peak.weight

    def _spectrum(self, inverse: Array) -> tuple[Array, Array]:
        """μ and the map from f to z, scaled so that the largest eigenvalue is 1."""
        solved = matmul(self.targets, inverse)
        spectrum, vectors = jnp.linalg.eigh(matmul(solved, self.targets.T))
        return spectrum / spectrum[-1], matmul(solved.T, vectors) / jnp.sqrt(spectrum[-1])

    def _shifted(self, swaps: Swaps, level: float) -> tuple[Array, Pivots]:
        spectrum, axes = self._spectrum(swaps.inverse)
        f, g = matmul(swaps.entering, axes), matmul(swaps.leaving, axes)
        poles = 1 / (level - spectrum)
        return spectrum, Pivots(
            swaps.pivots.entering + matmul(f * f, poles)[:, None],
            swaps.pivots.cross + matmul(f, (g * poles).T),
            swaps.pivots.leaving + matmul(g * g, poles),
        )


def _all_below(shifted: Pivots, above: Array) -> Array:
    """Sylvester's law: S's positive eigenvalues and the old μ above t must number one in all."""
    positive = jnp.where(shifted.ratio > 0, 1, 2 * (1 + shifted.entering > 0))
    return positive + above == 1
