"""A finished sample is recognised, and is not chosen again."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
import truth

import jaxdoe as doe

TABLE = pd.DataFrame(truth.cloud(60, 2), columns=["a", "b"])
SAMPLES = TABLE.assign(sample=[f"s{k}" for k in range(60)])


def left_over(table, existing, **options):
    """All the rows that can still be chosen, if the runs used up one row each."""
    return set(doe.optimal(table, len(table) - len(existing), existing=existing, **options).indices)


def test_a_column_is_not_taken_for_float32_by_its_first_rows():
    table = np.array(list(itertools.product((0.5, 0.7, 0.9), range(50), range(50))))
    first = doe.optimal(table, 6)
    for existing in (first, first.runs):
        assert not set(first.indices) & set(doe.optimal(table, 6, existing=existing).indices)


@pytest.mark.parametrize("digits", [15, 7])
def test_runs_that_lost_digits_are_found_in_reordered_candidates(digits):
    saved = np.vectorize(lambda x: float(f"{x:.{digits}g}"))(TABLE.to_numpy()[:10])
    assert left_over(TABLE.to_numpy()[::-1], saved) == set(range(50))


def test_float32_candidates_match_runs_that_were_typed_in():
    table = np.linspace(0, 1, 11, dtype=np.float32)
    assert left_over(table, [0.1, 0.7]) == set(range(11)) - {1, 7}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_name_identifies_a_run_whose_setting_was_corrected(frame):
    runs = SAMPLES[20:30].assign(a=lambda rows: rows.a + 0.1).to_dict("list")
    left = left_over(frame(SAMPLES.to_dict("list")), frame(runs), model="a + b")
    assert left == set(range(60)) - set(range(20, 30))


def test_a_name_outweighs_settings_that_equal_another_samples():
    runs = SAMPLES[:2].assign(a=TABLE.a[5:7].to_numpy(), b=TABLE.b[5:7].to_numpy())
    assert left_over(SAMPLES, runs, model="a + b") == set(range(2, 60))


def test_an_index_identifies_rounded_runs_only_if_it_is_the_candidates_own():
    runs = TABLE[30:40].round(1)
    assert left_over(TABLE, runs) == set(range(60)) - set(range(30, 40))
    renumbered = doe.optimal(TABLE, 60, existing=runs.reset_index(drop=True))
    assert renumbered.summary["existing"] == "10 runs, 10 matching no candidate"


def test_a_design_is_recognised_after_its_settings_were_corrected():
    first = doe.kennard_stone(TABLE.to_numpy(), 10)
    first.runs[:] += 0.1
    second = doe.kennard_stone(TABLE.to_numpy(), 50, existing=first)
    assert {*first.indices, *second.indices} == set(range(60))


def test_identifiers_that_disagree_are_refused():
    table = SAMPLES.assign(barcode=[f"b{k}" for k in range(60)])
    with pytest.raises(ValueError, match=r"Row 1 of existing .* 'barcode', .* 'sample'"):
        doe.optimal(table, 3, model="a + b", existing=table[:2].assign(barcode=["b0", "b9"]))


def test_an_index_that_was_reset_does_not_outweigh_equal_factors():
    grid = pd.DataFrame(itertools.product(range(5), range(8)), columns=["a", "b"])
    rows = [0, 1, 2, 7, 39]
    assert left_over(grid, grid.iloc[rows].reset_index(drop=True)) == set(range(40)) - set(rows)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("category", "category"), (float, int), (int, str), (int, int), ("index", int)],
)
def test_an_id_identifies_a_run_whatever_its_type(ours, theirs):
    table = TABLE.assign(id=1000 + np.arange(60))
    table = table.astype({"id": str}) if ours == "category" else table
    runs = (
        table[20:30].assign(a=lambda rows: rows.a + 1).astype({"id": theirs}).reset_index(drop=True)
    )
    table = table.set_index("id") if ours == "index" else table.astype({"id": ours})
    assert left_over(table, runs, model="a + b") == set(range(60)) - set(range(20, 30))
