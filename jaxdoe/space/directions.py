"""The directions in which a point of a feasible set can move."""

import itertools
import math

import numpy as np

from jaxdoe.space.feasible import FeasibleSet

# For each number of inequalities held. Past it, a seeded sample stands for them all.
MOST_SYSTEMS = 5000
MOST_HELD = 6


def circuits(feasible: FeasibleSet) -> tuple[np.ndarray, np.ndarray]:
    """Directions in the user's units, and how many inequalities each was made to slide along.

    Each changes as few factors as it can while it holds the equalities and those inequalities.
    Every edge of a polytope runs along such a circuit, so they lead to every vertex. Without
    rules they are the axes, and in a mixture the transfers between two components.
    """
    size, is_equality = len(feasible.axes), feasible.system.is_equality
    rules = feasible.walls.matrix[size:]
    inequalities, equalities = rules[~is_equality], _independent(rules[is_equality])
    rng = np.random.default_rng(0)

    found = [np.eye(size)[~equalities.any(axis=0)]]
    held = [np.zeros(len(found[0]), int)]
    for count in range(min(len(inequalities), size - len(equalities) - 1, MOST_HELD) + 1):
        if not (rank := len(equalities) + count):
            continue
        rows, columns = _choices((len(inequalities), count), (size, rank + 1), rng)
        fixed = equalities[:, columns].transpose(1, 0, 2)
        systems = np.hstack([fixed, inequalities[rows[:, :, None], columns[:, None, :]]])
        _, singular, basis = np.linalg.svd(systems)
        directions = np.zeros((len(systems), size))
        np.put_along_axis(directions, columns, basis[:, -1], axis=1)
        found.append(directions[singular[:, -1] > 1e-10 * singular[:, 0]])
        held.append(np.full(len(found[-1]), count))

    directions = np.vstack(found)
    directions[np.abs(directions) < 1e-13] = 0
    leading = directions[np.arange(len(directions)), (directions != 0).argmax(axis=1)]
    directions *= np.sign(leading)[:, None]
    _, first = np.unique(directions.round(11) + 0.0, axis=0, return_index=True)
    return directions[first] * feasible.width, np.concatenate(held)[first]


def _independent(rows: np.ndarray) -> np.ndarray:
    """The rows without those that earlier ones imply."""
    kept = rows[:0]
    for row in rows:
        if np.linalg.matrix_rank(np.vstack([kept, row]), rtol=1e-10) > len(kept):
            kept = np.vstack([kept, row])
    return kept


def _choices(
    rows: tuple[int, int], columns: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Pairs of a subset of rows and a subset of columns, each given as (out of, how many)."""
    shapes = rows, columns
    if math.comb(*rows) * math.comb(*columns) > MOST_SYSTEMS:
        return tuple(rng.random((MOST_SYSTEMS, n)).argsort(axis=1)[:, :k] for n, k in shapes)
    pairs = itertools.product(*(itertools.combinations(range(n), k) for n, k in shapes))
    return tuple(np.array(subsets, int) for subsets in zip(*pairs, strict=True))
