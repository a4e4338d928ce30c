import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import truth
from matplotlib.figure import Figure
from scipy import stats

import jaxdoe as doe

TABLE = truth.cloud(300, 2) * [3, 0.2] + [10, 1]
RUNS = TABLE[:14]


def test_criteria_follow_their_definitions():
    report = doe.evaluate(RUNS, TABLE, model="quadratic")
    natural = truth.gram(truth.model_matrix(RUNS, "quadratic"))
    information = truth.gram(truth.model_matrix(truth.coded(RUNS, TABLE), "quadratic"))
    region = truth.model_matrix(truth.coded(TABLE, TABLE), "quadratic")
    expected = {name: float(truth.losses(name, information, region)) for name in "AGI"}
    expected |= {
        "D": np.linalg.det(natural / 14) ** (1 / 6),
        "E": np.linalg.eigvalsh(information)[0],
    }
    assert dict(report.criteria) == pytest.approx(expected)
    variances = (region @ np.linalg.inv(information) * region).sum(1)
    np.testing.assert_allclose(report.variance, np.percentile(variances, range(101)))


def test_a_prior_adds_its_precision():
    report = doe.evaluate(RUNS[:1], TABLE, model="x1 + x2", prior=doe.Prior([0, 0, 0], 4, 2))
    information = truth.gram(truth.model_matrix(RUNS[:1])) + np.eye(3) / 2
    assert report.criteria["A"] == pytest.approx(np.trace(np.linalg.inv(information)))


@pytest.mark.parametrize("region", [np.linspace(-1, 1, 21), doe.Space({"x": (-1, 1)})])
def test_g_is_over_the_region_and_not_the_runs(region):
    assert 2 / (2 * doe.evaluate([-0.5, 0.5], region).criteria["G"]) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("factors", "model", "tolerance"),
    [
        (20, "linear", 1e-12),
        (2, lambda run: jnp.append(1, run), 1e-12),
        (8, lambda run: jnp.append(1, run), 1e-3),
    ],
)
def test_i_on_a_box_uses_its_moments(factors, model, tolerance):
    runs = truth.cloud(30, factors)
    space = doe.Space({f"x{k}": (-1, 1) for k in range(factors)})
    inverse = np.linalg.inv(truth.gram(truth.model_matrix(runs)))
    expected = inverse[0, 0] + np.trace(inverse[1:, 1:]) / 3
    assert doe.evaluate(runs, space, model=model).criteria["I"] == pytest.approx(
        expected, tolerance
    )


def test_a_region_space_is_matched_by_name_and_level():
    table = pd.DataFrame({"x": truth.cloud(12, 1).ravel(), "kind": list("ABC") * 4})
    region = doe.Space({"kind": ["C", "B"], "x": [0, 2]})
    by_space, by_table = (doe.evaluate(table, table, region=r) for r in (region, region.grid()))
    assert dict(by_space.criteria) == pytest.approx(dict(by_table.criteria))


def test_inflation_is_one_over_the_unexplained_share():
    report = doe.evaluate(RUNS, TABLE, model="quadratic")
    terms = truth.model_matrix(truth.coded(RUNS, TABLE), "quadratic")
    for column, name in enumerate(report.terms[1:], 1):
        unexplained = np.linalg.lstsq(np.delete(terms, column, 1), terms[:, column])[1][0]
        assert report.vif[name] == pytest.approx(14 * terms[:, column].var() / unexplained)


def test_a_half_fraction_has_the_textbook_aliases():
    full = pd.DataFrame(truth.grid(2, 3), columns=list("abc"))
    report = doe.evaluate(full[full.prod(axis=1) > 0], full)
    assert list(report.aliasing) == ["a:b", "a:c", "b:c"]
    np.testing.assert_array_equal(report.aliasing, [[0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]])
    assert report.correlation.loc["c", "a:b"] == 1
    assert np.isnan(report.power["a"])


