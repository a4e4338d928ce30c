import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxdoe.space import Space

FACTORS = {"a": (0, 1), "b": (0, 1), "catalyst": ["Pt", "Ni"], "minutes": [45, 10, 20]}


def test_factors_are_coded_as_in_tables():
    domain = Space(FACTORS, mixture=["b", "a"]).domain
    assert domain.factors.names == tuple(FACTORS)
    assert domain.factors.levels == {2: ("Ni", "Pt")}
    assert domain.factors.low.tolist() == [0, 0, 0, 10]
    assert domain.factors.high.tolist() == [1, 1, 1, 45]
    assert domain.factors.mixtures == (((0, 1), 1.0),)
    assert not domain.is_finite
    frame = domain.to_frame(np.array([[0.25, 0.75, 1, 20]]))
    assert frame.iloc[0].tolist() == [0.25, 0.75, "Pt", 20]
    assert frame["minutes"].dtype.kind == "i"


@pytest.mark.parametrize("levels", [range(3), np.arange(3), pd.Series([2, 0, 1]), {1, 2, 0}])
def test_levels_come_in_any_collection(levels):
    space = Space({"a": levels})
    assert space.domain.is_finite
    assert space.grid()["a"].tolist() == [0, 1, 2]


def test_constraints_become_a_linear_system():
    domain = Space(
        {"flow rate": (0, 9), "yield": (0, 9), "c": [1, 2]},
        constraints=["1 <= (`flow rate` - 1)/2 + 2^2*yield <= 8", "-c/2 == -yield"],
    ).domain
    assert domain.inequalities[0].tolist() == [[-0.5, -4, 0], [0.5, 4, 0]]
    assert domain.inequalities[1].tolist() == [-1.5, 8.5]
    assert [part.tolist() for part in domain.equalities] == [[[0, 1, -0.5]], [0]]


def test_a_long_sum_is_read():
    names = [f"x{k}" for k in range(400)]
    space = Space(dict.fromkeys(names, (0, 1)), constraints=[f"2*({' + '.join(names)}) <= 1"])
    assert (space.domain.inequalities[0] == 2).all()
    assert len(repr(space).splitlines()) < 20


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ({}, "dict of factors"),
        ({1: (0, 1)}, "name must be text"),
        ({"a": (2, 1)}, "'a' needs a range whose low"),
        ({"a": (0, np.inf)}, "'a' needs a finite range"),
        ({"a": ("A", "B")}, "Levels go in a list"),
        ({"a": 5}, "a list of one level"),
        ({"a": [1, "B"]}, "all text or all finite"),
        ({"a": [1, np.nan]}, "all text or all finite"),
        ({"a": [1, 2, 1.0]}, "repeats the level 1"),
    ],
)
def test_a_bad_factor_is_named(factors, message):
    with pytest.raises(ValueError, match=message):
        Space(factors)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"mixture": ["a", "bb"]}, "Did you mean 'b'"),
        ({"mixture": ["a", "minutes"]}, "'minutes' is in the mixture"),
        ({"mixture": ["a", "a"]}, "each once"),
        ({"mixture": ["a", "b"], "total": 0}, "total must be a positive"),
        ({"total": 100}, "Name its components"),
        ({"constraints": ["a*b == 1"]}, "an equality of ranges must be linear"),
        ({"constraints": ["a*open(b) <= 1"]}, "there is no function 'open'"),
        ({"constraints": ["a < 1"]}, "<=, >= or =="),
        ({"constraints": ["a + b = 1"]}, "<=, >= or =="),
        ({"constraints": ["a/0 <= 1"]}, "divides by zero"),
        ({"constraints": ["a - a <= 1"]}, "depends on no factor"),
        ({"constraints": ["minuets <= 1"]}, "Did you mean 'minutes'"),
        ({"constraints": ["catalyst <= 1"]}, "'catalyst' is categorical"),
        ({"constraints": [len]}, "A constraint is text"),
        ({"forbidden": [{}]}, "Each entry of forbidden"),
        ({"forbidden": [{"catalist": "Pt"}]}, "Did you mean 'catalyst'"),
        ({"forbidden": [{"catalyst": "pt"}]}, "no level 'pt'. Did you mean 'Pt'"),
        ({"forbidden": [{"minutes": 15}]}, "no level 15. Choose from 10, 20, 45"),
        ({"forbidden": [{"minutes": (11, 19)}]}, "never lies in"),
        ({"forbidden": [{"a": 0.5}]}, "needs a range"),
    ],
)
def test_a_bad_rule_is_named(rules, message):
    with pytest.raises(ValueError, match=message):
        Space(FACTORS, **rules)


