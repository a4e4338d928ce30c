"""Fedorov's exchange, continued past local optima as a tabu search.

Each step makes the best swap of any run for any candidate, even one that loses. A candidate that
has just left may not return for a few steps, nor may a run that has just entered leave, unless
that gives the best design yet.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from jaxdoe.core.criteria import Criterion, Determinant, Screened
from jaxdoe.core.information import factor_of, information, inverse_factor, weighted
from jaxdoe.core.numerics import LEVEL, matmul, squared_norms

RETURN_BAN, LEAVE_BAN = (4, 18), (1, 4)
"""Good ranges for the bans, in steps."""

_SHORTLIST = 32
_CLEAR = 1e-7


class Supply(NamedTuple):
    """Where and how often each candidate may be used.

    A candidate fits only the slots of its `block`. Those with the same `item` are one experiment
    offered in several blocks, and share their `stock`: how many more times it may be run. A run may
    give way to a candidate of its own `unit` even if that is out of stock.
    """

    stock: Int[Any, " candidates"]
    item: Int[Any, " candidates"]
    block: Int[Any, " candidates"]
    unit: Int[Any, " candidates"] | None = None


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
    design: Int[Array, "*groups slots"],
    blocks: Int[Array, "*groups slots"],
    supply: Supply,
    bans: Bans,
    least_gain: ArrayLike = 1e-10,
) -> Chain:
    """Improve `design`, which must not be singular, for as many steps as `bans` has.

    `base` is a square root of the information from a prior and existing runs. `blocks` gives each
    slot's block, or -1 for a slot that is only padding. `vmap` over `design` or `bans` for many
    chains. If the slots come in groups, the candidates are as many equal parts, and each group
    tries only its own part.
    """
    is_grouped, shape = design.ndim == 2, design.shape
    design, blocks = design.ravel(), blocks.ravel()
    rows, slots = jnp.arange(len(candidates)), jnp.arange(len(design))
    part = len(rows) * shape[-1] // len(slots)

    def beside(of_slots: Array) -> Array:
        """For each candidate, the values of the slots that it may enter."""
        return jnp.repeat(of_slots.reshape(shape), part, 0) if is_grouped else of_slots

    def slot_of(row: Array, column: Array) -> Array:
        return row // part * shape[-1] + column if is_grouped else column

    def scored(inverse: Array, *runs: Array) -> tuple[Array, Array]:
        swaps = criterion.swaps(inverse, *runs)
        return criterion.gains(swaps), criterion.viable(swaps)

    def scored_by_group(inverse: Array, *runs: Array) -> list[Array]:
        parts = (each.reshape(shape[0], -1, *each.shape[1:]) for each in runs)
        results = jax.vmap(scored, (None, 0, 0, 0))(inverse, *parts)
        return [result.reshape(len(rows), -1) for result in results]

    def factor_of(design: Array) -> Array:
        return inverse_factor(base, weighted(candidates[design], blocks >= 0))

    def step(state: _State, turn: tuple[Array, Array, Array]) -> tuple[_State, None]:
        time, return_ban, leave_ban = turn
        runs, scorer = candidates[state.design], scored_by_group if is_grouped else scored
        gains, viable = scorer(state.inverse, candidates, runs, state.variance)
        record = state.behind * (1 + least_gain)
        offered = jnp.where(state.stock > 0, supply.block, -2)[:, None]
        if supply.unit is not None:
            is_own = supply.unit[:, None] == beside(supply.unit[state.design])
            offered = jnp.where(is_own, supply.block[:, None], offered)
        possible = (offered == beside(blocks)) & viable
        free = (state.enters_from <= time)[:, None] & beside(state.leaves_from <= time)
        if isinstance(criterion, Screened):
            at = _shortlist(gains, possible & free)
            exact = criterion.paired(state.inverse, candidates[at[0]], runs[slot_of(*at)])
            gains = jnp.zeros_like(gains).at[at].set(exact)
        allowed = possible & (free | (gains > record)) & (gains > 0)
        row, column, gain = _first_best_swap(jnp.where(allowed, gains, 0), record)

        slot = slot_of(row, column)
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


def _shortlist(estimates: Array, allowed: Array) -> tuple[Array, Array]:
    """Where the most promising swaps are."""
    ranking = jnp.where(allowed, jnp.nan_to_num(estimates), -jnp.inf).astype(jnp.float32).ravel()
    best = lax.top_k(ranking, min(_SHORTLIST, len(ranking)))[1]
    return jnp.divmod(best, allowed.shape[1])


def exchange_plots(
    criterion: Criterion,
    base: Float[Array, "rows terms"],
    offers: Float[Array, "plots offers size terms"],
    items: Int[Array, "plots offers size"],
    possible: Bool[Array, "plots offers"],
    turns: Int[Array, " turns"],
) -> Int[Array, " plots"]:
    """Each plot's offer, after the plots of `turns` have each taken their best `possible` one.

    A plot starts with its first offer. No two plots take the same one of the `items` that are not
    negative. `base` must keep M definite with any plot left out.
    """
    plots = jnp.arange(len(offers))

    def step(carry: tuple[Array, Array], plot: Array) -> tuple[tuple[Array, Array], None]:
        (matrix, choices), own = carry, offers[plot]
        rest = matrix - information(own[choices[plot]])
        if isinstance(criterion, Determinant):
            whitened = matmul(own, factor_of(rest))
            inner = jnp.eye(own.shape[1], dtype=own.dtype) + matmul(whitened, whitened.mT)
            losses = -2 * jnp.log(jnp.diagonal(jnp.linalg.cholesky(inner), 0, 1, 2)).sum(1)
        else:
            losses = jax.vmap(lambda runs: criterion(rest + information(runs)))(own)
        taken = jnp.where((plots != plot)[:, None], items[plots, choices], -1).ravel()
        clashes = ((items[plot][..., None] == taken) & (taken >= 0)).any((1, 2))
        losses = jnp.where(possible[plot] & ~clashes & jnp.isfinite(losses), losses, jnp.inf)
        best = jnp.argmax(losses <= losses.min() + _CLEAR)
        best = jnp.where(losses[best] < losses[choices[plot]] - _CLEAR, best, choices[plot])
        return (rest + information(own[best]), choices.at[plot].set(best)), None

    matrix = information(base) + information(offers[:, 0].reshape(-1, offers.shape[-1]))
    return lax.scan(step, (matrix, jnp.zeros_like(plots)), turns)[0][1]
