"""What a verb is given is read once, and is used or refused."""

import pickle
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sampling
import truth

import jaxdoe as doe

TABLE = pd.DataFrame(truth.cloud(60, 2), columns=["a", "b"])
RBF = {"kernel": doe.RBF(1.0, 1.0), "noise_variance": 0.1}


@pytest.fixture(scope="module")
def blocked():
    design = doe.optimal(TABLE, 14, model="quadratic", blocks=2)
    noise = 0.1 * np.random.default_rng(0).standard_normal(14)
    return design, (2 * design.runs.a + design.runs.b**2).to_numpy() + 30 * design.blocks + noise


def with_blocks(design):
    return np.column_stack(
        [truth.model_matrix(design.runs.to_numpy(), "quadratic"), 2 * design.blocks - 1]
    )


def test_a_fit_has_the_designs_model_and_blocks(blocked):
    design, y = blocked
    terms = with_blocks(design)
    expected, (squares,), *_ = np.linalg.lstsq(terms, y)
    errors = np.sqrt(squares / 7 * np.diag(np.linalg.inv(terms.T @ terms)))
    named = design.runs.assign(day=np.array(["Monday", "Friday"])[design.blocks])
    for fitted in doe.fit(design, y), doe.fit(named, y, model="quadratic", blocks="day"):
        np.testing.assert_allclose(fitted.coefficients, expected[:6])
        np.testing.assert_allclose(fitted.standard_errors, errors[:6])


@pytest.mark.parametrize(
    "options", [{"estimator": "gp", **RBF}, {"prior": doe.Prior(np.zeros(6), 4.0, 0.1)}]
)
def test_no_estimator_is_moved_by_a_difference_between_blocks(blocked, options):
    design, y = blocked
    fits = [doe.fit(design, y + gap * (2 * design.blocks - 1), **options) for gap in (0, 100)]
    np.testing.assert_allclose(*(fitted.predict(TABLE) for fitted in fits), atol=1e-7)


def test_an_evaluation_has_the_designs_model_and_blocks(blocked):
    design, terms = blocked[0], with_blocks(blocked[0])
    own = np.linalg.inv(terms.T @ terms)[:6, :6]
    expected = np.linalg.det(own) ** (-1 / 6) / 14
    assert doe.evaluate(design, TABLE).criteria["D"] == pytest.approx(expected)


def test_existing_runs_keep_their_model_and_blocks(blocked):
    design, y = blocked
    more = doe.optimal(TABLE, 3, existing=design)
    new = np.pad(truth.model_matrix(more.runs.to_numpy(), "quadratic"), ((0, 0), (0, 1)))
    own = np.linalg.inv(truth.gram(np.vstack([with_blocks(design), new])))[:6, :6]
    assert more.value == pytest.approx(np.linalg.det(own) ** (-1 / 6) / 17)
    risks = [
        doe.risk(TABLE, existing=design, y=y + gap * (2 * design.blocks - 1), **RBF)
        for gap in (0, 100)
    ]
    np.testing.assert_allclose(*risks, rtol=1e-6)


def test_a_column_that_is_added_to_a_design_is_no_factor():
    design = doe.kennard_stone(TABLE, 8)
    design.runs["CO"], design.runs["NOX"] = np.arange(8) ** 2, 3 * design.runs.a
    fitted = doe.fit(design, "NOX")
    assert (fitted.terms, fitted.summary["left out"]) == (("Intercept", "a", "b"), "CO")


def test_a_design_stands_for_its_runs_everywhere(blocked):
    design, y = blocked
    fitted = doe.fit(design, y)
    np.testing.assert_array_equal(fitted.predict(design), fitted.predict(design.runs))
    assert len(doe.optimal(TABLE, 3, criterion="I", region=design)) == 3
    space, prior = doe.Space({"x": (-1, 1)}), doe.Prior([0, 0], 1.0, 1.0)
    start = doe.optimal(space, 2)
    best = doe.maximise_utility(space, 2, prior=prior, start=start, steps=2, draws=2)
    np.testing.assert_allclose(np.sort(best.runs.x), [-1, 1], atol=0.2)


def test_a_lazy_frame_is_read_once():
    readings = []

    def shuffled(frame):
        readings.append(len(readings))
        return frame.sample(fraction=1, shuffle=True, seed=len(readings))

    x = np.arange(40.0)
    lazy = pl.LazyFrame({"x": x, "y": 3 * x + 1}).map_batches(shuffled)
    np.testing.assert_allclose(doe.fit(lazy, "y").coefficients, [1, 3])
    doe.robust(TABLE.a.rename("x").to_frame(), 2, existing=lazy, y="y", **RBF)
    doe.kennard_stone(lazy, 2, groups="y")
    assert len(readings) == 3
    with pytest.raises(ValueError, match="y is a lazy frame"):
        doe.fit(lazy.select("x"), lazy.select("y"))


