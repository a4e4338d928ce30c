"""Starting designs that are never singular."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxdoe.core.criteria import Averaged, Determinant
from jaxdoe.core.exchange import Supply
from jaxdoe.core.information import identity_like, inverse_factor
from jaxdoe.core.numerics import first_best, matmul, squared_norms

_RIDGE = 1e-6
_WORTHWHILE = 1e-3
_LEVEL = 1e-5

Filled = tuple[Array, ...]
"""The inverse information of the runs so far, and each candidate's variance and stock."""


def complete(
    candidates: Float[Array, "candidates terms"],
    base: Float[Array, "rows terms"],
    proposal: Int[Array, " slots"],
    blocks: Int[Array, " slots"],
    supply: Supply,
    earlier: Filled | None = None,
) -> tuple[Filled, Int[Array, " slots"]]:
    """Follow `proposal` run by run, but take the candidate of largest variance where it says -1.

    So does a proposed run that is out of stock or adds next to nothing. A small ridge gives a row
    outside the span of the runs so far a huge variance, so each run raises the rank until it is
    full. Scale the terms so that a typical design has M near I. To go on with more slots, pass
    the first result back as `earlier`.
    """
    ridge = max(_RIDGE, 1e3 * float(jnp.finfo(candidates.dtype).eps))
    factor = inverse_factor(base, ridge**0.5 * identity_like(candidates))
    algebra = Determinant() if candidates.ndim == 2 else Averaged(Determinant())

    def add(state: Filled, slot: tuple[Array, ...]) -> tuple[Filled, Array]:
        (inverse, variance, stock), (proposed, block) = state, slot
        total = variance.reshape(len(variance), -1).sum(1)
        offered = jnp.where((stock > 0) & (supply.block == block), total, -1)
        greedy = first_best(offered, _LEVEL)
        useful = (proposed >= 0) & (offered[proposed] > _WORTHWHILE * offered[greedy])
        row = jnp.where(useful, proposed, greedy)
        run = candidates[row]
        after = algebra.swapped(inverse, variance, candidates, run, jnp.zeros_like(run))
        return (*after, stock - (supply.item == supply.item[row])), row

    variance = squared_norms(matmul(candidates, factor))
    start: Filled = matmul(factor, factor.mT), variance, supply.stock
    return lax.scan(add, earlier or start, (proposal, blocks))
