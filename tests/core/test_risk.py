import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sampling

from jaxdoe import core

pytestmark = pytest.mark.usefixtures("float64")
REGION, MADE, NEW = (np.random.default_rng(n).standard_normal((n, 2)) for n in (16, 5, 2))


def risk_of(kind, kernel):
    region = core.Nodes(REGION, sampling.linear_terms(REGION), np.full(16, 1 / 16))
    past = core.Runs(MADE, np.ones(5), sampling.linear_terms(MADE), np.full(5, 0.1))
    return kind.of(kernel, region, past)


def sites(risk, rows):
    terms = jnp.column_stack([jnp.ones(len(rows)), rows])
    return risk.sites(rows, terms, jnp.full(len(rows), 0.1))


@pytest.mark.parametrize(
    ("kind", "family"), [(core.LinearRisk, core.Matern32), (core.ProcessRisk, core.Matern52)]
)
def test_the_gradient_matches_differences_even_where_runs_coincide(kind, family):
    @jax.jit
    @jax.value_and_grad
    def value(rows):
        risk = risk_of(kind, family(1.0, jnp.array([1.0, 2.0])))
        return risk(sites(risk, rows))

    for rows in NEW, MADE[[0, 0]]:
        step = 1e-6 * NEW[::-1]
        expected = float(value(rows + step)[0] - value(rows - step)[0]) / 2
        assert float(np.sum(value(rows)[1] * step)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("kind", "name"), [(core.LinearRisk, "linear"), (core.ProcessRisk, "gp")])
def test_risks_are_right_beyond_site_16384(kind, name, optimised):
    def after(table):
        risk = risk_of(kind, core.RBF(1.0, 1.0))
        runs, every = sites(risk, NEW), sites(risk, table)
        return risk.after(runs, risk.links(runs, runs), jnp.ones(2), every, risk.links(runs, every))

    table = np.random.default_rng(0).standard_normal((20_000, 2))
    found = jax.jit(after)(table)
    for row in 0, 16_384, 19_999:
        runs = np.vstack([MADE, NEW, table[row]])
        expected = sampling.exact_risk(runs, REGION, sampling.rbf(1, 1), 0.1, estimator=name)
        assert float(found[row]) == pytest.approx(expected, rel=1e-7)


def test_a_kernel_is_right_beyond_column_16384(optimised):
    table = np.random.default_rng(0).standard_normal((40_000, 2))
    found = jax.jit(lambda left, right: core.RBF(1.0, 1.0)(left, right))(NEW, table)
    np.testing.assert_allclose(found, sampling.rbf(1, 1)(NEW, table), rtol=1e-10)
