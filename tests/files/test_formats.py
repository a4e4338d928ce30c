"""Workbooks, Parquet and arrays give what a CSV file of the same table gives."""

import datetime
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from saved import saved

import jaxdoe as doe

ROWS = [["heat", "metal"], [300.5, "Pd"], [310, "NA"], [1.234, "Pd"]]
FACTORS = {"heat": [300.5, 310, 1.234], "metal": ["Pd", "NA", "Pd"]}


def read(path, **options):
    return doe.read_table(path, **options).to_dict("list")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save("in.xlsx")
    return "in.xlsx"


# openpyxl writes 16 digits.
numbers = st.floats(-1e9, 1e9).map(lambda x: float(f"{x:.15g}"))
levels = st.sampled_from(["None", "NA", "+", "-", "é, ü", 'a "b"', "x;y"])


@given(st.lists(st.tuples(numbers, st.integers(-9999, 9999), levels), min_size=5, max_size=9))
def test_the_format_never_changes_the_factors(rows):
    frame = pd.DataFrame(rows, columns=["heat", "dose", "kind"])
    for name in saved(frame):
        assert read(name, categorical="kind") == frame.to_dict("list"), name


@pytest.mark.parametrize("name", ["book.xlsx", "table.parquet", "array.npy"])
def test_standard_input_and_a_wrong_suffix_need_no_option(name, monkeypatch):
    saved(pd.DataFrame(FACTORS))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    assert read("-") == read(Path(name).rename("export.dat")) == FACTORS


def test_a_title_gaps_notes_and_hidden_sheets_are_left_out(caplog):
    rows = [["Trial 7"], [], *ROWS[:2], [], *ROWS[2:]]
    assert read(workbook(notes=[["By Ann"]], data=rows, empty=[], hidden=ROWS[:2])) == FACTORS
    assert "on sheet 'data'" in caplog.text
    assert "starts on row 3" in caplog.text


def test_one_of_several_tables_must_be_named():
    path = workbook(old=ROWS[:3], New=ROWS)
    with pytest.raises(ValueError, match=r"sheets 'old', 'New'.*--sheet"):
        read(path)
    assert read(path, sheet="new") == read(path, sheet=2) == read(f"{path}:New") == FACTORS
    with pytest.raises(ValueError, match=r"no sheet 'olde'\. Did you mean 'old'"):
        read(path, sheet="olde")


@pytest.mark.parametrize("decimal", [None, "comma"])
def test_a_workbooks_own_numbers_have_no_decimal_mark_to_mistake(decimal):
    assert read(workbook(data=[ROWS[0], ["300,5", "Pd"], *ROWS[2:]]), decimal=decimal) == FACTORS


@pytest.mark.parametrize("cell", ["#DIV/0!", "<0.1", True, datetime.datetime(2024, 1, 5)])
def test_a_stray_cell_in_a_workbook_is_named(cell):
    with pytest.raises(ValueError, match=r"in\.xlsx, row 6, column 'heat': '.+' is not a number"):
        read(workbook(data=[*ROWS, [], [cell, "Pd"]]))


def test_dates_and_an_index_are_no_factors():
    frame = pd.DataFrame({"x": [1.5, 2, 4], "when": pd.date_range("2024-01-01", periods=3)})
    frame.set_axis([7, 3, 4]).to_parquet("in.parquet")
    frame.to_excel("in.xlsx", engine="openpyxl")
    for path in ("in.parquet", "in.xlsx"):
        with pytest.raises(ValueError, match=r"(?=.*holds dates)(?=.*has no name)"):
            read(path)


def test_typed_columns_read_as_their_text_would():
    columns = {"x": np.float32([0.1, 2]), "on": [True, False], "k": pd.Categorical(["a", "b"])}
    pd.DataFrame(columns | {"y": [np.nan, 3], "tags": [[1], [2]]}).to_parquet("in.parquet")
    frame = doe.read_table("in.parquet", response="Y", ignore="tags")
    assert np.array_equal(frame.pop("y"), [np.nan, 3], equal_nan=True)
    assert frame.to_dict("list") == {"x": [0.1, 2], "on": ["true", "false"], "k": ["a", "b"]}
    with pytest.raises(ValueError, match="row 1, column 'y': the empty cell"):
        read("in.parquet", ignore="tags")


def test_an_array_has_numbered_columns():
    np.save("in.npy", np.array([[1, 2], [3, 4]], ">i4"))
    assert read("in.npy") == {"x1": [1, 3], "x2": [2, 4]}
    np.save("in.npy", [0.5, 2])
    assert read("in.npy") == {"x1": [0.5, 2]}


@pytest.mark.parametrize("array", [np.ones((2, 2, 2)), np.array([{}, 1]), np.array([1j, 2])])
def test_other_arrays_are_refused(array):
    np.save("in.npy", array)
    with pytest.raises(ValueError, match=r"in\.npy is no plain array"):
        read("in.npy")


