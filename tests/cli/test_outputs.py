"""No output replaces a file unless the user says so."""

import os
from pathlib import Path

import pytest

import jaxdoe as doe

CHOOSE = "kennard-stone in.csv -n 2"
CHOSEN = "row,x\n1,0\n3,5\n"


@pytest.fixture(autouse=True)
def _files(_scratch):
    Path("in.csv").write_text("x\n0\n1\n5\n")


@pytest.mark.parametrize(
    "command",
    [
        "optimal in.csv -n 4 -o mine.csv",
        "optimal in.csv -n 4 --response yield -o mine.xlsx",
        "fit in.csv --response yield --plot mine.png",
        "demo --plot mine.svg",
    ],
)
def test_a_file_is_refused_before_the_work_that_would_fail(jaxdoe, command):
    mine = Path(command.split()[-1])
    mine.write_text("Trial 7\nrow,x,yield\n1,0,61\nTotal,61\n")
    before = mine.read_bytes()
    message = f"jaxdoe: {mine} exists. Give another name, or add --force to replace it.\n"
    assert jaxdoe(command) == (2, "", message)
    assert mine.read_bytes() == before


def test_force_replaces_any_file_but_an_input(jaxdoe):
    Path("mine.csv").write_text("old")
    assert jaxdoe(f"{CHOOSE} -o mine.csv --force").status == 0
    assert Path("mine.csv").read_text() == CHOSEN
    assert "never overwritten" in jaxdoe(f"{CHOOSE} -o in.csv --force").err


def test_a_file_that_appears_during_the_work_is_kept(jaxdoe, monkeypatch):
    def choose(*arguments, pick=doe.kennard_stone, **keywords):
        Path("mine.csv").write_text("typed")
        return pick(*arguments, **keywords)

    monkeypatch.setattr(doe, "kennard_stone", choose)
    assert "mine.csv exists" in jaxdoe(f"{CHOOSE} -o mine.csv").err
    assert Path("mine.csv").read_text() == "typed"
    assert sorted(os.listdir()) == ["in.csv", "mine.csv"]


@pytest.mark.skipif(os.name != "posix", reason="needs /dev")
def test_a_device_and_a_file_that_the_shell_opened_need_no_force(jaxdoe):
    assert jaxdoe(f"{CHOOSE} -o /dev/null").status == 0
    Path("log").write_text("first\n")
    with open("log", "a") as log:
        assert jaxdoe(f"{CHOOSE} -o /dev/fd/{log.fileno()}").status == 0
    assert Path("log").read_text() == f"first\n{CHOSEN}"
