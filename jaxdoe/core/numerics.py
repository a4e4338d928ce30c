"""The arithmetic rules that every kernel follows."""

import sys

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

TIE = 1e-12
"""Relative differences below this are rounding noise, and do not break a tie."""

LEVEL = 1e-7
"""A search takes scores this close as equal. It is far above rounding, so units do not steer it."""

# From this column on, jaxlib 0.10.2 miscomputes a product that is fused with the arithmetic after
# it (jax issue 39103).
_WIDEST = 16_384 if jax.__version_info__ < (0, 11) else sys.maxsize


def matmul(left: Array, right: Array) -> Array:
    """`left @ right` at full precision; a GPU would otherwise round float32 to TF32."""
    if right.ndim > 1 and right.shape[-1] > _WIDEST:
        parts = (right[..., k : k + _WIDEST] for k in range(0, right.shape[-1], _WIDEST))
        return jnp.concatenate([matmul(left, part) for part in parts], axis=-1)
    return jnp.matmul(left, right, precision="highest")


def squared_norms(rows: Float[Array, "rows columns"]) -> Float[Array, " rows"]:
    """Each row's sum of squares."""
    return jnp.sum(rows * rows, axis=-1)


def first_best(values: Float[Array, " rows"], tolerance: ArrayLike = TIE) -> Int[Array, ""]:
    """The lowest index whose value is within a relative `tolerance` of the largest."""
    best = jnp.max(values)
    return jnp.argmax(values >= best - tolerance * jnp.abs(best))
