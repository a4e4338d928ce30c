"""What a criterion has to say for the searches to use it."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any, Self, dataclass_transform

import jax
from jaxtyping import Array, Bool, Float

from jaxdoe.core.numerics import squared_norms
from jaxdoe.core.swaps import Swaps, all_swaps


@dataclass_transform(frozen_default=True)
class Criterion(ABC):
    """A measure of a design, as a function of V = M⁻¹. Subclasses are frozen pytree dataclasses."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        jax.tree_util.register_dataclass(dataclasses.dataclass(cls, frozen=True))

    @abstractmethod
    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        """The log of a value to minimise, at V = factor · factorᵀ for a triangular factor."""

    @abstractmethod
    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        """exp(loss before − loss after) for each swap: above 1 is better."""

    @abstractmethod
    def rebased(self, basis: Float[Array, "terms terms"]) -> Self:
        """The same criterion, up to a constant in the loss, for terms multiplied by `basis`."""

    def sensitivity(self, rows: Float[Array, "rows terms"]) -> Float[Array, " rows"]:
        """In proportion to how fast the loss falls as each row is added to M = I.

        The loss is convex in M, so only a row more sensitive than the one it replaces can help.
        The default, a row's variance, is D's; for a `Screened` criterion it is only a guide.
        """
        return squared_norms(rows)

    def paired(
        self,
        inverse: Float[Array, "terms terms"],
        entering: Float[Array, "swaps terms"],
        leaving: Float[Array, "swaps terms"],
    ) -> Float[Array, " swaps"]:
        """The exact gain of putting each entering row in the place of its leaving row."""
        one = jax.vmap(lambda f, g: self.gains(all_swaps(inverse, f[None], g[None]))[0, 0])
        return one(entering, leaving)


class Screened(Criterion):
    """A criterion with no cheap formula for every swap.

    Its `gains` are estimates that rank the swaps, and `paired` then measures the best few.
    """

    @abstractmethod
    def may_improve(self, swaps: Swaps) -> Bool[Array, "candidates runs"]:
        """False only for swaps that are sure not to help."""
