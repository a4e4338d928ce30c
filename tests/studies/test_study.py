import numpy as np
import pandas as pd
import polars as pl
import pytest

import jaxdoe as doe

SIZES = [1, 2, 3, 6, 12]


def data(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, 2))
    return x, shift + x @ [2, -1] + np.sin(2 * x[:, 0]) + 0.3 * random.standard_normal(rows)


X, Y = data(100, 1, 0.5)


@pytest.fixture(scope="module")
def priors():
    source = data(60, 0)
    return {
        "adaptive": doe.transfer(*source),
        "fixed": doe.transfer(*source, worth=2),
        "vague": doe.Prior(np.zeros(3), 1e6, 1.0),
        "none": None,
    }


def looped(x, y, rows, test, estimator, prior):
    """Least squares in plain NumPy, and the other estimators by `fit`."""
    if estimator == "least-squares":
        terms = np.column_stack([np.ones(len(x)), x])
        coefficients, _, rank, _ = np.linalg.lstsq(terms[rows], y[rows])
        predicted = terms[test] @ coefficients if rank == terms.shape[1] else np.nan
    else:
        kind = "gp" if estimator == "gp" else "linear"
        predicted = doe.fit(x[rows], y[rows], prior=prior, estimator=kind).predict(x[test])
    return np.sqrt(np.mean((predicted - y[test]) ** 2))


def random_errors(result, x, y, row, prior, draws, split=0):
    test = result.split(split)[1]
    designs = [result.runs("random", SIZES[-1], split=split, draw=k)[: row.n] for k in range(draws)]
    return np.array([looped(x, y, rows, test, row.estimator, prior) for rows in designs])


@pytest.mark.parametrize(
    ("prior", "estimators"),
    [
        ("adaptive", ["least-squares", "transfer", "gp"]),
        ("fixed", ["least-squares", "transfer", "gp"]),
        ("fixed", ["transfer"]),
        ("vague", ["transfer"]),
        ("none", ["gp"]),
    ],
)
def test_random_designs_equal_a_plain_loop(priors, prior, estimators):
    options = {"designs": "random", "estimators": estimators, "prior": priors[prior], "draws": 9}
    result = doe.study(X, Y, sizes=SIZES, **options)
    assert len(result.table) == len(SIZES) * len(estimators)
    for row in result.table.itertuples():
        errors = random_errors(result, X, Y, row, priors[prior], 9)
        np.testing.assert_allclose(
            [row.rmse, row.standard_error, row.best, row.q05, row.median, row.q95],
            [errors.mean(), errors.std(ddof=1) / 3, *np.quantile(errors, [0, 0.05, 0.5, 0.95])],
            rtol=1e-7,
        )
        assert row.estimable == np.isfinite(errors).mean()


def test_singular_designs_are_counted_and_never_scored():
    x = np.random.default_rng(0).integers(0, 2, (100, 2)).astype(float)
    result = doe.study(x, Y, sizes=SIZES, designs="random", draws=200)
    for row in list(result.table.itertuples())[2:]:
        errors = random_errors(result, x, Y, row, None, 200)
        assert row.estimable == np.isfinite(errors).mean()
        assert row.rmse == pytest.approx(np.nanmean(errors))
    assert 0 < result.table.estimable[2] < 0.6
    assert "not estimable" in repr(result)
    constant = doe.study(x * [1, 0], Y, sizes=SIZES, designs=["random", "optimal"], draws=200)
    assert not constant.table.estimable.any()
    assert constant.table.rmse.isna().all()


def test_random_designs_are_uniform_and_repeat_no_row():
    result = doe.study(X[:20], Y[:20], sizes=SIZES, designs="random", test=8, draws=1)
    designs = np.array([result.runs("random", 12, draw=k) for k in range(600)])
    candidates = result.split()[0]
    assert (np.sort(designs) == candidates).all()
    counts = (designs[..., None] == candidates).sum(0)
    assert np.sum((counts - 50) ** 2 / 50) < 190


