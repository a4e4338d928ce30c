from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jaxdoe as doe

BOTH = ["CO", "NOX"]


def plant(rows, seed):
    random = np.random.default_rng(seed)
    a, b = random.uniform(-1, 1, (2, rows))
    noise = 0.05 * random.normal(size=(2, rows))
    co, nox = 3 + a + np.sin(3 * a) + noise[0], 60 + 20 * (b - a + np.cos(3 * b) + noise[1])
    return pd.DataFrame({"a": a, "b": b, "CO": co, "NOX": nox}, 100 + np.arange(rows))


def alone(table, name):
    return table[["a", "b", name]]


OLD, NEW, RUNS = plant(60, 0), plant(14, 1), plant(12, 2)
RUNS.loc[101, "CO"] = RUNS.loc[104, "NOX"] = np.nan
SETTINGS = NEW[["a", "b"]]
KERNEL = {"kernel": doe.RBF(1, 0.7), "noise_variance": 0.05}


@pytest.fixture(scope="module")
def priors():
    return doe.transfer(OLD, BOTH)


@pytest.mark.parametrize(
    ("runs", "y"),
    [
        (RUNS, BOTH),
        (RUNS, RUNS[BOTH]),
        (RUNS, {"CO": RUNS.CO.to_numpy(), "NOX": RUNS.NOX}),
        (pl.DataFrame(RUNS.to_dict("list")).lazy(), tuple(BOTH)),
        (RUNS[["a", "b"]], RUNS[BOTH].to_numpy()),
    ],
)
def test_each_fit_is_least_squares_on_its_own_runs(runs, y):
    fits = doe.fit(runs, y)
    assert list(fits) == (["y1", "y2"] if isinstance(y, np.ndarray) else BOTH)
    predicted = fits.predict(NEW)
    assert predicted.index.equals(NEW.index)
    for name, column in zip(BOTH, fits, strict=True):
        seen = RUNS.dropna(subset=name)
        line = np.linalg.lstsq(np.c_[np.ones(11), seen.a, seen.b], seen[name])[0]
        assert predicted[column].to_numpy() == pytest.approx(line[0] + SETTINGS.values @ line[1:])


def test_fits_under_priors_equal_separate_ones(priors):
    fits = doe.fit(RUNS.fillna(RUNS.mean()), BOTH, prior=priors)
    prior = doe.transfer(alone(OLD, "CO"), "CO")
    own = doe.fit(alone(RUNS.fillna(RUNS.mean()), "CO"), "CO", prior=prior)
    ours = *fits.predict(NEW, return_std=True), *fits.interval(NEW, 0.8)
    theirs = *own.predict(NEW, return_std=True), *own.interval(NEW, 0.8)
    assert np.array([frame.CO for frame in ours]) == pytest.approx(np.array(theirs))
    assert "NOX: Gaussian-process fit" in repr(fits)
    assert "NOX: Prior transferred" in repr(priors)
    assert [ax.get_ylabel() for ax in fits.plot("profile")][1].endswith("NOX")
    with pytest.raises(TypeError):
        fits["CO"] = own


def test_the_compromise_has_the_largest_weighted_desirability():
    fits = doe.fit(RUNS, BOTH)
    short = fits.predict(SETTINGS).eval("NOX = abs(NOX - 60)")
    wanted = (short.max() - short) / (short.max() - short.min())
    best = fits.optimum(SETTINGS, {"NOX": 60, "CO": "min"}, {"NOX": 1, "CO": 3})
    assert best.index.tolist() == [(wanted.CO**3 * wanted.NOX).idxmax()]
    assert best.columns.tolist() == ["a", "b", *BOTH]


@pytest.mark.parametrize("estimator", ["linear", "gp"])
def test_one_design_is_the_best_for_the_sum_of_the_risks(estimator):
    made = RUNS.assign(NOX=RUNS.NOX / 20)
    options = {"estimator": estimator, **KERNEL}

    def after(first):
        pending = pd.concat([made, SETTINGS.iloc[[first]]])
        each = [doe.risk(SETTINGS, existing=alone(pending, k), y=k, **options) for k in BOTH]
        return np.mean(each, axis=0) / 1.05

    risks = np.array([after(first) for first in range(len(NEW))])
    best = min(combinations(range(len(NEW)), 2), key=lambda pair: risks[pair])
    design = doe.robust(NEW, 2, existing=made, y=BOTH, **options)
    assert (tuple(sorted(design.indices)), design.value) == (best, pytest.approx(risks[best]))
    pending = pd.concat([made, SETTINGS.iloc[[0]]])
    assert doe.risk(NEW, existing=pending, y=BOTH, **options) == pytest.approx(risks[0])


