"""A criterion for stacked runs: several outputs a run, and a mean over parameter draws."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxdoe.core.criteria.base import Criterion, Screened
from jaxdoe.core.information import identity_like
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.swaps import SINGULAR, Pivots, Swaps, all_swaps, paired_pivots


class Averaged(Screened):
    """The mean of the draws' losses. The arrays in `each` have a leading axis of draws.

    Runs are runs × draws × outputs × terms, and matrices are draws × terms × terms.
    """

    each: Criterion

    def loss(self, factor: Float[Array, "draws terms terms"]) -> Float[Array, ""]:
        return jax.vmap(lambda each, own: each.loss(own))(self.each, factor).mean()

    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        """As if the outputs were swapped one at a time, which is exact for one output."""

        def one(each: Criterion, inverse: Array, entering: Array, leaving: Array) -> Array:
            return each.gains(all_swaps(inverse, entering, leaving))

        gains = jax.vmap(jax.vmap(one, (None, None, 1, 1)), (0, 0, 1, 1))(self.each, *swaps[:3])
        return jnp.exp(jnp.log(jnp.where(gains > SINGULAR, gains, SINGULAR)).sum(1).mean(0))

    def may_improve(self, swaps: Swaps) -> Bool[Array, "candidates runs"]:
        if isinstance(self.each, Screened):
            return jnp.ones((len(swaps.entering), len(swaps.leaving)), bool)
        if swaps.entering.shape[2] == 1:
            return self.gains(swaps) > 1
        factor = jnp.linalg.cholesky(swaps.inverse)
        slope = self.unit(factor).slope(identity_like(swaps.entering), 0)
        entering, leaving = (matmul(runs, factor) for runs in (swaps.entering, swaps.leaving))
        gain, cost = ((matmul(runs, slope) * runs).sum((1, 2, 3)) for runs in (entering, leaving))
        return gain[:, None] > cost

    def rebased(self, basis: Float[Any, "... terms terms"]) -> Self:
        return type(self)(self.each.rebased(basis))

    def sensitivity(self, rows: Array) -> Float[Array, " rows"]:
        return squared_norms(rows).sum(2).mean(1)

    def swaps(
        self, inverse: Array, entering: Array, leaving: Array, variance: Array | None = None
    ) -> Swaps:
        none: Any = None
        return Swaps(inverse, entering, leaving, none)

    def viable(self, swaps: Swaps) -> Bool[Array, "candidates runs"]:
        """Whether the swap changes anything. `paired` tells whether it is singular."""
        entering, leaving = (runs.reshape(len(runs), -1) for runs in swaps[1:3])
        norms = squared_norms(entering)[:, None], squared_norms(leaving)
        return ~Pivots(norms[0], matmul(entering, leaving.T), norms[1]).is_null

    def swapped(
        self, inverse: Array, variance: Array, candidates: Array, entering: Array, leaving: Array
    ) -> tuple[Array, Array]:
        inverse = jax.vmap(_woodbury)(inverse, entering, leaving)[0]
        return inverse, (matmul(candidates, inverse) * candidates).sum(-1)

    def paired(self, inverse: Array, entering: Array, leaving: Array) -> Float[Array, " swaps"]:
        def one_draw(each: Criterion, inverse: Array, f: Array, g: Array) -> Array:
            if f.shape[1] == 1:
                gains = each.paired(inverse, f[:, 0], g[:, 0])
                ratios = paired_pivots(inverse, f[:, 0], g[:, 0]).ratio
            else:
                after, ratios = jax.vmap(_woodbury, (None, 0, 0))(inverse, f, g)
                losses = jax.vmap(each.loss)(jnp.linalg.cholesky(after))
                gains = jnp.exp(each.loss(jnp.linalg.cholesky(inverse)) - losses)
            return jnp.where((ratios > SINGULAR) & (gains > 0), gains, 0)

        gains = jax.vmap(one_draw, (0, 0, 1, 1))(self.each, inverse, entering, leaving)
        return jnp.exp(jnp.log(gains).mean(0))

    def unit(self, factor: Array) -> Self:
        return type(self)(jax.vmap(lambda each, own: each.unit(own))(self.each, factor))

    def relaxed(self, factor: Array, softness: ArrayLike) -> Float[Array, ""]:
        return jax.vmap(lambda each, own: each.relaxed(own, softness))(self.each, factor).mean()

    def slope(self, eye: Array, softness: ArrayLike) -> Float[Array, "draws terms terms"]:
        """Each draw's own, not yet divided by the number of draws."""
        return jax.vmap(lambda each, own: each.slope(own, softness))(self.each, eye)


def _woodbury(
    inverse: Float[Array, "terms terms"],
    entering: Float[Array, "outputs terms"],
    leaving: Float[Array, "outputs terms"],
) -> tuple[Array, Array]:
    """V' and det M' / det M, when all of one run's outputs replace another's."""
    rows = jnp.concatenate([entering, leaving])
    signs = jnp.repeat(jnp.array([1, -1], inverse.dtype), len(entering))
    solved = matmul(rows, inverse)
    pivot = jnp.diag(signs) + matmul(solved, rows.T)
    after = inverse - matmul(solved.T, jnp.linalg.solve(pivot, solved))
    return (after + after.T) / 2, jnp.abs(jnp.linalg.det(pivot))
