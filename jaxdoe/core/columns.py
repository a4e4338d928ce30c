"""Column summaries of one block of rows."""

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.information import by_draw, weighted

_FOLD = 32


def column_moments(
    block: Float[Array, "rows factors"], count: ArrayLike
) -> Float[Array, "4 factors"]:
    """Each column's minimum, maximum, mean and standard deviation over the first `count` rows.

    The rows after them must repeat row 0, and the block's length is a multiple of 32. Nothing is
    squared before it is scaled, so no unit overflows. A NaN or an infinity makes the mean NaN.
    """
    # Folding rows side by side gives the reductions whole vectors to work on.
    folded = block.reshape(-1, _FOLD * block.shape[1])
    low = folded.min(0).reshape(_FOLD, -1).min(0)
    high = folded.max(0).reshape(_FOLD, -1).max(0)
    span = jnp.where(high > low, high - low, 1)
    coded = (folded - jnp.tile(block[0], _FOLD)) * jnp.tile(1 / span, _FOLD)
    mean = coded.sum(0).reshape(_FOLD, -1).sum(0) / count
    square = (coded * coded).sum(0).reshape(_FOLD, -1).sum(0) / count
    deviation = jnp.sqrt(jnp.maximum(square - mean * mean, 0))
    return jnp.stack([low, high, block[0] + span * mean, span * deviation])


def fold_root(
    root: Float[Array, "columns columns"], block: Float[Array, "rows columns"], count: ArrayLike
) -> Float[Array, "columns columns"]:
    """A triangular R with RᵀR = rootᵀroot + XᵀX, for the first `count` rows X of `block`."""
    rows = by_draw(weighted(block, jnp.arange(len(block)) < count))
    return jnp.linalg.qr(jnp.concatenate([root, rows], axis=-2), mode="r")
