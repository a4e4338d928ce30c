"""Starting designs that are never singular."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxdoe.core.exchange import Supply
from jaxdoe.core.information import inverse_factor
from jaxdoe.core.numerics import first_best, matmul, squared_norms

_RIDGE = 1e-6
_WORTHWHILE = 1e-3
_LEVEL = 1e-5


def complete(
    candidates: Float[Array, "candidates terms"],
    base: Float[Array, "rows terms"],
    proposal: Int[Array, " slots"],
    blocks: Int[Array, " slots"],
    supply: Supply,
) -> Int[Array, " slots"]:
    """Follow `proposal` run by run, but take the candidate of largest variance where it says -1.

    So does a proposed run that is out of stock or adds next to nothing. A small ridge gives a row
    outside the span of the runs so far a huge variance, so each run raises the rank until it is
    full. Scale the terms so that a typical design has M near I.
    """
    eye = jnp.eye(candidates.shape[1], dtype=candidates.dtype)
    factor = inverse_factor(base, _RIDGE**0.5 * eye)

    def add(state: tuple[Array, ...], slot: tuple[Array, Array]) -> tuple[tuple[Array, ...], Array]:
        inverse, variance, stock = state
        proposed, block = slot
        offered = jnp.where((stock > 0) & (supply.block == block), variance, -1)
        greedy = first_best(offered, _LEVEL)
        useful = (proposed >= 0) & (offered[proposed] > _WORTHWHILE * offered[greedy])
        row = jnp.where(useful, proposed, greedy)
        solved = matmul(inverse, candidates[row])
        cross = matmul(candidates, solved)
        pivot = 1 + cross[row]
        inverse = inverse - jnp.outer(solved, solved) / pivot
        stock -= supply.item == supply.item[row]
        return (inverse, variance - cross * cross / pivot, stock), row

    start = matmul(factor, factor.T), squared_norms(matmul(candidates, factor)), supply.stock
    return lax.scan(add, start, (proposal, blocks))[1]