@pytest.mark.parametrize("call", ["open({!r}, 'w')", "__import__('os').mkdir({!r})"])
def test_a_constraint_is_never_run(tmp_path, call):
    with pytest.raises(ValueError, match="Cannot read the constraint"):
        Space(FACTORS, constraints=["a <= " + call.format(str(tmp_path / "ran"))])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        ({"constraints": ["a >= 0.6", "a + b <= 0.5"]}, ["a >= 0.6", "a + b <= 0.5"]),
        ({"constraints": ["a + b >= 2.0000001"]}, ["2.0000001"]),
        ({"constraints": ["11 <= minutes <= 19"]}, ["11 <= minutes <= 19"]),
        ({"mixture": ["a", "b"], "total": 3}, ["mixture of 'a', 'b'"]),
        ({"forbidden": [{"a": (0, 0.5)}, {"a": (0.5, 1)}]}, ["(0, 0.5)", "(0.5, 1)"]),
        ({"forbidden": [{"catalyst": ["Ni", "Pt"]}]}, ["['Ni', 'Pt']"]),
    ],
)
def test_an_empty_region_names_only_the_rules_in_conflict(rules, named):
    rules = rules | {"constraints": ["a + minutes <= 99", *rules.get("constraints", [])]}
    with pytest.raises(ValueError, match="The space is empty") as error:
        Space(FACTORS, **rules)
    assert all(text in str(error.value) for text in named)
    assert "<= 99" not in str(error.value)


@pytest.mark.parametrize(
    ("factors", "rules"),
    [
        (FACTORS, {"constraints": ["a + b >= 2"]}),
        (FACTORS, {"constraints": ["1 <= a + b <= 1.00000001"]}),
        (FACTORS, {"forbidden": [{"a": (0, 0.5)}, {"a": (0.5001, 1)}]}),
        ({"a": (0.1, 1), "b": (0.2, 1), "c": (0.7, 1)}, {"mixture": ["a", "b", "c"]}),
        ({"a": (0, 1e-12), "b": (1e9, 2e9)}, {"constraints": ["1e21*a + b >= 2.999e9"]}),
        ({"a": [0, 1e-8, 1e-7, 1], "b": [0, 1e-8, 1]}, {"constraints": ["5e-8 <= a - b <= 0.5"]}),
    ],
)
def test_a_tiny_region_is_not_empty(factors, rules):
    domain, rng = Space(factors, **rules).domain, np.random.default_rng(0)
    assert domain.feasible(np.vstack([domain.sample(5, rng), domain.scatter(5, rng)])).all()


def test_a_space_is_an_immutable_value_that_prints_safely():
    space = Space({"<b>": (0, 1), "c": ["x", "y"]}, constraints=["`<b>` <= 0.5"])
    assert repr(space).splitlines()[:3] == ["Space of 2 factors", "  <b>: 0 to 1", "  c: 'x', 'y'"]
    assert "<b>" not in space._repr_html_()
    assert space.sample(3).equals(pickle.loads(pickle.dumps(space)).sample(3))
    with pytest.raises(AttributeError):
        space.domain = None


def test_the_documented_file_reads_with_a_byte_order_mark(tmp_path):
    page = (Path(__file__).parents[2] / "docs/spaces.md").read_text(encoding="utf-8")
    path = tmp_path / "space.toml"
    path.write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1], encoding="utf-8-sig")
    expected = Space(
        {"oil": (10, 80), "water": (20, 90), "temperature": (300, 400), "catalyst": list("ABC")},
        mixture=["oil", "water"],
        total=100,
        constraints=["oil <= 2*water"],
        forbidden=[{"catalyst": "A", "temperature": (380, 400)}],
    )
    assert Space.from_toml(path).grid(6).equals(expected.grid(6))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be opened"),
        ("[factors", "not valid TOML"),
        pytest.param("a = " + "[" * 2000, "nested too deeply", id="nested"),
        pytest.param("a = " + "9" * 5000, "thousands of digits", id="digits"),
        pytest.param(f"[factors]\na = [1, {10**400}]", "larger units", id="huge level"),
        ("mixture = ['a']\ntotal = 1e308\n[factors]\na = { low = 0, high = 1 }", "larger units"),
        ("", r"needs a \[factors\] table"),
        ("constraint = []\n[factors]\na = [1, 2]", "Did you mean 'constraints'"),
        ("[factors]\na = { low = 0, hihg = 1 }", "Did you mean 'high'"),
        ("[factors]\na = { low = 0 }", "both low and high"),
        ("[factors]\na = [1, 2]\nconstraints = ['a <= 1', 'a >= 0']", "Move it above"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    path = tmp_path / "space.toml"
    if text is not None:
        path.write_text(text)
    with pytest.raises(ValueError, match=rf"space\.toml: .*{message}"):
        Space.from_toml(path)
