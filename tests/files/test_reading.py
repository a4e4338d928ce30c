"""Files as people save them give the same factors, or a message that names the cause."""

import re
from pathlib import Path

import numpy as np
import pytest

from jaxdoe.files.factors import choose_factors
from jaxdoe.files.options import ALL_COLUMNS, Columns, Reading
from jaxdoe.files.reading import read_sheet
from jaxdoe.files.values import matching_factors

CLEAN = "°C,bar,métal\n300.5,-1.25,Pd\n310,0.1,None\n1320.75,2,Pd\n305,4.5,NA\n"
FACTORS = {
    "°C": [300.5, 310, 1320.75, 305],
    "bar": [-1.25, 0.1, 2, 4.5],
    "métal": ["Pd", "None", "Pd", "NA"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def factors(content, columns=ALL_COLUMNS, model=None, **reading):
    path = Path("in.csv")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return choose_factors(read_sheet(path, Reading(**reading)), columns, model).to_pydict()


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "spaces between thousands": EUROPEAN.replace("1320", "1\xa0320"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("Pd\n", "Pd\n\n  \n,,\n"),
    "empty column": CLEAN.replace("\n", ",\n"),
    "title": "Trial 7\n\n" + CLEAN,
    "padded title": "Trial 7;;\n;;\n" + EUROPEAN,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": CLEAN.replace("Pd", '"Pd"').replace("310", '"310"'),
    "commas between thousands": CLEAN.replace("1320.75", '"1,320.75"'),
    "points between thousands": EUROPEAN.replace("1320", "1.320"),
    "full-width digits": CLEAN.replace("0.1", "\uff10\uff0e\uff11"),
    "typographic minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("form", SAVED)
def test_the_form_of_a_file_does_not_change_its_factors(form):
    assert factors(SAVED[form]) == FACTORS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *[
            (CLEAN.replace("0.1", cell), f"line 3, column 'bar': '{cell}' is not a number")
            for cell in ("n/a", "<0.1", "inf", "nan", "1e999")
        ],
        (CLEAN.replace("0.1", ""), "line 3, column 'bar': the empty cell is not a number"),
        ("Title\n\n" + CLEAN.replace("Pd\n", "Pd\n\n \n").replace("4.5", "?"), "line 11, column"),
        (CLEAN.replace("None", '"No\nne"').replace("4.5", "?"), "line 6, column 'bar'"),
        (CLEAN.replace("None", ""), "line 3, column 'métal': the empty cell needs a level"),
        (CLEAN.replace("None", "pd"), "line 3, .* is almost 'Pd' on line 2.*--categorical"),
        (CLEAN.replace("310,", "310 "), "line 3 has 2 cells, but line 1 has 3"),
        (CLEAN.replace("None", '"None'), "line 3 opens a quote"),
        (CLEAN.replace("310", '"1,310"'), "line 3, .* thousands separator.*--decimal"),
        (EUROPEAN.replace("310", "1.310"), "line 3, .* thousands separator.*--decimal"),
        (CLEAN + "Second site,,\n" + CLEAN, "line 7 repeats the column names"),
        (CLEAN.replace("métal\n", "métal\nK,kPa,-\n"), "line 2, .* units.*--skip in.csv:2"),
        ("dose,x\n" + "5 mg,1\n10 mg,2\n20 mg,3\n" * 2, "'dose' has a unit beside each number"),
        (CLEAN.replace("0.1", "10²"), "'10²' is not a number"),
        (CLEAN + "1,2,Total\n", "line 6 says 'Total'"),
        (CLEAN.replace("bar", "°C"), "several columns named '°C'"),
        (CLEAN.partition("\n")[2], "line 1 could be data or column names.*--header"),
        ("1,2,3\n4,5,6\n7,8,9\n", "line 1 could be data"),
        ("lo,hi\nlo,lo\nhi,hi\n", "line 1 could be data"),
        ("T, C;P, bar\n1,5;2,5\n3,5;4,5\n", "could be ';' or ','.*--separator"),
        ("a,b\n", "no rows"),
        (CLEAN.replace("None", "None\0"), "line 3 has a NUL"),
        ("", "is empty"),
        ("\ufeff\ufeff,\n", "is empty"),
        (b"a,b\n\x81\x8d,\x8f\n", "--encoding"),
    ],
)
def test_a_defect_is_named(content, message):
    with pytest.raises(ValueError, match=message):
        factors(content)


@pytest.mark.parametrize(
    ("content", "reading", "expected"),
    [
        ("1,2\n3,4\n", {"header": 0}, {"x1": [1, 3], "x2": [2, 4]}),
        ("1,2\n3,4\n", {"header": 1}, {"1": [3], "2": [4]}),
        ("by,me\na,b\n3,4\n", {"header": 2}, {"a": [3], "b": [4]}),
        ("a;b\n1.234;2,5\n", {"decimal": "comma"}, {"a": [1234], "b": [2.5]}),
        ("a\tb\n1,234\t2.5\n", {"decimal": "point"}, {"a": [1234], "b": [2.5]}),
        ("a\n1,5\n2,5\n", {"separator": ";"}, {"a": [1.5, 2.5]}),
        ("вес,b\n1,2\n".encode("cp1251"), {"encoding": "cp1251"}, {"вес": [1], "b": [2]}),
    ],
)
def test_an_option_settles_a_doubt(content, reading, expected):
    assert factors(content, **reading) == expected


def test_wavelengths_are_names():
    assert list(factors("850,852,854\n2.1,2.2,2.3\n2.4,2.3,2.9\n")) == ["850", "852", "854"]


def test_signs_are_levels():
    assert factors("a,b\n+,-\n-,0\n+,+\n") == {"a": ["+", "-", "+"], "b": ["-", "0", "+"]}


@pytest.mark.parametrize("form", ["{!r},0", "{!r};0"])
def test_numbers_are_rounded_exactly(form):
    values = np.random.default_rng(0).normal(size=300).tolist()
    text = "\n".join(["a" + form[4] + "b", *map(form.format, values)])
    assert factors(text.replace(".", ",") if ";" in form else text)["a"] == values


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("name", "ant bee cat dog", "labels the rows"),
        ("day", "2024-01-01 2024-01-01 2024-01-02 2024-01-02", "dates"),
        ("day", "1.2.2024 1.2.2024 2.2.2024 2.2.2024", "dates"),
        ("", "0 1 2 3", "has no name"),
        ("sample_id", "1 2 3 4", "numbers the rows"),
        ("day", "20240101 20240101 20240102 20240102", "dates"),
        ("batch ID", "1 1 2 2", "numbers the rows"),
        ("lotId", "p p q q", "labels the rows"),
        ("row", "17 3 250 9", "numbers the rows"),
    ],
)
def test_an_identifier_is_never_silently_a_factor(name, cells, reason):
    text = f"{name},x\n" + "".join(f"{cell},{k}\n" for k, cell in enumerate(cells.split()))
    with pytest.raises(ValueError, match=f"{reason}.* Add --ignore '?{name or 'column1'}"):
        factors(text)
    assert factors(text, Columns(ignore=(name or "column1",))) == {"x": [0, 1, 2, 3]}


