"""The exchange kernels, compiled once for all searches.

They work in a state's basis, where the design's information is the identity.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxdoe.core import starts
from jaxdoe.core.criteria import Criterion, Determinant, Eigenvalue, Screened
from jaxdoe.core.exchange import Chain, Supply, exchange, exchange_plots
from jaxdoe.core.information import identity_like
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.swaps import Swaps
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values

complete = compiled(jax.vmap(starts.complete, (None, None, 0, None, None, 0)))
_exchanges = jax.vmap(exchange, (None, None, None, 0, None, Supply(0, None, None), 0, None))
_chains = {style: compiled(_exchanges, style) for style in ("quick", "lanes", "thorough")}
plot_chains = compiled(jax.vmap(exchange, (None, 0, None, 0, None, 0, 0, None)), "thorough")
plot_sweeps = compiled(jax.vmap(exchange_plots, (None, None, 0, 0, 0, None)))
_STYLES: dict[type, str] = {Determinant: "quick", Eigenvalue: "lanes"}


def chains(criterion: Criterion, *arguments: object) -> Chain:
    """`exchange` for a batch of designs, compiled in the style that suits the criterion."""
    return _chains[_STYLES.get(type(criterion), "thorough")](criterion, *arguments)


class View(NamedTuple):
    """Turns rows of factors into rows of X, for one block and in one basis."""

    terms: Callable[[jax.Array], jax.Array]
    basis: Values
    shift: Values

    def __call__(self, rows: jax.Array) -> jax.Array:
        return matmul(self.terms(rows), self.basis) + self.shift


def _swaps(criterion: Criterion, entering: jax.Array, leaving: jax.Array) -> Swaps:
    return criterion.swaps(identity_like(leaving), entering, leaving, squared_norms(entering))


@compiled
def sensitivity(rows: jax.Array, view: View, criterion: Criterion) -> jax.Array:
    return criterion.sensitivity(view(rows))


def _gains(criterion: Criterion, entering: jax.Array, leaving: jax.Array) -> jax.Array:
    """The gain of every swap, and zero where it is not viable."""
    swaps = _swaps(criterion, entering, leaving)
    gains = criterion.gains(swaps)
    return jnp.where(criterion.viable(swaps) & (gains > 0), gains, 0)


gains = compiled(_gains)


@compiled
def best_gains(rows: jax.Array, view: View, criterion: Criterion, leaving: jax.Array) -> jax.Array:
    return _gains(criterion, view(rows), leaving).max(1)


@compiled
def may_improve(rows: jax.Array, view: View, criterion: Screened, leaving: jax.Array) -> jax.Array:
    swaps = _swaps(criterion, view(rows), leaving)
    return criterion.viable(swaps) & criterion.may_improve(swaps)


@compiled
def paired(pairs: jax.Array, criterion: Criterion) -> jax.Array:
    """The exact gain of each swap, given as its entering row beside its leaving row."""
    entering, leaving = jnp.split(pairs, 2, axis=-1)
    gains = criterion.paired(identity_like(leaving), entering, leaving)
    viable = jax.vmap(lambda f, g: criterion.viable(_swaps(criterion, f[None], g[None]))[0, 0])
    return jnp.where(viable(entering, leaving) & (gains > 0), gains, 0)
