"""Rows that are equal to each other, or to a run already made."""

import numpy as np

from jaxdoe.problem.blocks import Values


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


def unused_rows(candidates: Values, existing: np.ndarray) -> np.ndarray:
    """A mask of the rows that are left when each existing run uses up one row equal to it."""
    unused = np.ones(len(candidates), bool)
    if not len(existing):
        return unused
    values = np.asarray(candidates)
    rows = np.flatnonzero(np.isin(values[:, 0], existing[:, 0]))
    for column in range(1, values.shape[1]):
        rows = rows[np.isin(values[rows, column], existing[:, column])]
    made, kinds = np.split(first_copies(np.concatenate([existing, values[rows]])), [len(existing)])
    times_made = np.bincount(made, minlength=len(existing) + len(rows))
    unused[rows[copies_before(kinds) < times_made[kinds]]] = False
    return unused
