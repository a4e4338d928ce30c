"""What the risks of both estimators share.

The truth is t(x) = f(x)ᵀθ + r(x), and the risk is the mean of E(t − t̂)² over a region. What past
runs say about r changes its second moment from k(x, x′) to k(x, x′) − h(x)ᵀh(x′) + m(x)·m(x′).
Here h(x) is r(x)'s covariance with the whitened observations and m(x) is its conditional mean.
The vector (h, m) is called a point's echo.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdoe.core.covariance import Kernel, Runs, variances
from jaxdoe.core.numerics import matmul
from jaxdoe.core.pytree import Pytree


class Nodes(NamedTuple):
    """A region, as points with weights that sum to 1."""

    places: Float[Any, "nodes factors"]
    terms: Float[Any, "nodes terms"]
    weights: Float[Any, " nodes"]


class Sites(NamedTuple):
    """Possible runs, with all that a risk needs of each and that no design changes.

    `variance` is the second moment of model error plus noise, and `pull` is the region's mean of
    f(u)·E[r(u)r(x)]. `own` is particular to the estimator. The sites are the last axis, along which
    the arithmetic then vectorises.
    """

    places: Float[Array, "factors sites"]
    terms: Float[Array, "terms sites"]
    echo: Float[Array, "echo sites"]
    variance: Float[Array, " sites"]
    pull: Float[Array, "terms sites"]
    own: Any

    @classmethod
    def of(cls, *by_row: Any) -> "Sites":
        return cls(*jax.tree.map(jnp.transpose, by_row))

    def take(self, rows: Any) -> "Sites":
        return jax.tree.map(lambda field: field[..., rows], self)


class Risk(Pytree, ABC):
    """The risk of past runs together with new ones, which are `Sites`.

    `among` is `links(runs, runs)`, and a run counts where `live` is 1. `hearing` maps covariances
    with the past runs to an echo. `information` is that of the past runs, `moments` the region's
    mean of ffᵀ, and `floor` its mean of E r².
    """

    kernel: Kernel
    past: Runs
    hearing: Float[Array, "echo places"]
    information: Float[Array, "terms terms"]
    moments: Float[Array, "terms terms"]
    floor: Float[Array, ""]

    @classmethod
    @abstractmethod
    def of(
        cls, kernel: Kernel, region: Nodes, past: Runs, y: Float[Array, " rows"] | None = None
    ) -> Self:
        """The risk after `past`, conditioned on those of its responses `y` that are not NaN."""

    @abstractmethod
    def sites(self, places: Array, terms: Array, noise: Array) -> Sites:
        """Possible runs, from their coordinates, their terms and the variance of their noise."""

    @abstractmethod
    def total(self, runs: Sites, among: Array, live: Array) -> Float[Array, ""]:
        """The risk once the runs are made."""

    @abstractmethod
    def after(
        self, runs: Sites, among: Array, live: Array, sites: Sites, links: Array
    ) -> Float[Array, " sites"]:
        """The risk once the runs and each one site are made. `links` is `links(runs, sites)`."""

    @abstractmethod
    def rough(self, count: int) -> Self:
        """A cheaper risk that ranks sites much alike, from `count` of the region's nodes."""

    def links(self, runs: Sites, sites: Sites) -> Float[Array, "kinds runs sites"]:
        """What the risk needs of each pair."""
        pairs = runs.places.T, runs.echo.T, sites.places.T, sites.echo.T
        return moment(self.kernel, *pairs)[None]

    def __call__(self, runs: Sites, live: Array | None = None) -> Float[Array, ""]:
        """The risk once the runs are made; NaN if the model cannot be fitted to them."""
        live = jnp.ones_like(runs.variance) if live is None else live
        return self.total(runs, self.links(runs, runs), live)


def signed(echo: Float[Array, "... echo"]) -> Float[Array, "... echo"]:
    """(−h, m), whose product with another echo is what conditioning adds to a second moment."""
    return jnp.where(jnp.arange(echo.shape[-1]) < echo.shape[-1] - 1, -echo, echo)


def moment(kernel: Kernel, places: Array, echo: Array, others: Array, theirs: Array) -> Array:
    """E r(x)r(x′) for each place and each of the others."""
    return kernel(places, others) + matmul(signed(echo), theirs.T)


def own_moment(kernel: Kernel, places: Array, echo: Array) -> Float[Array, " rows"]:
    """E r(x)² at each place."""
    return variances(kernel, places) + jnp.sum(signed(echo) * echo, axis=1)


def error_moments(runs: Sites, among: Array, live: Array) -> Float[Array, "runs runs"]:
    """E zzᵀ for the runs' errors z. A run that is not live stands alone, with variance 1."""
    shared = among[0] * live * live[:, None]
    return jnp.where(jnp.eye(len(live), dtype=bool), jnp.where(live > 0, runs.variance, 1), shared)


def dots(left: Float[Array, "k sites"], right: Float[Array, "k sites"]) -> Float[Array, " sites"]:
    """Each column's dot product."""
    return jnp.sum(left * right, axis=0)
