"""The core's kernels, compiled once for all searches."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxdoe.core import distances, farthest, starts
from jaxdoe.core.criteria import Criterion
from jaxdoe.core.exchange import exchange as one_chain
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.swaps import SINGULAR, all_swaps

nearest_distance = jax.jit(distances.nearest_distance)
sketch = jax.jit(distances.sketch)
distance_bound = jax.jit(distances.distance_bound)
pick_farthest = jax.jit(farthest.pick_farthest)
kennard_stone_order = jax.jit(farthest.kennard_stone_order)

complete = jax.jit(jax.vmap(starts.complete, (None, None, 0, None)))
exchange = jax.jit(jax.vmap(one_chain, (None, None, None, None, None, None, 0, None)))


@jax.jit
def loss(criterion: Criterion, factor: jax.Array) -> jax.Array:
    return criterion.loss(factor)


@jax.jit
def sensitivity(rows: jax.Array, terms: Any, basis: jax.Array, criterion: Criterion) -> jax.Array:
    """Each row's sensitivity, where `basis` makes the design's information the identity."""
    return criterion.sensitivity(matmul(terms(rows), basis))


@jax.jit
def gains(criterion: Criterion, entering: jax.Array, leaving: jax.Array) -> jax.Array:
    """The gain of every swap into a design whose information is the identity."""
    swaps = all_swaps(jnp.eye(leaving.shape[1]), entering, squared_norms(entering), leaving)
    return jnp.where(swaps.pivots.ratio > SINGULAR, criterion.gains(swaps), 0)


@jax.jit
def best_gains(
    rows: jax.Array, terms: Any, basis: jax.Array, criterion: Criterion, leaving: jax.Array
) -> jax.Array:
    """The gain of each row's best swap."""
    return gains(criterion, matmul(terms(rows), basis), leaving).max(1)