def test_a_factor_that_counts_the_rows_is_pointed_out(caplog):
    factors("Probe,x\n" + "".join(f"{k},{k % 3}\n" for k in range(1, 9)))
    assert "'Probe' counts the rows" in caplog.text


def test_a_level_is_recognised_as_a_spreadsheet_saves_it():
    Path("in.csv").write_text("lot,on\n7,TRUE\n1.5,FALSE\n")
    like = {"lot": ["007", "1.50", "9"], "on": ["true", "false"]}
    runs = matching_factors(read_sheet(Path("in.csv"), Reading()), like)
    assert runs.to_pydict() == {"lot": ["007", "1.50"], "on": ["true", "false"]}


def test_columns_are_chosen_by_loose_names():
    assert list(factors(CLEAN, Columns(ignore=(" BAR",)))) == ["°C", "métal"]
    assert list(factors(CLEAN, Columns(factors=("MÉTAL", "bar")))) == ["bar", "métal"]
    with pytest.raises(ValueError, match=r"no column 'barr'\. Did you mean 'bar'"):
        factors(CLEAN, Columns(ignore=("barr",)))


def test_the_user_may_insist_on_a_factor():
    columns = Columns(factors=("run",), categorical=("dose",))
    chosen = factors("run,dose,y\n1,5,\n2,10,\n3,none,\n", columns)
    assert chosen == {"run": [1, 2, 3], "dose": ["5", "10", "none"]}


