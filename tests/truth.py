"""Slow, plain NumPy answers to check the package against."""

from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.spatial.distance import cdist

TIE = 1e-12


def grid(levels, factors):
    return np.indices((levels,) * factors).reshape(factors, -1).T * (2 / (levels - 1)) - 1


def cloud(rows, factors, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, factors))


def first_best(values):
    return int(np.argmax(values >= values.max() * (1 - TIE)))


def kennard_stone(points, n, existing=None, start=None):
    """Every distance by subtraction, in float64. `start` saves looking for the farthest pair."""

    def distances(point):
        return ((points - point) ** 2).sum(1)

    picks = []
    if existing is None:
        reach = None if start is not None else np.array([distances(p).max() for p in points])
        picks = [start if reach is None else first_best(reach)]
        existing = points[picks]
    nearest = np.min([distances(point) for point in existing], axis=0)
    while len(picks) < n:
        nearest[picks] = -1
        picks.append(first_best(nearest))
        nearest = np.minimum(nearest, distances(points[picks[-1]]))
    return picks


def energy(runs, table):
    return 2 * cdist(runs, table).mean() - cdist(runs, runs).mean() - cdist(table, table).mean()


def model_matrix(runs, model="linear"):
    runs = np.asarray(runs, float).reshape(len(runs), -1)
    columns = [np.ones(len(runs)), *runs.T]
    if model != "linear":
        columns += [a * b for a, b in combinations(runs.T, 2)]
    if model == "quadratic":
        columns += list(runs.T**2)
    return np.column_stack(columns)


def coded(runs, candidates):
    low, high = np.min(candidates, axis=0), np.max(candidates, axis=0)
    return (2 * np.asarray(runs) - low - high) / (high - low)


def losses(criterion, information, region, own=None):
    """Values to minimise for a stack of matrices, inf if singular; of the first `own` terms."""
    information = np.asarray(information)
    spectrum = np.linalg.eigvalsh(information)
    regular = spectrum[..., 0] > 1e-10 * spectrum[..., -1]
    safe = np.where(regular[..., None, None], information, np.eye(information.shape[-1]))
    inverse = np.linalg.inv(safe)[..., :own, :own]
    if criterion == "D":
        loss = np.linalg.det(inverse)
    elif criterion == "A":
        loss = np.trace(inverse, axis1=-2, axis2=-1)
    elif criterion == "E":
        loss = np.linalg.eigvalsh(inverse)[..., -1]
    else:
        variances = ((region @ inverse) * region).sum(-1)
        loss = variances.max(-1) if criterion == "G" else variances.mean(-1)
    return np.where(regular, loss, np.inf)


def gram(terms):
    return np.swapaxes(terms, -1, -2) @ terms


def best_loss(criterion, terms, n, base=0, replicates=False, region=None):
    """The optimum over every design."""
    choose = combinations_with_replacement if replicates else combinations
    designs = np.array(list(choose(range(len(terms)), n)))
    return losses(criterion, base + gram(terms[designs]), terms if region is None else region).min()


def best_swap(criterion, terms, design, base=0, replicates=False):
    """The least loss one swap away, over the design's own loss."""
    information = base + gram(terms[design])
    others = terms if replicates else np.delete(terms, design, axis=0)
    added = information + others[:, :, None] * others[:, None, :]
    after = min(losses(criterion, added - np.outer(g, g), terms).min() for g in terms[design])
    return after / losses(criterion, information, terms)
