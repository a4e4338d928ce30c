"""The information matrix M = baseᵀbase + XᵀX, and square roots of its inverse.

A run is a row of terms. A nonlinear model with several parameter draws or several outputs makes it
a stack, draws × outputs × terms, and then there is one M for each draw.
"""

from typing import Any

import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxdoe.core.numerics import matmul


def by_draw(runs: Any) -> Any:
    """Stacked runs as one model matrix for each draw. Anything else is one already."""
    if runs.ndim < 4:
        return runs
    count, draws, outputs, terms = runs.shape
    return runs.swapaxes(0, 1).reshape(draws, count * outputs, terms)


def weighted(runs: Any, weights: Any) -> Any:
    """Each run, a row or a stack, times its own number."""
    return runs * weights.reshape(-1, *[1] * (runs.ndim - 1))


def information(
    runs: Float[Array, "runs ... terms"], weights: Float[Array, " runs"] | None = None
) -> Float[Array, "... terms terms"]:
    """Σ wᵢfᵢfᵢᵀ, which is XᵀX without weights.

    >>> information(jnp.array([[1.0, -1], [1, 1]])).tolist()
    [[2.0, 0.0], [0.0, 2.0]]
    """
    return matmul(by_draw(runs if weights is None else weighted(runs, weights)).mT, by_draw(runs))


def factor_of(matrix: Float[Array, "... terms terms"]) -> Float[Array, "... terms terms"]:
    """A triangular T with TTᵀ = matrix⁻¹, or NaN if the matrix is not positive definite."""
    return _inverted(jnp.linalg.cholesky(matrix).mT)


def inverse(matrix: Float[Array, "... rows rows"]) -> Float[Array, "... rows rows"]:
    """The inverse, or NaN if the matrix is not positive definite."""
    factor = factor_of(matrix)
    return matmul(factor, factor.mT)


def inverse_factor(
    base: Float[Array, "... rows terms"], runs: Float[Array, "runs ... terms"]
) -> Float[Array, "... terms terms"]:
    """A triangular T with TTᵀ = M⁻¹, by QR: forming M would square its condition number."""
    return _inverted(jnp.linalg.qr(jnp.concatenate([base, by_draw(runs)], axis=-2), mode="r"))


def identity_like(runs: Float[Array, "runs ... terms"]) -> Float[Array, "... terms terms"]:
    """M = I for these runs."""
    terms = runs.shape[-1]
    return jnp.broadcast_to(jnp.eye(terms, dtype=runs.dtype), (*runs.shape[1:-2], terms, terms))


def _inverted(root: Array) -> Array:
    eye = jnp.broadcast_to(jnp.eye(root.shape[-1], dtype=root.dtype), root.shape)
    return solve_triangular(root, eye)
