"""Formulas, functions, categorical factors and mixtures, through the public API."""

from itertools import permutations, product

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import truth

import jaxdoe as doe

TABLE = pd.DataFrame(np.exp(truth.cloud(12, 3) / 2) + np.array([0, 5, 0]), columns=list("abc"))
a, b, c = TABLE.to_numpy().T
ONE = np.ones(len(TABLE))


def lattice(divisions):
    points = [p for p in product(range(divisions + 1), repeat=3) if sum(p) == divisions]
    return pd.DataFrame(np.array(points) / divisions, columns=["x", "y", "z"])


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        ("a + b + a:b + a^2 + log(c)", [ONE, a, b, a * b, a * a, np.log(c)]),
        ("a + b^2 - 1", [a, b * b]),
        ("a:b + I(1/c) + b", [ONE, a * b, 1 / c, b]),
        (lambda run: jnp.array([run[0], jnp.exp(-run[1]), 1]), [a, np.exp(-b), ONE]),
    ],
)
@pytest.mark.parametrize("criterion", "DA")
@pytest.mark.parametrize("bayesian", [False, True])
def test_formulas_and_functions_see_the_users_units(model, columns, criterion, bayesian):
    terms, variances = np.column_stack(columns), np.arange(1.0, 1 + len(columns))
    prior = doe.Prior(0 * variances, variances, 1) if bayesian else None
    design = doe.optimal(TABLE, 7, model=model, criterion=criterion, prior=prior)
    best = truth.best_loss(criterion, terms, 7, bayesian * np.diag(1 / variances))
    expected = {"D": best ** (-1 / len(columns)) / 7, "A": best}
    assert design.value == pytest.approx(expected[criterion])


def test_a_hierarchical_formula_survives_a_large_offset():
    years = pd.DataFrame({"year": 1e7 + np.arange(21.0)})
    design = doe.optimal(years, 3, model="year + year^2")
    assert sorted(design.indices) == [0, 10, 20]


def test_columns_that_a_formula_does_not_use_may_hold_anything():
    table = TABLE.assign(id=[f"s{k}" for k in range(12)], y=np.nan)
    assert list(doe.optimal(table, 4, model="a + b").runs) == list(table)


def test_a_function_is_read_afresh_after_what_it_refers_to_has_changed():
    knot = np.array([0.3])

    def bump(run):
        return jnp.exp(-((run - knot.copy()) ** 2))

    line = np.linspace(0, 1, 11)
    assert doe.optimal(line, 1, model=bump).indices.tolist() == [3]
    knot += 0.4
    assert doe.optimal(line, 1, model=bump).indices.tolist() == [7]


def test_a_column_name_is_never_run():
    table = TABLE.rename(columns={"a": "exit(1)"})
    assert "exit(1)" in doe.optimal(table, 5, model=".").terms


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "log(a - 1)"}, r"'log\(a - 1\)' is nan in candidates, at a = 0\."),
        ({"model": "log(a)", "existing": -TABLE}, r"'log\(a\)' is nan in existing, at a = -"),
        ({"model": "log(a)", "region": -TABLE, "criterion": "I"}, "nan in the region"),
        ({"model": lambda run: jnp.sqrt(run - 1)}, "'term3' is nan in candidates, at a = "),
        ({"model": lambda run: np.log(run)}, "must be a JAX function"),
        ({"model": "a + d"}, "no column 'd'"),
        ({"model": 2}, "a name, a formula or a function"),
    ],
)
def test_model_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        doe.optimal(TABLE, 6, **options)


MIXED = pd.DataFrame({"x": truth.cloud(12, 1).ravel(), "kind": list("ABC") * 4})


@pytest.mark.parametrize("criterion", "DAEGI")
def test_no_level_is_favoured(criterion):
    values = []
    for names in permutations("ABC"):
        table = MIXED.assign(kind=list(names) * 4)
        values.append(doe.optimal(table, 7, model="interaction", criterion=criterion).value)
    assert values == pytest.approx([values[0]] * 6)


@pytest.mark.parametrize("model", ["x*kind", "kind + x:kind - 1", "kind + kind:x", "quadratic"])
def test_categorical_terms_span_what_indicators_do(model):
    indicators = np.eye(3)[np.arange(12) % 3]
    x = MIXED[["x"]].to_numpy()
    terms = np.hstack([indicators, x * indicators] + [x * x] * (model == "quadratic"))
    design = doe.optimal(MIXED, 8, model=model, criterion="I")
    assert design.value == pytest.approx(truth.best_loss("I", terms, 8))


