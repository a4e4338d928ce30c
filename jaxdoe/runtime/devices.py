"""Long arrays stay where they are: on the host, or resident on one or several devices.

A search steers from the host by the few rows that matter. These are the operations that find them,
and the only ones that differ between the two places.
"""

from functools import partial
from math import gcd
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import ArrayLike, DTypeLike

from jaxdoe.runtime.compiling import compiled, platform
from jaxdoe.runtime.padding import bucket, padded

Values = Any
"""A NumPy array, or a JAX array that is resident."""

FEW = 2**15
"""So many rows are quicker to fetch than to work on from afar."""

_LEAST = 1024


def adopted(data: ArrayLike) -> Values:
    """A user's array. It is resident if it is on an accelerator or sharded over several devices."""
    if not isinstance(data, jax.Array) or [d.platform for d in data.devices()] == ["cpu"]:
        return np.asarray(data)
    if not isinstance(data.sharding, NamedSharding):
        return data
    # A fresh mesh leaves it to the compiler how every result is laid out.
    mesh = Mesh(_devices(data), data.sharding.mesh.axis_names)
    return jax.device_put(data, NamedSharding(mesh, data.sharding.spec))


def is_resident(values: Values) -> bool:
    return isinstance(values, jax.Array)


def placed(values: Values) -> Values:
    """A long array goes to the accelerator, if there is one."""
    moves = len(values) > FEW and not is_resident(values) and platform() != "cpu"
    return jax.device_put(values) if moves else values


def selected(values: jax.Array, rows: np.ndarray) -> jax.Array:
    """These rows of a resident array."""
    return _selected(values, rows, _shared(values, len(rows)))


def cut(values: jax.Array, start: int, count: int, size: int, dtype: DTypeLike) -> jax.Array:
    """`count` rows of a resident array, filled up to `size` with repeats of the first."""
    return _cut(values, start, count, size, dtype, _shared(values, size))


def fetched(values: Values, rows: np.ndarray) -> np.ndarray:
    """These rows, on the host."""
    if not is_resident(values):
        # `take` is the faster by far, but would first copy a table that is in another order.
        return values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]
    return np.array(selected(values, padded(rows, bucket(len(rows), _LEAST), 0)))[: len(rows)]


def positions(mask: Values, most: int | None = None) -> np.ndarray:
    """The first `most` places where the mask is true, or else all of them, on the host."""
    if not is_resident(mask):
        return np.flatnonzero(mask)[:most]
    count = min(int(mask.sum()), most or len(mask))
    return np.array(_positions(mask, bucket(count, _LEAST)))[:count]


def ranked(scores: Values, count: int) -> float:
    """The lowest of the `count` highest scores; -inf if there are not so many."""
    if count > len(scores):
        return -np.inf
    if is_resident(scores):
        return float(_ranked(scores, count))
    return float(np.partition(scores, -count)[-count])


def assigned(scores: Values, rows: np.ndarray, values: ArrayLike) -> Values:
    """`scores` with new values in these rows. The old array is not to be used again."""
    if not is_resident(scores):
        scores[rows] = values
        return scores
    size, values = bucket(len(rows), _LEAST), np.broadcast_to(values, len(rows))
    return _assigned(scores, padded(rows, size, len(scores)), padded(values, size, 0))


def _devices(values: Any) -> np.ndarray:
    return np.asarray(values.sharding.mesh.devices)


def _shared(values: jax.Array, rows: int) -> NamedSharding | None:
    """So many rows, shared evenly among as many of the array's devices as that allows."""
    if not isinstance(values.sharding, NamedSharding):
        return None
    devices = _devices(values)
    mesh = Mesh(devices.reshape(gcd(rows, devices.size), -1), ("rows", "copies"))
    return NamedSharding(mesh, PartitionSpec("rows"))


@partial(compiled, style="thorough", static_argnums=1)
def _positions(mask: jax.Array, size: int) -> jax.Array:
    """`jnp.flatnonzero` would add every entry into a few bins, one after the other."""
    return jnp.searchsorted(jnp.cumsum(mask), 1 + jnp.arange(size))


@partial(compiled, style="thorough", static_argnums=1)
def _ranked(scores: jax.Array, count: int) -> jax.Array:
    return jax.lax.top_k(scores, count)[0][-1]


def _take(values: jax.Array, rows: jax.Array, sharding: NamedSharding | None) -> jax.Array:
    chosen = values[rows]
    return chosen if sharding is None else jax.lax.with_sharding_constraint(chosen, sharding)


_selected = compiled(_take, "thorough", static_argnums=2)


@partial(compiled, style="thorough", static_argnums=(3, 4, 5))
def _cut(
    values: jax.Array,
    start: int,
    count: int,
    size: int,
    dtype: DTypeLike,
    sharding: NamedSharding | None,
) -> jax.Array:
    steps = jnp.arange(size)
    return _take(values, start + steps * (steps < count), sharding).astype(np.dtype(dtype))


@partial(compiled, style="thorough")
def _assigned(scores: jax.Array, rows: jax.Array, values: jax.Array) -> jax.Array:
    return scores.at[rows].set(values.astype(scores.dtype), mode="drop")
