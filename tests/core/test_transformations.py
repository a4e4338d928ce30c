"""The public core under a user's own jit, vmap and grad."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import truth
from jax.test_util import check_grads

from jaxdoe import core
from jaxdoe.core.newton import _curvature

TARGETS = truth.cloud(3, 3, 5)


def criterion(name, dtype=float):
    kinds = {"A": core.Trace, "E": core.Eigenvalue, "G": core.Maximum}
    return core.Determinant() if name == "D" else kinds[name](TARGETS.astype(dtype))


def terms(runs):
    return jnp.column_stack([jnp.ones(len(runs), runs.dtype), runs])


@pytest.mark.parametrize("name", "DAEG")
@pytest.mark.parametrize("coincident", [False, True])
def test_gradients_in_the_runs_match_finite_differences(name, coincident, float64):
    runs = truth.cloud(6, 2)
    runs[1] = runs[0] if coincident else runs[1]
    loss = jax.jit(lambda runs: criterion(name)(core.information(terms(runs))))
    assert np.isfinite(jax.grad(loss)(runs)).all()
    check_grads(loss, (runs,), order=1, atol=1e-6, rtol=1e-6, eps=1e-5)


def test_e_has_a_finite_gradient_at_a_repeated_eigenvalue(float64):
    loss = jax.grad(lambda runs: core.Eigenvalue(np.eye(3))(core.information(terms(runs))))
    assert np.isfinite(loss(truth.grid(2, 2))).all()


@pytest.mark.parametrize("name", "DAEG")
def test_newtons_curvature_is_the_derivative_of_the_gradient(name, float64):
    rows, eye = truth.cloud(5, 3), jnp.eye(3)
    unit = criterion(name).unit(eye)
    slope = jax.jit(
        jax.grad(lambda w: unit.relaxed(core.factor_of(eye + core.information(rows, w)), 0.3))
    )
    expected = [(slope(step) - slope(-step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(
        _curvature(unit, rows, unit.slope(eye, 0.3), 0.3), expected, atol=1e-6
    )


@pytest.mark.parametrize("utility", [core.information_gain, core.quadratic_loss])
def test_expected_utility_is_differentiable_at_coincident_runs(utility, float64):
    experiment = core.Experiment(
        lambda run, p: p[0] * jnp.exp(-p[1] * run[0]), jnp.ones(2), 0.2 * jnp.eye(2), 0.1
    )
    mean = jax.jit(
        lambda runs: core.utilities(jax.random.key(0), runs, experiment, utility, 8).mean()
    )
    check_grads(mean, (np.array([[0.5], [0.5], [2]]),), 1, ["rev"], atol=1e-6, rtol=1e-6, eps=1e-5)


def test_the_gradient_with_a_count_response_is_unbiased(float64):
    # E[y] = exp(θx) for a θ that is all but known, so its slope is θ·exp(θx).
    experiment = core.Experiment(
        lambda run, p: p @ run, jnp.ones(1), 1e-9 * jnp.eye(1), response=core.RESPONSES["poisson"]
    )

    def mean(runs):
        key = jax.random.key(0)
        return core.utilities(key, runs, experiment, lambda d, p, y, _: y.sum(), 40_000).mean()

    assert jax.jit(jax.grad(mean))(jnp.ones((1, 1))) == pytest.approx(np.e, rel=0.03)


def test_many_exact_designs_at_once_in_float32():
    tables = np.stack([truth.model_matrix(truth.cloud(12, 2, s)) for s in range(5)]).astype("f4")
    search = jax.vmap(lambda key, table: core.exact_design(key, core.Determinant(), table, 4))
    rows, losses = jax.jit(search)(jax.random.split(jax.random.key(0), 5), tables)
    assert losses.dtype == "float32"
    for table, chosen, loss in zip(tables.astype(float), np.asarray(rows), losses, strict=True):
        best = truth.best_loss("D", table, 4)
        assert truth.losses("D", truth.gram(table[chosen]), table) == pytest.approx(best)
        assert np.exp(loss) == pytest.approx(best, rel=1e-4)


def test_failure_is_a_value():
    flat = jnp.ones((9, 2))
    assert core.exact_design(jax.random.key(0), core.Determinant(), flat, 3)[1] == np.inf
    assert np.isnan(core.Determinant()(-jnp.eye(2)))


@pytest.mark.parametrize("capped", [False, True])
def test_many_relaxations_at_once_in_float32(capped):
    tables = np.stack([truth.model_matrix(truth.cloud(40, 2, s)) for s in range(3)]).astype("f4")
    caps = jnp.full(40, 0.1) if capped else None

    def solve(table):
        weights = core.relax(criterion("A", "f4"), table, optax.adam(0.2, 0.7, 0.9), 500, caps=caps)
        return weights, core.efficiency_bound(criterion("A", "f4"), table, weights)

    weights, bounds = jax.jit(jax.vmap(solve))(tables)
    assert weights.dtype == bounds.dtype == "float32"
    np.testing.assert_allclose(weights.sum(1), 1, atol=1e-5)
    assert 0.099 < weights.max() <= 0.1001 if capped else bounds.min() > 0.99


def test_kennard_stone_under_vmap():
    tables = np.stack([truth.cloud(50, 3, seed) for seed in range(4)]).astype("f4")
    orders = jax.jit(jax.vmap(lambda table: core.kennard_stone_order(table, 9)[:9]))(tables)
    assert orders.tolist() == [truth.kennard_stone(table.astype(float), 9) for table in tables]


def test_descent_stops_at_the_nearest_point_of_a_slanted_wall(float64):
    region = core.Polytope(np.zeros(2), np.ones(2), np.array([[1, 0.25]]), -np.inf, 0.5)

    def loss(runs, _):
        return ((runs - np.array([0.8, 0.6])) ** 2).sum()

    rates = jnp.geomspace(0.05, 1e-6, 400)
    ended = core.descend(loss, jnp.zeros((1, 2)), region, optax.adam(1.0, 0.7, 0.9), rates).runs
    np.testing.assert_allclose(
        ended[0], [0.8, 0.6] - 0.45 / 1.0625 * np.array([1, 0.25]), atol=1e-4
    )


def test_criteria_with_the_same_fields_never_share_a_compiled_program():
    trace, eigenvalue, maximum = (jax.tree.structure(criterion(name)) for name in "AEG")
    assert trace != eigenvalue != maximum != trace
