"""Gradient steps on the runs' own coordinates, inside bounds and constraints."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from jaxdoe.core.numerics import matmul

if TYPE_CHECKING:
    import optax

_ROUGH, _FINE = 30, 2000
_NEWTON_STEPS = 3
_PROBE = 1e-3
_NUDGE = 1e-4


class Ladder(NamedTuple):
    """In one `column`, runs of one rank are equal, and each rank is `gap` or more above the last.

    `sizes` counts the runs of each rank.
    """

    column: int
    ranks: Int[ArrayLike, " runs"]
    sizes: Int[ArrayLike, " ranks"]
    gap: float

    def project(self, runs: Float[Array, "runs factors"]) -> Array:
        """Less their gaps the values only have to rise, which is isotonic regression.

        Its solution at i is the largest over j ≤ i of the least over k ≥ i of the mean from j to k.
        """
        ranks, sizes = jnp.asarray(self.ranks), jnp.asarray(self.sizes)
        offsets = self.gap * ranks
        sums = jax.ops.segment_sum(runs[:, self.column] - offsets, ranks, len(sizes))
        sums, counts = (part.cumsum() - (part.cumsum() - part)[:, None] for part in (sums, sizes))
        least = lax.cummin(sums / jnp.maximum(counts, 1), axis=1, reverse=True)
        fitted = jnp.where(jnp.tri(len(sizes), dtype=bool).T, least, -jnp.inf).max(0)
        return runs.at[:, self.column].set(fitted[ranks] + offsets)


class Polytope(NamedTuple):
    """lower ≤ run ≤ upper and floor ≤ matrix · run ≤ ceiling, for factors of about unit range.

    The bounds may differ from run to run, and a factor whose two bounds are equal stays fixed.
    `curves` maps runs to runs × constraints, each at most 0. `ladders` keep values apart. A set
    that is thin along a slanted direction may give a `frame`: rows that span it as the axes span
    a cube. Steps are then taken along those.
    """

    lower: Any
    upper: Any
    matrix: Any
    floor: Any
    ceiling: Any
    curves: Callable[[Array], Array] | None = None
    ladders: tuple[Ladder, ...] = ()
    frame: Any = None

    def project(self, runs: Float[Array, "runs factors"], steps: int = _FINE) -> Array:
        """The nearest feasible runs. Curves are met by Newton's method, through their tangents."""
        if self.curves is None:
            return self._within_walls(runs, steps)

        def refine(turn: int, at: Array) -> Array:
            return self._tangent_at(at)._within_walls(jnp.where(turn == 0, runs, at), steps)

        return lax.fori_loop(0, _NEWTON_STEPS, refine, self._within_bounds(runs))

    def framed(self, count: int) -> "Polytope":
        """The set in the coordinates of its frame, for `count` runs. Its bounds become walls."""
        curves, frame, factors = self.curves, self.frame, len(self.frame)
        matrix = jnp.vstack([frame.T, matmul(self.matrix, frame.T)])
        lengths = jnp.maximum(jnp.linalg.norm(matrix, axis=1), 1e-20)
        shapes = (count, factors), (count, len(self.matrix))
        floor, ceiling = (
            jnp.hstack(list(map(jnp.broadcast_to, ends, shapes))) / lengths
            for ends in ((self.lower, self.floor), (self.upper, self.ceiling))
        )
        bent = None if curves is None else lambda at: curves(matmul(at, frame))
        return Polytope(-jnp.inf, jnp.inf, matrix / lengths[:, None], floor, ceiling, bent)

    def _within_bounds(self, runs: Array) -> Array:
        for ladder in self.ladders:
            runs = ladder.project(runs)
        return jnp.clip(runs, self.lower, self.upper)

    def _within_walls(self, runs: Array, steps: int) -> Array:
        """By ascent on the constraints' multipliers. Each run may have its own matrix."""
        if not len(self.matrix):
            return self._within_bounds(runs)
        rate = 1 / jnp.maximum(jnp.abs(matmul(self.matrix, self.matrix.mT)).sum(-1), 1e-12)

        def placed(multipliers: Array) -> Array:
            return self._within_bounds(runs - (multipliers[..., None] * self.matrix).sum(1))

        def ascend(_: int, multipliers: Array) -> Array:
            heights = multipliers / rate + (placed(multipliers)[:, None] * self.matrix).sum(2)
            return rate * (heights - jnp.clip(heights, self.floor, self.ceiling))

        zero = jnp.zeros((len(runs), self.matrix.shape[-2]), runs.dtype)
        return placed(lax.fori_loop(0, steps, ascend, zero))

    def _tangent_at(self, runs: Array) -> "Polytope":
        """With each run's tangent planes for the curves, where they have one."""
        assert self.curves is not None
        count, factors = runs.shape
        excess, along = jax.linearize(self.curves, runs)
        axes = jnp.broadcast_to(jnp.eye(factors, dtype=runs.dtype)[:, None], (factors, *runs.shape))
        normals = jax.vmap(along, out_axes=2)(axes)
        is_free = jnp.broadcast_to(self.lower < self.upper, runs.shape)[:, None]
        normals = jnp.where(is_free & jnp.isfinite(normals), normals, 0)
        lengths = jnp.linalg.norm(normals, axis=2)
        exists = jnp.isfinite(excess) & (lengths > 0)
        normals /= jnp.where(exists, lengths, 1)[..., None]
        ceiling = jnp.where(exists, (normals * runs[:, None]).sum(2) - excess / lengths, jnp.inf)
        walls = count, len(self.matrix)
        return self._replace(
            matrix=jnp.hstack([jnp.broadcast_to(self.matrix, (*walls, factors)), normals]),
            floor=jnp.hstack(
                [jnp.broadcast_to(self.floor, walls), jnp.full_like(excess, -jnp.inf)]
            ),
            ceiling=jnp.hstack([jnp.broadcast_to(self.ceiling, walls), ceiling]),
        )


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

    if region.frame is not None:

        def placed(at: Array) -> Array:
            runs = matmul(at, region.frame)
            return runs + lax.stop_gradient(jnp.clip(runs, region.lower, region.upper) - runs)

        ended, failed = descend(
            lambda at, turn: loss(placed(at), turn),
            matmul(runs, jnp.linalg.inv(region.frame)),
            region.framed(len(runs)),
            optimizer,
            rates,
        )
        return Descent(region.project(placed(ended)), placed(failed))

    optimizer = optax.with_extra_args_support(optimizer)
    # Each step of a projection costs several times more with ladders.
    rough = _ROUGH // 4 if region.ladders else _ROUGH

    def step(carry: tuple[Any, ...], turn: Array) -> tuple[tuple[Any, ...], None]:
        runs, state, safe, failed = carry
        value, slope = jax.value_and_grad(loss)(runs, turn)
        # A term such as √x has no slope at its edge; such a coordinate stays where it is.
        slope = jnp.where(jnp.isfinite(slope) & (region.lower < region.upper), slope, 0)
        # Runs on a ladder push each other, so their slopes must stay in proportion.
        steepest = jnp.abs(slope).max(None if region.ladders else 1, keepdims=True)
        reach = _PROBE / jnp.maximum(steepest, 1e-20)
        slope = (region.project(runs, rough) - region.project(runs - reach * slope, rough)) / reach
        extras = {"value": value, "grad": slope, "value_fn": lambda runs: loss(runs, turn)}
        change, state = optimizer.update(slope, state, runs, **extras)
        fine = jnp.isfinite(value)
        moved = jnp.where(fine, region.project(runs + rates[turn] * change, rough), safe)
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
