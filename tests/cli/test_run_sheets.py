"""A fit has the factors, the model and the blocks of the design, or asks."""

import io
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

RELEASED = Path(__file__).parent / "released"
GRID = pd.DataFrame(itertools.product((-1, 0, 1), repeat=2), columns=["a", "b"])
LINE = pytest.approx([1, 2, -1])
NOISE = [0.3, 1.7, 0.2, 2.9, 1.1, 0.6, 2.3, 0.9, 1.4]


def truth(runs):
    return 1 + 2 * runs.a - runs.b


def type_in(path, **columns):
    """Fill in columns or add them at the end, and keep the rest of the file."""
    runs = pd.read_csv(path) if path.endswith(".csv") else pd.read_excel(path, engine="openpyxl")
    runs = runs.assign(**columns)
    if path.endswith(".csv"):
        runs.to_csv(path, index=False)
        return
    book = openpyxl.load_workbook(path)
    for name in columns:
        for row, cell in enumerate([name, *runs[name].tolist()], 1):
            book.active.cell(row, list(runs).index(name) + 1, cell)
    book.save(path)


def fitted(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)["coefficients"]


def slopes(outcome):
    return [fitted(outcome)[name] for name in "ab"]


@pytest.fixture(autouse=True)
def _files(_scratch):
    GRID.to_csv("grid.csv", index=False)
    Path("space.toml").write_text("[factors]\na = [-1, 0, 1]\nb = [-1, 0, 1]\n")


@pytest.mark.parametrize("candidates", ["grid.csv", "space.toml"])
def test_a_second_response_is_no_factor(jaxdoe, candidates):
    jaxdoe(f"optimal {candidates} -n 6 -o runs.xlsx")
    type_in("runs.xlsx", CO=NOISE[:6], NOX=truth)
    outcome = jaxdoe("fit runs.xlsx --response NOX --json")
    assert list(fitted(outcome).values()) == LINE
    assert "no factors of the design: 'CO'" in outcome.err
    assert "CO" in fitted(jaxdoe("fit runs.xlsx --response NOX --json --factors a,b,CO"))

    jaxdoe(f"optimal {candidates} -n 6 --response NOX -o runs.csv")
    type_in("runs.csv", NOX=truth, CO=NOISE[:6])
    assert "has 'CO' after the response" in jaxdoe("fit runs.csv --response NOX").err
    assert list(fitted(jaxdoe("fit runs.csv --response NOX --json --ignore CO")).values()) == LINE


@pytest.mark.parametrize("path", ["runs.csv", "runs.xlsx", "runs.parquet"])
@pytest.mark.parametrize("options", ["--ignore cost", "--factors a,b", "--model a+b"])
def test_a_column_that_the_design_left_out_is_no_factor(jaxdoe, path, options):
    GRID.assign(cost=NOISE, y=truth)[["cost", "a", "y", "b"]].to_csv("in.csv", index=False)
    jaxdoe(f"optimal in.csv -n 6 --response y {options} -o {path}")
    assert list(fitted(jaxdoe(f"fit {path} --response y --json")).values()) == LINE
    assert jaxdoe(f"optimal in.csv -n 3 --response y {options} --existing {path}").status == 0


def test_the_designs_model_and_levels_are_the_fits(jaxdoe):
    jaxdoe("optimal grid.csv -n 8 --model quadratic -o curved.xlsx")
    type_in("curved.xlsx", y=lambda runs: truth(runs) + 3 * runs.a**2)
    terms = fitted(jaxdoe("fit curved.xlsx --response y --json"))
    assert sorted(terms.values()) == pytest.approx([-1, 0, 0, 1, 2, 3], abs=1e-9)
    assert len(fitted(jaxdoe("fit curved.xlsx --response y --model linear --json"))) == 3
    assert len(json.loads(jaxdoe("evaluate curved.xlsx grid.csv --json").out)["table"]) >= 6

    jaxdoe("optimal grid.csv -n 6 --categorical a --model linear -o levels.csv")
    type_in("levels.csv", y=truth)
    assert len(fitted(jaxdoe("fit levels.csv --response y --json"))) == 4
    assert "different models" in jaxdoe("fit curved.xlsx levels.csv --response y").err


def test_a_formulas_left_side_is_used(jaxdoe):
    jaxdoe("optimal grid.csv -n 6 --response y --model log(y)~a+b -o runs.xlsx")
    type_in("runs.xlsx", y=lambda runs: np.exp(truth(runs)))
    assert list(fitted(jaxdoe("fit runs.xlsx --response y --json")).values()) == LINE


def test_blocks_are_fitted_and_two_files_share_none(jaxdoe):
    blocks = np.array([1, 1, 1, 1, 2, 2, 2, 2, 2])
    for name, shift in (("one.csv", 10), ("two.csv", -30)):
        runs = GRID.assign(block=blocks, y=truth(GRID) + shift * blocks)
        runs[["block", "a", "b", "y"]][: 9 if shift > 0 else 6].to_csv(name, index=False)
    GRID[6:].assign(y=truth(GRID) + 7).to_csv("plain.csv", index=False)
    pd.read_csv("one.csv").rename(columns={"block": "day"}).to_csv("days.csv", index=False)
    for runs in (
        "one.csv",
        "one.csv --categorical block",
        "one.csv two.csv --categorical block",
        "plain.csv one.csv two.csv",
        "days.csv --blocks day",
    ):
        assert slopes(jaxdoe(f"fit {runs} --response y --json")) == pytest.approx([2, -1]), runs
    assert slopes(jaxdoe("fit one.csv --ignore block --response y --json"))[0] > 5
    report = jaxdoe("evaluate one.csv grid.csv").out
    assert report == jaxdoe("evaluate days.csv grid.csv --blocks day").out
    assert report != jaxdoe("evaluate days.csv grid.csv").out


@pytest.mark.parametrize("path", ["first.csv", "first.xlsx"])
def test_a_sheet_from_the_first_release_still_works(jaxdoe, path):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    type_in(path, y=truth)
    options = "--ignore sample_id --response y"
    assert slopes(jaxdoe(f"fit {path} {options} --json")) == pytest.approx([2, -1])
    out = jaxdoe(f"optimal samples.csv -n 3 {options} --existing {path}").out
    first, second = pd.read_csv(RELEASED / "first.csv"), pd.read_csv(io.StringIO(out))
    assert sorted([*first.sample_id, *second.sample_id]) == list(range(1, 10))
    type_in(path, CO=NOISE[:6])
    assert "has 'CO' after the response" in jaxdoe(f"fit {path} {options}").err
