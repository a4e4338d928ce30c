import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe
from jaxdoe.analysis.fit import compromise

FACTORS = {"metal": ["Pt", "Pd"], "b": (0, 1), "a": (0, 1)}
RUNS = doe.Space(FACTORS).grid().astype({"metal": str})[["a", "b", "metal"]]


@pytest.fixture(scope="module")
def hill():
    y = 5 - (RUNS.a - 0.63) ** 2 - (RUNS.b - 0.8) ** 2 + 0.1 * (RUNS.metal == "Pd")
    return doe.fit(RUNS, y.to_numpy(), model="quadratic")


@pytest.mark.parametrize(
    ("rules", "goal", "expected"),
    [
        ({}, "max", ("Pd", 0.8, 0.63)),
        ({}, "min", ("Pt", 0, 0)),
        ({"constraints": ["a + b <= 1"]}, "max", ("Pd", 0.585, 0.415)),
        ({"steps": {"a": 0.25}}, "max", ("Pd", 0.8, 0.75)),
        ({"forbidden": [{"metal": "Pd", "b": (0.2, 1)}]}, "max", ("Pt", 0.8, 0.63)),
        ({"mixture": ["a", "b"]}, "max", ("Pd", 0.585, 0.415)),
    ],
)
def test_the_optimum_of_a_space_keeps_its_rules(hill, rules, goal, expected):
    best = hill.optimum(doe.Space(FACTORS, **rules), goal)
    assert tuple(best.iloc[0, :3]) == pytest.approx(expected, abs=1e-4)
    np.testing.assert_allclose(best.prediction, hill.predict(best))


def test_a_target_is_met(hill):
    assert hill.optimum(doe.Space(FACTORS), 4.5).prediction[0] == pytest.approx(4.5, abs=1e-6)


def test_a_response_may_span_many_powers_of_ten():
    x = np.arange(21.0)
    steep = doe.fit(x, np.exp((x - 12.3) ** 2), model="log(y) ~ x1 + x1^2")
    assert steep.optimum(x, "min").x1.item() == 12
    assert steep.optimum(doe.Space({"x1": (0, 20)}), "min").x1[0] == pytest.approx(12.3)


def test_a_tables_best_row_keeps_its_columns(hill):
    table = RUNS.assign(lot=list("abcdefghijklmnopqr")).set_axis(range(100, 118))
    predicted = hill.predict(table)
    for goal, at in ("max", predicted.argmax()), (4.6, np.abs(predicted - 4.6).argmin()):
        expected = table.iloc[[at]].assign(prediction=predicted[at])
        pd.testing.assert_frame_equal(hill.optimum(table, goal), expected)
    falling = doe.fit([1, 2, 4], [1, 0.5, 0.25], model="1/y ~ x1").optimum([3, 2, 5])
    assert (falling.index[0], *falling.iloc[0]) == pytest.approx((1, 2, 0.5))


def test_a_compromise_has_the_best_desirability():
    fits = [doe.fit([0, 1, 2], y) for y in ([0, 100, 200], [5, 6, 7])]
    # x³ (1 − x) is largest at 3/4.
    for candidates in doe.Space({"x1": (0, 1)}), np.linspace(0, 1, 21):
        best = compromise(fits, candidates, ["max", "min"], [3, 1], ["gain", "cost"])
        assert dict(best.iloc[0]) == pytest.approx({"x1": 0.75, "gain": 75, "cost": 5.75})


@pytest.mark.parametrize(
    ("candidates", "goal", "message"),
    [
        (RUNS, "best", "goal must be"),
        (RUNS, np.nan, "goal must be"),
        (RUNS[:0], "max", "no rows"),
        (doe.Space({"a": (0, 1)}), "max", "lacks these factors of the fit: 'b', 'metal'"),
        (doe.Space(FACTORS | {"metal": ["Pd", "Ni"]}), "max", "knows only 'Pd', 'Pt'"),
    ],
)
def test_a_mistake_is_named(hill, candidates, goal, message):
    with pytest.raises(ValueError, match=message):
        hill.optimum(candidates, goal)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "sqrt(y + 0.1) ~ x1 + x1^2"},
        {"model": lambda x: [1.0, x[0], jnp.sin(x[0])]},
        {"estimator": "gp", "kernel": doe.RBF(1, 0.5), "noise_variance": 0.01},
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_function_is_pure_jax_in_float32_at_a_large_offset(options):
    x = np.linspace(0, 1.3, 9)
    fitted = doe.fit(1e6 + x, np.exp(x), **options)
    new, function, step = 1e6 + np.array([[0.25], [1.0]]), fitted.function, 2.0**-10
    low, middle, high = (fitted.predict(new + k * step) for k in (-1, 0, 1))
    with jax.enable_x64(False):
        values = jax.vmap(jax.jit(function))(new)
        slopes = jax.jit(jax.vmap(jax.grad(function)))(new)
        assert jax.grad(jax.jit(function))(new[0]) == pytest.approx(slopes[0])
        assert function(new[0]) == pytest.approx(middle[0])
        np.testing.assert_allclose(jax.vmap(jax.jit(jax.grad(function)))(new), slopes, rtol=1e-6)
        bend = jax.hessian(function)(new[0])
    assert values.dtype == slopes.dtype == np.float32
    np.testing.assert_allclose(values, middle, rtol=1e-6)
    np.testing.assert_allclose(slopes[:, 0], (high - low) / 2 / step, rtol=1e-4)
    np.testing.assert_allclose(bend, (high + low - 2 * middle)[0] / step**2, rtol=1e-2)
    with pytest.raises(ValueError, match="takes one run"):
        function(new)
