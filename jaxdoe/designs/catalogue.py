"""The arrays of the named designs. A row is a run, and an entry is the position of a level."""

from collections.abc import Iterator, Sequence
from math import comb, prod

import numpy as np

MOST_HADAMARD = 112
"""pydoe has a Hadamard matrix for every multiple of four up to this."""
_MOST_RESTARTS, _RESTART_WORK = 40, 2**19


def full_factorial(levels: Sequence[int]) -> np.ndarray:
    return np.indices(levels).reshape(len(levels), -1).T


def least_fraction(factors: int, resolution: int) -> int:
    """The fewest runs of a two-level fraction that has this resolution."""
    import pydoe

    return 2**factors if resolution > factors else len(pydoe.fracfact_by_res(factors, resolution))


def fraction(factors: int, n: int) -> tuple[np.ndarray, int]:
    """The regular two-level fraction of `n` runs with the highest resolution, and that resolution.

    A column is a product of basic factors, held as the bits of a number. The catalogue's columns
    are exchanged for as long as that leaves fewer short words in the defining relation.
    """
    import pydoe

    if n == 2**factors:
        return full_factorial([2] * factors), factors + 1
    resolution = 3
    # Rao's bound spares the catalogue a search that is sure to fail.
    while (
        sum(comb(factors, order) for order in range(resolution // 2 + 1)) <= n
        and least_fraction(factors, resolution + 1) <= n
    ):
        resolution += 1
    signs = pydoe.fracfact_by_res(factors, resolution)
    bits = 2 ** np.arange(len(signs).bit_length() - 1)
    columns, words = _exchanged(bits @ (signs[bits] != signs[0]), n, resolution + 2)
    random = np.random.default_rng(0)
    for _ in range(min(_MOST_RESTARTS, _RESTART_WORK // (factors**2 * n))):
        start = np.r_[random.integers(1, n, factors // 2), columns[factors // 2 :]]
        other, fewer = _exchanged(random.permutation(start), n, resolution + 2)
        if fewer < words:
            columns, words = other, fewer
    return 1 - np.bitwise_count(np.arange(n)[:, None] & columns).astype(int) % 2, resolution


def _exchanged(columns: np.ndarray, n: int, longest: int) -> tuple[np.ndarray, list[int]]:
    """Columns that no single exchange improves, and how many words they have of each length."""
    products, turn, idle = np.arange(n), 0, 0
    while idle < len(columns):
        k, turn = turn % len(columns), turn + 1
        # How many sets of each size, among the other columns, have each product.
        sets = np.zeros((longest + 1, n), int)
        sets[0, 0] = 1
        for column in np.delete(columns, k):
            sets[1:] += sets[:-1, products ^ column]
        best = np.lexsort([products != columns[k], *sets[-2::-1]])[0]
        idle, columns[k] = (idle + 1) * (best == columns[k]), best
    return columns, (sets[1:, 0] + sets[:-1, best]).tolist()


def hadamard(factors: int, n: int) -> np.ndarray:
    """Columns of Plackett and Burman's array of `n` runs, which is regular for a power of two."""
    import pydoe

    if n.bit_count() == 1:
        return np.tile(fraction(factors, min(n, 2**factors))[0], (max(n >> factors, 1), 1))
    array = _columns_of((pydoe.pbdesign(n - 1) > 0).astype(int), [2] * factors)
    assert array is not None
    return array


def orthogonal_arrays(levels: Sequence[int]) -> Iterator[np.ndarray]:
    """Arrays in which any two columns have all their pairs of these levels equally often."""
    import pydoe

    if prod(levels) <= MOST_HADAMARD:
        yield full_factorial(levels)
    for name in pydoe.list_orthogonal_arrays():
        if (array := _columns_of(pydoe.get_orthogonal_array(name), levels)) is not None:
            yield array


def _columns_of(array: np.ndarray, levels: Sequence[int]) -> np.ndarray | None:
    """A column for each factor, with its levels merged if it has a multiple of those needed.

    Each is chosen to keep the runs unlike, by the third moment of their coincidences.
    """
    counts, free = array.max(axis=0) + 1, list(range(array.shape[1]))
    chosen, alike = np.empty((len(array), len(levels)), int), np.zeros((len(array),) * 2, int)
    for k in np.argsort(np.negative(levels), kind="stable"):
        if not (fitting := [j for j in free if counts[j] % levels[k] == 0]):
            return None
        merged = array[:, fitting].T % levels[k]
        after = alike + (merged[:, :, None] == merged[:, None])
        best = np.lexsort([(after**3).sum(axis=(1, 2)), counts[fitting]])[0]
        chosen[:, k], alike = merged[best], after[best]
        free.remove(fitting[best])
    return chosen
