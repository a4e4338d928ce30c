"""A table in chunks of one shape, so that its length never forces a compilation."""

import math
import mmap
from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike

from jaxdoe.core.numerics import LEVEL
from jaxdoe.runtime.compiling import platform
from jaxdoe.runtime.devices import (
    FEW,
    Values,
    cut,
    fetched,
    is_resident,
    placed,
    positions,
    ranked,
    selected,
)
from jaxdoe.runtime.padding import bucket, padded

Kernel = Callable[..., jax.Array]

_ALIGNMENT = 64
_AHEAD = 4


def chunk_rows(rows: int, width: int, least: int = 256, few: bool = False) -> int:
    """Rows in a chunk, for kernels that hold `width` numbers a row.

    A CPU wants a chunk's work to stay in cache; an accelerator wants few, large launches. With
    `few`, for kernels so cheap that a call costs as much, a long, narrow table gets longer chunks.
    """
    numbers, most = (2**19, 2**15) if platform() == "cpu" else (2**26, 2**21)
    most = max(most, bucket(rows, least) // 8) if few else most
    fitting = 1 << max(numbers // width, 1).bit_length() - 1
    return max(least, min(bucket(rows, least), fitting, most))


def scattered(rows: int, count: int) -> np.ndarray:
    """About `count` of range(rows), ascending, spread so that no period in a grid is in step."""
    if count >= rows:
        return np.arange(rows)
    offsets = np.random.default_rng(0).random(count)
    return np.unique(((np.arange(count) + offsets) * (rows / count)).astype(int))


def leading(scores: Values, count: int) -> np.ndarray:
    """The positions, ascending, of the `count` highest scores above -inf. Ties go to the lowest."""
    least = ranked(scores, count)
    if least == -np.inf:
        return positions(scores > least)
    near = positions(scores >= least - LEVEL * abs(least))
    tied = fetched(scores, near) <= least + LEVEL * abs(least)
    return near[~tied | (np.cumsum(tied) <= count - np.count_nonzero(~tied))]


class Chunks:
    """The first `count` rows of `values`, which kernels get in chunks of `size` rows of `dtype`.

    `values` may have any dtype and memory order, and is converted a chunk at a time. The last chunk
    is filled up with repeats of its first row, or of another after `resized`.
    """

    def __init__(self, values: Values, count: int, size: int, dtype: DTypeLike = float) -> None:
        self.values, self.count, self.size, self.dtype = values, count, size, np.dtype(dtype)
        self.starts = range(0, count, size)
        self.counts = [min(size, count - start) for start in self.starts]

    @classmethod
    def over(cls, values: Values, size: int) -> "Chunks":
        """A table as float64, without a copy on the host."""
        return cls(placed(values), len(values), size)

    @classmethod
    def of(cls, values: Values, size: int) -> "Chunks":
        """A table as float64, safe from later changes to it unless it is a memory-mapped file."""
        count, values = len(values), placed(values)
        if not (is_resident(values) or _is_mapped(values)):
            values = _staged(values, size, float)
        return cls(values, count, size)

    def __iter__(self) -> Iterator[Values]:
        if is_resident(self.values):
            return iter(self._resident)
        return (self._ready(self.values[start : start + self.size]) for start in self.starts)

    def resized(self, size: int) -> "Chunks":
        """The same rows in chunks of at most `size`, without a copy on the host."""
        return self if size >= self.size else Chunks(self.values, self.count, size, self.dtype)

    def subset(self, rows: np.ndarray, size: int | None = None) -> "Chunks":
        """The chosen rows, as chunks of their own."""
        size = size or self.size
        if is_resident(self.values) and len(rows) > FEW:
            chosen = selected(self.values, padded(rows, bucket(len(rows), size)))
            return Chunks(chosen, len(rows), size, self.dtype)
        if not _is_plain(self.values, self.dtype):
            size = min(size, FEW) if is_resident(self.values) else size
            return Chunks(_staged(self.take(rows), size, self.dtype), len(rows), size, self.dtype)
        spare = -len(rows) % size
        filled = padded(rows, len(rows) + spare, rows[len(rows) + spare - size])
        values = aligned((len(filled), *self.values.shape[1:]), self.dtype)
        self.values.take(filled, axis=0, out=values, mode="clip")
        return Chunks(values, len(rows), size, self.dtype)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """The chosen rows, on the host."""
        return fetched(self.values, rows).astype(self.dtype, copy=False)

    def map(self, kernel: Kernel, *arguments: object) -> np.ndarray:
        """`kernel(chunk, *arguments)` for every chunk, joined on the host into one result a row."""
        return self._joined(kernel, arguments)[: self.count]

    def scores(self, kernel: Kernel, *arguments: object) -> Values:
        """Like `map`, but the results for a long table stay resident if the table is."""
        if not is_resident(self.values) or self.count <= FEW:
            return self.map(kernel, *arguments)
        return jnp.concatenate([kernel(chunk, *arguments) for chunk in self])[: self.count]

    def transform(self, kernel: Kernel, *arguments: object) -> "Chunks":
        """Like `scores`, but the results are chunks again."""
        if is_resident(self.values):
            values = self.scores(kernel, *arguments)
        else:
            values = placed(self._joined(kernel, arguments))
        return Chunks(values, self.count, self.size, values.dtype)

    @cached_property
    def _resident(self) -> list[jax.Array]:
        spans = zip(self.starts, self.counts, strict=True)
        return [cut(self.values, start, count, self.size, self.dtype) for start, count in spans]

    def _ready(self, chunk: np.ndarray) -> np.ndarray:
        fits = len(chunk) == self.size and chunk.ctypes.data % _ALIGNMENT == 0
        return (
            chunk
            if fits and _is_plain(chunk, self.dtype)
            else _staged(chunk, self.size, self.dtype)
        )

    def _joined(self, kernel: Kernel, arguments: tuple[object, ...]) -> np.ndarray:
        results = (kernel(chunk, *arguments) for chunk in self)
        # A few chunks run ahead of the copying, so that the device is busy and memory is reused.
        running = deque(islice(results, _AHEAD))
        first = running[0]
        joined = aligned((len(self.counts), *first.shape), first.dtype)
        for part in joined:
            part[...] = running.popleft()
            running.extend(islice(results, 1))
        return joined.reshape(-1, *first.shape[1:])


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Memory that the CPU backend adopts without a copy. Its own is much slower to fill."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def _staged(rows: np.ndarray, size: int, dtype: DTypeLike) -> np.ndarray:
    """An aligned copy, filled up to whole chunks."""
    staged = aligned((len(rows) + -len(rows) % size, *rows.shape[1:]), dtype)
    staged[: len(rows)] = rows
    staged[len(rows) :] = staged[-size]
    return staged


def _is_plain(values: Values, dtype: DTypeLike) -> bool:
    return not is_resident(values) and values.dtype == dtype and values.flags.c_contiguous


def _is_mapped(values: object) -> bool:
    while isinstance(values, np.ndarray):
        values = values.base
    return isinstance(values, mmap.mmap)
