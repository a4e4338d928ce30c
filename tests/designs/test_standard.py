"""The named designs have the properties that their names promise."""

from itertools import combinations, combinations_with_replacement

import numpy as np
import pytest

import jaxdoe as doe
from jaxdoe.designs import catalogue


def cube(count, **others):
    return doe.Space({f"x{k}": (-1, 1) for k in range(count)} | others)


def signs(count, kind, n=None):
    return doe.standard(cube(count), kind, n).runs.to_numpy()


def words(x, length):
    return sum(abs(x[:, c].prod(1).mean()) == 1 for c in combinations(range(x.shape[1]), length))


def second_order(x):
    pairs = combinations_with_replacement(range(x.shape[1]), 2)
    return np.column_stack([x[:, a] * x[:, b] for a, b in pairs])


def is_orthogonal(array):
    codes = [np.unique(column, return_inverse=True)[1] for column in np.transpose(array)]
    return all(
        np.ptp(np.bincount(a * (b.max() + 1) + b, minlength=(a.max() + 1) * (b.max() + 1))) == 0
        for a, b in combinations(codes, 2)
    )


# Factors, runs, resolution and the number of shortest words, in minimum aberration designs.
@pytest.mark.parametrize(
    ("count", "n", "resolution", "shortest"),
    [
        *[(3, 4, 3, 1), (4, 8, 4, 1), (5, 8, 3, 2), (7, 8, 3, 7), (5, 16, 5, 1), (6, 16, 4, 3)],
        *[(8, 16, 4, 14), (9, 16, 3, 4), (6, 32, 6, 1), (7, 32, 4, 1), (8, 32, 4, 3)],
        *[(9, 32, 4, 6), (7, 64, 7, 1), (8, 64, 5, 2), (9, 64, 4, 1), (10, 64, 4, 2)],
        *[(9, 128, 6, 3), (10, 128, 5, 3), (11, 128, 5, 6), (12, 256, 6, 12)],
    ],
)
def test_fractions_have_the_highest_resolution(count, n, resolution, shortest):
    positions, stated = catalogue.fraction(count, n)
    found = [words(2 * positions - 1, length) for length in range(1, resolution + 1)]
    assert (stated, found) == (resolution, [0] * (resolution - 1) + [shortest])
    assert len(np.unique(positions, axis=0)) == n


def test_the_usual_fraction_keeps_main_effects_clear():
    x = signs(7, "fractional")
    assert (x.T @ x == 16 * np.eye(7)).all()
    assert not (x.T @ second_order(x)).any()


@pytest.mark.parametrize("n", range(4, catalogue.MOST_HADAMARD + 1, 4))
def test_plackett_burman_arrays_are_hadamard(n):
    x = np.c_[np.ones(n), 2 * catalogue.hadamard(n - 1, n) - 1]
    assert (x.T @ x == n * np.eye(n)).all()


def test_every_orthogonal_array_of_the_catalogue_is_one():
    import pydoe

    assert all(is_orthogonal(pydoe.get_orthogonal_array(k)) for k in pydoe.list_orthogonal_arrays())


@pytest.mark.parametrize(
    ("levels", "n", "runs"),
    [([3] * 7 + [2], None, 18), ([3] * 13, None, 27), ([2, 4, 4], None, 16), ([0] * 4, 9, 9)],
)
def test_orthogonal_arrays_take_the_factors_levels(levels, n, runs):
    space = doe.Space({f"x{k}": list("abcd"[:m]) or (0, 1) for k, m in enumerate(levels)})
    frame = doe.standard(space, "orthogonal-array", n).runs
    assert (len(frame), frame.nunique().tolist()) == (runs, [m or 3 for m in levels])
    assert is_orthogonal(frame.to_numpy())


@pytest.mark.parametrize(("count", "n", "runs"), [(6, None, 13), (6, 17, 17), (9, None, 21)])
def test_definitive_main_effects_are_orthogonal_to_all_else(count, n, runs):
    x = signs(count, "definitive", n)
    assert (x.T @ x == (runs - 3) * np.eye(count)).all()
    assert not (x.T @ np.c_[np.ones(runs), second_order(x)]).any()
    assert np.linalg.matrix_rank(np.c_[np.ones(runs), x, x**2]) == 2 * count + 1


def test_definitive_takes_two_level_factors_anywhere():
    space = doe.Space({"c": ["p", "q"], "x": (0, 2), "m": [1, 5], "y": [1, 2, 3], "z": (0, 2)})
    assert doe.standard(space, "definitive").runs.nunique().tolist() == [2, 3, 2, 3, 3]


