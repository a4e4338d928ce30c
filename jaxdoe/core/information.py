"""The information matrix M = baseᵀbase + XᵀX, kept as square roots."""

import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float


def inverse_factor(
    base: Float[Array, "rows terms"], runs: Float[Array, "runs terms"]
) -> Float[Array, "terms terms"]:
    """A triangular T with TTᵀ = M⁻¹, by QR: forming M would square its condition number."""
    root = jnp.linalg.qr(jnp.concatenate([base, runs]), mode="r")
    return solve_triangular(root, jnp.eye(len(root), dtype=root.dtype))
