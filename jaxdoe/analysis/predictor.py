"""A fitted model as a function of new rows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxdoe.core.covariance import variances
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.pytree import Pytree
from jaxdoe.problem.discrepancy import Placed


class Process(NamedTuple):
    """The model error given the runs, whose errors have covariance LLᵀ.

    `whitening` is L⁻¹, `terms` is L⁻¹X and `weights` is (LLᵀ)⁻¹ times the residuals.
    """

    placed: Placed
    places: Any
    whitening: Any
    terms: Any
    weights: Any


class Predictor(Pytree):
    """In coded terms. The coefficients' covariance is factor · factorᵀ."""

    coefficients: Any
    factor: Any
    noise: Any
    process: Process | None

    @jax.jit
    def mean(self, rows: jax.Array, terms: Any) -> jax.Array:
        mean = matmul(terms(rows), self.coefficients)
        if self.process is None:
            return mean
        return mean + matmul(self._covariances(rows), self.process.weights)

    @jax.jit
    def deviation(self, rows: jax.Array, terms: Any) -> jax.Array:
        """That of a new observation."""
        unknown, error = terms(rows), jnp.zeros(len(rows))
        if self.process is not None:
            placed = self.process.placed
            whitened = matmul(self._covariances(rows), self.process.whitening.T)
            unknown -= matmul(whitened, self.process.terms)
            error = variances(placed.kernel, placed.places(rows)) - squared_norms(whitened)
        return jnp.sqrt(error.clip(0) + squared_norms(matmul(unknown, self.factor)) + self.noise)

    def _covariances(self, rows: jax.Array) -> jax.Array:
        assert self.process is not None
        return self.process.placed.kernel(self.process.placed.places(rows), self.process.places)
