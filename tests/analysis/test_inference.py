import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.formula.api import ols

import jaxdoe as doe

MODEL = "heat*time + heat^2 + metal"


@pytest.fixture(scope="module")
def runs():
    random = np.random.default_rng(0)
    a, b = random.integers(-1, 2, (2, 60))
    metal, day = random.choice(["Ni", "Pd", "Pt"], 60), random.choice(["mon", "tue", "wed"], 60)
    y = 20 + 3 * a + a * b + a**2 + (metal == "Pd") + 2 * (day == "tue") + random.normal(size=60)
    columns = {"heat": 350 + 50 * a, "time": 20 + 10 * b, "metal": metal, "day": day}
    return pd.DataFrame(columns | {"a": a, "b": b, "y": y})


def columns(theirs):
    return np.column_stack([theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("heat*time + heat^2", "a + b + a:b + I(a**2)"),
        ("heat + I(heat**2)", "a + I(a**2)"),
        ("heat + heat:time", "I(heat/50) + I(heat/50):b"),
        ("log(y) ~ log(time)", "I((np.log(time) - np.log(300)/2) / (np.log(3)/2))"),
    ],
)
def test_effects_are_those_of_coded_factors(runs, ours, theirs):
    expected = ols(("np.log(y) ~ " if "~" in ours else "y ~ ") + theirs, runs).fit()
    fitted = doe.fit(runs, "y", model=ours)
    np.testing.assert_allclose(fitted.effects, columns(expected), rtol=1e-7)
    assert fitted.r_squared == pytest.approx(expected.rsquared)
    assert f"{expected.tvalues.iloc[1]:.2f}" in repr(fitted)


def test_anova_equals_statsmodels_with_blocks_and_replicates(runs):
    fitted = doe.fit(runs, "y", model=MODEL, blocks="day")
    theirs = ols("y ~ a*b + I(a**2) + C(metal, Sum) + C(day, Sum)", runs).fit()
    names = {"a": "heat", "b": "time", "a:b": "heat:time", "I(a ** 2)": "heat^2"}
    names |= {"C(metal, Sum)": "metal", "C(day, Sum)": "blocks", "Residual": "residual"}
    table = sm.stats.anova_lm(theirs, typ=3).drop("Intercept").rename(names)
    ours = fitted.anova
    np.testing.assert_allclose(ours.loc[table.index], table[["df", "sum_sq", "F", "PR(>F)"]])
    cells = ols("y ~ C(cell)", runs.assign(cell=runs.groupby([*"ab", "metal", "day"]).ngroup()))
    ratio, p, df = (cells := cells.fit()).compare_f_test(theirs)
    np.testing.assert_allclose(ours.loc["lack of fit"], [df, theirs.ssr - cells.ssr, ratio, p])
    np.testing.assert_allclose(ours.loc["pure error"][:2], [cells.df_resid, cells.ssr])
    assert fitted.r_squared == pytest.approx(theirs.rsquared)
    press = theirs.get_influence().resid_press
    assert fitted.cv_rmse == pytest.approx(np.sqrt(np.mean(press**2)))


def test_a_mixtures_components_are_tested_against_each_other():
    random = np.random.default_rng(0)
    blends = pd.DataFrame(random.dirichlet([1, 1, 1], 20), columns=list("abc"))
    blends["y"] = 50 + blends.a + random.normal(size=20)
    fitted = doe.fit(blends * [100, 100, 100, 1], "y", model="quadratic")
    theirs = ols("y ~ a + b + c + a:b + a:c + b:c - 1", blends).fit()
    np.testing.assert_allclose(fitted.effects, columns(theirs), rtol=1e-7)
    test = theirs.f_test("a = b, b = c")
    row = fitted.anova.loc["a + b + c"]
    np.testing.assert_allclose(row[["df", "F", "p"]], [2, test.fvalue, test.pvalue])
    assert fitted.r_squared == pytest.approx(theirs.rsquared)
    assert len(fitted.plot("profile").lines) == 3


def test_a_function_has_effects_in_its_own_terms(runs):
    fitted = doe.fit(runs[["time", "y"]], "y", model=lambda x: [2.0, x[0] ** 2])
    theirs = sm.OLS(runs.y, np.column_stack([np.full(60, 2), runs.time**2])).fit()
    np.testing.assert_allclose(fitted.effects, columns(theirs))
    assert list(fitted.anova.index) == ["term2", "residual", "lack of fit", "pure error"]


@pytest.mark.parametrize(
    "options",
    [
        {"model": "log(y) ~ a + b"},
        {"model": "a + b", "prior": doe.Prior([20, 0, 0], 1, 2), "blocks": "day"},
        {"model": "a + b", "estimator": "gp", "kernel": doe.RBF(1, 1), "noise_variance": 1},
    ],
)
def test_leave_one_out_equals_fitting_again(runs, options):
    runs = runs.head(14).assign(day=["mon", "tue"] * 7)
    errors = []
    for k in range(14):
        others = runs.drop(k)
        fitted = doe.fit(others, "y", **options)
        error = runs.y - fitted.predict(runs)
        if "blocks" in options:
            signs = 2 * (runs.day == "tue") - 1
            error -= signs * (signs * error).drop(k).mean()
        errors.append(error[k])
    assert doe.fit(runs, "y", **options).cv_rmse == pytest.approx(np.linalg.norm(errors) / 14**0.5)


