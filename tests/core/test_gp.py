"""The maths of the "gp" estimator, against dense NumPy formulas."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_t

from jaxdoe.core.covariance import Runs
from jaxdoe.core.gp.features import summarise
from jaxdoe.core.gp.inference import Ensemble, PlacedRuns, condition, score
from jaxdoe.core.gp.kernel import Components, SumKernel
from jaxdoe.core.gp.selection import Uncertainty, greedy_runs
from jaxdoe.core.risk import Nodes, ProcessRisk
from jaxdoe.runtime.compiling import compiled

pytestmark = pytest.mark.usefixtures("float64")

random = np.random.default_rng(0)
SOURCE = Components(*(random.uniform(0.5, 1, size) for size in (2, 2, 0, 0, 1, 2)))
KERNEL = SumKernel(Components(*(random.uniform(0.2, 1, k) for k in (3, 2, 2, 2, 2, 2))), SOURCE)
# Columns: surface, 2 noise parts, 3 linear, 2 gains, 2 coordinates; the source's 6; an echo of 2.
PLACES = random.normal(size=(40, 18))
PLACES[:, 1:3] = PLACES[:, 1:3] ** 2 + 0.1
PLACES[:, 16:] *= 0.02
Y = random.normal(size=40)


def matern(r):
    return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)


def smooth(weights, a, b):
    r = cdist(a, b, w=weights.precision)
    return weights.smooth[0] * matern(r) + weights.smooth[1] * np.exp(-(r**2) / 2)


def dense(a, b, w=KERNEL.weights):
    own = smooth(SOURCE, a[:, 14:16], b[:, 14:16])
    unknown = own + a[:, 12:14] * SOURCE.linear @ b[:, 12:14].T - a[:, 16:] @ b[:, 16:].T
    local = matern(cdist(a[:, 8:10], b[:, 8:10]) / 2**0.5) * (a[:, 6:8] * w.local @ b[:, 6:8].T)
    plain = a[:, 3:6] * w.linear @ b[:, 3:6].T + smooth(w, a[:, 8:10], b[:, 8:10])
    return plain + local + w.inherited[0] * own + w.inherited[1] * unknown


def noisy(a, w=KERNEL.weights):
    return dense(a, a, w) + np.diag(a[:, 1:3] @ w.noise)


def first(count):
    """So many real runs, followed by padding that holds rubbish."""
    return PlacedRuns(PLACES[:16], Y[:16], 1.0 * (np.arange(16) < count))


def given(count, draws=(KERNEL.weights,), probabilities=(1.0,)):
    stacked = jax.tree.map(lambda *fields: np.array(fields), *draws)
    shares = np.full(len(draws), 0.5)
    ensemble = Ensemble(stacked, np.array(probabilities), shares, KERNEL, np.ones(1), 9.0)
    return jax.jit(condition)(ensemble, first(count))


def test_the_score_is_a_t_likelihood_with_its_slope_and_average_information():
    count, strength = 12, 4.0
    runs, logs = PLACES[:count], np.log(np.concatenate(KERNEL.weights))

    def matrix(logs):
        return noisy(runs, KERNEL.weights.like(np.exp(logs)))

    def loss(logs):
        # The offset takes one degree of freedom.
        shape = matrix(logs) * strength / (strength - 1)
        return -multivariate_t(shape=shape, df=strength - 1).logpdf(Y[:count])

    found = jax.jit(score)(KERNEL, first(count), Y[:16] * first(count).real, strength)
    steps = 1e-5 * np.eye(len(logs))
    slope = [(loss(logs + step) - loss(logs - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(found.slope, slope, atol=1e-6)

    alpha = np.linalg.solve(matrix(logs), Y[:count])
    moves = np.array([(matrix(logs + s) - matrix(logs - s)) @ alpha / 2e-5 for s in steps])
    squares, along = alpha @ Y[:count] + strength, moves @ alpha
    curvature = moves @ np.linalg.solve(matrix(logs), moves.T) - np.outer(along, along) / squares
    curvature *= (count - 1 + strength) / squares / 2
    np.testing.assert_allclose(found.directions.T @ found.directions, curvature, atol=1e-6)


def test_predictions_average_the_draws_and_ignore_padding():
    other = KERNEL.weights._replace(precision=np.array([3.0, 0.1]), noise=np.array([0.1, 2.0]))
    posterior = given(12, (KERNEL.weights, other), (0.75, 0.25))
    runs, new = PLACES[:12], PLACES[20:]
    residuals = Y[:12] - 0.5 * runs[:, 0]
    a, b = (
        dense(new, runs, w) @ np.linalg.solve(noisy(runs, w), residuals - residuals.mean())
        for w in (KERNEL.weights, other)
    )
    left = dense(new, new) - dense(new, runs) @ np.linalg.solve(noisy(runs), dense(runs, new))
    mean, variance = jax.jit(lambda p: (p.mean(new), p.variance(new)))(posterior)
    np.testing.assert_allclose(mean, residuals.mean() + 0.5 * new[:, 0] + 0.75 * a + 0.25 * b, 1e-6)
    np.testing.assert_allclose(variance, left.diagonal() + 0.75 * 0.25 * (a - b) ** 2, 1e-6)


def test_greedy_runs_are_those_of_brute_force_and_their_risk_that_of_the_exact_formulas():
    sites, nodes, weights = PLACES[16:30], PLACES[30:], np.arange(1, 11) / 55
    stock = np.array([0, 2] + [1] * 12)

    def risk(chosen):
        runs = np.concatenate([PLACES[:3], sites[chosen]])
        known = dense(nodes, runs) @ np.linalg.solve(noisy(runs), dense(runs, nodes))
        return weights @ (dense(nodes, nodes) - known).diagonal()

    chosen = []
    for _ in range(6):
        allowed = [k for k in range(14) if chosen.count(k) < stock[k]]
        chosen.append(min(allowed, key=lambda k: risk([*chosen, k])))
    known = Uncertainty.of(KERNEL, given(3).runs, nodes, weights)
    design, (risks,) = jax.jit(greedy_runs, static_argnums=3)([(known, sites)], stock, 6, 8)
    np.testing.assert_allclose(known.risks_after(sites), [risk([k]) for k in range(14)], 1e-6)
    assert design[:6].tolist() == chosen
    np.testing.assert_allclose(risks[:7], [risk(chosen[:k]) for k in range(7)], 1e-6)

    @jax.jit
    def exact(past, new):
        runs = Runs(past, jnp.ones(3), jnp.zeros((3, 0)), KERNEL.noise(past))
        whole = ProcessRisk.of(KERNEL, Nodes(nodes, jnp.zeros((10, 0)), weights), runs)
        return whole(whole.sites(new, jnp.zeros((6, 0)), KERNEL.noise(new)))

    assert exact(PLACES[:3], sites[chosen]) == pytest.approx(risk(chosen))


def test_a_source_whose_rows_are_all_anchors_is_summarised_exactly():
    places, y = np.abs(PLACES[:16, 10:16]), Y[:16]
    runs, new = places[:12], PLACES[20:, 10:16]

    def k(a, b):
        return a[:, 2:4] * SOURCE.linear @ b[:, 2:4].T + smooth(SOURCE, a[:, 4:], b[:, 4:])

    summary = jax.jit(summarise, static_argnums=(4, 5))
    coefficients, hearing = summary(SumKernel(SOURCE), places, y, first(12).real, 16, 16)
    solved = np.linalg.solve(k(runs, runs) + np.diag(runs[:, 1] * SOURCE.noise), k(runs, new))
    np.testing.assert_allclose(k(new, runs) @ coefficients[:12], y[:12] @ solved, atol=1e-6)
    echo = k(new, runs) @ hearing[:12]
    np.testing.assert_allclose(echo @ echo.T, k(new, runs) @ solved, atol=1e-5)


@pytest.mark.usefixtures("optimised")
def test_predictions_are_right_past_row_16384():
    new, runs = np.tile(PLACES[20:], (900, 1)), PLACES[:12]
    mean, variance = compiled(lambda p, x: (p.mean(x), p.variance(x)))(given(12), new)
    residuals = Y[:12] - 0.5 * runs[:, 0]
    solved = np.linalg.solve(noisy(runs), dense(runs, new[:20]))
    right = residuals.mean() + 0.5 * new[:20, 0] + (residuals - residuals.mean()) @ solved
    left = (dense(new[:20], new[:20]) - dense(new[:20], runs) @ solved).diagonal()
    np.testing.assert_allclose(mean, np.tile(right, 900), 1e-6)
    np.testing.assert_allclose(variance, np.tile(left, 900), 1e-6)
