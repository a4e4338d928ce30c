from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import truth

import jaxdoe as doe

UNITS = pd.DataFrame({"batch": list("ABCDEFGH"), "purity": truth.cloud(8, 1)[:, 0]})
DOSES = pd.DataFrame({"dose": [-1.0, 0.2, 1.0]})


@pytest.mark.parametrize(("criterion", "n"), [("D", 8), ("D", 5), ("I", 6), ("G", 6)])
def test_equals_enumeration(criterion, n):
    terms = truth.model_matrix(np.array(list(product(UNITS.purity, DOSES.dose))), "interaction")
    units, doses = np.array(list(combinations(range(8), n))), np.indices([3] * n).reshape(n, -1).T
    best = truth.losses(criterion, truth.gram(terms[3 * units[:, None] + doses]), terms).min()
    design = doe.optimal(DOSES, n, model="dose*purity", criterion=criterion, covariates=UNITS)
    assert len(set(design.units)) == n
    assert design.runs.unit.tolist() == design.units.tolist()
    assert design.runs.batch.tolist() == UNITS.batch[design.units].tolist()
    assert design.runs.purity.tolist() == UNITS.purity[design.units].tolist()
    assert design.runs.dose.tolist() == DOSES.dose[design.indices].tolist()
    own = truth.gram(terms[3 * design.units + design.indices])
    assert truth.losses(criterion, own, terms) == pytest.approx(best)
    assert doe.evaluate(design, DOSES).criteria[criterion] == pytest.approx(design.value)


def test_equal_units_are_shared_out_over_treatments_and_blocks():
    units = pd.DataFrame({"sex": ["f", "m"] * 6}, index=range(100, 112))
    design = doe.optimal(doe.Space({"drug": ["a", "b", "c"]}), 12, covariates=units, blocks=2)
    assert sorted(design.runs.unit) == list(range(100, 112))
    assert design.value == pytest.approx(1)


def test_no_swap_improves_a_choice_from_many_units():
    units, space = truth.cloud(3000, 2), doe.Space({"x": (-1, 1)})
    design = doe.optimal(space, 12, model="interaction", covariates=units)
    own = truth.model_matrix(design.runs[["z1", "z2", "x"]], "interaction")
    others = np.delete(units, design.units, axis=0)
    assert len(others) == 2988
    others = np.column_stack([np.repeat(others, 2, 0), np.tile([-1, 1], len(others))])
    terms = np.vstack([own, truth.model_matrix(others, "interaction")])
    assert truth.best_swap("D", terms, np.arange(12)) > 1 - 1e-9


def test_existing_runs_have_used_their_units():
    first = doe.optimal(DOSES, 5, model="dose*purity", covariates=UNITS)
    second = doe.optimal(DOSES, 3, existing=first, covariates=UNITS)
    assert sorted([*first.units, *second.units]) == list(range(8))
    with pytest.raises(ValueError, match="only 3 units left after the existing runs"):
        doe.optimal(DOSES, 4, existing=first.runs.drop(columns="unit"), covariates=UNITS)
    assert len(doe.fit(first, np.arange(5.0)).terms) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 9}, "n is 9, but covariates has only 8 units"),
        ({"repeats": 1}, "no run can be repeated"),
        ({"hard": ["dose"], "whole_plots": 2}, "cannot be combined with hard"),
        ({"covariates": UNITS.assign(dose=1)}, "both have 'dose'"),
        ({"covariates": UNITS.assign(purity=np.nan)}, "covariates has a missing value"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        doe.optimal(DOSES, **{"n": 6, "covariates": UNITS} | options)