def test_a_prior_refuses_another_function_and_one_that_has_changed():
    power = [1]

    def model(run):
        return jnp.array([1, run[0] ** power[0]])

    prior = doe.transfer(TABLE[["a"]], TABLE.b, model=model)
    same = doe.fit(
        TABLE[["a"]],
        TABLE.b,
        prior=prior,
        model=lambda run: jnp.array([1, run[0]]),
        estimator="linear",
    )
    np.testing.assert_allclose(same.coefficients, np.polyfit(TABLE.a, TABLE.b, 1)[::-1], rtol=0.1)
    with pytest.raises(ValueError, match="other terms"):
        doe.fit(TABLE[["a"]], TABLE.b, prior=prior, model=lambda run: jnp.array([1, 2 * run[0]]))
    power[0] = 2
    with pytest.raises(ValueError, match="other terms"):
        doe.optimal(TABLE[["a"]], 2, prior=prior)


def test_a_summary_names_the_factor_that_the_source_lacks():
    prior, new = doe.transfer(TABLE, "b", worth=2), TABLE.assign(stirring=np.arange(60))
    assert doe.fit(new, "b", prior=prior).summary["left out"] == "stirring"
    assert doe.optimal(new, 2, prior=prior).summary["left out"] == "stirring"


def test_a_result_does_not_follow_later_changes_to_its_inputs():
    def efficiency(change):
        table, existing = TABLE.to_numpy(copy=True), truth.cloud(5, 2, seed=1)
        design = doe.optimal(table, 6, existing=existing)
        existing *= change
        table *= change
        return design.efficiency

    assert efficiency(9) == efficiency(1)


def test_pickling_runs_no_solver_and_keeps_a_lambda(monkeypatch):
    design = doe.optimal(TABLE, 4, model=lambda run: jnp.array([1, run[0], run[1]]))
    with monkeypatch.context() as patch:
        patch.setattr("jaxdoe.search.weights.bound.Proof.result", None)
        saved = pickle.dumps(design)
    assert pickle.loads(saved).efficiency == design.efficiency


def test_labels_in_another_order_are_refused():
    labels = pd.Series(np.arange(60) // 30).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="blocks has the index of runs in another order"):
        doe.evaluate(TABLE, TABLE, blocks=labels)
    with pytest.raises(ValueError, match="groups has the index of candidates in another order"):
        doe.kennard_stone(TABLE, 1, groups=labels)


@pytest.mark.parametrize(
    "y", [lambda data: data[2], lambda data: 2, lambda data: data[2].to_numpy()]
)
def test_a_studys_design_function_never_sees_the_response(y):
    data, seen = pd.DataFrame(truth.cloud(60, 3)), []

    def first(candidates, n):
        seen.extend(candidates.columns)
        return np.arange(n)

    doe.study(data, y(data), sizes=[5], designs=first, model="`0` + `1`")
    assert seen == [0, 1]


def test_a_factor_with_two_levels_has_no_square_unless_other_runs_give_a_third():
    table = doe.Space({"a": [0, 1, 2], "b": [10, 20]}).grid()
    for candidates in table, doe.Space({"a": (0, 2), "b": [10, 20]}):
        design = doe.optimal(candidates, 5, model="quadratic")
        assert design.terms == ("Intercept", "a", "b", "a:b", "a^2")
        assert "no square of b" in repr(design)
    middle = pd.DataFrame({"a": [1], "b": [15]})
    assert "b^2" in doe.optimal(table, 5, model="quadratic", existing=middle).terms
    with pytest.raises(ValueError, match=r"'b\^2' is aliased.*three levels"):
        doe.optimal(table, 5, model="a + b + b^2")


def test_the_intercept_alone_is_a_model():
    np.testing.assert_allclose(doe.fit(TABLE, "b", model="1").coefficients, [TABLE.b.mean()])
    assert doe.optimal(TABLE, 2, model="1").value == pytest.approx(1)


def test_an_offset_does_not_outvote_the_source():
    old, new = (doe.simulated_refineries(catalyst=name) for name in ("old", "new"))
    density = new.pop("simulated_density")
    prior = doe.transfer(old, "simulated_density")
    design = doe.robust(new, 10, prior=prior, estimator="linear")
    for offset in 10, -1e5:
        y = density + offset
        fitted = doe.fit(design.runs, y[design.indices], prior=prior, estimator="linear")
        assert np.sqrt(np.mean((fitted.predict(new) - y) ** 2)) < 1.9


def test_a_long_fit_is_folded_in_parts(monkeypatch):
    monkeypatch.setattr("jaxdoe.problem.candidates._NUMBERS_AT_ONCE", 2**16)
    x = truth.cloud(50_000, 8)
    y = x[:, 0] * x[:, 1] + np.random.default_rng(1).standard_normal(len(x))
    doe.fit(x[:6000], y[:6000], model="quadratic")
    terms = truth.model_matrix(x, "quadratic")
    tracemalloc.start()
    fitted = doe.fit(x, y, model="quadratic")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < terms.nbytes
    np.testing.assert_allclose(fitted.coefficients, np.linalg.lstsq(terms, y)[0], atol=1e-10)


def test_a_fit_under_a_prior_keeps_to_the_memory_limit(monkeypatch):
    x = truth.cloud(20_000, 2)
    prior = doe.transfer(x[:60], sampling.linear_terms(x[:60]).sum(1) + np.cos(9 * x[:60, 0]))
    monkeypatch.setenv("JAXDOE_MEMORY_GB", "0.001")
    with pytest.raises(ValueError, match="JAXDOE_MEMORY_GB"):
        doe.fit(x, x[:, 0] + 1, prior=prior)
