"""Space-filling designs. Quality is 1 / the MaxPro measure, or 1 / the energy distance.

R's MaxPro is not run. It took 0.19, 3.4 and 53 s where SciPy took 0.06, 0.52 and 0.9 s, so the
targets of 10, 20 and 30 times its speed are restated against SciPy, and are estimates.

`python -m benches.space_filling` shows what the designs are worth to a model.
"""

import sys
import warnings
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist, pdist

from benches import data
from benches.case import Case
from benches.timing import outcome, print_header, print_row

BOREHOLE = {
    "radius": (0.05, 0.15),
    "influence": (100, 50_000),
    "upper_transmissivity": (63_070, 115_600),
    "upper_head": (990, 1110),
    "lower_transmissivity": (63.1, 116),
    "lower_head": (700, 820),
    "length": (1120, 1680),
    "conductivity": (9855, 12_045),
}


def our_cube(n, seed=0):
    from jaxdoe import Space, space_filling

    def run(factors):
        cube = Space({f"x{k}": (0, 1) for k in range(factors)})
        return space_filling(cube, n, seed=seed).runs.to_numpy()

    return run


def scipy_cube(n, seed=0):
    from scipy.stats.qmc import LatinHypercube

    return lambda factors: LatinHypercube(factors, optimization="random-cd", rng=seed).random(n)


def maxpro(runs):
    gaps = np.column_stack([pdist(column[:, None]) for column in runs.T])
    return np.mean(1 / (gaps**2).prod(1)) ** (1 / runs.shape[1])


def cube_case(n, factors, ratio):
    return Case(
        f"space-filling maxpro {n}x{factors}",
        lambda: factors,
        {"jaxdoe": partial(our_cube, n), "scipy": partial(scipy_cube, n)},
        lambda _, runs: 1 / maxpro(runs),
        {"scipy": ratio},
    )


def our_rows(n, seed=0):
    from jaxdoe import space_filling

    return lambda table: space_filling(table, n, seed=seed).indices


def twinning(n):
    from twinning import twin

    return lambda table: twin(table, len(table) // n, u1=0)


def mean_distance(left, right):
    parts = np.array_split(left, 1 + len(left) // 100)
    return sum(cdist(part, right).sum() for part in parts) / (len(left) * len(right))


def energy_case(maker, rows, factors, n, ratio):
    own = []

    def standardised():
        table = maker(rows, factors)
        return (table - table.mean(0)) / table.std(0)

    def quality(table, picks):
        # The energy distance is a small difference, so even the table's own term must be exact.
        own[:] = own or [mean_distance(table, table)]
        runs = table[picks]
        return 1 / (2 * mean_distance(runs, table) - mean_distance(runs, runs) - own[0])

    return Case(
        f"space-filling energy {maker.__name__} {rows}x{factors} n={n}",
        standardised,
        {"jaxdoe": partial(our_rows, n), "twinning": partial(twinning, n)},
        quality,
        {"twinning": ratio} if ratio else {},
    )


CASES = [
    cube_case(30, 3, 3.2),
    cube_case(100, 8, 3.1),
    cube_case(300, 10, 0.51),
    energy_case(data.cloud, 100_000, 12, 500, 5),
    energy_case(data.heavy_tails, 50_000, 30, 500, 5),
    energy_case(data.clusters, 50_000, 12, 500, None),
]


def borehole(cube):
    """The flow of water through a borehole, with its eight inputs coded to [0, 1]."""
    low, high = np.transpose(list(BOREHOLE.values()))
    radius, influence, upper, top, lower, bottom, length, conductivity = (
        low + (high - low) * cube
    ).T
    log = np.log(influence / radius)
    resistance = 1 + 2 * length * upper / (log * radius**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (top - bottom) / (log * resistance)


def surrogate_error(tool, seed):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel

    runs, test = tool(100, seed)(8), np.random.default_rng(0).random((10_000, 8))
    kernel = ConstantKernel() * RBF(np.ones(8), (0.1, 1e3))
    model = GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True).fit(runs, borehole(runs))
    return np.sqrt(np.mean((model.predict(test) - borehole(test)) ** 2))


def embeddings(seed, rows=30_000, factors=384, classes=40):
    """A pool in which 0.5% of the rows are junk, its labels, and clean rows with theirs."""
    random = np.random.default_rng(seed)
    centres = 0.2 * random.standard_normal((classes, factors))
    labels = random.choice(classes, rows + 5000, p=random.dirichlet(np.full(classes, 5)))
    table = (centres[labels] + random.standard_normal((len(labels), factors))).astype(np.float32)
    junk = random.choice(rows, rows // 200, replace=False)
    table[junk] = 3 * random.standard_normal((len(junk), factors))
    return table[:rows], labels[:rows], table[rows:], labels[rows:]


def k_means(n, seed):
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.metrics import pairwise_distances_argmin

    def run(table):
        centres = MiniBatchKMeans(n, random_state=seed).fit(table).cluster_centers_
        return pairwise_distances_argmin(centres, table)

    return run


def accuracy(tool, seed):
    from sklearn.linear_model import LogisticRegression

    pool, labels, test, answers = embeddings(seed)
    picks = tool(500, seed)(pool)
    return LogisticRegression(max_iter=1000).fit(pool[picks], labels[picks]).score(test, answers)


def main():
    warnings.filterwarnings("ignore", module="sklearn")
    print_header("Mean over seeds", "jaxdoe", "Peer", "Target")
    errors = [np.mean([surrogate_error(t, k) for k in range(20)]) for t in (our_cube, scipy_cube)]
    scores = [np.mean([accuracy(tool, seed) for seed in range(5)]) for tool in (our_rows, k_means)]
    results = {
        "Borehole RMSE from 100 runs, beside SciPy": (errors, errors[0] < errors[1]),
        "Accuracy from 500 picks, beside k-means": (scores, scores[0] >= scores[1]),
    }
    for name, (figures, met) in results.items():
        print_row(name, *(f"{figure:.3f}" for figure in figures), outcome(met))
    return 0 if all(met for _, met in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