@pytest.mark.parametrize("estimator", ["linear", "gp"])
def test_rescaling_a_response_changes_no_run(estimator):
    designs = [
        doe.robust(NEW, 4, existing=made, y=BOTH, estimator=estimator)
        for made in (RUNS, RUNS.assign(CO=1e4 * RUNS.CO))
    ]
    assert designs[0].indices.tolist() == designs[1].indices.tolist()
    assert designs[0].value == pytest.approx(designs[1].value, rel=1e-4)


def test_runs_in_a_space_are_no_worse_than_on_its_grid():
    space = doe.Space({"a": (-1, 1), "b": (-1, 1)})
    options = {"existing": RUNS, "y": BOTH, "region": space, **KERNEL}
    assert doe.robust(space, 2, **options).value <= doe.robust(space.grid(), 2, **options).value


def test_a_forecast_has_a_column_for_each_response(priors):
    outlook = doe.forecast(NEW, range(6), prior=dict(priors), existing=RUNS, y=BOTH)
    assert outlook.table.columns.tolist() == ["n", *BOTH]
    for name in BOTH:
        own = doe.forecast(NEW, 0, prior=priors[name], existing=RUNS, y=name)
        assert outlook.table[name][0] == pytest.approx(own.table.rmse[0])
    assert outlook.runs_needed({"CO": outlook.table.CO[2], "NOX": outlook.table.NOX[4]}) == 4
    assert [ax.get_ylabel() for ax in outlook.plot()] == [f"expected RMSE of {k}" for k in BOTH]
    assert "expected RMSE (NOX)" in repr(doe.robust(NEW, 2, prior=priors))
    assert "NOX" in repr(outlook)


def test_written_priors_name_the_responses_and_blanks_are_counted_for_each():
    written = {"CO": doe.Prior([0, 0, 0], 1, 1), "NOX": doe.Prior([0, 0, 0], 400, 400)}
    table = doe.forecast(NEW, [0, 2], prior=written).table
    assert table.NOX.tolist() == pytest.approx(20 * table.CO)
    summary = doe.robust(NEW, 2, existing=RUNS.fillna({"CO": 3}), y=BOTH).summary
    assert "12 with" in summary["existing (CO)"]
    assert "11 with" in summary["existing (NOX)"]
    assert "existing" not in summary


def test_a_study_has_rows_for_each_response():
    def first(candidates, n):
        assert candidates.columns.tolist() == ["a", "b"]
        return np.arange(n)

    options = {"sizes": [5, 20], "designs": [first]}
    both, own = doe.study(OLD, BOTH, **options), doe.study(alone(OLD, "NOX"), "NOX", **options)
    assert both.table.response.tolist() == ["CO", "CO", "NOX", "NOX"]
    assert both.table.rmse[2:].tolist() == own.table.rmse.tolist()
    assert both.runs_needed({"CO": 99, "NOX": 999}).tolist() == [5]
    assert both.runs_needed({"CO": 99, "NOX": 1e-9}).isna().all()
    assert both.runs("first", 5, response="NOX").tolist() == own.runs("first", 5).tolist()
    assert len(both.plot()) == 2
    assert "NOX       first" in repr(both)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: doe.fit(RUNS, ["CO", "NOx"]), "no column 'NOx'"),
        (lambda p: doe.fit(RUNS, ["CO", "CO"]), "each response once"),
        (lambda p: doe.fit(RUNS, ["CO"], prior=p), "prior is for .*NOX.*responses are"),
        (lambda p: doe.fit(RUNS, "CO", prior=p), "pick one prior"),
        (lambda p: doe.fit(RUNS, BOTH, prior=p["CO"]), "one for each"),
        (lambda p: doe.fit(RUNS, BOTH, model="a + NOX"), "NOX"),
        (lambda p: doe.fit(RUNS, BOTH).optimum(NEW, {"CO": "min"}), "goal is for"),
        (lambda p: doe.optimal(NEW, 4, prior=p), "several responses"),
        (lambda p: doe.evaluate(RUNS, NEW, prior=p), "several responses"),
        (
            lambda p: doe.fit(RUNS, BOTH, prior={**p, "CO": doe.transfer(OLD, "CO", worth=2)}),
            "'NOX' is a response, but also a factor",
        ),
    ],
)
def test_mismatched_names_are_refused(priors, call, message):
    with pytest.raises(ValueError, match=message):
        call(priors)
