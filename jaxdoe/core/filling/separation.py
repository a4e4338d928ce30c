"""Criteria that keep runs apart. Each is a sum over pairs of runs, led by the closest pairs."""

import math
from abc import ABC, abstractmethod

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxdoe.core.pytree import Pytree

# The product of four squared gaps, each this much larger, stays within float32.
_GROUP, _LIFT = 4, 1e4


class Separation(Pytree, ABC):
    """Two different levels of a `categorical` factor are one unit apart."""

    categorical: Bool[Array, " factors"] | None

    @abstractmethod
    def closeness(
        self,
        runs: Float[Array, "runs factors"],
        others: Float[Array, "others factors"],
        softness: ArrayLike,
    ) -> Float[Array, "runs others"]:
        """The log of each pair's term. More `softness` gives the closest pairs less of a lead."""

    def gaps(self, runs: Array, others: Array) -> Float[Array, "factors runs others"]:
        gaps = runs.T[:, :, None] - others.T[:, None, :]
        if self.categorical is None:
            return gaps
        return jnp.where(self.categorical[:, None, None], gaps != 0, gaps)


class MaxPro(Separation):
    """A pair's term is 1 / ∏ₖ ((|gapₖ| + offsetₖ)² + softnessₖ²)."""

    offsets: Float[Array, " factors"] | None

    def closeness(self, runs: Array, others: Array, softness: ArrayLike) -> Array:
        gaps = self.gaps(runs, others)
        if self.offsets is not None:
            gaps = jnp.abs(gaps) + self.offsets.astype(gaps.dtype)[:, None, None]
        softness = jnp.asarray(softness, gaps.dtype).reshape(-1, 1, 1)
        return -_log_product(gaps * gaps + softness * softness)


class Maximin(Separation):
    """A pair's term is its distance to the power −1 / softness. `weights` multiply the gaps."""

    weights: Float[Array, " factors"]

    def closeness(self, runs: Array, others: Array, softness: ArrayLike) -> Array:
        gaps = self.gaps(runs, others) * self.weights.astype(runs.dtype)[:, None, None]
        squares = sum(gap * gap for gap in gaps) + jnp.finfo(runs.dtype).tiny
        return jnp.log(squares) * (-0.5 / jnp.asarray(softness, runs.dtype))


def maxpro(
    runs: Float[Array, "runs factors"],
    softness: ArrayLike = 0.0,
    offsets: Float[Array, " factors"] | None = None,
    categorical: Bool[Array, " factors"] | None = None,
) -> Float[Array, ""]:
    """(The mean over pairs of 1 / ∏ₖ gapₖ²)^(1/factors), for runs in [0, 1]. Lower is better.

    It is infinite if two runs share a value. So `offsets` are added to the gaps, 1/m for a factor
    with m levels, and `softness`² to their squares. In a `categorical` factor a gap is 0 or 1.

    >>> round(float(maxpro(jnp.array([[0.0, 0.0], [1.0, 0.25]]))), 3)
    4.0
    """
    count, factors = runs.shape
    total = _log_sum(MaxPro(categorical, offsets), runs, softness)
    return jnp.exp((total - math.log(count * (count - 1) / 2)) / factors)


def maximin(
    runs: Float[Array, "runs factors"],
    power: ArrayLike = 50.0,
    categorical: Bool[Array, " factors"] | None = None,
) -> Float[Array, ""]:
    """(The sum over pairs of distance^−power)^(1/power). Lower is better.

    As `power` grows, it falls to 1 / the least distance between two runs.

    >>> round(float(maximin(jnp.array([[0.0], [0.25], [1.0]]))), 3)
    4.0
    """
    total = _log_sum(Maximin(categorical, jnp.ones(runs.shape[1])), runs, 1 / power)
    return jnp.exp(total / power)


def _log_sum(criterion: Separation, runs: Array, softness: ArrayLike) -> Array:
    """Over each pair once. No run meets itself, where the slope would be NaN."""

    def pair(run: Array, other: Array) -> Array:
        return criterion.closeness(run[None], other[None], softness)

    first, second = jnp.triu_indices(len(runs), 1)
    return jax.nn.logsumexp(jax.vmap(pair)(runs[first], runs[second]))


@jax.custom_jvp
def _log_product(values: Array) -> Array:
    """The sum of the logs over the first axis, with few logs."""
    groups = (values[k : k + _GROUP] for k in range(0, len(values), _GROUP))
    logs = (jnp.log(math.prod(_LIFT * value for value in group)) for group in groups)
    return sum(logs, jnp.asarray(-len(values) * math.log(_LIFT), values.dtype))


@_log_product.defjvp
def _log_product_slope(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return _log_product(*primals), (tangents[0] / primals[0]).sum(0)
