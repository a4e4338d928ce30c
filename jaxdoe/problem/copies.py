"""Rows that are equal to each other, or to a run already made."""

from typing import Any

import numpy as np

from jaxdoe.problem.resident import Values, fetched, positions
from jaxdoe.problem.table import notes

_SAMPLE = 1000


def first_copies(values: np.ndarray) -> np.ndarray:
    """For each row, the index of the first row equal to it."""
    digest = np.zeros(len(values), np.uint64)
    for column in values.T:
        # Adding zero turns -0.0 into 0.0, so that equal numbers have equal bits.
        digest ^= (column.astype(float) + 0.0).view(np.uint64)
        for _ in range(2):
            digest ^= digest >> 32
            digest *= np.uint64(0x9E3779B97F4A7C15)
    _, first, kinds = np.unique(digest, return_index=True, return_inverse=True)
    first = first[kinds]
    later = np.flatnonzero(first != np.arange(len(values)))
    for column in values.T:
        clashes = later[column[later] != column[first[later]]]
        first[clashes] = clashes
    return first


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
