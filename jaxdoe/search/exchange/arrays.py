"""Orthogonal arrays, as runs × columns of levels that count from 0."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice, product
from math import isqrt, lcm, prod

import numpy as np

MOST_RUNS = 256
_MOMENTS = 3


@lru_cache(maxsize=64)
def orthogonal_arrays(n: int, levels: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Arrays of `n` runs in which every two of these factors show all pairs of levels equally.

    There is one from each construction that has room, in its least aliased columns.
    """
    pairs = (a * b for k, a in enumerate(levels) for b in levels[:k])
    if n > MOST_RUNS or n % lcm(*levels, *pairs) or sum(levels) - len(levels) >= n:
        return ()
    chosen = (_least_aliased(array, levels) for array in _constructions(n, levels))
    return tuple(array for array in chosen if array is not None)


def _constructions(n: int, levels: tuple[int, ...]) -> Iterator[np.ndarray]:
    if n % prod(levels) == 0:
        yield np.indices((n // prod(levels), *levels)).reshape(-1, n)[1:].T
        return
    yield from _saturated(n, set(levels))
    if set(levels) == {2}:
        # A fold-over: with each run's mirror image, no main effect is aliased with a product.
        for half in _hadamard(n // 2):
            yield (np.vstack([half, -half]) < 0).astype(int)
        if any(map(len, _hadamard(n))):
            return
    # A smaller array is repeated at each level of a further factor, or of none.
    for count in range(2, n // 4 + 1):
        for part in _saturated(n // count, set(levels)) if n % count == 0 else ():
            turns, rows = np.divmod(np.arange(n), len(part))
            shifted = (part[rows] + turns[:, None]) % (sizes := part.max(0) + 1)
            yield np.column_stack([turns, part[rows], shifted[:, count % sizes == 0]])


def _saturated(n: int, levels: set[int]) -> Iterator[np.ndarray]:
    """Arrays with as many columns as is known to be possible."""
    if 2 in levels and n > 1:
        yield from ((matrix[:, 1:] < 0).astype(int) for matrix in _hadamard(n))
    for prime in filter(_is_prime, levels - {2}):
        if prime ** (power := round(np.log(n) / np.log(prime))) == n:
            # A regular fraction has a column for each direction in GF(prime)^power.
            runs = np.array(list(product(range(prime), repeat=power)))
            leads = runs[range(n), (runs > 0).argmax(1)]
            yield runs @ runs[leads == 1].T % prime
    if levels != {2}:
        import pydoe

        for name in pydoe.list_orthogonal_arrays():
            if name.startswith(f"L{n}("):
                yield np.asarray(pydoe.get_orthogonal_array(name), int)
    if levels == {2, 4}:
        yield from (_with_four_levels(matrix.T[1:] < 0) for matrix in islice(_hadamard(n), 1))


def _with_four_levels(columns: np.ndarray) -> np.ndarray:
    """Two columns whose product is a third can serve together as one of four levels."""
    unused, fours = {column.tobytes() for column in columns}, []
    for a, b in combinations(columns[::-1], 2):
        if (line := {a.tobytes(), b.tobytes(), (a ^ b).tobytes()}) <= unused:
            unused -= line
            fours.append(2 * a + b)
    return np.column_stack([*fours, *columns]).astype(int)


def _hadamard(n: int) -> Iterator[np.ndarray]:
    """Matrices of ±1 with HᵀH = nI and a first column of ones: by doubling, and Paley's two."""
    if n == 1:
        yield np.ones((1, 1), int)
    if n % 2 == 0 and (half := next(_hadamard(n // 2), None)) is not None:
        yield np.block([[half, half], [half, -half]])
    if n % 4 or n <= 8:
        return
    if (core := _conference(n - 1)) is not None:
        matrix = core + np.eye(n, dtype=int)
    elif n % 8 == 4 and (core := _conference(n // 2 - 1)) is not None:
        eye = np.eye(n // 2, dtype=int)
        matrix = np.block([[core + eye, core - eye], [core - eye, -core - eye]])
    else:
        return
    yield matrix * matrix[:, :1]


def _conference(order: int) -> np.ndarray | None:
    """Whether each difference in the field of this order is a square, with a border of ones.

    None unless the order is a prime or the square of one.
    """
    prime = order if _is_prime(order) else isqrt(order)
    if not _is_prime(prime) or order not in (prime, prime**2):
        return None
    signs = np.where(np.isin(range(prime), np.arange(prime) ** 2 % prime), 1, -1)
    signs[0] = 0
    b, a = (part[:, None] - part for part in np.divmod(np.arange(order), prime))
    # With r no square, a + b√r is a square just if its norm is one.
    core = signs[(a if order == prime else a**2 - signs.argmin() * b**2) % prime]
    matrix = np.pad(core, (1, 0), constant_values=1)
    matrix[:, 0] *= signs[-1] if order == prime else 1
    matrix[0, 0] = 0
    return matrix


def _is_prime(number: int) -> bool:
    return number > 1 and all(number % k for k in range(2, isqrt(number) + 1))


def _least_aliased(array: np.ndarray, levels: tuple[int, ...]) -> np.ndarray | None:
    """A column for each factor, by least aberration: picked in turn, then exchanged one by one.

    Aberration follows from the moments of how alike the runs are (Xu's minimum moment aberration).
    A column can serve a factor whose number of levels divides its own.
    """
    n, sizes = len(array), array.max(0) + 1
    picks, likeness = dict[int, np.ndarray](), np.zeros((n, n))
    order = np.argsort(np.negative(levels), kind="stable").tolist()
    for factor in order * 2:
        count = levels[factor]
        if factor in picks:
            likeness -= _likeness(picks.pop(factor), count)
        fitting = np.flatnonzero(sizes % count == 0)
        offers = array[:, fitting[np.argsort(sizes[fitting], kind="stable")]].T % count
        # The sum of the picks' likeness over a column's levels is 0 just if it is orthogonal.
        offers = offers[_within_levels(likeness, offers, count) == 0]
        if not len(offers):
            return None
        equal, unequal = likeness + count - 1, likeness - 1
        powers = equal * equal, unequal * unequal
        for _ in range(_MOMENTS):
            powers = powers[0] * equal, powers[1] * unequal
            moments = _within_levels(powers[0] - powers[1], offers, count)
            offers = offers[moments == moments.min()]
        picks[factor] = offers[0]
        likeness += _likeness(offers[0], count)
    return np.column_stack([picks[factor] for factor in range(len(levels))])


def _likeness(column: np.ndarray, count: int) -> np.ndarray:
    """For every two runs, the sum of the products of this column's contrasts."""
    return count * (column[:, None] == column) - 1


def _within_levels(matrix: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    """For each column, the sum of `matrix` over the pairs of runs that share a level."""
    marks = 1.0 * (columns == np.arange(count)[:, None, None])
    return (marks @ matrix * marks).sum((0, 2))
