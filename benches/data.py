"""Seeded candidate tables."""

import numpy as np


def cloud(rows, factors):
    return np.random.default_rng(0).standard_normal((rows, factors))


def box(rows, factors):
    return np.random.default_rng(0).uniform(-1, 1, (rows, factors))


def clusters(rows, factors):
    random = np.random.default_rng(0)
    centres = 10 * random.standard_normal((20, factors))
    return centres[random.integers(20, size=rows)] + random.standard_normal((rows, factors))


def heavy_tails(rows, factors):
    return np.random.default_rng(0).standard_t(3, (rows, factors))


def sorted_cloud(rows, factors):
    table = cloud(rows, factors)
    return table[np.argsort(table[:, 0])]


def duplicates(rows, factors):
    """Each row occurs about 20 times."""
    return cloud(rows // 20, factors)[np.random.default_rng(1).integers(rows // 20, size=rows)]


def ratings(rows, factors):
    """Whole numbers from 1 to 5, so that distances tie."""
    return np.random.default_rng(0).integers(1, 6, (rows, factors)).astype(float)


def sphere(rows, factors):
    """All rows are equally far out, which is the worst case for the farthest pair."""
    table = cloud(rows, factors)
    return table / np.linalg.norm(table, axis=1, keepdims=True)


def grid(levels, factors):
    return np.indices((levels,) * factors).reshape(factors, -1).T * (2 / (levels - 1)) - 1


def spectra(rows, channels):
    """Twelve overlapping bands in random amounts, on a shifting baseline, with a little noise."""
    random = np.random.default_rng(0)
    gaps = np.linspace(0, 1, channels) - random.random((12, 1))
    bands = np.exp(-0.5 * (gaps / random.uniform(0.02, 0.15, (12, 1))) ** 2)
    baseline = 0.3 * random.standard_normal((rows, 1))
    noise = 0.01 * random.standard_normal((rows, channels))
    return random.gamma(2, size=(rows, 12)) @ bands + baseline + noise


def label(maker, shape):
    return f"{maker.__name__} {shape[0]}{'^' if maker is grid else 'x'}{shape[1]}"
