from itertools import combinations

import numpy as np
import pytest
import truth

import jaxdoe as doe
from jaxdoe.search.exchange.arrays import orthogonal_arrays


def aliases(runs):
    terms, count = truth.model_matrix(runs, "interaction"), runs.shape[1] + 1
    return np.linalg.lstsq(terms[:, :count], terms[:, count:])[0]


def two_level(factors, settings):
    return doe.Space({f"x{k}": settings for k in range(factors)})


@pytest.mark.parametrize(("factors", "n"), [(7, 16), (11, 32)])
@pytest.mark.parametrize("kind", ["ranges", "levels", "grid"])
def test_no_main_effect_is_aliased_with_a_product(factors, n, kind):
    space = two_level(factors, (-1, 1) if kind == "ranges" else [-1, 1])
    runs = np.array(doe.optimal(space.grid() if kind == "grid" else space, n).runs, float)
    assert truth.gram(truth.model_matrix(runs)) == pytest.approx(n * np.eye(factors + 1))
    assert aliases(runs) == pytest.approx(0)


@pytest.mark.parametrize("n", [20, 28])
def test_a_saturated_design_is_a_hadamard_matrix(n):
    terms = truth.model_matrix(doe.optimal(two_level(n - 1, [-1, 1]), n).runs)
    assert truth.gram(terms) == pytest.approx(n * np.eye(n))


@pytest.mark.parametrize(("levels", "n"), [([2] + [3] * 7, 18), ([3] * 13, 27)])
def test_categorical_factors_get_an_orthogonal_array(levels, n):
    space = doe.Space({f"x{k}": list("abc"[:count]) for k, count in enumerate(levels)})
    runs = doe.optimal(space, n).runs
    for (a, first), (b, second) in combinations(zip(runs, levels, strict=True), 2):
        assert set(runs.value_counts([a, b])) == {n // (first * second)}


@pytest.mark.parametrize("n", [6, 7, 9, 10])
def test_of_equally_good_designs_it_is_the_least_aliased(n):
    grid = truth.grid(2, 4)
    designs = np.array([(0, *others) for others in combinations(range(1, 16), n - 1)])
    sizes = np.linalg.det(truth.gram(truth.model_matrix(grid)[designs]))
    sums = [(aliases(grid[rows]) ** 2).sum() for rows in designs[sizes > sizes.max() - 0.5]]
    assert max(sums) > 1.05 * min(sums)
    assert (aliases(doe.optimal(grid, n).runs) ** 2).sum() == pytest.approx(min(sums))


def test_ranges_do_as_well_as_levels_where_there_is_no_array():
    terms = truth.model_matrix(doe.optimal(two_level(12, (-1, 1)), 13).runs)
    assert abs(np.linalg.det(terms)) == pytest.approx(14929920)  # Barba's bound.


def test_an_array_gives_way_to_a_rule():
    factors = {f"x{k}": [-1, 1] for k in range(11)}
    runs = doe.optimal(doe.Space(factors, constraints=["x0 + x1 <= 0"]), 16).runs
    assert (runs.x0 + runs.x1 <= 0).all()


@pytest.mark.parametrize(
    ("levels", "n"),
    [
        *(((2,) * (n - 1), n) for n in (4, 8, 12, 24, 32, 36, 40, 44, 52)),
        ((4, *[2] * 20), 24),
        ((4, 4, 4, *[2] * 6), 16),
        ((7,) * 8, 49),
        ((2, 2, 2, 2, 3), 24),
        ((6, 3, 3, 3), 18),
    ],
)
def test_constructed_arrays_are_orthogonal(levels, n):
    arrays = orthogonal_arrays(n, levels)
    assert arrays
    for array in arrays:
        for i, j in combinations(range(len(levels)), 2):
            counts = np.bincount(array[:, i] * levels[j] + array[:, j])
            assert set(counts) == {n // (levels[i] * levels[j])}
