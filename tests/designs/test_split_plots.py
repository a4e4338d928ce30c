from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest
import truth

import jaxdoe as doe

GRID = truth.grid(3, 2)


def information(terms, plots, ratio=1.0):
    inverse = np.linalg.inv(np.eye(len(plots)) + ratio * (plots[:, None] == plots))
    return np.swapaxes(terms, -1, -2) @ inverse @ terms


def d_value(design, model="quadratic", ratio=1.0):
    matrix = information(truth.model_matrix(design.runs, model), design.whole_plots, ratio)
    return np.linalg.det(matrix / len(design)) ** (1 / len(matrix))


def is_kept(design, *hard):
    return (design.runs.groupby(design.whole_plots)[list(hard)].nunique() == 1).all(axis=None)


@pytest.mark.parametrize(
    ("criterion", "replicates"), [*product("DAEGI", [True]), ("D", False), ("I", False)]
)
def test_equals_enumeration(criterion, replicates):
    sizes, terms = [3, 2, 2, 1], truth.model_matrix(GRID, "quadratic")
    choose = combinations_with_replacement if replicates else combinations
    plots = [[rows for h in (0, 3, 6) for rows in choose(range(h, h + 3), k)] for k in sizes]
    designs = np.array([sum(parts, ()) for parts in product(*plots)])
    designs = designs if replicates else designs[np.diff(np.sort(designs)).all(1)]
    labels = np.repeat(range(4), sizes)

    def loss(rows):
        return truth.losses(criterion, information(terms[rows], labels, 2.5), terms)

    design = doe.optimal(
        GRID,
        8,
        model="quadratic",
        criterion=criterion,
        replicates=replicates,
        hard=["x1"],
        whole_plots=sizes,
        variance_ratio=2.5,
    )
    assert design.whole_plots.tolist() == labels.tolist()
    assert len(set(zip(labels, design.runs[:, 0], strict=True))) == 4
    assert replicates or len(set(design.indices)) == 8
    assert loss(design.indices) == pytest.approx(loss(designs).min())
    assert doe.evaluate(design, GRID).criteria[criterion] == pytest.approx(design.value)
    assert 0.1 < design.efficiency <= 1


@pytest.mark.parametrize(
    ("hard", "easy", "plots", "size", "best_of_pyoptex"),
    [
        (1, 1, 4, 5, 0.186400),
        (1, 2, 7, 4, 0.280035),
        (2, 3, 10, 4, 0.299612),
        (3, 5, 12, 6, 0.329130),
    ],
)
def test_reaches_the_best_of_a_hundred_coordinate_exchanges(
    hard, easy, plots, size, best_of_pyoptex
):
    names = list("abcdefgh"[: hard + easy])
    space = doe.Space({name: [-1, 0, 1] for name in names})
    design = doe.optimal(
        space, plots * size, model="quadratic", hard=names[:hard], whole_plots=plots
    )
    assert is_kept(design, *names[:hard])
    assert design.value == pytest.approx(d_value(design))
    assert design.value > best_of_pyoptex - 1e-6


@pytest.mark.parametrize("criterion", "DAI")
def test_the_bound_is_tight_for_an_orthogonal_design(criterion):
    grid = truth.grid(2, 4)
    options = {"model": "interaction", "criterion": criterion, "hard": ["x1"], "whole_plots": 2}
    design = doe.optimal(grid, 16, **options)
    assert sorted(design.indices) == list(range(16))
    assert design.efficiency == pytest.approx(1, abs=1e-4)
    worse = doe.evaluate(
        grid * [0.5, 1, 1, 1],
        grid,
        model="interaction",
        criterion=criterion,
        whole_plots=np.arange(16) // 8,
    )
    ratio = worse.criteria[criterion] / design.value
    assert worse.efficiency == pytest.approx(min(ratio, 1 / ratio), abs=1e-4)


