"""What a criterion has to say for the searches to use it."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any, Self

import jax
from jaxtyping import Array, Float

from jaxdoe.core.swaps import Swaps


class Criterion(ABC):
    """A measure of a design, as a function of V = M⁻¹. Subclasses are frozen pytree dataclasses."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        jax.tree_util.register_dataclass(dataclasses.dataclass(cls, frozen=True))

    @abstractmethod
    def loss(self, factor: Float[Array, "terms terms"]) -> Float[Array, ""]:
        """The log of a value to minimise, at V = factor · factorᵀ for a triangular factor."""

    @abstractmethod
    def sensitivity(self, rows: Float[Array, "rows terms"]) -> Float[Array, " rows"]:
        """How fast the loss falls as each row is added to M = I.

        The loss is convex in M, so only a row more sensitive than the one it replaces can help.
        """

    @abstractmethod
    def gains(self, swaps: Swaps) -> Float[Array, "candidates runs"]:
        """exp(loss before − loss after) for each swap: above 1 is better."""

    @abstractmethod
    def rebased(self, basis: Float[Array, "terms terms"]) -> Self:
        """The same criterion, up to a constant in the loss, for terms multiplied by `basis`."""