def rejection_rate(full, reduced, mean, alpha):
    """How often the F test between two nested models rejects, in 40,000 simulated experiments."""
    responses = mean[:, None] + truth.cloud(len(mean), 40_000, 7)
    left, more = (np.linalg.lstsq(terms, responses)[1] for terms in (full, reduced))
    tested, freedom = full.shape[1] - reduced.shape[1], len(full) - full.shape[1]
    return np.mean((more - left) / tested / (left / freedom) > stats.f.isf(alpha, tested, freedom))


@pytest.mark.parametrize("blocked", [False, True])
def test_power_agrees_with_a_simulation(blocked):
    labels = np.arange(14) % 2
    options = {"alpha": 0.1, "effect": 6, "blocks": labels if blocked else None}
    report = doe.evaluate(RUNS, TABLE, model="quadratic", **options)
    terms = truth.model_matrix(truth.coded(RUNS, TABLE), "quadratic")
    terms = np.column_stack([terms, 2 * labels - 1]) if blocked else terms
    for column, name in enumerate(report.terms):
        simulated = rejection_rate(terms, np.delete(terms, column, 1), 3 * terms[:, column], 0.1)
        assert report.power[name] == pytest.approx(simulated, abs=0.01)


def test_power_of_a_categorical_factor_agrees_with_a_simulation():
    runs, levels = pd.DataFrame({"kind": list("ABC") * 4}), np.arange(12) % 3
    simulated = rejection_rate(np.eye(3)[levels], np.ones((12, 1)), levels - 1.0, 0.05)
    assert doe.evaluate(runs, runs).power["kind"] == pytest.approx(simulated, abs=0.01)


def test_a_singular_design_is_reported_as_that():
    report = doe.evaluate(truth.grid(2, 2), truth.grid(3, 2), model="quadratic")
    assert dict(report.criteria) == {"D": 0, "A": np.inf, "E": 0, "G": np.inf, "I": np.inf}
    assert report.vif["x1"] == pytest.approx(1)
    assert report.vif["x1^2"] == np.inf
    assert "cannot estimate 'Intercept', 'x1^2', 'x2^2'" in repr(report)


def test_results_are_immutable_and_pickle():
    design = doe.optimal(TABLE, 5)
    for result in (design, doe.evaluate(design, TABLE)):
        copy = pickle.loads(pickle.dumps(result))
        assert repr(copy) == repr(result)
        with pytest.raises(TypeError):
            copy.summary["device"] = "other"
    with pytest.raises(ValueError, match="read-only"):
        design.indices[0] = 0


def test_plots_show_the_runs_under_the_users_names():
    table = pd.DataFrame({"cost $": TABLE[:, 0], "kind": list("AB") * 150, "heat": TABLE[:, 1]})
    design = doe.optimal(table, 6)
    runs, variance, correlation = Figure().subplots(3)
    assert design.plot("heat", ax=runs) is runs
    assert (runs.get_xlabel(), runs.get_ylabel()) == ("heat", r"cost \$")
    drawn = runs.collections[-1].get_offsets()
    np.testing.assert_allclose(np.sort(drawn[:, 0]), np.sort(design.runs.heat))
    report = doe.evaluate(design, table)
    assert report.plot(ax=variance).lines[0].get_ydata()[-1] == report.criteria["G"]
    assert report.plot("correlation", ax=correlation).get_yticklabels()[1].get_text() == "kind[B]"
    runs.figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        (RUNS[:0], {}, "runs has no rows"),
        (RUNS[:, :1], {}, "runs has 1 columns"),
        (RUNS, {"alpha": 5}, "alpha must be"),
        (RUNS, {"effect": 0}, "effect must be"),
        (RUNS, {"blocks": [0, 1]}, "one label for each of the 14 runs"),
    ],
)
def test_mistakes_are_named(runs, options, message):
    with pytest.raises(ValueError, match=message):
        doe.evaluate(runs, TABLE, **options)
