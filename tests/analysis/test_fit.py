import pickle

import numpy as np
import pandas as pd
import pytest
import sampling
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import jaxdoe as doe

TRUE = np.array([1.0, 2, -1])


def data(rows, seed, coefficients=TRUE, noise=0.5, bend=0.0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, 2))
    signal = sampling.linear_terms(x) @ coefficients + bend * np.sin(3 * x[:, 0])
    return x, signal + noise * random.standard_normal(rows)


def rmse(fitted, x, y):
    return np.sqrt(np.mean((fitted.predict(x) - y) ** 2))


@pytest.fixture(scope="module")
def prior():
    return doe.transfer(*data(60, 0))


def test_least_squares_equals_the_textbook_in_the_users_units():
    from scipy import stats

    x, y = data(12, 1)
    x, new = 300 + 10 * x, np.array([[290.0, 330]])
    terms, wanted = sampling.linear_terms(x), sampling.linear_terms(new)[0]
    coefficients, (squares,), *_ = np.linalg.lstsq(terms, y)
    covariance = squares / 9 * np.linalg.inv(terms.T @ terms)
    deviation = np.sqrt(squares / 9 + wanted @ covariance @ wanted)
    fitted = doe.fit(x, y)
    np.testing.assert_allclose(fitted.coefficients, coefficients)
    np.testing.assert_allclose(fitted.standard_errors, np.sqrt(np.diag(covariance)))
    np.testing.assert_allclose(
        np.ravel(fitted.interval(new, 0.9)),
        stats.t.interval(0.9, 9, wanted @ coefficients, deviation),
    )


@pytest.mark.parametrize("rows", [1, 9])
def test_the_posterior_is_the_first_papers(rows):
    prior = doe.Prior([0, 1, 0], [[2, 0.5, 0], [0.5, 1, 0], [0, 0, 3]], 0.25)
    (x, y), new = data(rows, 1), data(4, 2)[0]
    terms, wanted = sampling.linear_terms(x), sampling.linear_terms(new)
    known = 0.25 * np.linalg.inv(prior.covariance)
    inverse = np.linalg.inv(terms.T @ terms + known)
    fitted = doe.fit(x, y, prior=prior)
    np.testing.assert_allclose(fitted.coefficients, inverse @ (terms.T @ y + known @ prior.mean))
    deviations = np.sqrt(0.25 * (1 + (wanted @ inverse * wanted).sum(1)))
    np.testing.assert_allclose(fitted.predict(new, return_std=True)[1], deviations)


@pytest.mark.parametrize(
    ("family", "nu"), [(doe.RBF, np.inf), (doe.Matern32, 1.5), (doe.Matern52, 2.5)]
)
def test_the_process_equals_scikit_learns(family, nu):
    (x, y), new = data(20, 1, bend=1), data(7, 2)[0]
    theirs = 0.8 * kernels.Matern([0.6, 2], nu=nu) + kernels.WhiteKernel(0.1)
    theirs += 4 * kernels.DotProduct(1)
    expected = GaussianProcessRegressor(theirs, alpha=0, optimizer=None).fit(x, y)
    options = {"estimator": "gp", "kernel": family(0.8, [0.6, 2]), "noise_variance": 0.1}
    fitted = doe.fit(x, y, prior=doe.Prior(np.zeros(3), 4, 0.3), **options)
    np.testing.assert_allclose(
        fitted.predict(new, return_std=True), expected.predict(new, return_std=True), rtol=1e-8
    )
    vague = doe.fit(x, y, prior=doe.Prior(np.zeros(3), 1e10, 0.3), **options)
    np.testing.assert_allclose(doe.fit(x, y, **options).predict(new), vague.predict(new), rtol=1e-7)


def test_a_transferred_prior_is_the_source_fit_worth_a_few_runs():
    x, y = data(60, 0)
    terms = sampling.linear_terms(x)
    coefficients, (squares,), *_ = np.linalg.lstsq(terms, y)
    prior = doe.transfer(x, y, worth=4)
    np.testing.assert_allclose(prior.mean, coefficients)
    assert prior.noise_variance == pytest.approx(squares / 57)
    covariance = squares / 57 * 60 / 4 * np.linalg.inv(terms.T @ terms)
    np.testing.assert_allclose(prior.covariance, covariance)

    by_hand, new = doe.Prior(prior.mean, covariance, prior.noise_variance), data(5, 1)
    fitted = doe.fit(*new, prior=prior)
    assert fitted.worth == 4
    np.testing.assert_allclose(fitted.coefficients, doe.fit(*new, prior=by_hand).coefficients)
    criteria = [doe.evaluate(new[0], x, prior=p).criteria["D"] for p in (prior, by_hand)]
    assert criteria[0] == pytest.approx(criteria[1])