def test_chosen_designs_are_the_verbs_own_and_splits_give_a_standard_error(priors):
    prior = priors["adaptive"]
    result = doe.study(X, Y, sizes=[2, 12], prior=prior, draws=9, splits=2)
    for row in result.table.dropna(subset="rmse").itertuples():
        errors = []
        for split in range(2):
            candidates, test = result.split(split)
            assert (len(candidates), len({*candidates, *test})) == (60, 100)
            if row.design == "random":
                errors.append(random_errors(result, X, Y, row, prior, 9, split).mean())
                continue
            verb = getattr(doe, row.design.replace("-", "_"))
            is_bayesian = row.estimator != "least-squares" and row.design != "kennard-stone"
            options = {"prior": prior} if is_bayesian else {}
            if row.design == "robust" and row.estimator == "transfer":
                options["estimator"] = "linear"
            design = verb(X[candidates], row.n, **options)
            rows = result.runs(row.design, row.n, estimator=row.estimator, split=split)
            assert list(rows) == list(candidates[design.indices])
            errors.append(looped(X, Y, rows, test, row.estimator, prior))
        assert row.rmse == pytest.approx(np.mean(errors))
        assert row.standard_error == pytest.approx(np.ptp(errors) / 2)
    assert result.table.rmse.isna().sum() == 4
    assert "best random" in [text.get_text() for text in result.plot().get_legend().get_texts()]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_users_strategy_sees_the_candidates_but_no_response(frame):
    def lowest(candidates, n):
        assert isinstance(candidates, frame)
        assert list(candidates.columns) == ["a", "b"]
        return np.argsort(candidates["a"].to_numpy())[:n]

    result = doe.study(frame({"a": X[:, 0], "y": Y, "b": X[:, 1]}), "y", sizes=[6], designs=lowest)
    candidates, test = result.split()
    rows = candidates[np.argsort(X[candidates, 0])[:6]]
    assert result.table.design[0] == "lowest"
    assert result.table.rmse[0] == pytest.approx(looped(X, Y, rows, test, "least-squares", None))


def test_runs_needed_is_the_size_from_which_on_the_error_is_low():
    result = doe.study(X, Y, sizes=SIZES, designs="random")
    rmse = result.table.set_index("n").rmse
    assert list(result.runs_needed(rmse[6])) == [6]
    assert result.runs_needed(rmse[12] / 2).isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [61]}, "40 test rows leave 60"),
        ({"sizes": [0]}, "sizes"),
        ({"test": 1.5}, "test must be"),
        ({"designs": ["optimum"]}, "Did you mean 'optimal'"),
        ({"designs": [lambda table, n: [0]]}, "n = 6 positions"),
        ({"estimators": ["transfer"]}, "needs a prior"),
        ({"y": np.where(Y > 3, np.nan, Y)}, "y is missing in row"),
        ({"draws": 10**13}, "GB of memory"),
        ({"executor": "cluster"}, "executor must be"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        doe.study(X, **{"y": Y, "sizes": [6], "designs": "random"} | options)


def test_the_simulated_catalysts_belong_together():
    old, new = (doe.simulated_refineries(catalyst=name) for name in ("old", "new"))
    slopes = [doe.fit(table, "simulated_density").coefficients[1:] for table in (old, new)]
    assert 0.9 < np.corrcoef(slopes)[0, 1] < 0.999
    plain = doe.simulated_refineries(heterogeneity=0, model_error=0)
    variances = [doe.fit(table, "simulated_density").noise_variance for table in (plain, new)]
    assert variances[0] == pytest.approx(1, abs=0.15)
    assert variances[1] > 1.4


def test_a_design_may_miss_a_level_that_the_prior_has():
    table = pd.DataFrame({"a": X[:, 0], "metal": np.resize(["Pd", "Pt", "Ni"], len(X))})
    options = {"prior": doe.Prior(np.zeros(4), 4, 1), "estimators": "transfer", "sizes": [2]}
    assert doe.study(table, Y, designs="kennard-stone", **options).table.estimable[0] == 1


def test_space_filling_is_a_design_to_compare():
    result = doe.study(X, Y, sizes=[12], designs="space-filling")
    candidates, _ = result.split()
    expected = candidates[doe.space_filling(X[candidates], 12).indices]
    assert list(result.runs("space-filling", 12)) == list(expected)
