"""The "gp" estimator on simulated responses. Most tests share shapes, and so programs."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import stdtrit

from jaxdoe.data.factors import Factors
from jaxdoe.surrogate.surface import forest_of, learn_surface, process_prior

pytestmark = pytest.mark.usefixtures("float64")

FACTORS = Factors(("a", "b", "kind"), {2: ("p", "q", "r")}, np.zeros(3), np.ones(3))


def sample(count, seed):
    random = np.random.default_rng(seed)
    return np.column_stack([random.uniform(-1, 1, (count, 2)), random.integers(3, size=count)])


def truth(rows):
    a, b, kind = rows.T
    return np.sin(4 * a) * b + np.cos(3 * b) + 0.7 * (kind == 1)


def noise(count, seed):
    return 0.1 * np.random.default_rng(seed).normal(size=count)


TEST, RUNS = sample(200, 1), sample(25, 2)
predict = jax.jit(lambda fit, rows: (fit.mean(rows), fit.variance(rows) + fit.noise(rows)))


def rmse(fit, right, rows=TEST):
    return np.sqrt(np.mean((np.asarray(predict(fit, rows)[0]) - right) ** 2))


@pytest.fixture(scope="module")
def surface():
    rows = sample(128, 0)
    return learn_surface(rows, truth(rows) + noise(128, 0), FACTORS)


@pytest.fixture
def prior(surface):
    return process_prior(FACTORS, TEST, (surface, FACTORS))


def test_the_forest_predicts_as_scikit_learn_does():
    from sklearn.ensemble import ExtraTreesRegressor

    rows = sample(300, 0)
    model = ExtraTreesRegressor(5, max_depth=16, random_state=0).fit(rows, truth(rows))
    forest = forest_of([tree.tree_ for tree in model.estimators_])
    np.testing.assert_allclose(forest(TEST), model.predict(TEST), atol=1e-12)


def test_a_source_halves_the_error_and_the_fit_says_what_changed(prior):
    y, right = 3 + 1.5 * truth(RUNS) + noise(25, 2), 3 + 1.5 * truth(TEST)
    fit = prior.fit(RUNS, y)
    assert rmse(fit, right) < 0.5 * rmse(process_prior(FACTORS, TEST).fit(RUNS, y), right)
    changes = fit.changes(TEST)
    assert changes.offset == pytest.approx(3 + 0.5 * truth(TEST).mean(), abs=0.1)
    assert 1.3 < changes.scale < 2
    assert changes.trust > 0.9


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_an_unrelated_source_costs_little(prior, unit):
    y, right = unit * (RUNS[:, 0] + noise(25, 2)), unit * TEST[:, 0]
    fit = prior.fit(RUNS, y)
    assert rmse(fit, right) < 1.3 * rmse(process_prior(FACTORS, TEST).fit(RUNS, y), right)
    assert fit.changes(TEST).trust < 0.5


def test_one_wild_response_does_little_harm(prior):
    y = truth(RUNS) + noise(25, 2)
    wild = y + 20 * (np.arange(25) == 7)
    assert rmse(prior.fit(RUNS, wild), truth(TEST)) < 1.5 * rmse(prior.fit(RUNS, y), truth(TEST))


def test_intervals_cover(prior):
    covered = []
    for seed in range(20):
        slopes, rows = 3 * noise(3, seed), sample(20, 10 + seed)
        fit = prior.fit(rows, truth(rows) + rows @ slopes + 2 * noise(20, 30 + seed))
        mean, variance = predict(fit, TEST)
        errors = truth(TEST) + TEST @ slopes + 2 * noise(200, 50 + seed) - mean
        covered.append(np.mean(errors**2 < stdtrit(fit.freedom, 0.975) ** 2 * variance))
    assert 0.91 < np.mean(covered) < 0.99


def test_units_do_not_matter(prior):
    def moved(rows):
        return rows * [1e-9, -1e3, 1] * [1, -1, 1] + [0, 1e7, 0]

    rows, y = sample(128, 0), truth(RUNS) + noise(25, 2)
    source = learn_surface(moved(rows), 1e-6 * (truth(rows) + noise(128, 0)) + 1, FACTORS)
    fit = process_prior(FACTORS, moved(TEST), (source, FACTORS)).fit(moved(RUNS), 1e-6 * y + 1)
    (mean, variance), right = predict(fit, moved(TEST)), predict(prior.fit(RUNS, y), TEST)
    np.testing.assert_allclose(1e6 * (mean - 1), right[0], atol=1e-5)
    np.testing.assert_allclose(1e12 * variance, right[1], rtol=1e-4)


def test_factors_and_levels_go_by_name_and_new_ones_are_learnt(surface):
    factors = replace(FACTORS, names=("kind", "c", "b", "a"), levels={0: ("s", "r", "q", "p")})

    def drawn(count, seed):
        old, random = sample(count, seed), np.random.default_rng(99 + seed)
        c, novel = random.uniform(-1, 1, count), random.random(count) < 0.25
        old[novel, 2] = 3
        rows = np.column_stack([3 - old[:, 2], c, old[:, 1], old[:, 0]])
        return rows, truth(old) + c - 2 * novel

    (rows, y), (test, right) = drawn(25, 2), drawn(200, 1)
    fit = process_prior(factors, test, (surface, FACTORS)).fit(rows, y + noise(25, 2))
    assert rmse(fit, right, test) < 0.25
    with pytest.raises(ValueError, match="'b' is missing"):
        process_prior(replace(FACTORS, names=("a", "c", "kind")), TEST, (surface, FACTORS))


def test_few_runs_and_constant_responses(prior):
    assert rmse(prior.fit(RUNS[:0], np.zeros(0)), truth(TEST)) < 0.5 * truth(TEST).std()
    assert rmse(prior.fit(RUNS[:1], truth(RUNS[:1]) + 50), truth(TEST) + 50) < 0.5
    for count, spread in (1, np.inf), (5, 0):
        rows = RUNS[:count]
        mean, variance = predict(process_prior(FACTORS, rows).fit(rows, np.full(count, 0.1)), TEST)
        np.testing.assert_allclose(mean, 0.1)
        np.testing.assert_array_equal(variance, spread)
    with pytest.raises(ValueError, match="never varies"):
        learn_surface(RUNS, np.ones(25), FACTORS)


def test_spectra_and_an_extra_regressor():
    random, channels = np.random.default_rng(0), np.linspace(0, 1, 150)
    peaks = np.exp(-(((channels - random.random((6, 1))) / 0.1) ** 2))
    amounts = random.normal(size=(225, 6)) * [10, 3, 1, 1, 0.3, 0.3]
    block = random.integers(2, size=225)
    rows = np.column_stack([amounts @ peaks + 1e-4 * random.normal(size=(225, 150)), block])
    y = amounts[:, 4] + block
    factors = Factors(tuple(map(str, range(150))), {}, np.zeros(150), np.ones(150))
    fit = process_prior(factors, rows[:25]).fit(rows[:25], y[:25])
    assert rmse(fit, y[25:], rows[25:]) < 0.03
