"""The "gp" estimator through the verbs, on simulated responses."""

import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe


def table(rows, seed, kinds="xy"):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-1, 1, (rows, 2)), columns=["a", "b"])
    return frame.assign(kind=np.resize(list(kinds), rows))


def surface(frame):
    return (3 * np.sin(3 * frame.a) * frame.b + (frame.kind == "y")).to_numpy()


def noisy(values, seed=0):
    return values + 0.1 * np.random.default_rng(seed).standard_normal(len(values))


def rmse(fitted, frame, truth):
    return np.sqrt(np.mean((fitted.predict(frame) - truth) ** 2))


NEW, TEST = table(200, 1), table(200, 2)


@pytest.fixture(scope="module")
def prior():
    old = table(120, 0)
    return doe.transfer(old.assign(y=noisy(surface(old))), "y")


def test_a_few_runs_rescale_the_whole_surface_and_say_so(prior):
    design = doe.robust(NEW, 10, prior=prior)
    y, truth = noisy(7 + 1.5 * surface(design.runs)), 7 + 1.5 * surface(TEST)
    fitted = doe.fit(design, y, prior=prior)
    assert rmse(fitted, TEST, truth) < 0.4
    assert rmse(doe.fit(design, y, prior=prior, estimator="linear"), TEST, truth) > 1.5
    assert "scale 1.4" in repr(fitted) or "scale 1.5" in repr(fitted)
    with pytest.raises(ValueError, match=r'no coefficients.*estimator="linear"'):
        _ = fitted.coefficients


def test_a_new_factor_and_a_new_level_are_learnt_and_labels_are_not(prior):
    def changed(seed, rows):
        frame = table(rows, seed, "xyz").assign(
            stirring=np.random.default_rng(seed + 9).random(rows)
        )
        return frame, surface(frame) + 4 * frame.stirring + 3 * (frame.kind == "z")

    (runs, y), (test, truth) = changed(3, 30), changed(4, 200)
    runs = runs.assign(y=noisy(y), run=np.arange(30), name=[f"s{k}" for k in range(30)])
    fitted = doe.fit(runs, "y", prior=prior)
    assert rmse(fitted, test, truth) < 0.5
    assert fitted.summary["not in the source"] == "stirring, kind = z"
    assert fitted.summary["left out"] == "run, name"
    with pytest.raises(ValueError, match="level 'X'"):
        doe.fit(runs.replace("x", "X"), "y", prior=prior)


def test_runs_that_await_responses_count_and_risk_agrees_with_robust(prior):
    whole, first = doe.robust(NEW, 6, prior=prior), doe.robust(NEW, 5, prior=prior)
    risks = doe.risk(NEW, existing=first, prior=prior)
    assert risks.argmin() == whole.indices[-1]
    assert risks.min() == pytest.approx(whole.value)


def test_a_forecast_errs_on_the_safe_side_of_the_error_that_comes(prior):
    y = noisy(surface(NEW) + NEW.a.to_numpy() ** 2, 3)
    first = doe.robust(NEW, 12, prior=prior)
    known = {"prior": prior, "existing": first, "y": y[first.indices]}
    outlook, more = doe.forecast(NEW, [0, 10, 20], **known), doe.robust(NEW, 20, **known)
    rows = [*first.indices, *more.indices]
    real = rmse(doe.fit(NEW.iloc[rows], y[rows], prior=prior), NEW, y)
    expected = outlook.table.rmse.to_numpy()
    assert real < expected[-1] < min(2.5 * real, expected[0])
    assert (
        more.summary["expected RMSE"]
        == f"{expected[0]:.4g} now, {expected[2]:.4g} after these runs"
    )
    assert [outlook.runs_needed(goal) for goal in (expected[1], 1e-3)] == [10, None]
    np.testing.assert_array_equal(outlook.plot().lines[0].get_ydata(), expected)


def test_a_linear_forecast_is_the_textbooks_for_an_exact_model():
    options = {"kernel": doe.RBF(1e-9, 1.0), "noise_variance": 4.0, "replicates": True}
    outlook = doe.forecast([-1, 1], [0, 1, 2, 8], **options)
    np.testing.assert_allclose(outlook.table.rmse, [np.nan, np.nan, 8**0.5, 5**0.5], 1e-6)
    with pytest.raises(ValueError, match="how large the errors are"):
        doe.forecast([-1, 0, 1], [2])


