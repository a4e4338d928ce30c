import numpy as np
import pytest
import truth

import jaxdoe as doe


def three_levels(factors):
    return doe.Space({f"x{k}": [-1, 0, 1] for k in range(factors)})


def test_a_space_replicates_by_default_and_has_no_indices():
    design = doe.optimal(doe.Space({"heat": (300, 400)}), 10)
    assert design.indices is None
    assert sorted(design.runs.heat) == [300] * 5 + [400] * 5


@pytest.mark.parametrize("space", [three_levels(2), doe.Space({"x0": (-1, 1), "x1": (-1, 1)})])
def test_without_replicates_runs_differ_from_each_other_and_from_existing_ones(space):
    runs = doe.optimal(space, 6, replicates=False, existing=[[1, 1], [-1, 1]]).runs.to_numpy()
    assert len(np.unique([*runs, [1, 1], [-1, 1]], axis=0)) == 8


def test_a_grid_too_large_to_list_gives_a_coordinate_wise_optimum():
    design = doe.optimal(three_levels(30), 36)
    terms = truth.model_matrix(design.runs)
    best = np.linalg.slogdet(truth.gram(terms))[1]
    assert design.value == pytest.approx(np.exp(best / 31) / 36)
    for row, column in np.ndindex(36, 30):
        changed = terms.copy()
        changed[row, 1 + column] *= -1
        assert np.linalg.slogdet(truth.gram(changed))[1] <= best + 1e-8


def test_nine_factors_beat_algdesign_on_the_listed_grid():
    assert doe.optimal(three_levels(9), 70, model="quadratic").value > 0.5118


def test_a_mixture_takes_the_simplex_lattice():
    space = doe.Space(dict.fromkeys("abc", (0, 100)), mixture=list("abc"), total=100)
    runs = doe.optimal(space, 6, model="quadratic").runs
    assert runs.sum(axis=1).tolist() == pytest.approx([100] * 6)
    assert sorted(runs.max(axis=1)) == pytest.approx([50] * 3 + [100] * 3)


def test_a_mixture_with_a_categorical_factor_has_full_rank():
    space = doe.Space(dict.fromkeys("abc", (0, 1)) | {"kind": list("xyz")}, mixture=list("abc"))
    design = doe.optimal(space, 15, model="quadratic")
    assert len(design.terms) == 12
    assert np.isfinite(doe.evaluate(design, space, model="quadratic").criteria["A"])


def test_log_of_a_negative_value_is_named():
    with pytest.raises(ValueError, match=r"'log\(a\)' is .* in the space, at a = "):
        doe.optimal(doe.Space({"a": (-1, 1)}), 4, model="log(a)")


def test_a_range_has_more_different_runs_than_its_lattice():
    assert doe.optimal(doe.Space({"t": (0, 9)}), 30, replicates=False).runs.t.nunique() == 30
