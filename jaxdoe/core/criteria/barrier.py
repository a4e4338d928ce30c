"""A smooth maximum, for the criteria that take one."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

_STEPS = 16


class Peak(NamedTuple):
    """The smooth maximum, its gradient (which sums to 1), and the barrier's weight μ."""

    value: Float[Array, ""]
    shares: Float[Array, " values"]
    weight: Array


def soft_maximum(values: Float[Array, " values"], softness: ArrayLike) -> Peak:
    """The least t − μ Σ log(t − v) over t, for μ = softness / count and values of about 1.

    The shares' mean of the values is within `softness` of the true maximum.
    """
    weight = jnp.asarray(softness, values.dtype) / len(values)
    top = lax.stop_gradient(values.max())
    gaps = top - lax.stop_gradient(values)

    def refine(_: int, height: Array) -> Array:
        # Newton's method on 1/Σ shares = 1, which is concave, so it rises to the root.
        shares = weight / (height + gaps)
        total = shares.sum()
        return height + weight * total * (total - 1) / (shares * shares).sum()

    height = lax.fori_loop(0, _STEPS, refine, weight)
    room = height + (top - values)
    return Peak(top + height - weight * jnp.log(room).sum(), weight / room, weight)
