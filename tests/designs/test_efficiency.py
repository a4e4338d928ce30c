import jax.numpy as jnp
import numpy as np
import pytest
import truth
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxdoe as doe


@pytest.mark.parametrize("criterion", "DAEGI")
@settings(max_examples=8)
@given(seed=st.integers(0, 99), replicates=st.booleans(), bayesian=st.booleans())
def test_the_bound_never_exceeds_the_true_efficiency(criterion, seed, replicates, bayesian):
    table = truth.coded(truth.cloud(9, 2, seed), truth.cloud(9, 2, seed))
    terms, base = truth.model_matrix(table), bayesian * np.eye(3) / 2
    options = {"criterion": criterion, "replicates": replicates}
    options["prior"] = doe.Prior(np.zeros(3), 2, 1) if bayesian else None
    best = truth.best_loss(criterion, terms, 5, base, replicates)
    ratio = best / truth.losses(criterion, base + truth.gram(terms[:5]), terms)
    true = ratio ** (1 / 3 if criterion == "D" else 1)
    proven = doe.optimal(table, 5, **options).efficiency
    assert 0.5 < proven <= 1
    # Both are measured against the same relaxation, so they differ by the true efficiency.
    bound = doe.evaluate(table[:5], table, **options).efficiency
    assert bound == pytest.approx(true * proven, 1e-3)
    assert bound <= true + 1e-9


@pytest.mark.parametrize("criterion", "DAG")
@pytest.mark.parametrize("n", [10, 21])
def test_the_ban_on_replicates_is_respected(criterion, n):
    line = np.linspace(-1, 1, 21)
    design = doe.optimal(line, n, criterion=criterion)
    assert design.efficiency > 0.9998
    assert doe.evaluate(design, line, criterion=criterion, replicates=True).efficiency < 0.9


def test_existing_runs_and_the_rows_they_use_up_are_respected():
    line = np.linspace(-1, 1, 21)
    assert doe.optimal(line, 4, existing=[-1, 1, -0.9, 0.9]).efficiency > 0.9998


def test_the_bound_is_against_the_best_weights():
    design = doe.optimal(truth.grid(3, 3), 14, model="quadratic", replicates=True)
    assert design.efficiency == pytest.approx(design.value / 0.4744782, rel=2e-4)
    assert "at least 97." in repr(design)


def test_runs_at_half_range_have_a_g_efficiency_of_40_percent():
    report = doe.evaluate([-0.5, 0.5], doe.Space({"x": (-1, 1)}), criterion="G")
    assert report.efficiency == pytest.approx(0.4, rel=2e-4)


def test_a_long_design_on_a_large_table_is_bounded_closely():
    table = truth.cloud(20_000, 3)
    design = doe.optimal(table, 600)
    assert design.efficiency > 0.999
    report = doe.evaluate(table[:600], table)
    assert report.efficiency == pytest.approx(report.criteria["D"] / design.value, rel=0.01)


def test_a_space_says_what_the_proof_covers():
    assert "the whole space" in repr(doe.optimal(doe.Space({"a": [0, 1, 2]}), 2))
    assert "points of the space" in repr(doe.optimal(doe.Space({"a": (0, 2)}), 2))


def test_it_does_not_depend_on_later_changes_to_the_table():
    table = truth.cloud(200, 2)
    first, second = doe.optimal(table, 5), doe.optimal(table, 5)
    expected = first.efficiency
    table[::2] = 0
    assert second.efficiency == expected


def test_there_is_none_without_a_built_in_criterion():
    assert doe.optimal([0, 1, 2], 2, criterion=jnp.trace).efficiency is None
    assert doe.kennard_stone([0, 1, 2], 2).efficiency is None
