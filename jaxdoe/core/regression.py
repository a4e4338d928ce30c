"""Fitting coefficients under a prior whose weight is itself uncertain."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.numerics import matmul

NOISE_DEGREES = 4
"""How many responses the prior's noise variance counts for."""

_DOUBT, _DOUBT_DEGREES = 1.0, 3
_LOG_RATIOS = (-24.0, 8.0, 65)


class Trust(NamedTuple):
    """What to multiply a prior's information by, and every variance."""

    ratio: Float[Array, ""]
    scale: Float[Array, ""]


def trust(gram: Float[Array, "terms+1 terms+1"], count: ArrayLike) -> Trust:
    """How far `count` responses bear out a prior.

    `gram` is that of [X, y − Xμ], in units where the prior is N(μ, I) and the noise has variance 1.
    Both are doubted: the log of the ratio has a t distribution about 0, whose heavy tails let a few
    responses overrule it, and the scale is inverse-gamma about 1. The ratio returned is the
    geometric mean of its posterior.
    """
    spectrum, axes = jnp.linalg.eigh(gram[:-1, :-1])
    spectrum, pulls = jnp.maximum(spectrum, 0), matmul(gram[-1, :-1], axes)
    degrees = NOISE_DEGREES + count

    def misfit(ratio: Array) -> Array:
        explained = jnp.sum(pulls**2 / (spectrum + ratio[..., None]), axis=-1)
        return NOISE_DEGREES + jnp.maximum(gram[-1, -1] - explained, 0)

    logs = jnp.linspace(*_LOG_RATIOS, dtype=gram.dtype)
    ratios = jnp.exp(logs)
    cost = jnp.log1p(spectrum / ratios[:, None]).sum(1) + degrees * jnp.log(misfit(ratios))
    cost += (_DOUBT_DEGREES + 1) * jnp.log1p((logs / _DOUBT) ** 2 / _DOUBT_DEGREES)
    ratio = jnp.exp(matmul(jax.nn.softmax(-cost / 2), logs))
    return Trust(ratio, misfit(ratio) / degrees)
