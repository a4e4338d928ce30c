"""The covariance of the response: a weighted sum of simple components.

For two places with columns f, gains g and coordinates u, it is

    Σ linearⱼ fⱼfⱼ′                                       planes, bends and regressors
    + smooth₀ Matérn(r) + smooth₁ RBF(r)                  r² = Σ precisionⱼ (uⱼ − uⱼ′)²
    + Matérn(|u − u′| / √2) Σ localⱼ gⱼgⱼ′                 gains that vary smoothly
    + inherited₀ (the source's smooth part)
    + inherited₁ (the source's posterior covariance)

and a run's noise variance is a weighted sum of its noise parts. Without a source, the last three
lines are absent.
"""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdoe.core.covariance import Matern32
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.pytree import Pytree


class Components(NamedTuple):
    """The weight of each component. All but `precision` are variances."""

    linear: Float[Any, " columns"]
    smooth: Float[Any, " 2"]
    local: Float[Any, " gains"]
    inherited: Float[Any, " inherited"]
    noise: Float[Any, " parts"]
    precision: Float[Any, " coordinates"]

    def like(self, flat: Float[Array, "... weights"]) -> "Components":
        """`flat`, cut into fields as long as these."""
        return Components(*_cut(flat, [field.shape[-1] for field in self])[:-1])

    def scaled(self, factor: float) -> "Components":
        """These weights with every variance multiplied by `factor`."""
        *variances, precision = self
        return Components._make([*(factor * field for field in variances), precision])


class Place(NamedTuple):
    """The parts of a place, which is one flat row so that any search can carry it.

    `surface` is the source's prediction. `source` is the row's place under the source's own
    kernel, followed by its covariance with the source's whitened responses.
    """

    surface: Float[Any, "rows 1"]
    parts: Float[Any, "rows parts"]
    columns: Float[Any, "rows columns"]
    gains: Float[Any, "rows gains"]
    coordinates: Float[Any, "rows coordinates"]
    source: Float[Any, "rows source"]

    def joined(self) -> Float[Array, "rows width"]:
        return jnp.concatenate(self, axis=1)


class SumKernel(Pytree):
    """A `Kernel` on places. `source` holds the weights of the source's own kernel."""

    weights: Components
    source: Components | None = None

    def __call__(
        self, left: Float[Array, "left width"], right: Float[Array, "right width"]
    ) -> Float[Array, "left right"]:
        ours, theirs, weights = self.split(left), self.split(right), self.weights
        total = matmul(ours.columns * weights.linear, theirs.columns.T) + self.smooth(left, right)
        if self.source is None:
            return total
        nearness, own, unknown = self.borrowed(left, right)
        total += nearness * matmul(ours.gains * weights.local, theirs.gains.T)
        return total + weights.inherited[0] * own + weights.inherited[1] * unknown

    def using(self, weights: Components) -> "SumKernel":
        """The same kernel with other weights."""
        return SumKernel(weights, self.source)

    def split(self, places: Float[Any, "rows width"]) -> Place:
        weights = self.weights
        fields = weights.noise, weights.linear, weights.local, weights.precision
        return Place(*_cut(places, [1, *(field.shape[-1] for field in fields)]))

    def noise(self, places: Float[Array, "rows width"]) -> Float[Array, " rows"]:
        """The variance of a run's noise at each place."""
        return matmul(self.split(places).parts, self.weights.noise)

    def stretched(self, places: Array) -> Float[Array, "rows coordinates"]:
        """The coordinates in units of their length scales."""
        return self.split(places).coordinates * jnp.sqrt(self.weights.precision)

    def smooth(self, left: Array, right: Array) -> Float[Array, "left right"]:
        """The part of the covariance that has length scales."""
        rough, gentle, _ = correlations(self.stretched(left), self.stretched(right))
        return self.weights.smooth[0] * rough + self.weights.smooth[1] * gentle

    def borrowed(self, left: Array, right: Array) -> tuple[Array, Array, Array]:
        """The gains' correlation, the source's smooth part and its posterior covariance."""
        assert self.source is not None
        ours, theirs, source = self.split(left), self.split(right), SumKernel(self.source)
        nearness = Matern32().correlation(_squared(ours.coordinates, theirs.coordinates) / 2)
        known = matmul(source.split(ours.source).source, source.split(theirs.source).source.T)
        unknown = source(ours.source, theirs.source) - known
        return nearness, source.smooth(ours.source, theirs.source), unknown


def correlations(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """The Matérn 3/2 and RBF correlations of stretched coordinates, and the first's slope in r²."""
    squared = _squared(left, right)
    # The floor keeps the slope finite where two points coincide.
    distance = jnp.sqrt(jnp.maximum(3 * squared, jnp.finfo(squared.dtype).eps ** 2))
    decay = jnp.exp(-distance)
    return (1 + distance) * decay, jnp.exp(-squared / 2), -1.5 * decay


def _squared(left: Array, right: Array) -> Float[Array, "left right"]:
    # Coordinates are centred and scaled already, so the Gram trick loses nothing.
    return squared_norms(left)[:, None] + squared_norms(right) - 2 * matmul(left, right.T)


def _cut(array: Array, widths: list[int]) -> list[Array]:
    """Pieces of the last axis with these widths, and then the rest."""
    return [array[..., a:b] for a, b in pairwise([0, *accumulate(widths), array.shape[-1]])]
