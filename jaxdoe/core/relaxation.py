"""Approximate designs: a weight on each candidate, with M = baseᵀbase + Σ wᵢfᵢfᵢᵀ."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.criteria import Criterion
from jaxdoe.core.information import factor_of, identity_like, information
from jaxdoe.core.numerics import matmul

if TYPE_CHECKING:
    import optax

_BISECTIONS = 40


class Tangent(NamedTuple):
    """The equivalence theorem's dual at some weights.

    No design beats them in efficiency by more than exp(`shortfall`) · tr(`slope` · its M), or with
    draws, that trace's mean. `shortfall` is zero unless the criterion has a kink.
    """

    slope: Float[Array, "... terms terms"]
    shortfall: Float[Array, ""]


def tangent(criterion: Criterion, factor: Array, softness: ArrayLike = 1e-3) -> Tangent:
    """The dual at M⁻¹ = factor · factorᵀ, for rows that are multiplied by `factor` too."""
    eye = jnp.broadcast_to(jnp.eye(factor.shape[-1], dtype=factor.dtype), factor.shape)
    slope = criterion.unit(factor).slope(eye, softness)
    trace = jnp.trace(slope, axis1=-2, axis2=-1)
    return Tangent((slope + slope.mT) / (2 * trace[..., None, None]), -jnp.log(trace).mean())


def sensitivities(
    rows: Float[Array, "rows ... terms"], slope: Float[Array, "... terms terms"]
) -> Float[Array, " rows"]:
    """fᵀ · slope · f for each row; for a stack, summed over outputs and averaged over draws."""
    values = (matmul(rows, slope) * rows).sum(-1)
    return values if values.ndim == 1 else values.sum(2).mean(1)


def efficiency_bound(
    criterion: Criterion,
    candidates: Float[Array, "candidates ... terms"],
    weights: Float[Array, " candidates"],
    base: Float[Array, "... rows terms"] | None = None,
    softness: ArrayLike = 1e-3,
) -> Float[Array, ""]:
    """A lower bound on the efficiency of `weights` against all others on these candidates.

    >>> from jaxdoe.core import Determinant
    >>> line = jnp.array([[1.0, -1], [1, -0.5], [1, 0.5], [1, 1]])
    >>> round(float(efficiency_bound(Determinant(), line, jnp.array([0, 0.5, 0.5, 0]))), 3)
    0.4
    """
    factor = factor_of(_known(candidates, base) + information(candidates, weights))
    slope, shortfall = tangent(criterion, factor, softness)
    known = (matmul(matmul(factor.mT, _known(candidates, base)), factor) * slope).sum((-2, -1))
    best = known.mean() + sensitivities(matmul(candidates, factor), slope).max()
    return jnp.exp(-shortfall) / best


def relax(
    criterion: Criterion,
    candidates: Float[Array, "candidates ... terms"],
    optimizer: "optax.GradientTransformation",
    steps: int,
    weights: Float[Array, " candidates"] | None = None,
    base: Float[Array, "... rows terms"] | None = None,
    caps: Float[Array, " candidates"] | None = None,
    softness: ArrayLike = 1e-3,
) -> Float[Array, " candidates"]:
    """The best weights that `optimizer` meets in `steps` steps on their logarithms.

    It starts from `weights`, which must be positive, or from equal ones. Each stays below its
    entry in `caps`, and those must add up to more than 1.
    """
    import optax

    count = len(candidates)
    logits = jnp.zeros(count, candidates.dtype) if weights is None else jnp.log(weights)
    # In the basis where the start has M = I, the loss is near zero and well conditioned.
    known = _known(candidates, base)
    factor = factor_of(known + information(candidates, _weights(logits, caps)))
    rows, known = matmul(candidates, factor), matmul(matmul(factor.mT, known), factor)
    criterion = criterion.unit(factor)

    def loss(logits: Array) -> Array:
        matrix = known + information(rows, _weights(logits, caps))
        return criterion.relaxed(factor_of(matrix), softness)

    def step(carry: tuple[Any, ...], _: None) -> tuple[tuple[Any, ...], None]:
        logits, state, best, least = carry
        value, slope = jax.value_and_grad(loss)(logits)
        extras = {"value": value, "grad": slope, "value_fn": loss}
        change, state = optimizer.update(slope, state, logits, **extras)
        best, least = jnp.where(value < least, logits, best), jnp.fmin(value, least)
        return (logits + change, state, best, least), None

    optimizer = optax.with_extra_args_support(optimizer)
    start: Any = logits, optimizer.init(logits), logits, jnp.array(jnp.inf, logits.dtype)
    return _weights(lax.scan(step, start, length=steps + 1)[0][2], caps)


def _known(candidates: Array, base: Array | None) -> Array:
    return 0 * identity_like(candidates) if base is None else matmul(base.mT, base)


def _weights(logits: Array, caps: Array | None) -> Array:
    """The softmax, or under caps 1 / (1/cap + 1/(a · softmax)) with the a that makes the sum 1."""
    shares = jax.nn.softmax(logits)
    if caps is None:
        return shares

    def bent(gain: Array) -> Array:
        return gain * shares * caps / (gain * shares + caps)

    def halve(turn: Array, log_gain: Array) -> Array:
        short = lax.stop_gradient(bent(jnp.exp(log_gain))).sum() < 1
        return log_gain + jnp.where(short, 16, -16) * 0.5**turn

    start = jnp.array(32, logits.dtype)
    gain = jnp.exp(lax.stop_gradient(lax.fori_loop(0, _BISECTIONS, halve, start)))
    # One Newton step on the converged gain carries the implicit derivative.
    total, rate = jax.jvp(lambda gain: bent(gain).sum(), (gain,), (jnp.ones_like(gain),))
    return bent(gain - (total - 1) / lax.stop_gradient(rate))
