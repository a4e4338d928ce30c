"""Nonlinear constraints and at_most, in everything that takes a space."""

import itertools

import numpy as np
import pytest

import jaxdoe as doe
from jaxdoe import Space

SQUARE = {"x": (-1, 1), "y": (-1, 1)}
DISC = Space(SQUARE, constraints=["x^2 + y^2 <= 1"])
PARTS = dict.fromkeys("wabc", (0, 1))
RECIPE = Space(PARTS, mixture=list(PARTS), at_most=[(2, list("abc"))])
PRIOR = doe.Prior(np.zeros(3), np.eye(3), 1.0)


def radii(runs, centre=(0, 0)):
    return np.linalg.norm(runs.to_numpy() - centre, axis=1)


@pytest.mark.parametrize(
    ("space", "centre", "radius"),
    [
        (DISC, (0, 0), 1),
        (
            Space(dict.fromkeys("xy", (-99, 99)), constraints=["(x-3)^2 + (y+7)^2 <= 1e-4"]),
            (3, -7),
            0.01,
        ),
    ],
)
def test_six_runs_on_a_disc_are_its_centre_and_a_pentagon(space, centre, radius):
    runs = (doe.optimal(space, 6, model="quadratic").runs - np.array(centre)) / radius
    assert np.sort(radii(runs)) == pytest.approx([0, 1, 1, 1, 1, 1], abs=1e-4)
    assert radii(runs).max() <= 1 + 1e-7
    assert radii(runs).min() == 0 or radius < 1
    angles = np.sort(np.arctan2(runs["y"], runs["x"])[radii(runs) > 0.5])
    assert np.diff(angles) == pytest.approx(2 * np.pi / 5, abs=1e-3)


def test_a_grid_keeps_the_points_on_a_curve():
    inside = sum(i * i + j * j <= 25 for i, j in itertools.product(range(-5, 6), repeat=2))
    assert len(DISC.grid(11)) == inside


@pytest.mark.parametrize("size", [2, 10])
def test_samples_are_uniform_in_a_ball(size):
    names = [f"x{k}" for k in range(size)]
    rule = " + ".join(f"{name}^2" for name in names) + " <= 1"
    points = Space(dict.fromkeys(names, (-1, 1)), constraints=[rule]).sample(1000)
    volumes = radii(points, 0) ** size
    assert volumes.max() <= 1
    assert np.quantile(volumes, [0.2, 0.5, 0.8]) == pytest.approx([0.2, 0.5, 0.8], abs=0.05)


def test_the_mean_for_i_keeps_to_the_rules():
    # M = 4I, and the means of 1, x² and y² are 1, 1/4 and 1/4 on the disc, 1, 1/6, 1/6 on the axes.
    corners, axes = Space(SQUARE).grid(2), Space(SQUARE, at_most=[(1, ["x", "y"])])
    for region, mean in (DISC, 1.5), (axes, 4 / 3):
        found = doe.evaluate(corners, Space(SQUARE), region=region).criteria["I"]
        assert found == pytest.approx(mean / 4, rel=1e-3)


@pytest.mark.parametrize(
    "verb",
    [
        lambda space: doe.robust(space, 5).runs,
        lambda space: doe.approximate(space).round(5).runs,
        lambda space: doe.maximise_utility(space, 3, prior=PRIOR, steps=10, draws=4).runs,
    ],
    ids=["robust", "approximate", "utility"],
)
def test_every_search_keeps_both_kinds_of_rule(verb):
    space = Space(SQUARE, constraints=["x^2 + y^2 <= 0.5"], at_most=[(1, ["x", "y"])])
    runs = verb(space)
    assert (runs["x"] * runs["y"] == 0).all()
    assert radii(runs).max() ** 2 <= 0.5 + 1e-9


def test_curves_hold_with_levels_steps_and_fixed_factors():
    factors = {"a": [1, 2, 4], "b": (0, 4), "k": [2]}
    space = Space(factors, constraints=["a*b <= k^2 - 0.1"], steps={"b": 0.25})
    runs = doe.optimal(space, 8, model="quadratic").runs
    assert runs.groupby("a")["b"].max().to_dict() == {1: 3.75, 2: 1.75, 4: 0.75}
    pairs = Space({"a": range(9), "b": range(9)}, constraints=["a*b == 12"]).grid()
    assert pairs.to_numpy().tolist() == [[2, 6], [3, 4], [4, 3], [6, 2]]


