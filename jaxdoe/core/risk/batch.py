"""Choosing a batch of runs by its risk: greedily, and then by exchange."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxdoe.core.numerics import LEVEL
from jaxdoe.core.risk.base import Risk, Sites


class Batch(NamedTuple):
    """Rows of the sites in slots, of which those count where `live` is 1.

    `stock` says how many more runs each site allows, and `calm` how many visits in a row have
    changed nothing.
    """

    design: Int[Array, " slots"]
    live: Float[Array, " slots"]
    links: Float[Array, "kinds slots sites"]
    stock: Int[Array, " sites"]
    risk: Float[Array, ""]
    calm: Int[Array, ""]


def begin(risk: Risk, sites: Sites, design: Array, live: Array, stock: Array) -> Batch:
    """A batch that holds the live rows of `design`, taken out of `stock`."""
    left = stock.at[design].add(-live.astype(stock.dtype))
    links = risk.links(sites.take(design), sites)
    return Batch(design, live, links, left, jnp.full((), jnp.inf, live.dtype), jnp.zeros((), int))


def visit(
    risk: Risk, sites: Sites, batch: Batch, n: ArrayLike, start: ArrayLike, stop: ArrayLike
) -> Batch:
    """Visit slots `start` to `stop`, modulo `n`, and put the best site given the others in each.

    From an empty batch, the first `n` visits are the greedy choice. It ends early once `n` visits
    have changed nothing: then no swap of a run for a site lowers the risk.
    """

    def step(carry: tuple[Array, Batch]) -> tuple[Array, Batch]:
        turn, (design, live, links, stock, _, calm) = carry
        slot = turn % n
        held, was_live = design[slot], live[slot] > 0
        stock = stock.at[held].add(was_live.astype(stock.dtype))
        runs = sites.take(design)
        risks = risk.after(runs, links[..., design], live.at[slot].set(0), sites, links)
        risks = jnp.where((stock > 0) & ~jnp.isnan(risks), risks, jnp.inf)
        level = risks <= risks.min() + LEVEL * jnp.abs(risks.min())
        stays = was_live & level[held]
        row = jnp.where(stays, held, jnp.argmax(level & (stock > 0)))
        fresh = lax.cond(
            stays, lambda: links[:, slot], lambda: risk.links(sites.take(row[None]), sites)[:, 0]
        )
        return turn + 1, Batch(
            design.at[slot].set(row),
            live.at[slot].set(1),
            links.at[:, slot].set(fresh),
            stock.at[row].add(-1),
            risks[row],
            jnp.where(stays, calm + 1, 0),
        )

    def goes_on(carry: tuple[Array, Batch]) -> Array:
        return (carry[0] < stop) & (carry[1].calm < n)

    return lax.while_loop(goes_on, step, (jnp.asarray(start, int), batch))[1]
