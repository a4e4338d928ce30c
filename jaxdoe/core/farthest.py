"""Kennard and Stone's rule: take the row that is farthest from every row taken so far."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxdoe.core.distances import distances_to
from jaxdoe.core.numerics import TIE, first_best, matmul, squared_norms

_TILE = 256


class Picks(NamedTuple):
    """The first `taken` entries of `order` are the picks; `bound` is -inf on those rows."""

    order: Int[Array, " rows"]
    taken: Int[Array, ""]
    bound: Float[Array, " rows"]


class Usage(NamedTuple):
    """Each row's levels of the categorical factors, and how often they were used, summed."""

    levels: Int[Array, "rows categorical"]
    times: Int[Array, " rows"]

    def after(self, row: Array) -> "Usage":
        """With one more use of the levels of `row`."""
        return self._replace(times=self.times + (self.levels == self.levels[row]).sum(1))


_State = tuple[Picks, Array, Usage | None]


def pick_farthest(
    points: Float[Array, "rows factors"],
    bound: Float[Array, " rows"],
    earlier: Float[Array, "capacity factors"],
    earlier_count: ArrayLike,
    most: ArrayLike,
    floor: ArrayLike,
    weights: Float[Array, " factors"],
    tolerance: ArrayLike = TIE,
    usage: Usage | None = None,
) -> Picks:
    """Pick up to `most` rows, for as long as the winner's squared distance clearly beats `floor`.

    `bound` is at least each row's squared distance to the nearest earlier pick, or -inf for a row
    that is not available. It need not be tight: a leader is measured exactly, and is picked only
    if it still leads. `earlier` holds the earlier picks, filled up with repeats of them. Of tied
    rows the first wins, or with `usage` the first of those whose levels are least used.
    """
    tile = min(_TILE, len(earlier))
    tiles = (jnp.asarray(earlier_count) + tile - 1) // tile
    rows = jnp.arange(len(points))

    def measured(point: Array) -> Array:
        def visit(index: Array, best: Array) -> Array:
            others = lax.dynamic_slice_in_dim(earlier, index * tile, tile)
            return jnp.minimum(best, distances_to(others, point, weights))

        return lax.fori_loop(0, tiles, visit, jnp.full(tile, jnp.inf, points.dtype)).min()

    def goes_on(state: _State) -> Array:
        picks, level, _ = state
        return (picks.taken < most) & (level > floor)

    def step(state: _State) -> _State:
        (order, count, bound), level, usage = state
        leader = first_of(bound >= level, usage)
        distance = jnp.minimum(bound[leader], measured(points[leader]))
        bound = jnp.where(rows == leader, distance, bound)
        level = level_of(bound)
        wins = (first_of(bound >= level, usage) == leader) & (level > floor)
        gaps = jnp.where(wins, distances_to(points, points[leader], weights), jnp.inf)
        bound = jnp.where(wins & (rows == leader), -jnp.inf, jnp.minimum(bound, gaps))
        if usage is not None:
            usage = usage._replace(times=jnp.where(wins, usage.after(leader).times, usage.times))
        return Picks(order.at[count].set(leader), count + wins, bound), level_of(bound), usage

    def first_of(tied: Array, usage: Usage | None) -> Array:
        return jnp.argmax(tied if usage is None else jnp.where(tied, -usage.times, -jnp.inf))

    def level_of(bound: Array) -> Array:
        """Rows at this level or above are tied for the lead."""
        return bound.max() * (1 - tolerance)

    start = Picks(jnp.zeros(len(points), int), jnp.zeros((), int), bound)
    return lax.while_loop(goes_on, step, (start, level_of(bound), usage))[0]


def kennard_stone_order(
    points: Float[Array, "rows factors"],
    n: ArrayLike,
    count: ArrayLike | None = None,
    weights: Float[Array, " factors"] | None = None,
    tolerance: ArrayLike = TIE,
    levels: Int[Array, "rows categorical"] | None = None,
    start: ArrayLike | None = None,
) -> Int[Array, " rows"]:
    """Kennard-Stone in one traceable program; the first `n` entries of the result are the picks.

    It compares every pair of rows, so it suits small tables, and many of them under `vmap`. Rows
    from `count` on are padding, and must repeat earlier ones. `weights` multiply the factors.
    With the codes of categorical `levels`, a tie goes to the row whose levels are least used.
    `start` is the row to begin with, instead of the farthest pair.

    >>> kennard_stone_order(jnp.array([[0.0], [1], [4], [9], [10]]), 3)[:3].tolist()
    [0, 4, 2]
    """
    tolerance = jnp.maximum(tolerance, 16 * jnp.finfo(points.dtype).eps)
    weights = jnp.ones_like(points[0]) if weights is None else weights
    # The other end of the farthest pair is simply the next pick.
    first = first_best(_reach(points, weights), tolerance) if start is None else jnp.asarray(start)
    rows = jnp.arange(len(points))
    usable = (rows != first) & (rows < (len(points) if count is None else count))
    bound = jnp.where(usable, distances_to(points, points[first], weights), -jnp.inf)
    usage = None if levels is None else Usage(levels, jnp.zeros_like(rows)).after(first)
    most = jnp.asarray(n) - 1
    rest = pick_farthest(points, bound, points[:1], 0, most, -1.0, weights, tolerance, usage)
    return jnp.where(rows == 0, first, jnp.roll(rest.order, 1))


def _reach(points: Array, weights: Array) -> Array:
    """Each row's squared distance to the row farthest from it."""
    # No norm exceeds the distance sought, so little cancels in ‖x‖² − 2x·y + ‖y‖².
    coded = (points - points[0]) * weights
    norms = squared_norms(coded)
    lifted = jnp.column_stack([-2 * coded, norms])
    planes = jnp.pad(coded, ((0, 0), (0, 1)), constant_values=1)
    return norms + lax.map(lambda plane: matmul(plane, lifted.T).max(), planes, batch_size=_TILE)