@pytest.mark.parametrize(
    "table",
    [
        MIXED.astype({"kind": "category"}),
        MIXED.astype({"kind": object}),
        pl.DataFrame(MIXED.to_dict("list")),
        pl.DataFrame(MIXED.to_dict("list")).cast({"kind": pl.Enum(["C", "B", "A", "unused"])}),
    ],
)
def test_any_text_type_is_categorical(table):
    design = doe.optimal(table, 5)
    assert design.terms == ("Intercept", "x", "kind[B]", "kind[C]")
    assert design.indices.tolist() == doe.optimal(MIXED, 5).indices.tolist()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (MIXED, {"existing": MIXED.assign(kind="Z")}, "'kind' of existing has the level 'Z'"),
        (MIXED, {"region": MIXED.assign(kind="Z")}, "'kind' of region has the level 'Z'"),
        (MIXED, {"model": "log(kind)"}, "'kind' is categorical"),
        (MIXED, {"model": "kind^2"}, "no powers"),
        (MIXED.assign(kind="A"), {}, "'kind' has only one level"),
        (MIXED.assign(kind=[None, *"AB" * 5, "A"]), {}, "missing value .* row 0 .*'kind'"),
        (MIXED.assign(id=list("abcdefghijkl")), {}, "'id' .* differs in every row"),
        (MIXED.assign(x=[*"123456", *"12345", "n/a"]), {}, "'x' .* also 'n/a'"),
        (MIXED.assign(day=pd.Timestamp(2020, 1, 1)), {}, "'day' .* dates"),
    ],
)
def test_categorical_mistakes_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        doe.optimal(table, 8, **options)


@pytest.mark.parametrize("model", ["scheffe-quadratic", "quadratic", "(x + y + z)^2 - 1"])
def test_scheffe_quadratic_reaches_the_known_optimum(model):
    design = doe.optimal(lattice(3), 8, model=model)
    assert design.terms == ("x", "y", "z", "x:y", "x:z", "y:z")
    assert design.value == pytest.approx(0.03623366)


def test_the_special_cubic_takes_the_simplex_centroid_design():
    runs = doe.optimal(lattice(6), 7, model="scheffe-special-cubic").runs.to_numpy()
    assert sorted(runs.max(1)) == pytest.approx([1 / 3, 0.5, 0.5, 0.5, 1, 1, 1])


@pytest.mark.parametrize(
    ("model", "terms"), [(None, 4), ("quadratic", 9), ("kind + x + y + z - 1", 4)]
)
@pytest.mark.parametrize("digits", [3, 16])
def test_a_mixture_with_a_categorical_factor_has_full_rank(model, terms, digits):
    table = lattice(3).round(digits).merge(pd.DataFrame({"kind": ["A", "B"]}), how="cross")
    design = doe.optimal(table, 10, model=model)
    assert len(design.terms) == terms
    assert design.value > 0.01


def test_a_prior_on_a_mixture_with_a_process_factor_is_in_the_users_units():
    table = (100 * lattice(2)).merge(pd.DataFrame({"heat": [20.0, 25, 40]}), how="cross")
    x, y, z, heat = table.to_numpy().T
    terms = np.column_stack([x, y, z, x * y, x * z, x * heat, y * z, y * heat, z * heat, heat**2])
    variances = 1 / (terms**2).mean(0)
    design = doe.optimal(table, 3, model="quadratic", prior=doe.Prior(0 * variances, variances, 1))
    scaled = terms * np.sqrt(variances)
    best = truth.best_loss("D", scaled, 3, np.eye(10)) * variances.prod()
    assert design.value == pytest.approx(best**-0.1 / 3)


def test_many_categorical_factors_give_a_nearly_orthogonal_design():
    codes = np.indices((5,) * 6).reshape(6, -1).T
    table = pd.DataFrame(np.array(list("abcde"))[codes]).add_prefix("f")
    assert doe.optimal(table, 300).value > 0.9995


def test_a_formula_that_looks_like_a_models_name_is_a_formula():
    assert len(doe.optimal(TABLE.rename(columns={"a": "line"}), 4, model="line+b").terms) == 3


def test_an_index_out_of_range_is_refused():
    with pytest.raises(ValueError, match="IndexError"):
        doe.optimal(TABLE, 4, model=lambda run: jnp.array([1, run[3]]))


def test_a_minor_component_belongs_to_the_mixture():
    table = lattice(3) * [1, 1, 0.01]
    table["x"] = 1 - table.y - table.z
    assert doe.optimal(table, 4).terms == ("x", "y", "z")


def test_rounding_in_a_mixture_informs_no_design():
    exact = lattice(3).merge(pd.DataFrame({"heat": [300, 310]}), how="cross")
    assert doe.optimal(exact.round(2), 6).value == pytest.approx(doe.optimal(exact, 6).value)


def test_an_existing_run_uses_up_the_row_that_agrees_in_the_other_columns():
    table = pd.DataFrame(truth.grid(3, 2), columns=["a", "b"])
    design = doe.optimal(table, 4, model="a", existing=table.iloc[[1, 7]])
    assert sorted(design.indices) == [0, 2, 6, 8]


def test_runs_typed_in_use_up_float32_rows():
    line = np.array([0.1, 0.2, 0.3, 0.4])
    assert sorted(doe.optimal(line.astype("f4"), 2, existing=line[[0, 3]]).indices) == [1, 2]
