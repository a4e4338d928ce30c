"""Fitting coefficients under a prior whose weight is itself uncertain."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.numerics import matmul

NOISE_DEGREES = 4
"""How many responses the prior's noise variance counts for."""

_DOUBT, _DOUBT_DEGREES = 0.5, 3
_LOG_RATIOS = (-25.0, 7.0, 81)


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
    spectrum, _, pulls = _decomposed(gram)
    return _trust(spectrum, pulls, gram[-1, -1], count)


def posterior_mean(
    gram: Float[Array, "terms+1 terms+1"], count: ArrayLike, ratio: ArrayLike | None
) -> Float[Array, " terms"]:
    """Less μ, with the prior's information times `ratio`; if that is None, as `trust` finds it."""
    spectrum, axes, pulls = _decomposed(gram)
    ratio = _trust(spectrum, pulls, gram[-1, -1], count).ratio if ratio is None else ratio
    return matmul(axes, pulls / (spectrum + ratio))


def _decomposed(gram: Array) -> tuple[Array, Array, Array]:
    """Directions that no run reaches hold only rounding, which a vague prior would magnify."""
    spectrum, axes = jnp.linalg.eigh(gram[:-1, :-1])
    reached = spectrum > 4 * len(gram) * jnp.finfo(gram.dtype).eps * spectrum[-1]
    return spectrum * reached, axes, matmul(gram[-1, :-1], axes) * reached


def _trust(spectrum: Array, pulls: Array, squares: Array, count: ArrayLike) -> Trust:
    degrees = NOISE_DEGREES + count

    def misfit(ratio: Array) -> Array:
        explained = jnp.sum(pulls**2 / (spectrum + ratio[..., None]), axis=-1)
        return NOISE_DEGREES + jnp.maximum(squares - explained, 0)

    logs = jnp.linspace(*_LOG_RATIOS, dtype=pulls.dtype)
    ratios = jnp.exp(logs)
    cost = jnp.log1p(spectrum / ratios[:, None]).sum(1) + degrees * jnp.log(misfit(ratios))
    cost += (_DOUBT_DEGREES + 1) * jnp.log1p((logs / _DOUBT) ** 2 / _DOUBT_DEGREES)
    ratio = jnp.exp(matmul(jax.nn.softmax(-cost / 2), logs))
    return Trust(ratio, misfit(ratio) / degrees)
