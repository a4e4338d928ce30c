from itertools import combinations

import numpy as np
import pytest
import truth

import jaxdoe as doe

GRID = truth.grid(3, 2)


@pytest.mark.parametrize("criterion", "DAG")
def test_equals_enumeration(criterion):
    terms = truth.model_matrix(GRID, "quadratic")
    others = combinations([0, 1, 2, 3, 5, 6, 7, 8], 6)
    designs = np.array([(4, 4, *d, *twice) for d in others for twice in combinations(d, 2)])
    options = {"criterion": criterion, "center_points": 2, "repeats": 2}
    design = doe.optimal(GRID, 10, model="quadratic", **options)
    best = truth.losses(criterion, truth.gram(terms[designs]), terms).min()
    assert sorted(design.indices) in np.sort(designs).tolist()
    assert truth.losses(criterion, truth.gram(terms[design.indices]), terms) == pytest.approx(best)
    assert doe.evaluate(design, GRID).criteria[criterion] == pytest.approx(design.value)


def test_centre_points_are_shuffled_in_and_take_the_levels_in_turn():
    space = doe.Space({"t": (300, 400), "p": (1, 2), "kind": ["x", "y"]})
    places = set()
    for seed in range(3):
        runs = doe.optimal(space, 12, center_points=4, seed=seed).runs
        centres = runs[(runs.t == 350) & (runs.p == 1.5)]
        assert sorted(centres.kind) == ["x", "x", "y", "y"]
        assert len(runs.drop_duplicates()) == 10
        places.add(tuple(centres.index))
    assert len(places) == 3


@pytest.mark.parametrize(
    ("rules", "centre"),
    [
        ({"mixture": ["a", "b", "c"]}, [1 / 3] * 3),
        ({"constraints": ["a + b <= 1"]}, [1 / 3, 1 / 3, 0.5]),
        ({"steps": {"a": 0.25, "b": 0.3}}, [0.5, 0.6, 0.5]),
    ],
)
def test_the_centre_of_a_space_with_rules_is_its_centroid(rules, centre):
    runs = doe.optimal(doe.Space(dict.fromkeys("abc", (0, 1)), **rules), 8, center_points=2).runs
    assert (np.abs(runs - centre).max(axis=1) < 0.01).sum() == 2


def test_blocks_share_the_centre_points_and_keep_their_repeats():
    design = doe.optimal(truth.grid(3, 3), 16, blocks=2, center_points=2, repeats=2)
    for block in 0, 1:
        rows = design.indices[design.blocks == block].tolist()
        assert (rows.count(13), len(rows), len(set(rows))) == (1, 8, 7)
    assert doe.evaluate(design, truth.grid(3, 3)).criteria["D"] == pytest.approx(design.value)


def test_centre_points_keep_to_a_whole_plot_at_the_centre():
    space = doe.Space({"a": (-1, 1), "b": (-1, 1)})
    options = {"hard": ["a"], "whole_plots": 4, "center_points": 3, "repeats": 2}
    design = doe.optimal(space, 16, model="quadratic", **options)
    runs = design.runs.assign(plot=design.whole_plots)
    assert (runs.groupby("plot").a.nunique() == 1).all()
    assert runs.query("a == 0 and b == 0")["plot"].value_counts().max() >= 3
    assert runs.duplicated().sum() >= 4
    assert doe.evaluate(design, space).criteria["D"] == pytest.approx(design.value)


def test_polishing_counts_a_repeated_run_twice():
    options = {"model": "quadratic", "criterion": "A", "replicates": False, "repeats": 1}
    design = doe.optimal(doe.Space({"x": (-1, 1)}), 4, **options)
    assert sorted(design.runs.x) == [-1, 0, 0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"center_points": 3, "repeats": 1}, "Raise n to 9"),
        ({"center_points": 8}, "leave none"),
        ({"repeats": 1, "whole_plots": 8}, "room for only 0"),
        ({"repeats": -1}, "repeats must be"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        doe.optimal(GRID, 8, model="quadratic", **options)


def test_two_levels_have_no_centre():
    with pytest.raises(ValueError, match="needs a factor with a middle"):
        doe.optimal(truth.grid(2, 3), 8, center_points=1)
