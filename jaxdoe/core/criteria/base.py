"""What a criterion has to say for the searches to use it."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxdoe.core.information import factor_of
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.pytree import Pytree
from jaxdoe.core.swaps import Swaps, all_swaps, swapped_inverse, swapped_variance


class Criterion(Pytree, ABC):
    """A measure of a design, as a function of V = M⁻¹.

    `loss`, `gains` and `rebased` are enough for an exchange. A relaxation also needs `slope` and
    `bend`, which it asks of `unit(factor)`.
    """

    def __call__(self, information: Float[Array, "terms terms"]) -> Float[Array, ""]:
        """The loss of an information matrix; NaN if that is singular."""
        return self.loss(factor_of(information))

    @abstractmethod
    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        """The log of a value to minimise, at V = factor · factorᵀ for a triangular factor."""

    @abstractmethod
    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        """exp(loss before − loss after) for each swap: above 1 is better."""

    @abstractmethod
    def rebased(self, basis: Float[Any, "... terms terms"]) -> Self:
        """The same criterion, up to a constant in the loss, for terms multiplied by `basis`."""

    def sensitivity(self, rows: Float[Array, "rows terms"]) -> Float[Array, " rows"]:
        """In proportion to how fast the loss falls as each row is added to M = I.

        The loss is convex in M, so only a row more sensitive than the one it replaces can help.
        The default, a row's variance, is D's; for a `Screened` criterion it is only a guide.
        """
        return squared_norms(rows)

    def swaps(
        self, inverse: Array, entering: Array, leaving: Array, variance: Array | None = None
    ) -> Swaps:
        return all_swaps(inverse, entering, leaving, variance)

    def viable(self, swaps: Swaps) -> Bool[Array, "candidates runs"]:
        return swaps.pivots.viable

    def swapped(
        self, inverse: Array, variance: Array, candidates: Array, entering: Array, leaving: Array
    ) -> tuple[Array, Array]:
        """The inverse and every candidate's variance after one swap."""
        after = swapped_variance(inverse, variance, candidates, entering, leaving)
        return swapped_inverse(inverse, entering, leaving), after

    def paired(
        self,
        inverse: Float[Array, "terms terms"],
        entering: Float[Array, "swaps terms"],
        leaving: Float[Array, "swaps terms"],
    ) -> Float[Array, " swaps"]:
        """The exact gain of putting each entering row in the place of its leaving row."""
        one = jax.vmap(lambda f, g: self.gains(all_swaps(inverse, f[None], g[None]))[0, 0])
        return one(entering, leaving)

    def unit(self, factor: Float[Array, "terms terms"]) -> Self:
        """Rebased by `factor`, and scaled to a loss of zero at M = I."""
        return self.rebased(factor)

    def relaxed(self, factor: Float[Array, "terms terms"], softness: ArrayLike) -> Float[Array, ""]:
        """A smooth loss, in which 0.01 is 1% of efficiency. `softness` rounds off a kink."""
        return self.loss(factor)

    def slope(self, eye: Array, softness: ArrayLike) -> Float[Array, "terms terms"]:
        """∂relaxed/∂V at V = `eye`, the identity: the dual matrix of the equivalence theorem."""
        return jax.grad(self.relaxed)(eye, softness) / 2

    def bend(self, rows: Float[Array, "rows terms"], softness: ArrayLike) -> Array:
        """The second derivative of `relaxed` at V = I along fᵢfᵢᵀ and fⱼfⱼᵀ, for all i and j."""
        raise TypeError(f"{type(self).__name__} has no second derivative for Newton's method.")


class Targeted(Criterion):
    """A criterion of K V Kᵀ, the covariance of the combinations Kβ, for K = `targets`."""

    targets: Any

    def rebased(self, basis: Float[Any, "... terms terms"]) -> Self:
        return dataclasses.replace(self, targets=self.targets @ basis)

    def unit(self, factor: Float[Array, "terms terms"]) -> Self:
        targets = matmul(self.targets, factor) * jnp.exp(-self.loss(factor) / 2)
        return dataclasses.replace(self, targets=targets)


class Screened(Criterion):
    """A criterion with no cheap formula for every swap.

    Its `gains` are estimates that rank the swaps, and `paired` then measures the best few.
    """

    @abstractmethod
    def may_improve(self, swaps: Swaps) -> Bool[Array, "candidates runs"]:
        """False only for swaps that are sure not to help."""
