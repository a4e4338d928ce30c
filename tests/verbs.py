"""Each verb on a small input with a known answer. Each check returns what its seed decides."""

import jax.numpy as jnp
import numpy as np
import pytest
import truth

import jaxdoe as doe

LINE, GRID = doe.Space({"x1": (-1, 1)}), np.linspace(-1, 1, 201)
CLOUD = truth.cloud(100, 2)
Y = 1 + CLOUD @ [2, -3] + 0.1 * truth.cloud(100, 1, seed=1)[:, 0]
FIRST = np.array([-0.8, -0.4, 0, 0.4, 0.8])
ERROR = {"kernel": doe.RBF(0.64, 0.4 / np.sqrt(2)), "noise_variance": 0.05}
PAPER = {"model": "quadratic", "existing": FIRST, "region": LINE, **ERROR}


def least_squares(runs, y):
    return np.linalg.lstsq(truth.model_matrix(runs), y)[0]


def kennard_stone():
    picks = doe.kennard_stone(CLOUD, 9, scale=False).indices
    assert picks.tolist() == truth.kennard_stone(CLOUD, 9)
    return picks


def train_test_split():
    train, _ = doe.train_test_split(CLOUD, train_size=9, scale=False)
    np.testing.assert_array_equal(train, CLOUD[truth.kennard_stone(CLOUD, 9)])
    return train


def optimal():
    runs = doe.optimal(LINE, 4, model=lambda run: run ** jnp.arange(4)).runs["x1"]
    np.testing.assert_allclose(np.sort(runs), [-1, -(0.2**0.5), 0.2**0.5, 1], atol=1e-4)
    return runs


def approximate():
    shares = doe.approximate(GRID, model="quadratic", criterion="A")
    np.testing.assert_allclose(shares.weights[::100], [0.25, 0.5, 0.25], atol=1e-4)
    return shares.weights


def evaluate():
    value = doe.evaluate([-0.5, 0.5], GRID).criteria["G"]
    assert value == pytest.approx(2.5)
    return value


def risk():
    risks = 2 * doe.risk(GRID, **PAPER)
    np.testing.assert_allclose(risks[:101:50], [0.4479670780, 0.4542541113, 0.45381363], atol=1e-9)
    return risks


def robust():
    design = doe.robust(GRID, 1, replicates=True, **PAPER)
    assert 2 * design.value == pytest.approx(0.4304517887, abs=1e-9)
    return design.runs


def maximise_utility():
    prior = doe.Prior([0, 0], [1, 1], 0.1)
    design = doe.maximise_utility(LINE, 2, prior=prior, start=[-0.5, 0.5], steps=60, draws=16)
    np.testing.assert_allclose(design.runs["x1"], [-1, 1], atol=1e-3)
    assert design.value == pytest.approx(np.log(21), rel=0.05)
    return design.value


def fit():
    predicted = doe.fit(CLOUD, Y).predict(CLOUD)
    np.testing.assert_allclose(predicted, truth.model_matrix(CLOUD) @ least_squares(CLOUD, Y))
    curve = doe.fit(GRID[::5], np.sin(4 * GRID[::5]), estimator="gp").predict(GRID)
    np.testing.assert_allclose(curve, np.sin(4 * GRID), atol=0.03)
    return curve


def transfer():
    mean = doe.transfer(CLOUD, Y).mean
    np.testing.assert_allclose(mean, least_squares(CLOUD, Y), atol=0.02)
    return mean


def study():
    """The noise has a deviation of 0.1, and 60 runs leave little other error."""
    medians = doe.study(CLOUD, Y, sizes=[5, 60], designs="random", draws=300).table["median"]
    assert medians[0] > medians[1] == pytest.approx(0.1, rel=0.3)
    return medians


def sequential_study():
    options = {"candidates": GRID, "steps": 2, "strategies": "conditioned", "draws": 100}
    result = doe.sequential_study(lambda x: 0 * x, **options, **PAPER)
    picks, noise = result.campaign("conditioned", 7)
    square = (np.polynomial.Polynomial.fit([*FIRST, *GRID[picks]], noise, 2).convert() ** 2).integ()
    assert result.iqe["conditioned"][2, 7] == pytest.approx((square(1) - square(-1)) / 2)
    return result.iqe["conditioned"]


CHECKS = [
    kennard_stone,
    train_test_split,
    optimal,
    approximate,
    evaluate,
    risk,
    robust,
    maximise_utility,
    fit,
    transfer,
    study,
    sequential_study,
]
