"""Column summaries of one chunk of rows."""

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.information import by_draw, weighted

_FOLD, _WIDE = 32, 128


def column_moments(
    chunk: Float[Array, "rows factors"], count: ArrayLike
) -> Float[Array, "4 factors"]:
    """Each column's minimum, maximum, mean and standard deviation over the first `count` rows.

    The rows after them must repeat row 0, and the chunk's length is a multiple of 32. Nothing is
    squared before it is scaled, so no unit overflows. A NaN or an infinity makes the mean NaN.
    """
    # Folding rows side by side gives the reductions whole vectors to work on.
    fold = _FOLD if chunk.shape[1] < _WIDE else 1
    folded = chunk.reshape(-1, fold * chunk.shape[1])
    low = folded.min(0).reshape(fold, -1).min(0)
    high = folded.max(0).reshape(fold, -1).max(0)
    span = jnp.where(high > low, high - low, 1)
    coded = (folded - jnp.tile(chunk[0], fold)) * jnp.tile(1 / span, fold)
    mean = coded.sum(0).reshape(fold, -1).sum(0) / count
    square = (coded * coded).sum(0).reshape(fold, -1).sum(0) / count
    deviation = jnp.sqrt(jnp.maximum(square - mean * mean, 0))
    return jnp.stack([low, high, chunk[0] + span * mean, span * deviation])


def fold_root(
    root: Float[Array, "columns columns"], chunk: Float[Array, "rows columns"], count: ArrayLike
) -> Float[Array, "columns columns"]:
    """A triangular R with RᵀR = rootᵀroot + XᵀX, for the first `count` rows X of `chunk`."""
    rows = by_draw(weighted(chunk, jnp.arange(len(chunk)) < count))
    return jnp.linalg.qr(jnp.concatenate([root, rows], axis=-2), mode="r")
