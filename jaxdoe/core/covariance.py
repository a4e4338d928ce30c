"""Covariance kernels for the model error, and runs that are subject to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.pytree import Pytree

Kernel = Callable[[Any, Any], Array]
"""Maps two tables of points to the covariance of each row of one with each row of the other."""


class Stationary(Pytree, ABC):
    """`variance` times a function of r, the Euclidean distance in units of `lengthscale`.

    `lengthscale` is one number or one for each factor, in the factors' own units. Two levels of a
    categorical factor are one unit apart.
    """

    variance: Any = 1.0
    lengthscale: Any = 1.0

    @abstractmethod
    def correlation(self, squared: Array) -> Array:
        """The correlation at distance r, from r²."""

    def __call__(
        self, left: Float[Array, "left factors"], right: Float[Array, "right factors"]
    ) -> Float[Array, "left right"]:
        left, right = (x[:, None] if x.ndim == 1 else x for x in map(jnp.asarray, (left, right)))
        centre, scale = jax.lax.stop_gradient(right.mean(0)), jnp.asarray(self.lengthscale)
        left, right = (left - centre) / scale, (right - centre) / scale
        squared = squared_norms(left)[:, None] + squared_norms(right) - 2 * matmul(left, right.T)
        return self.variance * self.correlation(squared)


class RBF(Stationary):
    """variance · exp(−r²/2): a model error that is infinitely smooth.

    >>> print(f"{RBF(variance=2, lengthscale=3)([0.0], [3.0])[0, 0]:.4f}")
    1.2131
    """

    def correlation(self, squared: Array) -> Array:
        return jnp.exp(-0.5 * squared)


class Matern32(Stationary):
    """variance · (1 + √3 r) · exp(−√3 r): a model error with one derivative."""

    def correlation(self, squared: Array) -> Array:
        distance = _root(3 * squared)
        return (1 + distance) * jnp.exp(-distance)


class Matern52(Stationary):
    """variance · (1 + √5 r + 5r²/3) · exp(−√5 r): a model error with two derivatives."""

    def correlation(self, squared: Array) -> Array:
        distance = _root(5 * squared)
        return (1 + distance + distance * distance / 3) * jnp.exp(-distance)


def _root(squared: Array) -> Array:
    # The floor keeps the slope finite where two points coincide; it is zero there in any case.
    return jnp.sqrt(jnp.maximum(squared, jnp.finfo(squared.dtype).eps ** 2))


def variances(kernel: Kernel, places: Float[Array, "rows factors"]) -> Float[Array, " rows"]:
    """k(x, x) for each row."""
    if isinstance(kernel, Stationary):
        return jnp.full(len(places), kernel.variance, places.dtype)
    return jax.vmap(lambda place: kernel(place[None], place[None])[0, 0])(places)


class Runs(NamedTuple):
    """Observations of terms · θ + model error + noise. `noise` holds the noise's variances.

    The first rows are at `places`, and have a model error where `real` is 1. The other rows have
    none. That is how a prior N(μ, Σ) enters: as rows R with RᵀR = σ²Σ⁻¹, noise σ² and responses
    Rμ. A row of zero terms that is not real changes nothing, and serves as padding.
    """

    places: Float[Any, "places factors"]
    real: Float[Any, " places"]
    terms: Float[Any, "rows terms"]
    noise: Float[Any, " rows"]

    def against(self, kernel: Kernel, places: Array) -> Float[Array, "others places"]:
        """The covariance of the model error at other places with that of these runs."""
        return kernel(places, self.places) * self.real

    def covariance(self, kernel: Kernel) -> Float[Array, "rows rows"]:
        """The covariance of model error plus noise."""
        shared = self.real[:, None] * self.against(kernel, self.places)
        return jnp.pad(shared, (0, len(self.noise) - len(self.real))) + jnp.diag(self.noise)
