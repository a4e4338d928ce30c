"""Rows that are equal to each other, or to a run already made."""

from typing import Any

import numpy as np

from jaxdoe.data.table import notes
from jaxdoe.runtime.chunks import Chunks, scattered
from jaxdoe.runtime.devices import Values, fetched, positions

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


def unused_rows(candidates: Values, existing: np.ndarray, sources: Any = None) -> np.ndarray:
    """A mask of the rows that are left when each existing run uses up one row equal to it.

    That is the first such row. But if `sources`, the two tables as they were given, have columns
    that tell equal rows apart, it is the one that agrees with the run in most of those.
    """
    unused = np.ones(len(candidates), bool)
    if not len(existing):
        return unused
    sample = np.asarray(candidates[:_SAMPLE])
    with np.errstate(over="ignore", invalid="ignore"):
        # A column may have been float32, and the runs typed in with more digits.
        short = existing.astype(np.float32)
        was_short = (sample.astype(np.float32) == sample).all(0) & (sample % 1 != 0).any(0)
    existing = np.where(was_short, short, existing)
    rows = positions(candidates.__array_namespace__().isin(candidates[:, 0], existing[:, 0]))
    for column in range(1, candidates.shape[1]):
        rows = rows[np.isin(fetched(candidates[:, column], rows), existing[:, column])]
    alike = np.concatenate([existing, fetched(candidates, rows)])
    made, kinds = np.split(first_copies(alike), [len(existing)])
    times_made = np.bincount(made, minlength=len(existing) + len(rows))
    spent = copies_before(kinds) < times_made[kinds]
    if sources is not None and (~spent & (times_made[kinds] > 0)).any():
        ours, theirs = notes(sources[0], rows), notes(sources[1], np.arange(len(existing)))
        spent[:] = False
        for run, kind in enumerate(made):
            equal = np.flatnonzero((kinds == kind) & ~spent)
            agreement = sum(ours[k][equal] == theirs[k][run] for k in ours.keys() & theirs.keys())
            spent[equal[np.argmax(agreement) :][:1] if len(equal) else equal] = True
    unused[rows[spent]] = False
    return unused
