"""The commands, from files to files."""

import csv
import io
import itertools
import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe

LINE = "code,x\n007,0.0\n008,1.50\n009,4\n010,9\n011,1e1\n"
GRID = "a,b\n" + "".join(f"{a},{b}\n" for a, b in itertools.product((-1, 0, 1), repeat=2))
SPACE = '[factors]\nheat = { low = 300, high = 400 }\nmetal = ["Pd", "Pt"]\n'


def records(text, separator=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=separator))


@pytest.fixture(autouse=True)
def _files(_scratch):
    for name, text in {"line.csv": LINE, "grid.csv": GRID, "space.toml": SPACE}.items():
        Path(name).write_text(text)


def test_chosen_rows_pass_through_unchanged(jaxdoe):
    status, out, err = jaxdoe("kennard-stone line.csv -n 4 --ignore code")
    assert (status, out) == (0, "row,code,x\n1,007,0.0\n5,011,1e1\n3,009,4\n2,008,1.50\n")
    assert err.startswith("Kennard-Stone design: 4 runs from 5 candidates")


def test_standard_input(jaxdoe, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LINE.encode())))
    assert jaxdoe("kennard-stone - -n 2 --factors x").out == "row,code,x\n1,007,0.0\n5,011,1e1\n"


def test_json_and_a_figure(jaxdoe):
    _, out, _ = jaxdoe("kennard-stone line.csv -n 2 --ignore code --json --plot runs.png")
    runs = [{"row": 1, "code": "007", "x": 0}, {"row": 5, "code": "011", "x": 10}]
    assert json.loads(out)["table"] == runs
    assert Path("runs.png").read_bytes().startswith(b"\x89PNG")


def test_a_workbook_is_not_overwritten_by_way_of_its_sheet(jaxdoe):
    pd.read_csv("grid.csv").to_excel("in.xlsx", sheet_name="new", index=False)
    assert "never overwritten" in jaxdoe("optimal in.xlsx:new -n 4 -o in.xlsx").err


def test_the_row_column_tells_which_of_two_equal_rows_has_been_run(jaxdoe):
    Path("in.csv").write_text("x\n0\n0\n5\n9\n9\n")
    Path("one.csv").write_text("row,x\n2,0\n")
    Path("two.csv").write_text("row,x,y\n5,9,1\n")
    out = jaxdoe("optimal in.csv -n 2 --existing one.csv --existing two.csv").out
    assert sorted(run["row"] for run in records(out)) == ["1", "4"]


def test_a_remark_on_every_row_is_left_out_unless_another_table_differs(jaxdoe):
    Path("in.csv").write_text("x,site\n0,Lyon\n1,Lyon\n5,Lyon\n")
    _, out, err = jaxdoe("kennard-stone in.csv -n 2")
    assert out == "row,x,site\n1,0,Lyon\n3,5,Lyon\n"
    assert "'site' has the same text in every row" in err
    Path("done.csv").write_text("x,site\n0,Metz\n")
    assert "'Metz' is no level" in jaxdoe("kennard-stone in.csv -n 2 --existing done.csv").err


def test_groups_come_whole(jaxdoe):
    Path("in.csv").write_text("lot,x\nA,0\nB,4\nA,1\nC,9\nC,10\n")
    chosen = records(jaxdoe("kennard-stone in.csv -n 2 --groups LOT").out)
    assert sorted(run["row"] for run in chosen) == ["1", "3", "4", "5"]


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_a_campaign_never_repeats_a_run(jaxdoe, separator, mark):
    levels = ["=1+1", "-Cl", "+", "-", "None", "é"] * 2
    values = [repr(x).replace(".", mark) for x in np.random.default_rng(0).normal(size=12).tolist()]
    rows = [("x", "@kind"), *zip(values, levels, strict=True)]
    Path("in.csv").write_bytes("\n".join(map(separator.join, rows)).encode())

    assert jaxdoe("kennard-stone in.csv -n 7 -o done.csv")[:2] == (0, "")
    first = Path("done.csv").read_text("utf-8-sig")
    typed = zip(first.splitlines(), ["y", f"3{mark}5", *[""] * 6], strict=True)
    Path("done.csv").write_bytes("\n".join(map(separator.join, typed)).encode())
    second = jaxdoe("kennard-stone in.csv -n 5 --existing done.csv").out

    runs = records(first, separator) + records(second, separator)
    assert sorted(run["x"] for run in runs) == sorted(values)
    assert {run["'@kind"] for run in runs} == {"'=1+1", "'-Cl", "+", "-", "None", "é"}
    assert "only 5 candidates" in jaxdoe("kennard-stone in.csv -n 6 --existing done.csv").err


def test_an_input_column_named_row_keeps_its_name(jaxdoe):
    Path("field.csv").write_text("Row,x\n1,0\n1,1\n2,1\n2,5\n")
    _, out, err = jaxdoe("kennard-stone field.csv -n 2")
    assert out == "jaxdoe_row,Row,x\n1,1,0\n4,2,5\n"
    assert "'jaxdoe_row'" in err


def test_optimal_finds_the_corners(jaxdoe):
    chosen = records(jaxdoe("optimal grid.csv -n 4 --model interaction").out)
    assert sorted(run["row"] for run in chosen) == ["1", "3", "7", "9"]


