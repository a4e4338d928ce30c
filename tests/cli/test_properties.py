"""What holds for every table. All have two factors and few rows, so that they compile once."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from saved import saved

quickly = settings(max_examples=10, suppress_health_check=list(HealthCheck))
values = st.integers(-400, 400).map(lambda k: k / 8)
frames = st.lists(st.tuples(values, values), min_size=6, max_size=8, unique=True).map(
    lambda rows: pd.DataFrame(rows, columns=["a", "b"])
)


def determinant(runs):
    terms = np.column_stack([np.ones(len(runs)), runs])
    return np.linalg.det(terms.T @ terms)


def chosen(outcome):
    assert outcome.status == 0, outcome.err
    return [run["row"] - 1 for run in json.loads(outcome.out)["table"]]


@settings(quickly, max_examples=5)
@given(frames)
def test_the_format_never_changes_a_design(jaxdoe, frame):
    assume(determinant(frame) > 1)
    designs = [chosen(jaxdoe(f"optimal {name} -n 4 --json")) for name in saved(frame)]
    assert designs == designs[:1] * len(designs)


@quickly
@given(frames, st.randoms())
def test_any_order_of_rows_and_columns_gives_the_best_design(jaxdoe, frame, random):
    assume(determinant(frame) > 1)
    best = max(map(determinant, combinations(frame.to_numpy(), 4)))
    shuffled = frame.loc[random.sample(range(len(frame)), len(frame)), ["b", "a"]]
    for order in (frame, shuffled):
        order.to_csv("in.csv", index=False)
        rows = chosen(jaxdoe("optimal in.csv -n 4 --json"))
        assert determinant(order.iloc[rows]) == pytest.approx(best)


ODD = ["", "n/a", "1e100", "1e-320", "-0", "1,5", '"', "2024-01-05", "=1", "b", " 7 "]
cells = st.sampled_from([*map(str, range(-1, 3))] * 12 + ODD)


@settings(quickly, max_examples=60)
@given(st.lists(st.tuples(cells, cells).map(",".join), min_size=3, max_size=7))
def test_any_table_gives_a_valid_design_or_a_plain_error(jaxdoe, lines):
    Path("in.csv").write_text("\n".join(["a,b", *lines]))
    outcome = jaxdoe("optimal in.csv -n 4 --json")
    if outcome.status:
        assert (outcome.status, outcome.out) == (2, "")
        assert outcome.err.splitlines()[-1].startswith("jaxdoe: ")
    else:
        result = json.loads(outcome.out)
        assert len(set(chosen(outcome))) == 4
        assert f"from {len(lines) - lines.count(',')} candidates" in result["title"] or (
            "several lines" in outcome.err
        )
        assert 0 < result["efficiency"] <= 1