def test_blocks_may_differ_by_any_amount(prior):
    runs, blocks = NEW[:20], np.arange(20) // 10
    y = noisy(surface(runs)) + 50 * (2 * blocks - 1)
    fitted = doe.fit(runs, y, prior=prior, blocks=blocks)
    assert rmse(fitted, TEST, surface(TEST)) < 0.4
    assert fitted.cv_rmse < 0.5


def test_spectra_need_no_option():
    random = np.random.default_rng(0)
    peaks = np.exp(-((np.linspace(0, 1, 150) - random.random((4, 1))) ** 2) / 0.01)
    amounts = random.random((160, 4))
    spectra, y = amounts @ peaks + 1e-3 * random.standard_normal((160, 150)), amounts[:, 0]
    with pytest.raises(ValueError, match='estimator="gp"'):
        doe.fit(spectra[:20], y[:20])
    design = doe.robust(spectra[:100], 20)
    assert rmse(doe.fit(design, y[design.indices]), spectra, y) < 0.03
    prior = doe.transfer(spectra[100:], y[100:])
    assert rmse(doe.fit(spectra[:4], y[:4] + 1, prior=prior), spectra, y + 1) < 0.05
    with pytest.raises(ValueError, match='serves only estimator="gp"'):
        doe.optimal(spectra, 5, prior=prior)


def test_more_runs_than_a_process_takes_are_fitted_by_the_linear_model(prior):
    many = table(5001, 5)
    fitted = doe.fit(many, 2 * many.a.to_numpy() + 1, prior=prior)
    np.testing.assert_allclose(fitted.coefficients, [1, 2, 0, 0], atol=1e-3)


def test_a_space_may_have_a_factor_that_the_source_lacks(prior):
    space = doe.Space({"b": (-1, 1), "kind": ["y", "x"], "a": (-1, 1), "stirring": [0, 1]})
    design = doe.robust(space, 10, prior=prior)
    fitted = doe.fit(
        design, noisy(surface(design.runs) + 2 * design.runs.stirring.to_numpy()), prior=prior
    )
    assert rmse(fitted, TEST.assign(stirring=1), surface(TEST) + 2) < 0.5


def test_a_formula_names_the_new_factors(prior):
    runs = NEW[:20].assign(heat=np.arange(20) % 7, other=lambda rows: surface(rows))
    fitted = doe.fit(
        runs, noisy(surface(runs) + runs.heat.to_numpy()), prior=prior, model="a + b + kind + heat"
    )
    assert rmse(fitted, TEST.assign(heat=3), surface(TEST) + 3) < 0.3


def test_blocks_that_follow_a_factor_leave_the_sources_scale_alone(prior):
    runs = NEW[:20]
    fitted = doe.fit(runs, noisy(surface(runs)) + 5, prior=prior, blocks=surface(runs) > 0.5)
    assert rmse(fitted, TEST, surface(TEST) + 5) < 0.3


def test_what_the_runs_cannot_tell_is_not_taken_as_certain():
    runs = NEW[:20].assign(b=0.5)
    low, high = doe.fit(runs, noisy(surface(runs)), estimator="gp").interval(TEST)
    assert np.mean((low < surface(TEST)) & (surface(TEST) < high)) > 0.75
    with pytest.raises(ValueError, match="cannot tell the noise"):
        doe.fit(NEW[:20], np.ones(20), estimator="gp").interval(TEST)


def test_a_designs_own_new_factor_is_fitted_however_it_looks(prior):
    design = doe.robust(
        doe.Space({"a": (-1, 1), "b": (-1, 1), "kind": ["x", "y"], "run": list("ABCDEFG")}),
        10,
        prior=prior,
    )
    assert "run" in doe.fit(design, surface(design.runs), prior=prior).summary["not in the source"]


def test_a_level_that_only_the_type_lists_is_predicted_with_less_certainty():
    typed = table(60, 5, "xyz").astype({"kind": "category"})
    runs = typed[typed.kind != "z"]
    fitted = doe.fit(runs, noisy(surface(runs)), estimator="gp")
    deviation = fitted.predict(typed, return_std=True)[1]
    assert deviation[typed.kind == "z"].min() > deviation[typed.kind != "z"].max()
    with pytest.raises(ValueError, match="level 'z'"):
        doe.fit(runs.astype({"kind": str}), surface(runs), estimator="gp").predict(typed)
