"""Fedorov's exchange, continued past local optima as a tabu search.

Each step makes the best swap of any run for any candidate, even one that loses. A candidate that
has just left may not return for a few steps, nor may a run that has just entered leave, unless
that gives the best design yet.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxdoe.core.criteria import Criterion
from jaxdoe.core.information import inverse_factor
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.swaps import SINGULAR, Pivots, all_swaps

LEVEL = 1e-7
"""Swaps this close count as equally good. It is far above rounding, so units do not steer a chain."""


class Bans(NamedTuple):
    """The chance in a chain: for how many steps each move is barred."""

    at_first: Int[Array, " candidates"]
    returning: Int[Array, " steps"]
    leaving: Int[Array, " steps"]


class Chain(NamedTuple):
    """The best design that a chain met, that design's loss, and where the chain ended."""

    best: Int[Array, " slots"]
    loss: Float[Array, ""]
    last: Int[Array, " slots"]


class _State(NamedTuple):
    design: Int[Array, " slots"]
    inverse: Float[Array, "terms terms"]
    variance: Float[Array, " candidates"]
    stock: Int[Array, " candidates"]
    enters_from: Int[Array, " candidates"]
    leaves_from: Int[Array, " slots"]
    best: Int[Array, " slots"]
    behind: Float[Array, ""]  # the gain that would bring this design level with the best


def exchange(
    criterion: Criterion,
    candidates: Float[Array, "candidates terms"],
    base: Float[Array, "rows terms"],
    design: Int[Array, " slots"],
    n: ArrayLike,
    stock: Int[Array, " candidates"],
    bans: Bans,
    least_gain: ArrayLike = 1e-10,
) -> Chain:
    """Improve the first `n` entries of `design`, for as many steps as `bans` has.

    `base` is a square root of the information from a prior and existing runs, and `stock` is how
    many more times each candidate may be used. The start must not be singular. `vmap` this over
    `design` or `bans` for many chains.
    """
    rows, slots = jnp.arange(len(candidates)), jnp.arange(len(design))

    def factor_of(design: Array) -> Array:
        return inverse_factor(base, jnp.where((slots < n)[:, None], candidates[design], 0))

    def step(state: _State, turn: tuple[Array, Array, Array]) -> tuple[_State, None]:
        time, return_ban, leave_ban = turn
        swaps = all_swaps(state.inverse, candidates, state.variance, candidates[state.design])
        record = state.behind * (1 + least_gain)
        possible = (state.stock > 0)[:, None] & (slots < n) & (rows[:, None] != state.design)
        free = (state.enters_from <= time)[:, None] & (state.leaves_from <= time)
        gains = criterion.gains(swaps)
        allowed = possible & (swaps.pivots.ratio > SINGULAR) & (free | (gains > record))
        row, slot, gain = _first_best_swap(jnp.where(allowed, gains, 0), record)

        old = state.design[slot]
        row = jnp.where(gain > 0, row, old)
        inverse, variance = _swapped(state, candidates, row, old)
        design = jnp.where(slots == slot, row, state.design)
        return _State(
            design,
            inverse,
            variance,
            state.stock + (rows == old) - (rows == row),
            jnp.where(rows == old, time + 1 + return_ban, state.enters_from),
            jnp.where(slots == slot, time + 1 + leave_ban, state.leaves_from),
            jnp.where(gain > record, design, state.best),
            jnp.where(gain > record, 1, state.behind / jnp.where(gain > 0, gain, 1)),
        ), None

    factor = factor_of(design)
    start = _State(
        design,
        matmul(factor, factor.T),
        squared_norms(matmul(candidates, factor)),
        stock,
        bans.at_first,
        jnp.zeros_like(design),
        design,
        jnp.ones((), candidates.dtype),
    )
    end, _ = lax.scan(step, start, (jnp.arange(len(bans.leaving)), bans.returning, bans.leaving))
    # Measured afresh, so that no drift in the updates can pass for an improvement.
    loss = criterion.loss(factor_of(end.best))
    return Chain(end.best, jnp.where(jnp.isfinite(loss), loss, jnp.inf), end.design)


def _first_best_swap(gains: Float[Array, "candidates slots"], record: Array) -> tuple[Array, ...]:
    """The first candidate and slot level with the best gain; a new record is never passed over."""
    by_row = gains.max(1)
    top = by_row.max()
    level = jnp.where(top > record, jnp.maximum(top * (1 - LEVEL), record), top * (1 - LEVEL))
    row = jnp.argmax(by_row > level)
    slot = jnp.argmax(gains[row] > level)
    return row, slot, gains[row, slot]


def _swapped(state: _State, candidates: Array, row: Array, old: Array) -> tuple[Array, Array]:
    """The inverse and every candidate's variance after a swap, in O(candidates × terms)."""
    pair = candidates[jnp.stack([row, old])]
    f, g = solved = matmul(pair, state.inverse)
    with_f, with_g = matmul(solved, candidates.T)
    pivots = Pivots(with_f[row], with_f[old], with_g[old])
    mixed = (jnp.outer(f, g) + jnp.outer(g, f)) / 2
    return (
        state.inverse - pivots.fall(jnp.outer(f, f), mixed, jnp.outer(g, g)),
        state.variance - pivots.fall(with_f * with_f, with_f * with_g, with_g * with_g),
    )
