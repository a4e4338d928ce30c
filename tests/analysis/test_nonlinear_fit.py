import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import curve_fit

import jaxdoe as doe

X = np.linspace(0, 8, 24)
NOISE = np.random.default_rng(0).normal(size=24)


def line(run, p):
    return p[0] + p[1] * run[0]


def hill(run, p):
    return p["top"] / (1 + (p["half"] / run[0]) ** p["slope"])


def test_a_curve_equals_scipys_even_with_a_dose_of_zero():
    def curve(x, top, half, slope):
        return top * x**slope / (x**slope + half**slope)

    y = curve(X, 5, 2, 1.5) + 0.1 * NOISE
    fitted = doe.fit(X, y, model=doe.Nonlinear(hill, {"top": 1, "half": 1, "slope": 1}))
    values, covariance = curve_fit(curve, X, y, [5, 2, 1.5], xtol=1e-14, ftol=1e-14)
    assert fitted.terms == ("top", "half", "slope")
    np.testing.assert_allclose(fitted.coefficients, values, rtol=1e-6)
    np.testing.assert_allclose(fitted.posterior.covariance, covariance, rtol=1e-4)
    np.testing.assert_allclose(fitted.model.draws[0], values, rtol=1e-6)
    again = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_allclose(again.predict(X), curve(X, *values), atol=1e-6)
    assert fitted.function([2.0]) == pytest.approx(curve(2, *values))
    assert fitted.optimum(doe.Space({"x1": (0, 8)}), values[0] / 2).x1[0] == pytest.approx(
        values[1], rel=1e-5
    )


@pytest.mark.parametrize("start", [[1, 1], [100, 0.75]])
def test_a_far_start_reaches_the_parameters_of_exact_data(start):
    x, true = np.array([1.0, 2, 3, 5, 7, 10]), [213.80940889, 0.54723748542]
    model = doe.Nonlinear(lambda run, p: p[0] * (1 - jnp.exp(-p[1] * run[0])), start)
    fitted = doe.fit(x, true[0] * (1 - np.exp(-true[1] * x)), model=model)
    np.testing.assert_allclose(fitted.coefficients, true, rtol=1e-10)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("logistic", sm.families.Binomial()),
        ("probit", sm.families.Binomial(sm.families.links.Probit())),
        ("poisson", sm.families.Poisson()),
    ],
)
def test_yes_or_no_and_counts_equal_statsmodels(response, family):
    y = np.exp(X / 4 + NOISE / 3).round() if response == "poisson" else 1.0 * (X + 3 * NOISE > 4)
    day = np.arange(24) % 2
    fitted = doe.fit(X, y, model=doe.Nonlinear(line, [0, 0], response), blocks=day)
    terms = np.column_stack([X**0, X, 2 * day - 1])
    theirs = sm.GLM(y, terms, family).fit(tol=1e-14)
    expected = np.column_stack([theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues])
    np.testing.assert_allclose(fitted.effects, expected[:2], rtol=1e-5)
    average = theirs.get_prediction(terms * [1, 1, 0])
    np.testing.assert_allclose(fitted.predict(X), average.predicted_mean, rtol=1e-5)
    np.testing.assert_allclose(fitted.interval(X), average.conf_int().T, rtol=1e-5)
    assert fitted.function(X[3]) == pytest.approx(average.predicted_mean[3], rel=1e-5)
    stepped = theirs.get_influence(observed=False).params_one
    errors = y - family.link.inverse((terms * stepped).sum(1))
    assert fitted.cv_rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.02)
    assert "Maximum-likelihood" in repr(fitted)


def test_a_line_equals_the_linear_fit_in_one_step_or_two():
    x, model = X.round(), doe.Nonlinear(line, [[0, 0], [1, 1]])
    y = 1 + x + NOISE
    whole, prior = doe.fit(x, y), doe.fit(x[::2], y[::2], model=model).posterior
    steps = doe.fit(x[1::2], y[1::2], model=model, prior=prior)
    np.testing.assert_allclose(steps.coefficients, whole.coefficients)
    np.testing.assert_allclose(steps.interval(x), whole.interval(x))
    once = doe.fit(x, y, model=model)
    np.testing.assert_allclose(once.anova, whole.anova[1:])
    assert once.cv_rmse == pytest.approx(whole.cv_rmse)
    with pytest.raises(ValueError, match=r"model=fit\.model"):
        doe.optimal(X, 2, prior=prior)


def test_a_design_fits_its_model_and_the_posterior_serves_the_next():
    model = doe.Nonlinear(lambda run, p: p[0] * run[0] / (p[1] + run[0]), [1, 1])
    design = doe.optimal(X, 4, model=model)
    fitted = doe.fit(design, 2 * design.runs / (3 + design.runs) + 1e-3 * NOISE[:4])
    np.testing.assert_allclose(fitted.coefficients, [2, 3], rtol=0.02)
    options = {"model": fitted.model, "replicates": True}
    ours = doe.optimal(X, 2, prior=fitted.posterior, **options)
    # The value is for one run, and existing runs count.
    theirs = doe.optimal(X, 2, existing=design, **options)
    assert 2 * ours.value == pytest.approx(6 * theirs.value)
    assert len(doe.robust(X, 2, prior=fitted.posterior, **options)) == 2


def test_an_ode_equals_its_solution():
    diffrax = pytest.importorskip("diffrax")

    def decay(run, p):
        term = diffrax.ODETerm(lambda t, y, _: -p[1] * run[0] * y)
        return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 1, 0.05, p[0], max_steps=32).ys[0]

    y = 3 * np.exp(-0.4 * X) + 0.05 * NOISE
    fitted = doe.fit(X, y, model=doe.Nonlinear(decay, [1, 1]))
    (size, rate), _ = curve_fit(lambda x, size, rate: size * np.exp(-rate * x), X, y)
    np.testing.assert_allclose(fitted.coefficients, [size, rate], rtol=1e-5)
    slope = jax.grad(fitted.function)(jnp.ones(1))
    np.testing.assert_allclose(slope, -rate * size * np.exp(-rate), rtol=1e-4)


@pytest.mark.parametrize(
    ("function", "response", "y", "message"),
    [
        (line, "logistic", X.round() > 4, "not converge.*separate"),
        (line, "probit", X.round() > 4, "not converge.*separate"),
        (line, "logistic", np.arange(24) > 11, "not converge.*separate"),
        (line, "poisson", X.round() == 8, "not converge.*counts"),
        (line, "logistic", X, "must be 0 or 1"),
        (line, "poisson", X, "must be a count"),
        (lambda x, p: p[0] * p[1] * x[0], "normal", X + NOISE, "not determine 'theta1', 'theta2'"),
        (lambda x, p: p[0] * x[0] / (p[1] ** 2 + x[0]), "normal", X**2, "not converge"),
        (line, "normal", np.r_[1, np.full(23, np.nan)], "too few responses"),
    ],
)
def test_a_fit_that_fails_says_why(function, response, y, message):
    with pytest.raises(ValueError, match=message):
        doe.fit(X.round(), y, model=doe.Nonlinear(function, [0.5, 0.5], response))


def test_a_prior_settles_separated_data():
    model, runs = doe.Nonlinear(line, [0, 0], "logistic"), pd.DataFrame({"x": X, "y": X > 4})
    fitted = doe.fit(runs, "y", model=model, prior=doe.Prior([0, 0], 4, 1))
    score = np.stack([X**0, X]) @ (runs.y - fitted.predict(runs))
    np.testing.assert_allclose(score, fitted.coefficients / 4)
