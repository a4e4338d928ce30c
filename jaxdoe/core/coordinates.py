"""Gradient steps on the runs' own coordinates, inside bounds and linear constraints."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxdoe.core.numerics import matmul

if TYPE_CHECKING:
    import optax

_ROUGH, _FINE = 30, 2000
_PROBE = 1e-3
_NUDGE = 1e-4


class Polytope(NamedTuple):
    """lower ≤ run ≤ upper and floor ≤ matrix · run ≤ ceiling, for factors of about unit range.

    The bounds may differ from run to run, and a factor whose two bounds are equal stays fixed.
    """

    lower: Any
    upper: Any
    matrix: Any
    floor: Any
    ceiling: Any

    def project(self, runs: Float[Array, "runs factors"], steps: int = _FINE) -> Array:
        """The nearest feasible runs, by ascent on the constraints' multipliers."""
        if not len(self.matrix):
            return jnp.clip(runs, self.lower, self.upper)
        rate = 1 / jnp.abs(matmul(self.matrix, self.matrix.T)).sum(1)

        def placed(multipliers: Array) -> Array:
            return jnp.clip(runs - matmul(multipliers, self.matrix), self.lower, self.upper)

        def ascend(_: int, multipliers: Array) -> Array:
            heights = multipliers / rate + matmul(placed(multipliers), self.matrix.T)
            return rate * (heights - jnp.clip(heights, self.floor, self.ceiling))

        zero = jnp.zeros((len(runs), len(self.matrix)), runs.dtype)
        return placed(lax.fori_loop(0, steps, ascend, zero))


class Descent(NamedTuple):
    """Where the runs ended, and the last runs tried whose loss was not finite (else the start)."""

    runs: Float[Array, "runs factors"]
    failed: Float[Array, "runs factors"]


def descend(
    loss: Callable[[Array, Array], Array],
    runs: Float[Array, "runs factors"],
    region: Polytope,
    optimizer: "optax.GradientTransformation",
    rates: Float[Array, " steps"],
) -> Descent:
    """Lower `loss(runs, step)` from feasible `runs`; step k's update is multiplied by `rates[k]`.

    The optimiser sees only the part of the gradient that the region allows, so one that rescales
    its coordinates, as Adam does, still stops at the right place on a slanted wall.
    """
    import optax

    optimizer = optax.with_extra_args_support(optimizer)

    def step(carry: tuple[Any, ...], turn: Array) -> tuple[tuple[Any, ...], None]:
        runs, state, safe, failed = carry
        value, slope = jax.value_and_grad(loss)(runs, turn)
        # A term such as √x has no slope at its edge; such a coordinate stays where it is.
        slope = jnp.where(jnp.isfinite(slope) & (region.lower < region.upper), slope, 0)
        reach = _PROBE / jnp.maximum(jnp.abs(slope).max(1, keepdims=True), 1e-20)
        slope = (
            region.project(runs, _ROUGH) - region.project(runs - reach * slope, _ROUGH)
        ) / reach
        extras = {"value": value, "grad": slope, "value_fn": lambda runs: loss(runs, turn)}
        change, state = optimizer.update(slope, state, runs, **extras)
        fine = jnp.isfinite(value)
        moved = jnp.where(fine, region.project(runs + rates[turn] * change, _ROUGH), safe)
        return (moved, state, jnp.where(fine, runs, safe), jnp.where(fine, failed, runs)), None

    start: Any = runs, optimizer.init(runs), runs, runs
    _, _, safe, failed = lax.scan(step, start, jnp.arange(len(rates)))[0]
    return Descent(region.project(safe), failed)


def differenced(function: Callable[[Array], Array], region: Polytope) -> Callable[[Array], Array]:
    """A function that maps each run to its own result, with slopes by differences inside `region`.

    An ODE solver's reverse pass cannot be differentiated again, and a model's terms are that pass.
    """

    @jax.custom_jvp
    def wrapped(runs: Array, lower: Array, upper: Array) -> Array:
        return function(runs)

    @wrapped.defjvp
    def slopes(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
        runs, lower, upper = primals
        count, factors = runs.shape
        nudges = _NUDGE * jnp.eye(factors, dtype=runs.dtype)[:, None]
        ends = jnp.clip(jnp.stack([runs - nudges, runs + nudges]), lower, upper)
        values = jax.vmap(function)(jnp.concatenate([runs[None], *ends]))
        low, high = values[1:].reshape(2, factors, count, -1)
        widths = (ends[1] - ends[0]).sum(2, keepdims=True)
        rates = (high - low) / jnp.where(widths > 0, widths, 1)
        change = (rates * tangents[0].T[..., None]).sum(0)
        return values[0], change.reshape(values[0].shape)

    return lambda runs: wrapped(runs, region.lower, region.upper)
