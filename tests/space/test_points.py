"""Grids, samples and quadrature, against brute force and closed forms."""

import ctypes
import itertools
import os
import re
from math import factorial, prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import _milp

from jaxdoe.space import Space


def cube(size, values=(0, 1)):
    return {f"x{k}": values for k in range(size)}


def total(size):
    return " + ".join(cube(size))


def simplex(size, **rules):
    return Space(cube(size), mixture=list(cube(size)), **rules)


def rows(frame):
    return sorted(frame.itertuples(index=False, name=None))


def dirichlet_moment(size, powers):
    return factorial(size - 1) * prod(map(factorial, powers)) / factorial(size - 1 + sum(powers))


def test_a_grid_equals_brute_force():
    space = Space(
        {"t": (0, 1), "c": ["B", "A"], "free": (-1, 1), "m": [1, 2, 4]},
        constraints=["t + 0.1*m <= 0.7"],
        forbidden=[{"c": "A", "t": (0.3, 0.5)}, {"c": "B", "m": [1, 4]}],
    )
    expected = [
        (t / 10, c, free, m)
        for t, c, free, m in itertools.product(range(11), "AB", [-1, 0, 1], [1, 2, 4])
        if t + m <= 7 and not (3 <= t <= 5 if c == "A" else m != 2)
    ]
    assert rows(space.grid({"t": 11})) == expected


def test_a_mixture_grid_is_a_lattice_above_the_lower_bounds():
    space = Space({"a": (10, 100), "b": (20, 60), "c": (10, 100)}, mixture=list("abc"), total=100)
    steps = [s for s in itertools.product(range(4), repeat=3) if sum(s) == 3 and s[1] < 3]
    assert rows(space.grid(4)) == [(10 + 20 * a, 20 + 20 * b, 10 + 20 * c) for a, b, c in steps]
    assert len(simplex(20).grid()) == simplex(20).domain.grid_size(3) == 210


def test_a_few_points_of_a_vast_grid_are_listed():
    assert len(Space(cube(40, [0, 1]), constraints=[total(40) + " <= 1"]).grid()) == 41


@pytest.mark.parametrize(
    ("space", "levels", "message"),
    [
        (Space(cube(20)), 3, "3,486,784,401 points, and the limit is 10,000,000"),
        (Space(cube(3, (0, 0.4)), mixture=list(cube(3))), 3, "no grid point"),
        (Space(cube(2)), 1, "levels must be a whole number of at least 2"),
        (Space(cube(2)), {"x11": 3}, "Did you mean 'x1'"),
        (Space(cube(2, [0, 1])), {"x1": 3}, "'x1' has its own levels"),
        (simplex(3), {"x0": 3, "x1": 4}, "one lattice"),
    ],
)
def test_an_impossible_grid_says_why(space, levels, message):
    with pytest.raises(ValueError, match=message):
        space.grid(levels)


# A space, and the mean and mean square of its first factor.
MOMENTS = {
    "box": (Space(cube(2, (1, 3))), 2, 13 / 3),
    "triangle": (Space(cube(2), constraints=["x0 + x1 <= 1"]), 1 / 3, 1 / 6),
    "simplex": (simplex(12), 1 / 12, dirichlet_moment(12, [2])),
    "capped simplex": (Space(cube(3, (0, 0.5)), mixture=list(cube(3))), 1 / 3, 1 / 8),
    "corner": (Space(cube(7), constraints=[total(7) + " <= 1"]), 1 / 8, dirichlet_moment(8, [2])),
    "slab": (Space(cube(3), constraints=[f"0.9999999 <= {total(3)} <= 1"]), 1 / 3, 1 / 6),
    "two sides": (Space(cube(2), constraints=["x0 <= 2*x1", "x0 >= 2*x1"]), 1 / 2, 1 / 3),
    "L": (Space(cube(2), forbidden=[cube(2, (0.5, 1))]), 5 / 12, 1 / 4),
    "slices": (Space({"m": [0, 1], "a": (0, 3)}, constraints=["a + 2*m <= 3"]), 1 / 4, 1 / 4),
    "few": (Space(cube(20, [0, 1]), constraints=[total(20) + " <= 1"]), 1 / 21, 1 / 21),
}