def test_columns_outside_a_formula_may_hold_anything():
    assert factors("id,a,b\nx,1,?\ny,2,3\n", model="a + a^2") == {"a": [1, 2]}


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("fat, water", ("fat", "water")),
        ("X_*", ("x_1", "x_2")),
        ("*[mg],x_1", ("salt [mg]", "x_1")),
        ("1,2-diol", ("1,2-diol",)),
        ("a*", ("a*",)),
        ("y*", ("y*",)),
    ],
)
def test_lists_and_patterns_stand_for_names_unless_a_column_has_that_name(given, meant):
    known = ["x_1", "x_2", "fat", "water", "salt [mg]", "1,2-diol", "a*", "ash"]
    assert Columns(ignore=(given,)).spelled_out(known) == Columns(ignore=meant)


@pytest.mark.parametrize(
    "notes",
    [
        "Measured by Ann\n",
        "\nSource: lab,,\n",
        "\nNotes\nBy Ann, Bob, Cy, and Di\n",
        "* in bar,,\n",
    ],
)
def test_notes_under_a_table_are_left_out(notes, caplog):
    assert factors(CLEAN + notes) == FACTORS
    assert "left out" in caplog.text


def test_a_last_run_with_no_response_is_no_note():
    runs = factors("metal,y\nPd black,1\nPt,2\n\nPd black,\n", Columns(ignore=("y",)))
    assert runs == {"metal": ["Pd black", "Pt", "Pd black"]}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("métal\n", "métal\nK,kPa,-\n"),
        CLEAN.replace("métal\n", "métal\ndouble,double,string\n"),
        CLEAN.replace("métal\n", "métal\nK,kPa\n"),
        CLEAN + "\nRoom, 21\nDays, 3\n",
        CLEAN + "1,2,Total\n",
    ],
)
def test_a_line_that_is_no_run_has_a_way_out(content):
    with pytest.raises(ValueError, match="--skip") as error:
        factors(content)
    assert (
        factors(content, skip=re.findall(r"--skip (in\.csv:[\d-]+)", str(error.value))) == FACTORS
    )


@pytest.mark.parametrize("text", ["x", "a, b; c\n"])
def test_a_very_long_cell_is_read(text):
    content = f'a,notes,b\n1,"{text * 140_000}",2\n3,,4\n'
    assert factors(content, Columns(ignore=("notes",))) == {"a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize("header", [None, 1])
def test_a_second_row_of_wavelengths_is_no_spectrum(header):
    spectra = "11765,11737,11710\n850,852,854\n2.1,2.2,2.3\n2.4,2.3,2.9\n2.2,2.6,2.5\n"
    with pytest.raises(ValueError, match=r"line 2 looks like a second header.*--skip in\.csv:2"):
        factors(spectra, header=header)
    assert factors(spectra, header=header, skip=("2",))["11765"] == [2.1, 2.4, 2.2]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *[(name, "3 1 4 2") for name in ("StdOrder", "RunOrder", "Std", "run.no.std.rp")],
        *[(name, "1 1 0 1") for name in ("PtType", "CenterPt", "level_0", "index", "row")],
        *[(name, "1 1 2 2") for name in ("Blocks", "Block", "Whole Plots")],
        ("Pattern", "+− ++ +− 00"),
        ("Space Type", "Factorial Center Factorial Axial"),
    ],
)
def test_another_programs_bookkeeping_is_named(name, cells):
    text = f"x,{name}\n" + "".join(f"{k},{cell}\n" for k, cell in enumerate(cells.split()))
    with pytest.raises(ValueError, match=f"Add --ignore '?{name}"):
        factors(text)
