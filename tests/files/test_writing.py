"""What passes through is unchanged, runs nowhere, and reads back the same."""

import csv
import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import jaxdoe as doe
from jaxdoe.files.excerpt import excerpt
from jaxdoe.files.options import DETECTED
from jaxdoe.files.reading import read_sheet
from jaxdoe.files.writing import encode_table, write_file

TEXTS = [
    "=1+1",
    "@SUM(A1)",
    "-Cl",
    "+A1",
    "{=A1}",
    "<r>a</r>",
    "mailto:a",
    "a;=1",
    "a\rb",
    "_x0041_",
]


def copy(source, target, quantities=()):
    sheet = read_sheet(Path(source), DETECTED)
    columns = excerpt(sheet, np.arange(len(sheet)), quantities)
    data = encode_table(columns, Path(target), sheet.separator, sheet.notation.decimal)
    write_file(Path(target), data, force=True)
    return target


def cells(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


def test_text_becomes_a_number_only_if_nothing_is_lost():
    Path("in.csv").write_text(
        "code,version,barcode,well,x,count,y\n"
        "007,1.10,12345678901234567,1E3,1.50,3,0.5\n8,2,1,2,2,4,\n"
    )
    first = ["007", "1.10", "12345678901234567", "1E3", 1.5, 3, 0.5]
    assert [cell.value for cell in cells(copy("in.csv", "out.xlsx", ["x", "code"]))[1]] == first
    rows = parquet.read_table(copy("in.csv", "out.parquet", ["x", "code"])).to_pylist()
    assert (list(rows[0].values()), rows[1]["y"]) == (first, None)


def test_types_survive_from_file_to_file():
    day = datetime.datetime(2024, 1, 5, 12, 30)
    frame = pd.DataFrame({"code": ["007", "8"], "when": day, "on": True, "x": np.float32([0.1, 2])})
    frame.to_parquet("in.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(copy("in.parquet", "out.parquet")), frame)
    for path in (copy("in.parquet", "first.xlsx"), copy("first.xlsx", "second.xlsx")):
        assert [cell.value for cell in cells(path)[1]] == ["007", day, True, 0.1]
    text = Path(copy("second.xlsx", "out.csv")).read_text()
    assert text.splitlines()[1] == "007,2024-01-05 12:30:00,TRUE,0.1"


def test_a_workbook_column_of_several_types_is_text_in_parquet():
    pd.DataFrame({"x": [1, 2], "note": [3, "lost"]}).to_excel("in.xlsx", index=False)
    table = parquet.read_table(copy("in.xlsx", "out.parquet"))
    assert table.to_pydict() == {"x": [1, 2], "note": ["3", "lost"]}


def test_no_text_runs_as_a_formula_and_each_reads_back_as_its_level():
    pd.DataFrame({"=kind": TEXTS, "x": -1.5}).to_parquet("in.parquet")
    levels = doe.read_table("in.parquet", categorical="=kind").to_dict("list")
    for target in ("out.csv", "out.tsv", "out.xlsx", "out.parquet"):
        read = doe.read_table(copy("in.parquet", target), categorical="=kind")
        assert read.to_dict("list") == levels, target
    assert {(row[0].data_type, row[0].hyperlink) for row in cells("out.xlsx")} == {("s", None)}
    with open("out.csv", newline="") as file:
        assert not [row for row in csv.reader(file) if row[0].startswith(tuple("=@+-"))]
    assert b'"a;=1"' in Path("out.csv").read_bytes()


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=5))
def test_every_digit_reads_back(values):
    rows = [f"{x!r};0,5".replace(".", ",") for x in values]
    Path("in.tsv").write_text("\n".join(["x;y", *rows]).replace(";", "\t"))
    for target in ("out.csv", "out.xlsx", "out.parquet"):
        assert doe.read_table(copy("in.tsv", target, ["x"]))["x"].tolist() == values


def test_a_cell_too_long_for_a_workbook_is_not_cut():
    pd.DataFrame({"x": [1], "note": ["a" * 40_000]}).to_parquet("in.parquet")
    with pytest.raises(ValueError, match="Row 2 of column 'note' is more than a workbook holds"):
        copy("in.parquet", "out.xlsx")
    assert not Path("out.xlsx").exists()