@pytest.mark.parametrize(("space", "mean", "square"), MOMENTS.values(), ids=MOMENTS)
def test_samples_and_quadrature_are_uniform(space, mean, square):
    points = space.sample(4000).to_numpy(float)
    assert space.domain.feasible(points).all()
    _, nodes, weights = space.domain.quadrature()[0]
    for power, expected in (1, mean), (2, square):
        values = points[:, 0] ** power
        assert values.mean() == pytest.approx(expected, abs=4 * values.std() / 4000**0.5)
        assert weights @ nodes[:, 0] ** power == pytest.approx(expected, abs=0.02 * values.std())


def test_chains_are_uniform_over_levels_with_a_fixed_sum():
    points = Space(cube(24, [0, 1]), constraints=[total(24) + " == 6"]).sample(1000).to_numpy()
    assert (points.sum(axis=1) == 6).all()
    assert points.mean(axis=0) == pytest.approx(0.25, abs=0.055)


@pytest.mark.skipif(os.name == "nt", reason="C's stream cannot be swapped there")
def test_the_solver_is_silent_but_the_rest_of_the_process_is_heard(capfd, monkeypatch):
    solve = _milp._highs_wrapper

    def talking(*arguments):
        os.write(1, b".")
        return solve(*arguments)

    monkeypatch.setattr(_milp, "_highs_wrapper", talking)
    parts = dict.fromkeys("abcdef", (0, 0.8))
    triples = ["abd", "abf", "acd", "acf", "adf", "aef", "bcf", "bde", "cdf", "cef"]
    forbidden = [dict.fromkeys(triple, (0.02, 1)) for triple in triples]
    Space(parts, mixture=list(parts), forbidden=forbidden).sample(2)
    ctypes.CDLL(None).puts(b"after")
    ctypes.CDLL(None).fflush(None)
    assert re.fullmatch(r"\.+after\n", capfd.readouterr().out)


def test_a_sample_follows_its_seed():
    space = simplex(3)
    assert space.sample(5, seed=1).equals(space.sample(5, seed=1))
    assert not space.sample(5, seed=1).equals(space.sample(5, seed=2))


@pytest.mark.parametrize("size", [2, 3, 8])
def test_simplex_quadrature_is_exact_to_degree_seven(size):
    [(_, nodes, weights)] = simplex(size).domain.quadrature()
    for powers in np.random.default_rng(0).multinomial(7, np.ones(size) / size, 10):
        moment = weights @ (nodes**powers).prod(axis=1)
        assert moment == pytest.approx(dirichlet_moment(size, powers), rel=1e-11)


def test_quadrature_splits_into_independent_groups():
    space = Space({"a": (0.2, 1), "t": (0, 2), "b": (0, 1), "c": list("xyz")}, mixture=["a", "b"])
    blend, line, levels = space.domain.quadrature()
    assert [blend[0], line[0], levels[0]] == [(0, 2), (1,), (3,)]
    assert blend[2] @ blend[1] == pytest.approx([0.6, 0.4])
    assert line[2] @ line[1] ** 20 == pytest.approx([2**20 / 21])
    assert levels[2] @ levels[1] == pytest.approx([1])


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(*[st.integers(-3, 3)] * 4).filter(lambda r: any(r[:3])), max_size=3),
    st.sampled_from([1e-9, 1.0, 1e9]),
)
def test_any_finite_space_equals_brute_force_in_any_units(rules, unit):
    levels = [0, 1, 3]
    expected = [
        tuple(unit * value for value in point)
        for point in itertools.product(levels, repeat=3)
        if all(np.dot(rule[:3], point) <= rule[3] for rule in rules)
    ]
    factors = cube(3, [unit * level for level in levels])
    constraints = [f"{a}*x0 + {b}*x1 + {c}*x2 <= {d * unit}" for a, b, c, d in rules]
    if not expected:
        with pytest.raises(ValueError, match="The space is empty"):
            Space(factors, constraints=constraints)
        return
    space = Space(factors, constraints=constraints)
    assert rows(space.grid()) == expected
    moved = space.domain.neighbours(np.array(expected), np.random.default_rng(0))
    assert set(map(tuple, moved)) <= set(expected)