def test_random_blocks_equal_enumeration():
    terms, labels = truth.model_matrix(GRID, "quadratic"), np.repeat(range(3), [3, 2, 2])
    designs = np.array(
        [sum(d, ()) for d in product(*(combinations(range(9), k) for k in (3, 2, 2)))]
    )
    designs = designs[np.diff(np.sort(designs)).all(1)]
    design = doe.optimal(GRID, 7, model="quadratic", whole_plots=3)
    best = np.linalg.det(information(terms[designs], labels) / 7).max() ** (1 / 6)
    assert (design.value, d_value(design)) == pytest.approx((best, best))
    assert design.blocks is None


def test_polishing_moves_a_whole_plot_as_one():
    space = doe.Space({"a": (-1, 1), "b": (-1, 1)})
    design = doe.optimal(space, 8, model="a + a^2 + a^3 + b", hard=["a"], whole_plots=4)
    assert np.unique(design.runs.a) == pytest.approx([-1, -(0.2**0.5), 0.2**0.5, 1], abs=1e-4)
    assert is_kept(design, "a")


@pytest.mark.parametrize(
    ("rules", "hard", "model"),
    [
        ({"constraints": ["a + b <= 1.3"]}, "a", "quadratic"),
        ({"mixture": ["a", "b", "c"]}, "a", "quadratic"),
        ({"mixture": ["a", "b", "c"]}, "kind", "linear"),
    ],
)
def test_rules_hold_and_a_space_is_no_worse_than_its_grid(rules, hard, model):
    space = doe.Space({"a": (0, 1), "b": (0, 1), "c": (0, 1), "kind": ["x", "y"]}, **rules)
    options = {"model": model, "hard": [hard], "whole_plots": 6, "replicates": True}
    design = doe.optimal(space, 24, **options)
    assert is_kept(design, hard)
    assert space.domain.feasible(design.points).all()
    assert design.value > (1 - 1e-9) * doe.optimal(space.grid(), 24, **options).value


def test_a_prior_and_existing_plots_count():
    options = {"hard": ["x1"], "replicates": True}
    first = doe.optimal(GRID, 9, model="quadratic", whole_plots=3, variance_ratio=3, **options)
    prior = doe.Prior(np.zeros(6), 2.0, 1.0)
    second = doe.optimal(GRID, 4, existing=first, prior=prior, whole_plots=2, **options)
    terms = truth.model_matrix(np.vstack([first.runs, second.runs]), "quadratic")
    matrix = information(terms, np.r_[first.whole_plots, 3 + second.whole_plots], 3) + np.eye(6) / 2
    assert second.value == pytest.approx(np.linalg.det(matrix / 13) ** (1 / 6))
    sheet = pd.DataFrame(first.runs, columns=["x1", "x2"]).assign(day=first.whole_plots)
    options |= {"model": "quadratic", "variance_ratio": 3, "existing_plots": "day"}
    again = doe.optimal(GRID, 4, existing=sheet, prior=prior, whole_plots=2, **options)
    assert again.value == pytest.approx(second.value)


def test_plots_and_their_runs_are_in_a_random_order():
    options = {"model": "quadratic", "hard": ["x1"], "whole_plots": 3}
    runs = np.array([doe.optimal(GRID, 9, seed=seed, **options).runs for seed in range(12)])
    assert set(runs[:, 0, 0]) == set(runs[:, 0, 1]) == {-1, 0, 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"hard": ["x1"], "whole_plots": 2, "replicates": True},
            r"'x1\^2'.* at least 3 whole plots",
        ),
        ({"hard": ["x1"], "whole_plots": 2}, "too few candidates"),
        ({"hard": ["x1"]}, "hard needs whole_plots"),
        ({"hard": ["x3"], "whole_plots": 3}, "hard names 'x3'"),
        ({"whole_plots": [4, 3]}, "sizes in whole_plots add up to 7"),
        ({"whole_plots": 2, "blocks": 2}, "not both"),
        ({"variance_ratio": 2}, "Give whole_plots"),
        ({"whole_plots": 2, "variance_ratio": -1}, "variance_ratio must be"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        doe.optimal(GRID, 8, model="quadratic", **options)
