import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxdoe as doe
from tests.analysis.test_mixed import CASES, LMERTEST, experiment

MODEL = "oven + x + oven:x"


def table(sizes, spread, seed):
    matrix, y, plots = experiment(sizes, spread, seed)
    oven = np.array(["a", "b", "c"])[plots % 3]
    return pd.DataFrame({"oven": oven, "x": matrix[:, 3], "plot": plots, "y": y}), matrix


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_lmertest(case):
    runs, matrix = table(*CASES[case])
    variances, estimates, errors, degrees, _, products = LMERTEST[case]
    fit = doe.fit(runs, "y", model=MODEL, whole_plots="plot")
    assert [fit.noise_variance, fit.plot_variance] == pytest.approx(variances, rel=1e-5)
    assert fit.predict(runs) == pytest.approx(matrix @ estimates, rel=1e-4)
    found = fit.anova.loc["oven:x"]
    assert found[["F", "p"]].tolist() == pytest.approx(products[::2], rel=1e-4)
    # For several levels, Satterthwaite's figure depends a little on their coding.
    assert found.denominator_df == pytest.approx(products[1], rel=2e-3)

    uncoded = doe.fit(matrix[:, 1:], runs.y, model=with_constant, whole_plots=runs["plot"]).effects
    assert uncoded.estimate.tolist() == pytest.approx(estimates, rel=1e-5)
    assert uncoded.standard_error.tolist() == pytest.approx(errors, rel=1e-5)
    assert uncoded.df.tolist() == pytest.approx(degrees, rel=1e-5)
    p = 2 * stats.t.sf(np.abs(estimates) / errors, degrees)
    assert uncoded.p.tolist() == pytest.approx(p, rel=1e-3)


def with_constant(run):
    return jnp.append(1, run)


def test_leave_one_out_with_blocks_and_a_blank_equals_refitting():
    runs, matrix = table(*CASES["unbalanced"])
    runs = runs.assign(day=runs["plot"] > 5, y=runs.y.where(runs.index != 3))
    fit = doe.fit(runs, "y", model=MODEL, whole_plots="plot", blocks="day")
    runs, x = runs.drop(3), np.delete(np.c_[matrix, runs.day], 3, 0)
    y, plots, errors = runs.y.to_numpy(), runs["plot"].to_numpy(), []
    v = fit.noise_variance * np.eye(len(y)) + fit.plot_variance * (plots == plots[:, None])
    for k, rest in enumerate(~np.eye(len(y), dtype=bool)):
        inverse = np.linalg.inv(v[rest][:, rest])
        left = y - x @ np.linalg.solve(x[rest].T @ inverse @ x[rest], x[rest].T @ inverse @ y[rest])
        errors.append(left[k] - v[k, rest] @ inverse @ left[rest])
    assert fit.plot_variance > 0
    assert fit.cv_rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert fit.anova.df.to_dict() == {"oven": 2, "x": 1, "oven:x": 2, "blocks": 1}
    assert f"11, with variance {fit.plot_variance:.4g}" in repr(fit)


def test_a_balanced_interval_is_the_textbooks():
    runs = table(*CASES["balanced"])[0]
    fit, means = doe.fit(runs, "y", model="oven", whole_plots="plot"), runs.groupby("plot").y
    between = 4 * means.mean().groupby(np.arange(9) % 3).var().mean()
    parts = np.array([between * (1 / 4 + 1 / 12), means.var().mean() * 3 / 4])
    half = stats.t.ppf(0.975, parts.sum() ** 2 / (parts**2 / [6, 27]).sum()) * parts.sum() ** 0.5
    ends = np.ravel(fit.interval(runs.head(1)))
    assert ends == pytest.approx(runs.y[runs.oven == "a"].mean() + np.array([-half, half]))


def test_with_no_spare_plot_only_the_other_terms_are_tested():
    runs = table([6] * 3, 1.0, 0)[0]
    fit = doe.fit(runs, "y", model="oven + x", whole_plots="plot")
    assert np.isnan([fit.plot_variance, fit.anova.p["oven"], fit.standard_errors[1]]).all()
    assert fit.anova.p["x"] == pytest.approx(doe.fit(runs, "y", model="oven + x").anova.p["x"])
    assert "unknown variance" in repr(fit)
    assert fit.plot("effects").has_data()
    with pytest.raises(ValueError, match="Add plots"):
        fit.interval(runs)


def test_a_designs_whole_plots_are_used_or_refused():
    space = doe.Space({"oven": [0, 1], "time": [0, 1]})
    design = doe.optimal(space, 12, hard=["oven"], whole_plots=6)
    y = np.cos(np.arange(12)) + 3 * np.sin(2 * design.whole_plots)
    assert doe.fit(design, {"y": y})["y"].effects.df.tolist() == pytest.approx([4, 4, 5])
    for call in (
        lambda: doe.fit(design, y, estimator="gp"),
        lambda: doe.fit(design, y, prior=doe.Prior([0, 0, 0], 1, 1)),
        lambda: doe.fit(design, y, model=doe.Nonlinear(lambda run, p: p[0] + run[0], [1.0])),
        lambda: doe.transfer(design, y),
        lambda: doe.study(design, y, sizes=[4]),
        lambda: doe.robust(space, 2, existing=design),
    ):
        with pytest.raises(ValueError, match="hole plots"):
            call()
