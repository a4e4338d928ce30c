"""The energy distance between a few runs and a population, and picks that lower it."""

import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxdoe.core.numerics import matmul, squared_norms

_TILE = 256
# Costs are sums of distances whose squares carry rounding, so a distance near 0 is known to 1e-8.
_TIE = 1e-9


def energy_distance(
    runs: Float[Array, "runs factors"], population: Float[Array, "rows factors"]
) -> Float[Array, ""]:
    """2 E‖x − y‖ − E‖x − x′‖ − E‖y − y′‖, for runs x and rows y. Lower is better.

    It is 0 only if the two have the same distribution. Its time is quadratic in the rows.

    >>> round(float(energy_distance(jnp.array([[0.0]]), jnp.array([[0.0], [1.0]]))), 3)
    0.5
    """

    def mean(left: Array, right: Array) -> Array:
        def to_all(point: Array) -> Array:
            squares = squared_norms(right - point)
            # The root has no slope at 0.
            return jnp.where(squares == 0, 0, jnp.sqrt(jnp.where(squares == 0, 1, squares))).mean()

        return lax.map(to_all, left, batch_size=_TILE // 8).mean()

    return 2 * mean(runs, population) - mean(runs, runs) - mean(population, population)


def summed_distances(
    points: Float[Array, "rows factors"],
    others: Float[Array, "others factors"],
    weights: Float[Array, " others"],
) -> Float[Array, " rows"]:
    """Each row's weighted sum of distances to the `others`. Both must be about centred."""
    squares = squared_norms(points)[:, None] + squared_norms(others) - 2 * matmul(points, others.T)
    return matmul(jnp.sqrt(jnp.maximum(squares, 0)), weights)


def herd(
    points: Float[Array, "rows factors"],
    far: Float[Array, " rows"],
    apart: Float[Array, " rows"],
    picks: Int[Array, " slots"],
    n: ArrayLike,
    earlier: ArrayLike,
) -> tuple[Int[Array, " slots"], Float[Array, " rows"]]:
    """Replace each of the first `n` picks by the row that lowers the energy distance most.

    `far` is a row's mean distance to the population, or inf if it may not be picked. `apart` is
    the sum of its distances to the picks and to the `earlier` runs, and is returned updated. A
    pick of -1 is still to be made.
    """
    rows, norms = jnp.arange(len(points)), squared_norms(points)

    def distances(row: Array) -> Array:
        squares = norms + norms[row] - 2 * matmul(points, points[row])
        return jnp.where(rows == row, 0, jnp.sqrt(jnp.maximum(squares, 0)))

    def step(slot: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        picks, apart, taken = state
        old = picks[slot]
        apart = lax.cond(old < 0, lambda: apart, lambda: apart - distances(old))
        taken &= rows != old
        count = earlier + jnp.where(old < 0, slot + 1, n)
        cost = jnp.where(taken, jnp.inf, far - apart / count)
        new = jnp.where(cost <= cost.min() + _TIE * unit, rows, len(rows)).min()
        return picks.at[slot].set(new), apart + distances(new), taken | (rows == new)

    unit = far.min()
    taken = jnp.zeros(len(points) + 1, bool).at[picks].set(True)[:-1]
    return lax.fori_loop(0, n, step, (picks, apart, taken))[:2]
