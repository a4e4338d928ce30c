"""One step of a primal-dual interior-point method on a few hundred weights.

It minimises relaxed(M) − μ Σ log w − μ Σ log(cap − w) with Σw = 1. On that path the weights are
within about 3 × `softness` of the optimum, so the caller lowers `softness` as the steps get short.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import cho_solve
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.criteria import Averaged, Criterion
from jaxdoe.core.information import by_draw, factor_of, identity_like, information
from jaxdoe.core.numerics import matmul
from jaxdoe.core.relaxation import sensitivities

_INSIDE = 0.995
_TRIALS = 12
_RIDGE = 1e-13


class Iterate(NamedTuple):
    """Weights, and the multipliers of their lower and upper bounds."""

    weights: Float[Any, " candidates"]
    lower: Float[Any, " candidates"]
    upper: Float[Any, " candidates"]


def newton_step(
    criterion: Criterion,
    candidates: Float[Array, "candidates ... terms"],
    base: Float[Array, "... rows terms"],
    caps: Float[Array, " candidates"],
    iterate: Iterate,
    softness: ArrayLike,
) -> tuple[Iterate, Float[Array, ""]]:
    """The next iterate, and the fall in the loss that the full step promised; NaN if it failed."""
    weights, lower, upper = iterate
    factor = factor_of(matmul(base.mT, base) + information(candidates, weights))
    rows, eye = matmul(candidates, factor), identity_like(candidates)
    criterion = criterion.unit(factor)
    slope = criterion.slope(eye, softness)

    mu, room = softness / jnp.asarray(len(weights), weights.dtype), caps - weights
    pull = sensitivities(rows, slope) + mu / weights - mu / room
    # Only differences in the pull move the weights. Its level would swamp them in rounding.
    pull -= matmul(pull, weights)
    curvature = _curvature(criterion, rows, slope, softness)
    diagonal = lower / weights + upper / room + _RIDGE * jnp.diagonal(curvature)
    root = lax.linalg.cholesky(curvature + jnp.diag(diagonal), symmetrize_input=False)
    free, level = cho_solve((root, True), jnp.column_stack([pull, jnp.ones_like(pull)])).T
    step = free - level * (free.sum() / level.sum())
    promise = matmul(step, pull)

    def merit(length: Array) -> Array:
        barrier = jnp.log1p(length * step / weights) + jnp.log1p(-length * step / room)
        loss = criterion.relaxed(factor_of(eye + length * change), softness)
        return loss - mu * barrier.sum()

    change = information(rows, step)
    longest = jnp.minimum(_reach(weights, step), _reach(room, -step))
    lengths = jnp.append(longest * 0.5 ** jnp.arange(_TRIALS, dtype=weights.dtype), 0)
    merits = jax.vmap(merit)(lengths)
    noise = 32 * jnp.finfo(weights.dtype).eps
    length = lengths[jnp.argmax(merits <= merits[-1] - 0.1 * lengths * promise + noise)]

    lower_step = (mu - lower * step) / weights - lower
    upper_step = (mu + upper * step) / room - upper
    dual = jnp.minimum(_reach(lower, lower_step), _reach(upper, upper_step))
    after = Iterate(weights + length * step, lower + dual * lower_step, upper + dual * upper_step)
    return after, promise


def _reach(values: Array, step: Array) -> Array:
    """How much of `step` keeps positive values positive, at most all of it."""
    return _INSIDE / jnp.maximum((-step / values).max(), _INSIDE)


def _curvature(criterion: Criterion, rows: Array, slope: Array, softness: ArrayLike) -> Array:
    """The Hessian in the weights: (I + Δ)⁻¹ = I − Δ + Δ², and the loss bends along −Δ."""
    if not isinstance(criterion, Averaged):
        spread = matmul(matmul(rows, slope), rows.T)
        return 2 * matmul(rows, rows.T) * spread + criterion.bend(rows, softness)
    count, draws, outputs, _ = rows.shape

    def add(total: Array, draw: tuple[Criterion, Array, Array]) -> tuple[Array, None]:
        pairs = _curvature(*draw, softness).reshape(count, outputs, count, outputs)
        return total + pairs.sum((1, 3)) / draws, None

    zero = jnp.zeros((count, count), rows.dtype)
    return lax.scan(add, zero, (criterion.each, by_draw(rows), slope))[0]
