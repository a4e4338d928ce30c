"""Rows that are equal to each other, or to a run already made."""

import numpy as np

from jaxdoe.runtime.chunks import Chunks, scattered
from jaxdoe.runtime.devices import fetched

_SAMPLE = 2048
_CELLS_AT_ONCE = 2**15


def first_copies(values: np.ndarray) -> np.ndarray:
    """For each row, the index of the first row equal to it."""
    step = 1 + _CELLS_AT_ONCE // values.shape[1]
    parts = [slice(start, start + step) for start in range(0, len(values), step)]
    multipliers = np.random.PCG64(0).random_raw(values.shape[1]) | 1
    digest = np.empty(len(values), np.uint64)
    for part in parts:
        # Adding zero turns -0.0 into 0.0, so that equal numbers have equal bits.
        bits = np.add(values[part], 0.0, dtype=float).view(np.uint64)
        digest[part] = np.einsum("ij,j", bits ^ bits >> 32, multipliers)
    first, rows = _first_equal(digest), np.arange(len(values))
    for part in parts:
        if (clashes := values[part] != fetched(values, first[part])).any():
            first[part] = np.where(clashes.any(1), rows[part], first[part])
    return first


def _first_equal(digest: np.ndarray) -> np.ndarray:
    """By a hash table. Entries that lose their place to another digest try again elsewhere."""
    first, waiting = np.empty(len(digest), int), np.arange(len(digest))
    while len(waiting):
        digest = (digest ^ digest >> 32) * np.uint64(0x9E3779B97F4A7C15)
        bits = len(waiting).bit_length()
        places, table = (digest >> 64 - bits).view(int), np.full(1 << bits, len(waiting))
        np.minimum.at(table, places, np.arange(len(waiting)))
        holders = table[places]
        first[waiting], lost = waiting[holders], digest[holders] != digest
        waiting, digest = waiting[lost], digest[lost]
    return first


def repetition(chunks: Chunks) -> float:
    """From a sample, about how many other rows equal a typical one."""
    sample = chunks.take(scattered(chunks.count, _SAMPLE))
    copies = np.bincount(first_copies(sample))
    return float(copies @ (copies - 1)) * chunks.count / len(sample) ** 2


def copies_before(kinds: np.ndarray) -> np.ndarray:
    """For each entry, how many earlier ones are equal to it."""
    order = np.argsort(kinds, kind="stable")
    counts = np.empty(len(kinds), int)
    counts[order] = np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order])
    return counts
