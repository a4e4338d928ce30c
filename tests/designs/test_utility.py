import jax.numpy as jnp
import numpy as np
import pytest
import truth

import jaxdoe as doe

SQUARE = doe.Space({"x1": (-1, 1), "x2": (-1, 1)})
VARIANCES = np.array([4, 0.5, 2, 1, 3, 1])
PRIOR = doe.Prior(np.zeros(6), VARIANCES, 0.1)


@pytest.mark.parametrize(("utility", "criterion"), [("information", "D"), ("quadratic", "A")])
def test_a_linear_gaussian_model_gives_the_alphabetical_design(utility, criterion):
    """From a start that is only roughly right, since the default start is that design itself."""
    options = {"model": "quadratic", "prior": PRIOR}
    best = doe.optimal(SQUARE, 7, criterion=criterion, **options)
    start = 0.6 * best.runs + 0.1 * truth.cloud(7, 2)
    design = doe.maximise_utility(
        SQUARE, 7, utility=utility, start=start, steps=150, draws=16, **options
    )

    def covariance(runs):
        terms = truth.model_matrix(runs, "quadratic")
        return np.linalg.inv(truth.gram(terms) / 0.1 + np.diag(1 / VARIANCES))

    def exact(runs):
        if utility == "quadratic":
            return -np.trace(covariance(runs))
        return np.log(VARIANCES.prod() / np.linalg.det(covariance(runs))) / 2

    assert exact(start) < exact(best.runs) - 0.3
    assert exact(design.runs) == pytest.approx(exact(best.runs), rel=2e-3)
    assert design.value == pytest.approx(exact(design.runs), rel=0.02)
    np.testing.assert_allclose(design.runs, best.runs, atol=0.06)


def test_a_users_utility_sees_the_runs_parameters_and_responses():
    # The mean of y − x² is 0.6 x − x², which is highest at 0.3.
    model = doe.Nonlinear(lambda run, p: p["slope"] * run[0], {"slope": 0.6})

    def profit(runs, parameters, y):
        return jnp.sum(y - runs[:, 0] ** 2) + 0 * parameters["slope"]

    options = {"model": model, "prior": doe.Prior([0.6], 0.01, 0.01), "utility": profit}
    design = doe.maximise_utility(doe.Space({"x": (0, 1)}), 1, **options)
    assert design.runs.x[0] == pytest.approx(0.3, abs=0.01)
    assert design.value == pytest.approx(0.09, abs=0.01)


def test_a_binary_response_agrees_with_quadrature():
    model = doe.Nonlinear(lambda run, p: 2 * (run[0] - p[0]), [1], "logistic")
    options = {"model": model, "prior": doe.Prior([1], 0.5, 1), "start": [[2.5]], "draws": 256}
    design = doe.maximise_utility(doe.Space({"x": (-3, 3)}), 1, **options)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    chances = 1 / (1 + np.exp(2 * np.sqrt(0.5) * nodes))
    entropy = -(chances * np.log(chances) + (1 - chances) * np.log1p(-chances + 1e-15))
    assert design.runs.x[0] == pytest.approx(1, abs=0.1)
    assert design.value == pytest.approx(np.log(2) - entropy @ weights / weights.sum(), rel=0.03)


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        (truth.grid(3, 2), {}, "must be a Space with a range"),
        (SQUARE, {"utility": "entropy"}, "no utility 'entropy'"),
        (SQUARE, {"start": [[0, 0]]}, "start has 1 runs"),
        (SQUARE, {"start": [[0, 0], [0, 2]]}, "Row 1 of start"),
        (SQUARE, {"model": "linear"}, "prior has 6 terms"),
    ],
)
def test_mistakes_are_named(space, options, message):
    with pytest.raises(ValueError, match=message):
        doe.maximise_utility(space, 2, prior=PRIOR, **{"model": "quadratic"} | options)


def test_a_run_may_stay_at_a_dose_where_the_slopes_are_only_limits():
    prior, space = doe.Prior([1.0, 2.0], 0.01, 0.01), doe.Space({"dose": (0, 3)})
    model = doe.Nonlinear(lambda run, p: p[0] / (1 + jnp.exp(p[1] * jnp.log(run[0]))), prior.mean)
    design = doe.maximise_utility(space, 1, model=model, prior=prior, start=[0.0], steps=2)
    # At dose 0 only the first parameter is seen, with equal prior and noise variances.
    assert design.value == pytest.approx(np.log(2) / 2, abs=0.05)
