"""A formula's left side."""

import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe

A = np.linspace(0.1, 1, 12)
LINE = 1 + 2 * A


@pytest.mark.parametrize(
    ("left", "y"),
    [
        ("y", LINE),
        ("log(y)", np.exp(LINE)),
        ("log10(y + 5)", 10**LINE - 5),
        ("sqrt(y)", LINE**2),
        ("I(1/y)", 1 / LINE),
        ("9 - y^3/4", np.cbrt(4 * (9 - LINE))),
        ("-log(1/y - 1)", 1 / (1 + np.exp(-LINE))),
    ],
)
def test_the_model_is_fitted_on_its_scale_and_predicts_in_the_responses_units(left, y):
    runs = pd.DataFrame({"a": A, "y": y})
    fitted = doe.fit(runs, "y", model=f"{left} ~ a")
    np.testing.assert_allclose(fitted.coefficients, [1, 2])
    np.testing.assert_allclose(fitted.predict(runs), y)


RUNS = pd.DataFrame({"a": A, "y": np.exp(LINE + 0.1 * np.cos(40 * A))})
LOGGED = RUNS.assign(y=np.log(RUNS.y))


def test_an_interval_is_that_of_the_transformed_response():
    expected = np.exp(doe.fit(LOGGED, "y").interval(RUNS))
    np.testing.assert_allclose(doe.fit(RUNS, "y", model="log(y) ~ .").interval(RUNS), expected)


def test_a_prior_and_a_design_keep_the_left_side():
    prior, plain = doe.transfer(RUNS, "y", model="log(y) ~ a"), doe.transfer(LOGGED, "y")
    expected = np.exp(doe.fit(LOGGED[:3], "y", prior=plain).predict(RUNS))
    np.testing.assert_allclose(doe.fit(RUNS[:3], "y", prior=prior).predict(RUNS), expected)
    design = doe.optimal(RUNS[["a"]], 2, model="log(y) ~ a")
    np.testing.assert_allclose(doe.fit(design, np.exp(LINE)[design.indices]).coefficients, [1, 2])
    with pytest.raises(ValueError, match="other terms"):
        doe.fit(RUNS, "y", prior=prior, model="a")


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        ("nonsense ~ a", "y", "left side names 'nonsense'"),
        ("nonsense ~ a", RUNS.y.to_numpy(), "left side names 'nonsense'"),
        ("log(y) ~ a", LOGGED.y, "not that column"),
        ("y/a ~ a", "y", "name the response once"),
        ("sin(y) ~ a", "y", "can be undone"),
        ("log(y - 5) ~ a", "y", "not finite.* row 0"),
        ("(y - 5)^2 ~ a", "y", "cannot be undone, in row 0"),
    ],
)
def test_a_left_side_that_cannot_be_used_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        doe.fit(RUNS, y, model=model)