def test_where_a_constraint_has_no_value_is_outside():
    assert set(Space(SQUARE, constraints=["sqrt(x) <= 2"]).grid()["x"]) == {0, 1}


def test_a_recipe_of_two_ingredients_is_the_simplex_lattice():
    runs = doe.optimal(RECIPE, 10, model="quadratic").runs.to_numpy()
    lattice = [p for p in itertools.product([0, 0.5, 1], repeat=4) if sum(p) == 1]
    assert sorted(map(tuple, runs.tolist())) == lattice


@pytest.mark.parametrize(
    "space",
    [
        RECIPE,
        Space(PARTS, mixture=list(PARTS), at_most=[(2, list("abc"))], steps={"a": 0.01, "b": 0.03}),
        Space(PARTS, mixture=list(PARTS), at_most=[(2, list("abc"))], constraints=["w >= 0.95"]),
        Space(dict.fromkeys("wabc", (-1, 2)), at_most=[(2, list("abc"))]),
    ],
    ids=["mixture", "steps", "narrow", "zero inside"],
)
def test_the_others_are_exactly_zero(space):
    sample = space.sample(600)
    assert (sample[list("abc")] == 0).mean().tolist() == pytest.approx([1 / 3] * 3, abs=0.08)
    for runs in sample, space.grid(5), doe.optimal(space, 16, model="quadratic").runs:
        assert (runs[list("abc")] == 0).any(axis=1).all()
        assert not space.domain.factors.mixtures or np.allclose(runs.sum(axis=1), 1)


def test_a_grid_of_many_optional_factors_lists_only_the_allowed():
    names = [f"x{k}" for k in range(30)]
    assert len(Space(dict.fromkeys(names, (0, 1)), at_most=[(2, names)]).grid()) == 1 + 60 + 435 * 4


def test_a_factor_that_must_be_present_leaves_the_others_at_zero():
    space = Space(PARTS, at_most=[(1, list("abc"))], constraints=["a >= 0.5"])
    assert space.domain.factors.fixed == (2, 3)


def test_a_file_has_the_rules(tmp_path):
    (path := tmp_path / "space.toml").write_text(
        'constraints = ["x^2 + y^2 <= 1"]\nat_most = [[1, ["x", "y"]]]\n[factors]\n'
        "x = { low = -1, high = 2 }\ny = [0, 1]\n"
    )
    assert Space.from_toml(path).grid(4).to_numpy().tolist() == [[-1, 0], [0, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            {"constraints": ["a^2 + b^2 <= 1", "c*w <= 0.9", "a + b >= 1.5"]},
            r"constraint 'a\^2 \+ b\^2 <= 1' together with the constraint 'a \+ b >= 1.5'\.",
        ),
        (
            {"at_most": [(2, list("abc"))], "constraints": ["a + b + c >= 2.1", "w <= a"]},
            r"'a \+ b \+ c >= 2.1' together with at most 2 of 'a', 'b', 'c'\.",
        ),
        (
            {"at_most": [(1, list("ab"))], "constraints": ["a*b >= 0.1"]},
            "0.1' together with at most",
        ),
        ({"at_most": (2, list("abc"))}, "list of pairs"),
        ({"at_most": [(0, list("abc"))]}, "at least 1"),
        ({"at_most": [(1, list("aa"))]}, "each once"),
        ({"at_most": [(1, ["a", "bb"])]}, "no factor"),
        ({"at_most": [(1, ["a", "d"])]}, "'d' is in at_most, so it must be able to be 0"),
        ({"constraints": ["a*m <= 1"]}, "'m' is categorical"),
    ],
)
def test_bad_rules_are_named(rules, message):
    with pytest.raises(ValueError, match=message):
        Space(PARTS | {"d": (1, 2), "m": ["p", "q"]}, **rules)
