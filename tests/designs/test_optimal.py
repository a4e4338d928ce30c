"""Optimal designs on tables, against enumeration and published optima."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import truth
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxdoe as doe
from jaxdoe.core import Maximum
from jaxdoe.problem.criteria import CRITERIA, Kind

SQUARE = doe.Space({"x1": (-1, 1), "x2": (-1, 1)})


def boxed(rows, factors, seed):
    """A cloud that spans exactly [-1, 1], so that coded and natural units agree."""
    table = truth.cloud(rows, factors, seed)
    return truth.coded(table, table)


def random_prior(terms, seed):
    root = truth.cloud(terms + 2, terms, seed)
    prior = doe.Prior(np.zeros(terms), root.T @ root, 0.7)
    return prior, 0.7 * np.linalg.inv(root.T @ root)


@pytest.mark.parametrize("criterion", "DAEGI")
@settings(max_examples=12)
@given(seed=st.integers(0, 99), setting=st.sampled_from(["plain", "replicates", "prior", "made"]))
def test_equals_enumeration(criterion, seed, setting):
    table, n, base, options = boxed(11, 2, seed), 7, 0, {}
    if setting == "replicates":
        options["replicates"] = True
    elif setting == "prior":
        (options["prior"], base), n = random_prior(6, seed), 1 + seed % 6
    elif setting == "made":
        options["existing"], n = truth.cloud(3, 2, seed + 100), 4
        base = truth.gram(truth.model_matrix(options["existing"], "quadratic"))
    design = doe.optimal(table, n, model="quadratic", criterion=criterion, seed=seed, **options)
    terms = truth.model_matrix(table, "quadratic")
    found = truth.losses(criterion, base + truth.gram(terms[design.indices]), terms)
    assert found == pytest.approx(
        truth.best_loss(criterion, terms, n, base, "replicates" in options)
    )
    assert len(design.indices) == n
    assert "replicates" in options or len(set(design.indices)) == n


@pytest.mark.parametrize(
    ("criterion", "rows"), [("D", 20_000), ("A", 9000), ("E", 5000), ("G", 1500)]
)
def test_is_a_local_optimum_over_all_candidates(criterion, rows):
    table = boxed(rows, 2, 0)
    design = doe.optimal(table, 8, model="quadratic", criterion=criterion)
    terms = truth.model_matrix(table, "quadratic")
    assert truth.best_swap(criterion, terms, design.indices) > 1 - 1e-7


def test_a_long_design_is_a_local_optimum():
    table = boxed(4200, 2, 1)
    design = doe.optimal(table, 150, model="quadratic")
    assert len(set(design.indices)) == 150
    assert truth.best_swap("D", truth.model_matrix(table, "quadratic"), design.indices) > 1 - 1e-8


@pytest.mark.parametrize(
    ("n", "expected"),
    [
        (6, {"D": 256, "A": 5, "I": 0.966667, "E": 0.383695, "G": 2.75}),
        (7, {"D": 960, "A": 3.25, "I": 0.665556, "E": 0.763932, "G": 1.4}),
        (9, {"D": 5184, "A": 2.138889, "I": 0.438889, "E": 1.153668, "G": 0.805556}),
    ],
)
@pytest.mark.parametrize("criterion", "DAEGI")
def test_known_optima_on_the_three_by_three_grid(n, expected, criterion):
    region = SQUARE if criterion == "I" else None
    design = doe.optimal(
        truth.grid(3, 2), n, model="quadratic", criterion=criterion, replicates=True, region=region
    )
    value = (n * design.value) ** 6 if criterion == "D" else design.value
    assert value == pytest.approx(expected[criterion], rel=2e-6)


@pytest.mark.parametrize(
    ("n", "largest"), [(7, 576), (8, 4096), (9, 14336), (10, 73728), (12, 2985984), (16, 2**32)]
)
def test_reaches_hadamards_maximal_determinants(n, largest):
    design = doe.optimal(truth.grid(2, n - 1), n)
    assert abs(np.linalg.det(truth.model_matrix(design.runs))) == pytest.approx(largest)


@pytest.mark.parametrize(
    ("table", "model", "n", "documented"),
    [
        (truth.grid(3, 3), "quadratic", 14, 0.463),
        (truth.grid(2, 7), "interaction", 34, 0.9223281),
        (truth.grid(3, 5), "quadratic", 26, 0.48247),
    ],
)
def test_reaches_algdesigns_values(table, model, n, documented):
    design = doe.optimal(table, n, model=model)
    terms = truth.model_matrix(design.runs, model)
    value = np.linalg.det(truth.gram(terms) / n) ** (1 / terms.shape[1])
    assert value > documented - 5e-6
    assert design.value == pytest.approx(value)


def test_a_line_is_run_at_its_ends():
    assert sorted(doe.optimal(np.arange(21), 10, replicates=True).runs) == [0] * 5 + [20] * 5


def test_i_over_the_square_for_terms_and_squares():
    options = {"criterion": "I", "replicates": True, "region": SQUARE}
    design = doe.optimal(truth.grid(3, 2), 8, model="x1 + x2 + x1^2 + x2^2", **options)
    assert design.value == pytest.approx(0.4638889)


@pytest.mark.parametrize("criterion", "GI")
def test_a_region_outside_the_candidates_equals_enumeration(criterion):
    table, region = boxed(12, 2, 3), 2 + truth.cloud(2000, 2)
    design = doe.optimal(table, 4, criterion=criterion, region=region)
    terms, targets = truth.model_matrix(table), truth.model_matrix(region)
    assert design.value == pytest.approx(truth.best_loss(criterion, terms, 4, region=targets))


@pytest.mark.parametrize(
    ("function", "same"),
    [
        (lambda m: jnp.linalg.slogdet(m)[1], "D"),
        (lambda m: -jnp.linalg.det(m), "D"),
        (lambda m: jnp.linalg.eigvalsh(m)[0], "E"),
    ],
)
def test_a_users_criterion_is_optimised_towards_more_information(function, same):
    table = boxed(14, 2, 5)
    design = doe.optimal(table, 7, model="quadratic", criterion=function)
    terms = truth.model_matrix(table, "quadratic")
    information = truth.gram(terms[design.indices])
    assert truth.losses(same, information, terms) == pytest.approx(truth.best_loss(same, terms, 7))
    assert design.value == pytest.approx(float(function(information)), rel=1e-4)


@pytest.mark.parametrize(
    ("table", "model", "n", "criterion"),
    [(truth.grid(3, 3), "quadratic", 10, "I"), (truth.grid(5, 6), "interaction", 24, "A")],
)
def test_more_effort_is_never_worse(table, model, n, criterion):
    values = [
        doe.optimal(table, n, model=model, criterion=criterion, effort=effort).value
        for effort in (1, 2, 3, 12)
    ]
    assert values == sorted(values, reverse=True)
    assert np.isfinite(values).all()


@pytest.mark.parametrize("table", [truth.cloud(5000, 3), truth.grid(5, 3)])
@pytest.mark.parametrize(
    ("unit", "offset"), [([1e-150, 1, 1e150], 0), (0.1, [1e6, -273.15, 0]), (1e-9, 1e-3)]
)
@pytest.mark.parametrize("criterion", "DA")
def test_named_models_ignore_units_and_offsets(table, unit, offset, criterion):
    def picks(values):
        return doe.optimal(values, 14, model="quadratic", criterion=criterion).indices.tolist()

    assert picks(table * unit + offset) == picks(table)


def test_a_prior_is_in_the_users_units():
    table = truth.cloud(12, 2, 4) * [5, 0.1] + [20, 1]
    prior, base = random_prior(6, 0)
    design = doe.optimal(table, 3, model="quadratic", prior=prior)
    best = truth.best_loss("D", truth.model_matrix(table, "quadratic"), 3, base)
    assert design.value == pytest.approx(best ** (-1 / 6) / 3)


@pytest.mark.parametrize("variance", [1e-12, 1, 1e12])
@pytest.mark.parametrize("n", [1, 25])
def test_a_prior_makes_up_for_too_few_runs(variance, n):
    design = doe.optimal(truth.cloud(300, 30), n, prior=doe.Prior(np.zeros(31), variance, 1))
    assert len(set(design.indices)) == n
    assert 0 < design.value < np.inf


def test_duplicate_rows_are_separate_items_and_existing_runs_use_them_up():
    table = np.repeat([-1.0, 0, 0.5, 1], 3)
    assert sorted(doe.optimal(table, 6).indices) == [0, 1, 2, 9, 10, 11]
    assert sorted(doe.optimal(table, 4, existing=[1, -1]).indices) == [1, 2, 10, 11]


def test_a_table_of_few_distinct_rows_is_searched_as_those():
    table = truth.grid(3, 2)[np.random.default_rng(0).integers(9, size=50_000)]
    design = doe.optimal(table, 9, model="quadratic")
    assert (9 * design.value) ** 6 == pytest.approx(5184)
    assert len(set(design.indices)) == 9


def test_the_one_row_that_separates_a_term_is_found():
    table = np.column_stack([truth.cloud(20_000, 2), np.arange(20_000) == 12_345])
    assert 12_345 in doe.optimal(table, 4).indices


def test_the_seed_decides_the_run_order():
    def order(seed):
        return doe.optimal(truth.grid(2, 4), 16, seed=seed).indices.tolist()

    assert order(1) == order(1) != order(2)
    assert sorted(order(1)) == list(range(16)) != order(1)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(kind):
    a, b = truth.cloud(60, 2).T
    made = kind({"response": a[:3], "b": b[:3], "a": a[:3]})
    design = doe.optimal(kind({"a": a, "b": b}), 5, model="quadratic", existing=made)
    table = np.column_stack([a, b])
    expected = doe.optimal(table, 5, model="quadratic", existing=table[:3])
    assert isinstance(design.runs, kind)
    np.testing.assert_array_equal(design.runs, expected.runs)
    assert design.terms == ("Intercept", "a", "b", "a:b", "a^2", "b^2")


def test_the_summary_escapes_names():
    design = doe.optimal(pd.DataFrame({"<b>": [0, 1, 2]}), 2)
    assert "<b>" in repr(design)
    assert "<b>" not in design._repr_html_()


FRAME = pd.DataFrame(truth.cloud(20, 2), columns=["a", "b"])


@pytest.mark.parametrize(
    ("table", "n", "options", "message"),
    [
        (FRAME, 25, {}, "only 20 candidates.*replicates"),
        (truth.cloud(99, 30), 25, {}, "31 terms, but n is only 25"),
        (FRAME, 1, {"existing": FRAME[:1]}, "cover 1, but n is only 1"),
        (truth.grid(2, 2), 2, {"model": "x1 + x1^2"}, r"'x1\^2' is aliased.*three levels"),
        (FRAME.assign(c=FRAME.a - 3 * FRAME.b), 9, {}, "'c' is aliased.*'a', 'b'"),
        (FRAME.assign(c=FRAME.a / 3 + 1e8), 9, {}, "'c' is aliased"),
        (FRAME.assign(c=0.1), 9, {}, "'c' is aliased: it is constant"),
        (FRAME.mask(FRAME > 1.2), 9, {}, r"NaN\) in row 3 .*'a'"),
        (FRAME, 9, {"existing": FRAME[["a"]]}, "existing lacks .*'b'"),
        (FRAME, 9, {"existing": FRAME.assign(b=np.inf)}, "existing has an infinite"),
        (FRAME, 9, {"prior": doe.Prior([0, 0], 1, 1)}, "prior has 2 terms.*has 3"),
        (FRAME, 9, {"prior": np.eye(3)}, "must be a jaxdoe.Prior"),
        (FRAME, 9, {"model": "quadratc"}, "Did you mean 'quadratic'"),
        (FRAME, 9, {"criterion": "Q"}, "no criterion 'Q'"),
        (FRAME, 9, {"criterion": lambda m: m}, "one finite number"),
        (FRAME, 9, {"criterion": "I", "region": FRAME[:0]}, "region is empty"),
        (FRAME, 0, {}, "n must be a whole number"),
        (FRAME, 4.5, {}, "n must be a whole number"),
        (FRAME, 9, {"effort": 0}, "effort must be"),
    ],
)
def test_bad_input_is_named(table, n, options, message):
    with pytest.raises(ValueError, match=message):
        doe.optimal(table, n, **options)


def test_one_entry_builds_a_criterion_in(monkeypatch):
    """MV is the largest variance of a coefficient."""
    monkeypatch.setitem(CRITERIA, "MV", Kind(Maximum, is_kinked=True))
    table = boxed(11, 2, 0)
    design = doe.optimal(table, 7, model="quadratic", criterion="MV")
    best = truth.best_loss("G", truth.model_matrix(table, "quadratic"), 7, region=np.eye(6))
    assert design.value == pytest.approx(best)
    assert doe.evaluate(design, table, model="quadratic").criteria["MV"] == pytest.approx(best)
    assert 0.5 < design.efficiency <= 1


@pytest.mark.parametrize("verb", [doe.optimal, doe.kennard_stone])
def test_a_design_stands_for_its_runs(verb):
    table = boxed(11, 2, 0)
    first = verb(table, 4)
    more = verb(table, 3, existing=first).indices
    assert more.tolist() == verb(table, 3, existing=first.runs).indices.tolist()
    assert not set(more) & set(first.indices)
