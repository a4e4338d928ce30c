"""Squared distances from many rows to the nearest, or farthest, of a few others."""

from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.numerics import matmul, squared_norms

NEAREST, FARTHEST = 1.0, -1.0
TILE = 64
"""How many of the other rows one matrix product covers."""

# With this few factors a matrix product spends its time writing the result. Plain multiply-adds
# on a short tile stay in registers.
_NARROW, _NARROW_TILE = 4, 8

Rows = TypeVar("Rows")


class Metric(NamedTuple):
    """Euclidean distance after each factor is multiplied by its weight.

    The centre does not change a distance. It keeps the rounding error of `distance_bound` small.
    """

    centre: Any
    weights: Any

    def code(self, rows: Rows) -> Rows:
        """The rows in coordinates where this metric is the plain Euclidean one."""
        return (rows - self.centre) * self.weights


def directions(rows: Rows, metric: Metric) -> Rows:
    """The coded rows at unit length, in NumPy or JAX. A row of zeros stays so."""
    coded: Any = metric.code(rows)
    largest = abs(coded).max(1, keepdims=True)
    coded = coded / (largest + (largest == 0))
    return coded / ((coded * coded).sum(1, keepdims=True) + (largest == 0)) ** 0.5


def distances_to(
    points: Float[Array, "rows factors"],
    point: Float[Array, " factors"],
    weights: Float[Array, " factors"],
) -> Float[Array, " rows"]:
    """Each row's squared distance to `point`. Subtracting first keeps small gaps exact."""
    gaps = points - point
    return matmul(gaps * weights * gaps, weights)


def nearest_distance(
    points: Float[Array, "rows factors"],
    others: Float[Array, "others factors"],
    start: ArrayLike,
    stop: ArrayLike,
    weights: Float[Array, " factors"],
) -> Float[Array, " rows"]:
    """Each row's squared distance to the nearest of `others[start:stop]`."""

    def visit(index: Array, best: Array) -> Array:
        return jnp.minimum(best, distances_to(points, others[index], weights))

    return lax.fori_loop(start, stop, visit, jnp.full(len(points), jnp.inf, points.dtype))


def sketch(points: Float[Array, "rows factors"], metric: Metric) -> Float[Array, "rows factors+1"]:
    """The rows in float32, centred and weighted, each followed by a bound on its squared norm.

    Rounding moves ‖x‖² − 2x·c + ‖c‖² by less than (factors + 8)·ε·(‖x‖² + ‖c‖²). The norms are
    enlarged by that much, so the sum is never below the true squared distance.
    """
    rows = metric.code(points).astype(jnp.float32)
    margin = (points.shape[1] + 8) * float(jnp.finfo(jnp.float32).eps)
    underflow = 1e-30
    return jnp.column_stack([rows, (1 + margin) * squared_norms(rows) + underflow])


def distance_bound(
    points: Float[Array, "rows factors+1"],
    others: Float[Array, "others factors+1"],
    start: ArrayLike,
    stop: ArrayLike,
    side: ArrayLike,
    tile: int = TILE,
) -> Float[Array, " rows"]:
    """At least each row's squared distance to the `NEAREST` or `FARTHEST` of `others[start:stop]`.

    Both are sketches. Whole tiles are read, so rows of `others` beside the range may count too.
    """
    factors = points.shape[1] - 1
    narrow = factors <= _NARROW
    tile = _NARROW_TILE if narrow else tile
    side = jnp.asarray(side, points.dtype)
    is_factor = jnp.arange(factors + 1) < factors
    lifted = points.T if narrow else jnp.where(is_factor, points, 1)
    scale = jnp.where(is_factor, -2 * side, side)

    def visit(index: Array, best: Array) -> Array:
        planes = lax.dynamic_slice_in_dim(others, start + index * tile, tile) * scale
        if not narrow:
            return jnp.minimum(best, matmul(lifted, planes.T).min(1))
        for plane in lax.optimization_barrier(planes):
            value = sum((plane[k] * lifted[k] for k in range(factors)), plane[-1])
            best = jnp.where(value < best, value, best)
        return best

    tiles = (jnp.asarray(stop) - start + tile - 1) // tile
    best = lax.fori_loop(0, tiles, visit, jnp.full(len(points), jnp.inf, points.dtype))
    return side * best + points[:, -1]
