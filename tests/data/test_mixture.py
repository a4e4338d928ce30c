"""A table has a mixture only where that is certain."""

import numpy as np
import pandas as pd
import pytest
import sampling

import jaxdoe as doe


def blends(rows, seed=0, parts=3):
    return np.random.default_rng(seed).dirichlet(np.ones(parts), rows)


def nearly_steady(kind):
    random = np.random.default_rng(0)
    if kind == "linked":
        heat = random.uniform(300, 400, 200)
        return np.column_stack([heat, 1300 - heat + random.uniform(-4, 4, 200)])
    assays = blends(200) * random.uniform(98, 100, (200, 1))
    if kind == "whole assays":
        assays = assays.round()
        return assays[(assays.sum(1) >= 98) & (assays.sum(1) <= 100)]
    return assays.round(2)


@pytest.mark.parametrize("kind", ["linked", "assays", "whole assays"])
def test_a_sum_that_varies_by_more_than_rounding_is_fitted_by_least_squares(kind):
    x = nearly_steady(kind)
    y = x.sum(1) + 0.1 * np.random.default_rng(1).standard_normal(len(x))
    expected = np.linalg.lstsq(sampling.linear_terms(x), y)[0]
    np.testing.assert_allclose(doe.fit(x, y).coefficients, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "saved",
    [
        lambda x: x.round(2),
        lambda x: (85 * x).round(1),
        lambda x: (95 * x).round(),
        lambda x: np.floor(1000 * x) / 1000,
        lambda x: x.astype(np.float32),
        lambda x: x.round(3).astype(np.float32),
        np.vectorize(lambda x: float(f"{100 * x:.4g}")),
    ],
)
def test_rounding_hides_no_mixture(saved):
    x = saved(blends(200))
    assert doe.fit(x, x @ [1.0, 2, 3]).terms == ("x1", "x2", "x3")


def test_a_named_scheffe_model_covers_weighing_noise():
    x = blends(200) * np.random.default_rng(1).uniform(0.995, 1.005, (200, 1))
    x = np.column_stack([x, np.linspace(20, 80, 200)])
    fitted = doe.fit(x, x[:, :3] @ [1.0, 2, 3], model="scheffe-quadratic")
    assert "x4" not in fitted.terms
    np.testing.assert_allclose(fitted.coefficients[:3], [1, 2, 3], atol=0.05)


def test_two_rounded_mixtures_are_both_found():
    x = np.hstack([blends(200), blends(200, 1)])[:, [0, 3, 1, 4, 2, 5]]
    y = x @ [1.0, 10, 2, 20, 3, 0] + 0.1 * np.random.default_rng(2).standard_normal(200)
    fitted = doe.fit(x.round(3), y)
    assert fitted.terms == ("x1", "x3", "x5", "x2", "x4")
    np.testing.assert_allclose(fitted.coefficients, [1, 2, 3, 10, 20], atol=0.15)
    # Four free dimensions have 15 quadratic terms.
    assert len(doe.fit(x.round(3), y, model="quadratic").terms) == 15


def test_a_constant_column_that_completes_a_mixture_is_a_fixed_ingredient():
    x = np.column_stack([blends(200) / 2, np.full(200, 0.5)])
    fitted = doe.fit(x, x[:, :3] @ [1.0, 2, 3])
    np.testing.assert_allclose(fitted.coefficients, [1, 2, 3])
    with pytest.raises(ValueError, match=r"'x4' must be 0\.5"):
        fitted.predict([[0.2, 0.2, 0.1, 0.9]])


SIMPLEX = doe.Space(dict.fromkeys("abc", (0, 1)), mixture=list("abc"))
STRAY = pd.DataFrame(np.diag([1, 5, 0.7]), columns=list("abc"))


@pytest.mark.parametrize(
    ("role", "call"),
    [
        ("runs", lambda: doe.evaluate(STRAY, SIMPLEX)),
        ("existing", lambda: doe.optimal(SIMPLEX, 3, existing=STRAY)),
        ("region", lambda: doe.robust(SIMPLEX.grid(), 3, region=STRAY)),
        (
            "candidates",
            lambda: doe.optimal(STRAY, 1, prior=doe.transfer(SIMPLEX.grid(5), range(15))),
        ),
    ],
)
def test_a_run_off_the_mixtures_total_is_named(role, call):
    with pytest.raises(ValueError, match=f"sum to 1, but row 1 of {role}"):
        call()


def test_a_formula_on_a_mixture_has_no_intercept():
    design = doe.optimal(SIMPLEX, 7, model="a*b*c")
    assert "Intercept" not in design.terms
    np.testing.assert_allclose(
        np.sort(design.runs.max(axis=1)), [1 / 3, *[0.5] * 3, *[1] * 3], atol=1e-4
    )


def test_a_new_total_compiles_nothing(caplog):
    import jax

    doe.fit(50 * blends(200), np.arange(200))
    with jax.log_compiles():
        doe.fit(50.001 * blends(200), np.arange(200))
    assert not caplog.records