def test_the_source_tells_which_factor_the_model_errs_in():
    prior = doe.transfer(*data(64, 0, noise=0.1, bend=1))
    assert prior.kernel.lengthscale[1] > 5 * prior.kernel.lengthscale[0]
    assert 0.005 < prior.residual_variance < 0.02
    runs, test = data(25, 1, noise=0.1, bend=1), data(500, 2, noise=0.1, bend=1)
    process, line = (doe.fit(*runs, prior=prior, estimator=e) for e in ("gp", "linear"))
    assert rmse(process, *test) < 0.5 * rmse(line, *test)


def test_a_misleading_source_is_outvoted_and_a_good_one_is_trusted(prior):
    good = doe.fit(*data(12, 1), prior=prior, estimator="linear")
    far = np.array([40.0, -30, 20])
    runs, test = data(6, 1, far), data(500, 2, far)
    outvoted = doe.fit(*runs, prior=prior, estimator="linear")
    assert good.worth > prior.worth > 100 * outvoted.worth
    assert rmse(outvoted, *test) < 1.05 * rmse(doe.fit(*runs), *test)
    fixed = doe.transfer(*data(60, 0), worth=prior.worth)
    assert rmse(doe.fit(*runs, prior=fixed), *test) > 5 * rmse(outvoted, *test)


@pytest.mark.parametrize("estimator", ["linear", "gp"])
def test_intervals_cover_although_the_noise_has_doubled(prior, estimator):
    x, y = data(400, 99, TRUE + 0.5, noise=1)
    fits = [
        doe.fit(*data(20, seed, TRUE + 0.5, noise=1), prior=prior, estimator=estimator)
        for seed in range(30)
    ]
    covered = [(low < y) & (y < high) for low, high in (fit.interval(x, 0.9) for fit in fits)]
    assert 0.84 < np.mean(covered) < 0.95


def test_a_quadratic_prior_survives_a_huge_offset():
    (x, y), (runs, responses), new = data(60, 0, bend=1), data(4, 1), data(5, 2)[0]
    predictions, picks = [], []
    for offset in (0, 1e7):
        prior = doe.transfer(x + offset, y, model="quadratic")
        predictions.append(doe.fit(runs + offset, responses, prior=prior).predict(new + offset))
        picks.append(list(doe.robust(x / 2 + offset, 3, prior=prior).indices))
    np.testing.assert_allclose(*predictions, rtol=1e-5)
    assert picks[0] == picks[1]


def test_later_tables_are_matched_to_the_source_by_name_and_level():
    x, y = data(60, 0)
    kinds = np.resize(["p", "q", "r"], 60)
    source = pd.DataFrame({"a": x[:, 0], "kind": kinds, "y": y + 3 * (kinds == "r")})
    prior = doe.transfer(source, "y")
    some = source[source.kind != "q"][["y", "kind", "a"]]
    fitted = pickle.loads(pickle.dumps(doe.fit(some.head(2), "y", prior=prior, estimator="linear")))
    assert fitted.terms == prior.terms
    assert np.corrcoef(fitted.predict(source), source.y)[0, 1] > 0.8

    spaces = [
        doe.Space({"a": [-1, 0, 2], "kind": ["p", "q", "r"]}),
        doe.Space({"kind": ["r", "p", "q"], "a": [-1, 0, 2]}),
    ]
    risks = [doe.robust(space, 2, prior=prior, estimator="linear").value for space in spaces]
    assert risks[0] == pytest.approx(risks[1])
    with pytest.raises(ValueError, match="'s', which is not in the prior's source"):
        doe.robust(some.assign(kind="s"), 2, prior=prior, estimator="linear")
    with pytest.raises(ValueError, match="They must agree"):
        doe.robust(doe.Space({"a": (0, 1), "kind": ["p", "q"]}), 2, prior=prior, estimator="linear")


def test_a_series_is_no_factor_if_it_is_the_column_of_its_name():
    x, y = data(12, 1)
    runs = pd.DataFrame({"a": x[:, 0], "y": y})
    assert doe.fit(runs, runs.y).terms == ("Intercept", "a")
    assert doe.fit(runs, 2 * runs.y, model="a").terms == ("Intercept", "a")
    with pytest.raises(ValueError, match="named 'a', but differs"):
        doe.fit(runs, 2 * runs.a)


