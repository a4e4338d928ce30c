"""Fedorov's exchange, continued past local optima as a tabu search.

Each step makes the best swap of any run for any candidate, even one that loses. A candidate that
has just left may not return for a few steps, nor may a run that has just entered leave, unless
that gives the best design yet.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxdoe.core.criteria import Criterion, Screened
from jaxdoe.core.information import inverse_factor, weighted
from jaxdoe.core.numerics import LEVEL, matmul, squared_norms
from jaxdoe.core.swaps import Swaps

RETURN_BAN, LEAVE_BAN = (4, 18), (1, 4)
"""Good ranges for the bans, in steps."""

_SHORTLIST = 32


class Supply(NamedTuple):
    """Where and how often each candidate may be used.

    A candidate fits only the slots of its `block`. Those with the same `item` are one experiment
    offered in several blocks, and share their `stock`: how many more times it may be run.
    """

    stock: Int[Any, " candidates"]
    item: Int[Any, " candidates"]
    block: Int[Any, " candidates"]


class Bans(NamedTuple):
    """The random part of a chain: for how many steps each move is barred."""

    at_first: Int[Any, " candidates"]
    returning: Int[Any, " steps"]
    leaving: Int[Any, " steps"]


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
    blocks: Int[Array, " slots"],
    supply: Supply,
    bans: Bans,
    least_gain: ArrayLike = 1e-10,
) -> Chain:
    """Improve `design`, which must not be singular, for as many steps as `bans` has.

    `base` is a square root of the information from a prior and existing runs. `blocks` gives each
    slot's block, or -1 for a slot that is only padding. `vmap` over `design` or `bans` for many
    chains.
    """
    rows, slots = jnp.arange(len(candidates)), jnp.arange(len(design))

    def factor_of(design: Array) -> Array:
        return inverse_factor(base, weighted(candidates[design], blocks >= 0))

    def step(state: _State, turn: tuple[Array, Array, Array]) -> tuple[_State, None]:
        time, return_ban, leave_ban = turn
        swaps = criterion.swaps(state.inverse, candidates, candidates[state.design], state.variance)
        record = state.behind * (1 + least_gain)
        possible = jnp.where(state.stock > 0, supply.block, -2)[:, None] == blocks
        possible &= criterion.viable(swaps)
        free = (state.enters_from <= time)[:, None] & (state.leaves_from <= time)
        gains = criterion.gains(swaps)
        if isinstance(criterion, Screened):
            gains = _measured(criterion, swaps, gains, possible & free)
        allowed = possible & (free | (gains > record)) & (gains > 0)
        row, slot, gain = _first_best_swap(jnp.where(allowed, gains, 0), record)

        old = state.design[slot]
        row = jnp.where(gain > 0, row, old)
        inverse, variance = criterion.swapped(
            state.inverse, state.variance, candidates, candidates[row], candidates[old]
        )
        design = jnp.where(slots == slot, row, state.design)
        return _State(
            design,
            inverse,
            variance,
            state.stock + (supply.item == supply.item[old]) - (supply.item == supply.item[row]),
            jnp.where(rows == old, time + 1 + return_ban, state.enters_from),
            jnp.where(slots == slot, time + 1 + leave_ban, state.leaves_from),
            jnp.where(gain > record, design, state.best),
            jnp.where(gain > record, 1, state.behind / jnp.where(gain > 0, gain, 1)),
        ), None

    factor = factor_of(design)
    start = _State(
        design,
        matmul(factor, factor.mT),
        squared_norms(matmul(candidates, factor)),
        supply.stock,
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
    near = top * (1 - max(LEVEL, 4 * float(jnp.finfo(top.dtype).eps)))
    level = jnp.where(top > record, jnp.maximum(near, record), near)
    row = jnp.argmax(by_row > level)
    slot = jnp.argmax(gains[row] > level)
    return row, slot, gains[row, slot]


def _measured(criterion: Screened, swaps: Swaps, estimates: Array, allowed: Array) -> Array:
    """The exact gains of the most promising swaps, and zero for all others."""
    ranking = jnp.where(allowed, jnp.nan_to_num(estimates), -jnp.inf).astype(jnp.float32).ravel()
    best = lax.top_k(ranking, min(_SHORTLIST, len(ranking)))[1]
    rows, slots = jnp.divmod(best, allowed.shape[1])
    exact = criterion.paired(swaps.inverse, swaps.entering[rows], swaps.leaving[slots])
    return jnp.zeros_like(estimates).at[rows, slots].set(exact)