def test_what_the_runs_cannot_tell_is_blank_and_explained():
    saturated = doe.fit([[0, 0], [1, 0], [0, 1]], [1, 3, 7], model="x1 + x2")
    np.testing.assert_allclose(saturated.effects.estimate, [5, 1, 3])
    assert saturated.effects.p.isna().all()
    assert saturated.anova.F.isna().all()
    assert saturated.anova.sum_of_squares["x1"] == pytest.approx(2)
    lonely = doe.fit([0, 0, 0, 1], [1, 2, 3, 9])
    assert np.isnan(lonely.cv_rmse)
    assert "cannot predict 1 of them" in repr(lonely)
    for fitted in saturated, lonely:
        for kind in "predictions", "residuals", "effects", "profile":
            assert fitted.plot(kind).get_xlabel()
    with pytest.raises(ValueError, match="none is left to tell the noise"):
        _ = saturated.posterior
    with pytest.raises(ValueError, match="needs a least-squares fit"):
        _ = doe.fit([0, 1], [1, 2], prior=lonely.posterior).anova
    with pytest.raises(ValueError, match="Did you mean 'residuals'"):
        lonely.plot("residual")


def test_plots_show_the_analysis(runs):
    fitted, theirs = doe.fit(runs, "y", model="heat + time"), ols("y ~ a + b", runs).fit()
    held_out = runs.y - theirs.get_influence().resid_press
    np.testing.assert_allclose(fitted.plot().collections[0].get_offsets()[:, 0], held_out)
    drawn = fitted.plot("residuals").collections[0].get_offsets()
    np.testing.assert_allclose(drawn[:, 1], theirs.resid)
    bars = np.array(fitted.plot("effects").collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(bars, theirs.conf_int()[1:])
    ends = fitted.plot("profile").lines[0].get_ydata()[[0, -1]]
    np.testing.assert_allclose(ends, theirs.predict(pd.DataFrame({"a": [-1, 1], "b": 0})))


def test_analysis_does_not_follow_the_callers_arrays(runs, tmp_path):
    x, y = np.memmap(tmp_path / "x", float, "w+", shape=(60, 2)), runs.y.to_numpy(copy=True)
    x[:] = runs[["a", "b"]]
    fitted = doe.fit(x, y)
    x[:], y[:] = 0, 0
    table = fitted.anova
    table.loc["x1", "F"] = 0
    theirs = ols("y ~ a + b", runs).fit()
    for each in fitted, pickle.loads(pickle.dumps(fitted)):
        assert each.r_squared == pytest.approx(theirs.rsquared)
        assert each.anova.F["x1"] == pytest.approx(theirs.tvalues["a"] ** 2)


@pytest.mark.parametrize("offset", [0, 1e7])
def test_fitting_in_two_steps_equals_fitting_at_once(runs, offset):
    runs = runs.assign(heat=runs.heat + offset)
    prior = pickle.loads(pickle.dumps(doe.fit(runs[:30], "y", model=MODEL).posterior))
    prior = doe.fit(runs[30:32], "y", prior=prior).posterior
    steps, whole = doe.fit(runs[32:], "y", prior=prior), doe.fit(runs, "y", model=MODEL)
    np.testing.assert_allclose(steps.effects, whole.effects, rtol=1e-6)
    np.testing.assert_allclose(steps.interval(runs), whole.interval(runs), rtol=1e-8)


def test_a_posterior_serves_a_design_as_its_runs_do(runs):
    runs = runs[["heat", "time", "metal", "y"]].assign(heat=runs.heat + 1e7)
    prior = doe.fit(runs, "y", model=MODEL).posterior
    levels = {"metal": ["Pt", "Pd", "Ni"], "time": [10, 30], "heat": 1e7 + np.r_[300, 350, 420]}
    space = doe.Space(levels)
    ours = doe.optimal(space, 3, prior=prior, criterion="I")
    theirs = doe.optimal(space, 3, model=MODEL, existing=runs, criterion="I")
    assert ours.value == pytest.approx(theirs.value)
    assert len(doe.robust(space, 3, prior=prior)) == 3


def test_a_posterior_of_one_run_keeps_a_written_prior(runs):
    options = {"model": "a + b", "prior": doe.Prior([20, 0, 0], 1, 2)}
    prior = doe.fit(runs[:1], "y", **options).posterior
    steps, whole = doe.fit(runs[1:], "y", model="a + b", prior=prior), doe.fit(runs, "y", **options)
    np.testing.assert_allclose(steps.effects, whole.effects)