@pytest.mark.parametrize(
    ("kind", "count", "n", "moved"),
    [
        ("box-behnken", 3, None, {0: 3, 2: 12}),
        ("box-behnken", 6, 49, {0: 1, 3: 48}),
        ("central-composite", 3, 20, {0: 6, 1: 6, 3: 8}),
        ("central-composite", 6, None, {0: 3, 1: 12, 6: 32}),
    ],
)
def test_response_surface_designs_estimate_a_quadratic(kind, count, n, moved):
    x = signs(count, kind, n)
    assert dict(zip(*np.unique(np.abs(x).sum(1), return_counts=True), strict=True)) == moved
    terms = np.c_[np.ones(len(x)), x, second_order(x)]
    assert np.linalg.matrix_rank(terms) == terms.shape[1]


@pytest.mark.parametrize(
    ("kind", "time", "truth"),
    [
        ("factorial", [1, 2, 7], lambda a, b: a * b + b**2),
        ("fractional", [1, 7], lambda a, b: a * b),
        ("plackett-burman", (1, 7), lambda a, b: a - b),
        ("orthogonal-array", [1, 2, 7], lambda a, b: a + b**2),
        ("definitive", (1, 7), lambda a, b: a - b),
        ("box-behnken", [1, 4, 7], lambda a, b: a**2 + a * b),
        ("central-composite", (1, 7), lambda a, b: a**2 + a * b),
    ],
)
def test_a_design_is_in_the_space_and_brings_its_model_to_fit(kind, time, truth):
    factors = {"heat": (30, 41), "salt": [2], "time (h)": time, "acid": (0.1, 0.5)}
    space = doe.Space(factors, steps={"heat": 5})
    design, elsewhere = doe.standard(space, kind), space.sample(5)
    assert set(design.runs["heat"]) - {35} == {30, 40}
    assert space.domain.feasible(design.runs.to_numpy(float)).all()
    fit = doe.fit(design, truth(design.runs["heat"], design.runs["time (h)"]).to_numpy())
    assert np.allclose(fit.predict(elsewhere), truth(elsewhere["heat"], elsewhere["time (h)"]))


def test_the_seed_sets_only_the_order():
    a, b, c = (doe.standard(cube(3), "factorial", 16, seed).runs.to_numpy() for seed in (0, 0, 1))
    assert a.tolist() == b.tolist() != c.tolist()
    assert sorted(a.tolist()) == sorted(c.tolist())
    assert np.unique(a, axis=0, return_counts=True)[1].tolist() == [2] * 8


def test_a_rule_is_refused_only_if_a_run_breaks_it():
    space = doe.Space(dict.fromkeys("abc", (0, 1)), constraints=["a + b + c <= 2.5"])
    assert len(doe.standard(space, "box-behnken")) == 15
    with pytest.raises(ValueError, match=r"break the constraint 'a \+ b \+ c <= 2.5'. Use optimal"):
        doe.standard(space, "factorial")


@pytest.mark.parametrize(
    ("space", "kind", "n", "message"),
    [
        (cube(3), "box-benken", None, "Did you mean 'box-behnken'"),
        (cube(3).grid(), "factorial", None, "must be a Space"),
        (cube(3), "factorial", 12, "can be 8, 16, 24"),
        (cube(20), "factorial", None, "1,048,576 runs"),
        (cube(5), "fractional", 12, "can be 8, 16, 32. optimal"),
        (cube(8), "plackett-burman", 8, "can be 12, 16"),
        (cube(6), "definitive", 14, "can be 13, 17"),
        (cube(2), "box-behnken", None, "3 or more factors"),
        (cube(3), "box-behnken", 12, "can be 13, 14"),
        (cube(2, c=list("pqr")), "fractional", None, "'c' has 3 levels"),
        (cube(2, c=list("pqr")), "central-composite", None, "'c' is categorical"),
        (cube(2, c=[1, 2, 9]), "definitive", None, "not symmetric"),
        (cube(5, c=range(7)), "orthogonal-array", None, "has none"),
        (doe.Space(dict.fromkeys("ab", (0, 3)), steps={"a": 1}), "central-composite", 9, "middle"),
        (doe.Space(dict.fromkeys("ab", (0, 1)), mixture=["a", "b"]), "factorial", 4, "mixture"),
    ],
)
def test_what_cannot_be_built_is_refused(space, kind, n, message):
    with pytest.raises(ValueError, match=message):
        doe.standard(space, kind, n)
