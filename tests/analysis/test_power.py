import numpy as np
import pandas as pd
import pytest
import truth
from scipy import stats

import jaxdoe as doe
from jaxdoe.analysis.mixed import reml
from jaxdoe.analysis.sample_size import runs_for_power


def f_power(freedom, shift):
    return stats.ncf.sf(stats.f.isf(0.05, 1, freedom), 1, freedom, shift)


def test_a_balanced_split_plot_has_the_textbook_tests():
    # Two ovens × four plots each × four recipes: errors of 2 · 3 and 2 · 3 · 3 degrees of freedom.
    space = doe.Space({"oven": [-1, 1], "recipe": list("abcd")})
    runs = pd.concat([space.grid()] * 4).assign(plot=np.arange(32) // 4)
    report = doe.evaluate(runs, space, model="oven*recipe", whole_plots="plot", variance_ratio=2)
    assert dict(report.freedom) == pytest.approx(
        {"Intercept": 6, "oven": 6, "recipe": 18, "oven:recipe": 18}
    )
    assert report.standard_error["oven"] == pytest.approx((9 / 32) ** 0.5)
    assert report.power["oven"] == pytest.approx(f_power(6, 32 / 9))
    assert report.power["recipe"] == pytest.approx(
        stats.ncf.sf(stats.f.isf(0.05, 3, 18), 3, 18, 16)
    )
    assert report.criteria["A"] == pytest.approx((2 * 9 + 6) / 32)
    assert report.vif["oven"] == pytest.approx(1)


def test_power_in_unbalanced_plots_agrees_with_a_simulation():
    random, plots = np.random.default_rng(0), np.repeat(range(9), [2, 5, 3, 4, 6, 3, 2, 4, 5])
    runs = np.column_stack([np.where(plots % 2, 1, -1), random.choice([-1, 0, 1], len(plots))])
    report = doe.evaluate(runs, truth.grid(3, 2), whole_plots=plots, effect=1.5)
    matrix, found = truth.model_matrix(runs), []
    for _ in range(600):
        noise = random.normal(size=len(plots)) + random.normal(size=9)[plots]
        model = reml(matrix, matrix @ [0, 0.75, 0.75] + noise, plots)
        found.append([model.test(row).p < 0.05 for row in np.eye(3)[1:]])
    assert np.mean(found, 0) == pytest.approx([report.power["x1"], report.power["x2"]], abs=0.05)


def test_two_plots_allow_no_test_of_their_factor():
    grid = truth.grid(2, 3)
    report = doe.evaluate(grid, grid, whole_plots=np.arange(8) // 4)
    assert np.isnan(report.power["x1"])
    assert report.power["x2"] == pytest.approx(f_power(4, 8))


def test_standard_errors_are_coded_for_a_polynomial_and_else_in_the_users_units():
    x = np.array([10.0, 10, 20, 30, 30])
    assert doe.evaluate(x, x).standard_error == pytest.approx({"Intercept": 0.2**0.5, "x1": 0.5})
    errors = doe.evaluate(x, x, model=lambda run: [1, run[0]]).standard_error
    assert list(errors.values()) == pytest.approx([1.2**0.5, 0.05])


def test_the_least_runs_for_a_power():
    def best(n):
        return f_power(n - 2, 4 * (n // 2) * (n - n // 2) / n * 0.5**2)

    n = runs_for_power([-1, 1], 0.9, effect=1, replicates=True)
    assert best(n - 1) < 0.9 <= best(n)
    with pytest.raises(ValueError, match=r"Even 4 runs .* replicates=True"):
        runs_for_power([-1, 0, 0.5, 1])


def test_a_hard_factor_needs_more_plots():
    space = doe.Space({"a": [-1, 1], "b": [-1, 1]})
    plots = runs_for_power(space, effect=4, hard=["a"], plot_size=2) // 2
    chances = [f_power(b - 2, 16 * (b // 2) * (b - b // 2) / b / 1.5) for b in (plots - 1, plots)]
    assert chances[0] < 0.8 <= chances[1]
