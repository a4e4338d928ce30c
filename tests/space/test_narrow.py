"""A design in a narrow space is as good as exchange on a grid inside it."""

import itertools

import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe
from jaxdoe import Space

PARTS, CUBE = dict.fromkeys("ABCD", (0, 1)), dict.fromkeys("ABC", (0, 1))
RECIPE = ["A <= 0.274*B", "C <= 0.03*(B + D)", "D <= 0.25*B"]


def recipes():
    ratios = np.linspace(0, 1, 11)
    a, c, d = np.array(list(itertools.product(0.274 * ratios, 0.03 * ratios, 0.25 * ratios))).T
    parts = np.c_[a, np.ones_like(a), c * (1 + d), d]
    return parts / parts.sum(axis=1, keepdims=True)


def slab():
    shares = np.linspace(0, 1, 101)
    a, b, total = np.array(list(itertools.product(shares, shares, [1.5, 1.515, 1.53]))).T
    return np.c_[a, b, (total - a - b) / 2][total - a - b > -1e-12]


def log_d(runs):
    x = np.c_[np.ones(len(runs)), runs[["A", "B", "C"]]]
    i, j = np.triu_indices(4)
    return 2 * np.log(np.linalg.svd(x[:, i] * x[:, j], compute_uv=False)).mean()


@pytest.mark.parametrize(
    ("space", "grid", "n"),
    [
        (Space(PARTS, mixture=list(PARTS), constraints=RECIPE), recipes, 14),
        (Space(PARTS, mixture=list(PARTS), constraints=RECIPE), recipes, 12),
        (Space(CUBE, constraints=["1.5 <= A + B + 2*C <= 1.53"]), slab, 14),
    ],
)
def test_no_seed_is_worse_than_a_grid(space, grid, n):
    table = pd.DataFrame(grid()[:, :3], columns=list("ABC"))
    rival = log_d(doe.optimal(table, n, model="quadratic", replicates=True, effort=3).runs)
    found = [log_d(doe.optimal(space, n, model="quadratic", seed=seed).runs) for seed in range(4)]
    assert min(found) >= rival