def test_blocks_are_written_and_read_back(jaxdoe):
    assert jaxdoe("optimal grid.csv -n 6 --blocks 4,2 -o runs.tsv").status == 0
    runs = records(Path("runs.tsv").read_text(), "\t")
    assert list(runs[0]) == ["row", "block", "a", "b"]
    assert sorted(run["block"] for run in runs) == list("111122")

    status, out, _ = jaxdoe("evaluate runs.tsv grid.csv --blocks block --alpha 0.1")
    frames = pd.read_csv("runs.tsv", sep="\t"), pd.read_csv("grid.csv")
    assert (status, out) == (0, f"{doe.evaluate(*frames, blocks='block', alpha=0.1)!r}\n")


def test_a_space_stands_in_for_the_candidates(jaxdoe):
    assert jaxdoe("optimal space.toml -n 4 --model interaction -o runs.csv").status == 0
    header, *runs = Path("runs.csv").read_text().splitlines()
    assert (header, sorted(runs)) == ("heat,metal", ["300,Pd", "300,Pt", "400,Pd", "400,Pt"])
    status, out, _ = jaxdoe("evaluate runs.csv space.toml")
    assert status == 0
    assert "heat" in out

    Path("runs.csv").write_text("HEAT ,metal\n300,Pd\n400,Ptt\n")
    err = jaxdoe("optimal space.toml -n 4 --existing runs.csv").err
    assert "runs.csv, line 3, column 'metal': 'Ptt' is no level" in err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("optimal grid.csv", "-n"),
        ("optimal grid.csv -n 4 --criterion Z", "no criterion 'Z'"),
        ("optimal grid.csv -n 4 --blocks two", "--blocks must be"),
        ("optimal grid.csv -n 4 --model quadratc", "Did you mean 'quadratic'"),
        ("optimal grid.csv -n 4 --existing line.csv", "line.csv has no column 'a'"),
        ("optimal line.csv -n 3 --model log(x)", "log(x)"),
        ("optimal absent.csv -n 4", "absent.csv: No such file"),
        ("optimal rows.json -n 4", "must be CSV, TSV, Excel"),
        ("optimal grid.csv -n 4 -o runs.xls", "is written as .csv"),
        ("optimal grid.csv -n 4 -o absent/runs.csv", "there is no folder"),
        ("optimal grid.csv -n 4 -o ./grid.csv", "never overwritten"),
        ("optimal grid.csv -n 4 --existing line.csv -o line.csv", "never overwritten"),
        ("optimal grid.csv -n 4 --plot runs.doc", "--plot needs a .png"),
        ("optimal grid.csv -n 4 --plot absent/runs.png", "there is no folder"),
        ("optimal space.toml -n 4 --ignore heat", "lists its own factors"),
        ("evaluate - -", "Only one table"),
        ("kennard-stone space.toml -n 4", "use jaxdoe optimal"),
        ("kennard-stone grid.csv -n 10", "only 9 candidates"),
        ("kennard-stone grid.csv -n 3 --components 1", "only to --metric mahalanobis"),
    ],
)
def test_a_mistake_gets_one_plain_message(jaxdoe, command, message):
    status, out, err = jaxdoe(command)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.skipif(signal.getsignal(signal.SIGINT) == signal.SIG_IGN, reason="Ctrl-C is ignored")
def test_an_interrupted_write_leaves_the_old_file(jaxdoe, monkeypatch):
    def interrupt(*_):
        signal.raise_signal(signal.SIGINT)

    Path("runs.csv").write_text("old")
    before = set(Path().iterdir())
    monkeypatch.setattr(Path, "replace", interrupt)
    assert jaxdoe("kennard-stone line.csv -n 2 --factors x -o runs.csv --force") == (130, "", "")
    assert set(Path().iterdir()) == before
    assert Path("runs.csv").read_text() == "old"


def test_the_demo_beats_chance_and_saves_its_figure_under_a_free_name(jaxdoe, monkeypatch):
    monkeypatch.setattr("jaxdoe.cli.demo._SIZES", [25])
    Path("jaxdoe-demo.png").write_text("mine")
    status, out, _ = jaxdoe("demo")
    rows = [line.split() for line in out.split("n=25")[1].split("\n\n")[0].splitlines()[1:]]
    assert status == 0
    assert out.startswith("Simulated data")
    rmse = {(design, estimator): float(value) for design, estimator, value in rows}
    assert rmse["robust", "gp"] < rmse["random", "gp"] < rmse["random", "transfer"]
    assert rmse["robust", "transfer"] < rmse["random", "transfer"] < rmse["random", "least-squares"]
    assert Path("jaxdoe-demo.png").read_text() == "mine"
    assert Path("jaxdoe-demo-2.png").read_bytes().startswith(b"\x89PNG")


def test_a_samples_name_tells_which_of_two_equal_rows_has_been_run(jaxdoe):
    Path("in.csv").write_text("name,x\np,0\nq,0\nr,5\ns,9\nt,9\n")
    Path("done.csv").write_text("Name,x,y\nq,0,1.5\nt,9,\n")
    out = jaxdoe("optimal in.csv -n 2 --ignore name --existing done.csv").out
    assert sorted(run["name"] for run in records(out)) == ["p", "s"]


def test_search_options_reach_the_library(jaxdoe):
    Path("near.csv").write_text("a,b\n1,1\n1,0\n")
    options = "--criterion I --region near.csv --replicates --effort 2 --seed 3"
    out = jaxdoe(f"optimal grid.csv -n 12 {options}").out
    same = {"criterion": "I", "replicates": True, "effort": 2, "seed": 3}
    design = doe.optimal(pd.read_csv("grid.csv"), 12, region=pd.read_csv("near.csv"), **same)
    assert [int(run["row"]) - 1 for run in records(out)] == design.indices.tolist()
