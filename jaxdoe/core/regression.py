"""Fitting coefficients under a prior whose weight is itself uncertain."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.numerics import matmul

NOISE_DEGREES = 4
"""How many responses the prior's noise variance counts for."""

# Or, as likely, for next to none. Only responses that are far less noisy bring that case out.
_DEGREES = (NOISE_DEGREES, 1e-4)
_DOUBT, _DOUBT_DEGREES = 0.5, 3
_LOG_RATIOS = (-25.0, 7.0, 81)
# A prior is widened for an offset of this variance at most, and moved by the rest.
_WIDEST = 1e4


class Trust(NamedTuple):
    """What to multiply a prior's information by, and every variance."""

    ratio: Float[Array, ""]
    scale: Float[Array, ""]


class Adaptive(NamedTuple):
    """A prior that responses may revise. `level` is the unit vector of coefficients that adds a
    constant to every response, or zeros if the model has none.
    """

    level: Float[Any, " terms"]

    def widening(self, gram: Float[Array, "terms+1 terms+1"]) -> Float[Array, "terms+1 terms+1"]:
        """The matrix that takes [X, y − Xμ] to a prior with room for an offset.

        An offset is the commonest change between two campaigns, and says nothing against the
        slopes. Its variance is whatever the mean residual shows beyond what the prior expects.
        """
        reach, pull = matmul(gram[:-1, :-1], self.level), matmul(gram[-1, :-1], self.level)
        weight = jnp.maximum(matmul(reach, self.level), jnp.finfo(gram.dtype).eps)
        excess = jnp.maximum(pull**2 - weight - jnp.sum(reach**2), 0) / weight**2
        shift = pull / weight * (1 - jnp.sqrt(_WIDEST / jnp.maximum(excess, _WIDEST)))
        stretch = jnp.sqrt(1 + jnp.minimum(excess, _WIDEST)) - 1
        change = jnp.outer(jnp.append(self.level, 0), jnp.append(stretch * self.level, -shift))
        return jnp.eye(len(gram), dtype=gram.dtype) + change


def trust(gram: Float[Array, "terms+1 terms+1"], count: ArrayLike) -> Trust:
    """How far `count` responses bear out a prior.

    `gram` is that of [X, y − Xμ], in units where the prior is N(μ, I) and the noise has variance 1.
    Both are doubted: the log of the ratio has a t distribution about 0, whose heavy tails let a few
    responses overrule it, and the scale is a mixture of inverse-gammas about 1. The results
    are geometric means over the posterior.
    """
    spectrum, _, pulls = _decomposed(gram)
    return _trust(spectrum, pulls, gram[-1, -1], count)


def posterior_mean(
    gram: Float[Array, "terms+1 terms+1"], count: ArrayLike, ratio: ArrayLike | Adaptive
) -> Float[Array, " terms"]:
    """Less μ, with the prior's information times `ratio`, or else revised by the responses."""
    if not isinstance(ratio, Adaptive):
        spectrum, axes, pulls = _decomposed(gram)
        return matmul(axes, pulls / (spectrum + ratio))
    widening = ratio.widening(gram)
    gram = matmul(widening.T, matmul(gram, widening))
    spectrum, axes, pulls = _decomposed(gram)
    mean = matmul(axes, pulls / (spectrum + _trust(spectrum, pulls, gram[-1, -1], count).ratio))
    return matmul(widening[:-1], jnp.append(mean, -1))


def _decomposed(gram: Array) -> tuple[Array, Array, Array]:
    """Directions that no run reaches hold only rounding, which a vague prior would magnify."""
    spectrum, axes = jnp.linalg.eigh(gram[:-1, :-1])
    reached = spectrum > 4 * len(gram) * jnp.finfo(gram.dtype).eps * spectrum[-1]
    return spectrum * reached, axes, matmul(gram[-1, :-1], axes) * reached


def _trust(spectrum: Array, pulls: Array, squares: Array, count: ArrayLike) -> Trust:
    def misfit(ratio: Array) -> Array:
        explained = jnp.sum(pulls**2 / (spectrum + ratio[..., None]), axis=-1)
        return before + jnp.maximum(squares - explained, 0)

    logs = jnp.linspace(*_LOG_RATIOS, dtype=pulls.dtype)
    ratios, before = jnp.exp(logs), jnp.array(_DEGREES, pulls.dtype)[:, None]
    after = before + count
    cost = jnp.log1p(spectrum / ratios[:, None]).sum(1) + after * jnp.log(misfit(ratios))
    cost += 2 * (gammaln(before / 2) - gammaln(after / 2)) - before * jnp.log(before)
    cost += (_DOUBT_DEGREES + 1) * jnp.log1p((logs / _DOUBT) ** 2 / _DOUBT_DEGREES)
    chances = jax.nn.softmax(-cost / 2, axis=(0, 1))
    ratio = jnp.exp(jnp.sum(chances * logs))
    return Trust(ratio, jnp.exp(jnp.sum(chances * jnp.log(misfit(ratio) / after))))
