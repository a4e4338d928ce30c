"""A table on the device, in blocks of one shape, so that its length never forces a compilation."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.numerics import LEVEL

Values = np.ndarray | jax.Array
"""Rows × columns. A JAX array here lives on an accelerator, and stays there."""

_ALIGNMENT = 64
_AHEAD = 4


def bucket(size: int, least: int) -> int:
    """The padded size for `size`: `least`, doubled as often as needed."""
    return least << max(0, -(-size // least) - 1).bit_length()


def block_rows(rows: int, width: int, least: int = 256, few: bool = False) -> int:
    """Rows in a block, for kernels that hold `width` numbers a row.

    A CPU wants a block's work to stay in cache; an accelerator wants few, large launches. With
    `few`, for kernels so cheap that a call costs as much, a long, narrow table gets longer blocks.
    """
    numbers, most = (2**19, 2**15) if jax.default_backend() == "cpu" else (2**26, 2**21)
    most = max(most, bucket(rows, least) // 8) if few else most
    fitting = 1 << max(numbers // width, 1).bit_length() - 1
    return max(least, min(bucket(rows, least), fitting, most))


def padded(rows: np.ndarray, size: int, fill: Any = None) -> np.ndarray:
    """`rows` lengthened to `size` with `fill`, or else with repeats of the first row."""
    result = np.empty((size, *rows.shape[1:]), rows.dtype)
    result[: len(rows)] = rows
    result[len(rows) :] = rows[0] if fill is None else fill
    return result


def scattered(rows: int, count: int) -> np.ndarray:
    """About `count` of range(rows), ascending, spread so that no period in a grid is in step."""
    if count >= rows:
        return np.arange(rows)
    offsets = np.random.default_rng(0).random(count)
    return np.unique(((np.arange(count) + offsets) * (rows / count)).astype(int))


def leading(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions, ascending, of the `count` highest scores above -inf. Ties go to the lowest."""
    cut = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    if cut == -np.inf:
        return np.flatnonzero(scores > cut)
    near = np.flatnonzero(scores >= cut - LEVEL * abs(cut))
    tied = scores[near] <= cut + LEVEL * abs(cut)
    return near[~tied | (np.cumsum(tied) <= count - np.count_nonzero(~tied))]


def _aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Memory that the CPU backend adopts without a copy. Its own is much slower to fill."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


class Blocks:
    """The first `count` rows of `values`, in blocks of `size` rows.

    The last block is filled up with repeats of its first row, or of another after `resized`.
    """

    def __init__(self, values: Values, count: int, size: int) -> None:
        self.values, self.count, self.size = values, count, size
        starts = range(0, count, size)
        self.counts = [min(size, count - start) for start in starts]
        self._blocks = [values[start : start + size] for start in starts]
        if jax.default_backend() != "cpu":
            self._blocks = jax.device_put(self._blocks)

    @classmethod
    def of(cls, values: Values, size: int) -> "Blocks":
        """A table of any dtype and memory order, as float64."""
        count = len(values)
        if isinstance(values, jax.Array):
            return cls(values[_filled(np.arange(count), size)].astype(float), count, size)
        staged = _aligned((count + -count % size, *values.shape[1:]), float)
        staged[:count] = values
        staged[count:] = staged[-size]
        return cls(staged, count, size)

    def __iter__(self) -> Iterator[Values]:
        return iter(self._blocks)

    def resized(self, size: int) -> "Blocks":
        """The same rows in blocks of at most `size`, without a copy."""
        return Blocks(self.values, self.count, min(size, self.size))

    def subset(self, rows: np.ndarray, size: int | None = None) -> "Blocks":
        """The chosen rows, as blocks of their own."""
        size = size or self.size
        filled = _filled(rows, size)
        if isinstance(self.values, jax.Array):
            return Blocks(self.values[filled], len(rows), size)
        staged = _aligned((len(filled), *self.values.shape[1:]), self.values.dtype)
        return Blocks(self.values.take(filled, axis=0, out=staged, mode="clip"), len(rows), size)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """The chosen rows, on the host."""
        if isinstance(self.values, jax.Array):
            return np.array(self.subset(rows, bucket(len(rows), 1024)).values)[: len(rows)]
        return self.values.take(rows, axis=0)

    def map(self, kernel: Callable[..., jax.Array], *arguments: Any) -> np.ndarray:
        """`kernel(block, *arguments)` for every block, joined on the host into one result a row."""
        return self._gathered(kernel, arguments)[: self.count]

    def transform(self, kernel: Callable[..., jax.Array], *arguments: Any) -> "Blocks":
        """Like `map`, but the results are blocks again."""
        if jax.default_backend() == "cpu":
            return Blocks(self._gathered(kernel, arguments), self.count, self.size)
        parts = [kernel(block, *arguments) for block in self._blocks]
        return Blocks(jnp.concatenate(parts), self.count, self.size)

    def _gathered(self, kernel: Callable[..., jax.Array], arguments: Any) -> np.ndarray:
        results = (kernel(block, *arguments) for block in self._blocks)
        # A few blocks run ahead of the copying, so that the device is busy and memory is reused.
        running = deque(islice(results, _AHEAD))
        first = running[0]
        joined = _aligned((len(self._blocks), *first.shape), first.dtype)
        for part in joined:
            part[...] = running.popleft()
            running.extend(islice(results, 1))
        return joined.reshape(-1, *first.shape[1:])


def _filled(rows: np.ndarray, size: int) -> np.ndarray:
    spare = -len(rows) % size
    return padded(rows, len(rows) + spare, rows[len(rows) + spare - size])
