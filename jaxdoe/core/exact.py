"""A whole exchange search as one traceable program."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdoe.core.criteria import Criterion
from jaxdoe.core.exchange import LEAVE_BAN, RETURN_BAN, Bans, Supply, exchange
from jaxdoe.core.information import identity_like, inverse_factor
from jaxdoe.core.numerics import matmul
from jaxdoe.core.starts import complete


def exact_design(
    key: Array,
    criterion: Criterion,
    candidates: Float[Array, "candidates ... terms"],
    n: int,
    base: Float[Array, "... rows terms"] | None = None,
    replicates: bool = False,
    chains: int = 8,
    steps: int = 100,
) -> tuple[Int[Array, " n"], Float[Array, ""]]:
    """The best `n` rows that `chains` exchanges from random starts find, and their loss.

    Every step weighs every swap, so it suits up to a few thousand candidates, and many such
    problems under `vmap`. The loss is infinite if no design was found that is not singular.
    """
    count, dtype = len(candidates), candidates.dtype
    base = 0 * identity_like(candidates) if base is None else base
    basis = inverse_factor(base, candidates * (n / count) ** 0.5)
    rows, known = matmul(candidates, basis), matmul(base, basis)
    blocks, numbers = jnp.zeros(n, int), jnp.arange(count)
    supply = Supply(jnp.full(count, n if replicates else 1, int), numbers, 0 * numbers)

    def chain(key: Array) -> tuple[Array, Array]:
        keys = jax.random.split(key, 3)
        proposal = jax.random.randint(keys[0], (n,), 0, count)
        _, start = complete(rows, known, proposal, blocks, supply)
        left = supply._replace(stock=supply.stock.at[start].add(-1))
        bans = Bans(
            0 * numbers,
            jax.random.randint(keys[1], (steps,), *RETURN_BAN),
            jax.random.randint(keys[2], (steps,), *LEAVE_BAN),
        )
        least_gain = max(1e-10, 100 * float(jnp.finfo(dtype).eps))
        unit = criterion.unit(basis)
        best = exchange(unit, rows, known, start, blocks, left, bans, least_gain).best
        factor = inverse_factor(known, rows[best])
        loss = criterion.loss(matmul(basis, factor))
        regular = jnp.abs(factor).max() < 0.1 * jnp.finfo(dtype).eps ** -0.5
        return best, jnp.where(regular & (replicates | (n <= count)), loss, jnp.inf)

    designs, losses = jax.vmap(chain)(jax.random.split(key, chains))
    return jnp.sort(designs[jnp.argmin(losses)]), losses.min()