def test_blank_responses_are_left_out_and_counted():
    x, y = data(12, 1)
    fitted = doe.fit(x, np.where(np.arange(12) < 2, np.nan, y))
    np.testing.assert_allclose(fitted.coefficients, doe.fit(x[2:], y[2:]).coefficients)
    assert "10 runs, leaving out 2 with no response" in repr(fitted)
    assert fitted.plot().get_ylabel() == "observed response"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y, _: doe.fit(x[:2], y[:2]), "3 terms, but there are only 2"),
        (lambda x, y, _: doe.fit(x[:, [0, 0]], y), "'x2' is aliased"),
        (lambda x, y, _: doe.fit(x, y[1:]), "each of the 12 rows of runs"),
        (lambda x, y, _: doe.fit(x, np.nan * y), "no responses"),
        (lambda x, y, _: doe.fit(x, y, noise_variance=1), "only to"),
        (lambda x, y, _: doe.fit(x[:3], y[:3]).interval(x), "none is left to tell the noise"),
        (lambda x, y, _: doe.fit(x, y).predict(x[:, :1]), "1 columns, not the 2 of the fit"),
        (lambda x, y, _: doe.fit(x**2, y, model="log(x1)").predict(-(x**2)), r"log\(x1\)' is nan"),
        (lambda x, y, p: doe.fit(x, y, prior=p, model="quadratic"), "learnt for the linear"),
        (lambda x, y, _: doe.transfer(x[:3], y[:3], worth=1), "needs more than the linear model"),
        (lambda x, y, _: doe.transfer(x, y, worth=0), "worth must be"),
        (lambda x, y, _: doe.transfer(x * [1, 0], y, worth=1), "constant over the source"),
        (lambda x, y, _: doe.transfer(pd.DataFrame({"a": y, "NOX": y}), "nox"), "mean 'NOX'"),
    ],
)
def test_a_mistake_is_named(prior, call, message):
    with pytest.raises(ValueError, match=message):
        call(*data(12, 1), prior)


def frame(rows, seed):
    x, y = data(rows, seed)
    return pd.DataFrame(x, columns=["a", "b"]).assign(y=y)


def test_the_responses_column_is_never_a_factor():
    runs = frame(12, 1)
    assert doe.fit(runs, runs[["y"]]).terms == ("Intercept", "a", "b")
    numbered = runs.set_axis(range(3), axis=1)
    assert doe.fit(numbered, numbered[2]).terms == ("Intercept", "0", "1")
    with pytest.raises(ValueError, match="y equals the column 'y'"):
        doe.fit(runs, runs.y.to_numpy())
    with pytest.raises(ValueError, match="Did you mean 'y'"):
        doe.robust(runs, 4, y="Y")
    with pytest.raises(ValueError, match="a factor of the prior's source"):
        doe.fit(runs, "a", prior=doe.transfer(frame(60, 0), "y"))


def test_an_order_that_could_be_misread_is_refused():
    runs, prior = frame(12, 1), doe.transfer(frame(60, 0), "y")
    with pytest.raises(ValueError, match="in another order"):
        doe.fit(runs[["a", "b"]], runs.y.sort_values())
    with pytest.raises(ValueError, match="as a dict by name"):
        doe.fit(runs[["b", "a", "y"]], "y", prior=prior, estimator="gp", kernel=doe.RBF(1, [1, 9]))


def test_a_process_on_few_runs_has_intervals_that_cover():
    new, observed = data(200, 99)
    ends = [doe.fit(*data(5, seed), estimator="gp").interval(new) for seed in range(40)]
    assert np.mean([(low < observed) & (observed < high) for low, high in ends]) > 0.88
    with pytest.raises(ValueError, match="cannot tell the noise"):
        doe.fit(*data(1, 0), estimator="gp").interval(new)


def test_a_noisy_sources_variance_is_outvoted():
    fitted = doe.fit(*data(30, 1), prior=doe.transfer(*data(60, 0, noise=7)))
    assert 0.5 < fitted.noise_variance / 0.25 < 2


def test_under_a_prior_a_declared_level_needs_no_run():
    runs = pd.DataFrame({"metal": pd.Categorical(["Pd", "Pd"], ["Pt", "Pd", "Ni"])})
    fitted = doe.fit(runs, [1, 1], prior=doe.Prior(np.zeros(3), 1, 1))
    # Each level's terms have length √3, and those of two levels are orthogonal.
    predicted = fitted.predict(pd.DataFrame({"metal": ["Pd", "Ni"]}))
    np.testing.assert_allclose(predicted, [6 / 7, 0], atol=1e-12)


def test_a_fit_on_a_mixture_predicts_only_at_its_total():
    fitted = doe.fit([[10, 40], [20, 30], [30, 20], [40, 10]], [1, 2, 3, 4])
    assert fitted.predict([[25, 25]]) == pytest.approx(2.5)
    with pytest.raises(ValueError, match="must sum to 50, but row 0"):
        fitted.predict([[40, 40]])
