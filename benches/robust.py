"""Model-robust designs. Quality is 1 over the risk, worked out in NumPy on the same region."""

from functools import partial

import numpy as np

from benches import data
from benches.case import Case

NOISE, WORTH, REGION_ROWS, BLOCK = 0.25, 4, 2048, 128


def problem(maker, shape):
    """Candidates, a sample of them as the region, and the kernel's length scale."""
    table = maker(*shape)
    region = table[np.random.default_rng(1).choice(len(table), REGION_ROWS, replace=False)]
    return table, region, 0.8 * np.sqrt(region.var(0).sum())


def jaxdoe(n):
    import jaxdoe as doe

    def run(problem):
        table, region, length = problem
        prior = doe.Prior(np.zeros(table.shape[1] + 1), NOISE / WORTH, NOISE)
        options = {"kernel": doe.RBF(1, length), "noise_variance": NOISE, "region": region}
        return doe.robust(table, n, prior=prior, **options).indices

    return run


def terms_of(rows):
    return np.column_stack([np.ones(len(rows)), rows])


def lifted(rows, length):
    """Two tables whose product is the exponent of the kernel."""
    rows = rows / length
    halves, ones = -0.5 * (rows * rows).sum(1), np.ones(len(rows))
    return np.column_stack([rows, halves, ones]), np.column_stack([rows, ones, halves])


def pulls(rows, region, length):
    """The region's mean of f(u)·k(u, x), in blocks that stay in cache."""
    left, right = lifted(rows, length)[0], lifted(region, length)[1].T.copy()
    loads, found = terms_of(region) / len(region), np.empty((len(rows), rows.shape[1] + 1))
    for start in range(0, len(rows), BLOCK):
        block = left[start : start + BLOCK] @ right
        found[start : start + BLOCK] = np.exp(block, out=block) @ loads
    return found


def numpy_greedy(n):
    """The closed form for every candidate at every step, from moments that are updated."""

    def run(problem):
        table, region, length = problem
        terms, pull = terms_of(table).T.copy(), pulls(table, region, length).T.copy()
        (left, right), size = lifted(table, length), len(terms)
        moments = terms_of(region).T @ terms_of(region) / len(region)
        information, spread = WORTH * np.eye(size), WORTH * NOISE * np.eye(size)
        bias, shared, picks = np.zeros((size, size)), np.zeros_like(terms), []
        dots = partial(np.einsum, "ij,ij->j")
        for _ in range(n):
            inverse = np.linalg.inv(information)
            error = inverse @ spread @ inverse
            tilt = inverse @ ((inverse @ bias).T - moments @ error)
            stacked = np.vstack([inverse, inverse @ moments @ inverse, error, tilt])
            gain, weighted, errors, tilted = np.split(stacked @ terms, 4)
            share = 1 / (1 + dots(gain, terms))
            residual = 1 + NOISE + dots(errors, terms) - 2 * dots(gain, shared)
            aligned = dots(weighted, shared) - dots(gain, pull) + dots(tilted, terms)
            change = share * (share * dots(weighted, terms) * residual + 2 * aligned)
            change[picks] = np.inf
            picks.append(row := change.argmin())
            run, mixed = terms[:, row], np.outer(terms[:, row], shared[:, row])
            information += np.outer(run, run)
            spread += mixed + mixed.T + (1 + NOISE) * np.outer(run, run)
            bias += np.outer(run, pull[:, row])
            shared += np.outer(run, np.exp(left @ right[row]))
        return np.array(picks)

    return run


def quality(problem, picks):
    table, region, length = problem
    runs, wanted = terms_of(table[picks]), terms_of(region)
    left, right = lifted(table[picks], length)
    inverse = np.linalg.inv(runs.T @ runs + WORTH * np.eye(runs.shape[1]))
    spread = runs.T @ (np.exp(left @ right.T) + NOISE * np.eye(len(runs))) @ runs
    spread += WORTH * NOISE * np.eye(len(spread))
    variance = np.mean((wanted @ inverse @ spread @ inverse * wanted).sum(1))
    return 1 / (1 + variance - 2 * np.trace(inverse @ runs.T @ pulls(table[picks], region, length)))


def case(maker, shape, n, target=None):
    return Case(
        f"robust {data.label(maker, shape)} n={n}",
        partial(problem, maker, shape),
        {"jaxdoe": partial(jaxdoe, n), "numpy": partial(numpy_greedy, n)},
        quality,
        {"numpy": target} if target else {},
    )


CASES = [
    case(data.cloud, (100_000, 12), 50, 10),
    case(data.cloud, (1_000_000, 12), 50),
    case(data.cloud, (2048, 12), 25),
    case(data.clusters, (200_000, 5), 30),
    case(data.heavy_tails, (50_000, 20), 100),
]