@pytest.mark.parametrize("name", ["book.xlsx", "table.parquet", "array.npy"])
@pytest.mark.parametrize("size", [7, 60, -20])
def test_a_file_that_is_cut_short_is_named(name, size):
    saved(pd.DataFrame(FACTORS))
    Path(name).write_bytes(Path(name).read_bytes()[:size])
    with pytest.raises(ValueError, match=f"^{name} is "):
        read(name)


@pytest.mark.parametrize(
    ("name", "sound", "damaged"),
    [("table.parquet", b"Pd", b"\xa3d"), ("array.npy", b"}", b"("), ("array.npy", b"<f8", b"<08")],
)
def test_a_damaged_file_is_named(name, sound, damaged):
    saved(pd.DataFrame(FACTORS))
    Path(name).write_bytes(Path(name).read_bytes().replace(sound, damaged))
    with pytest.raises(ValueError, match=f"^{name} is "):
        read(name)


def test_an_archive_is_not_mistaken_for_a_table():
    with zipfile.ZipFile("in.dat", "w") as archive:
        archive.writestr("in.csv", "a\n1\n")
    with pytest.raises(ValueError, match="Unpack it"):
        read("in.dat")


PIECES = [*'ab10.,,;\t\n\n\r" -é=', "n/a", "1,5", "2.5", "\ufeff", "\x00", "a,b\n", "1,2\n"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join), st.sampled_from([None, 0, 2]))
def test_any_text_gives_finite_factors_or_an_error_that_names_the_file(text, header):
    Path("in.csv").write_bytes(text.encode())
    try:
        frame = doe.read_table("in.csv", header=header)
        outcome = frame.size > 0 and not frame.isna().any(axis=None)
    except ValueError as error:
        outcome = "in.csv" in str(error)
    assert outcome


def test_a_file_beyond_the_memory_is_refused_with_the_estimate(monkeypatch):
    pd.DataFrame({"x": np.zeros(100_000)}).to_parquet("in.parquet")
    Path("in.csv").write_text("x\n" + "0.25\n" * 100_000)
    monkeypatch.setenv("JAXDOE_MEMORY_GB", "0.001")
    for path in ("in.parquet", "in.csv"):
        with pytest.raises(ValueError, match=rf"{path} would take about 0.0\d+ GB.*0.001 GB"):
            read(path)


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize("options", [{}, {"response": "y"}, {"categorical": "y"}])
def test_a_formula_with_no_computed_value_is_refused(engine, options):
    frame = pd.DataFrame({"x": [1, 2, 4], "y": [3, "=A3*2", "=A4*2"]})
    frame.to_excel("in.xlsx", index=False, engine=engine)
    with pytest.raises(ValueError, match=r"row 3, column 'y' has a formula.*Open .* save it"):
        read("in.xlsx", **options)
    assert read("in.xlsx", ignore="y") == {"x": [1, 2, 4]}


@pytest.mark.parametrize(("value", "asks"), [(6, b'fullCalcOnLoad="1"'), (0, b"")])
def test_a_computed_formula_gives_its_value(value, asks):
    with pd.ExcelWriter("made.xlsx", engine="xlsxwriter") as writer:
        pd.DataFrame({"x": [1, 2], "y": [3, None]}).to_excel(writer, index=False)
        writer.sheets["Sheet1"].write_formula("B3", f"=A3*{value}/2", None, value)
    with zipfile.ZipFile("made.xlsx") as made, zipfile.ZipFile("in.xlsx", "w") as copy:
        for name in made.namelist():
            copy.writestr(name, made.read(name).replace(b'fullCalcOnLoad="1"', asks))
    assert read("in.xlsx", response="y")["y"] == [3, value]


def test_a_named_index_is_no_factor():
    pd.DataFrame({"probe": [7.5, 3, 4], "x": [1, 2, 4]}).set_index("probe").to_parquet("in.parquet")
    with pytest.raises(ValueError, match="'probe' is a data frame's index"):
        read("in.parquet")


def test_string_views_are_text():
    metal = pa.array(FACTORS["metal"], pa.string_view())
    parquet.write_table(pa.table({"heat": FACTORS["heat"], "metal": metal}), "in.parquet")
    assert read("in.parquet") == FACTORS
    assert read("in.parquet", skip=2)["metal"] == ["Pd", "Pd"]


def test_a_workbooks_notes_are_left_out_and_its_units_can_be():
    path = workbook(data=[ROWS[0], ["K", "-"], *ROWS[1:], [], ["Measured by Ann"]])
    with pytest.raises(ValueError, match=r"--skip in\.xlsx:2"):
        read(path)
    assert read(path, skip="in.xlsx:2") == read(path, skip=[2]) == FACTORS
