"""`jaxdoe study` is `study`, here or on a cluster."""

import io
import json
import socket
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import jaxdoe as doe

DATA = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["a", "b", "y"])
STUDY = "study in.csv --response Y --sizes 2,4-8:4 --designs random,kennard-stone --draws 50"


@pytest.fixture(autouse=True)
def _files(_scratch):
    DATA.to_csv("in.csv", index=False)


@pytest.fixture(scope="module")
def expected():
    designs = ["random", "kennard-stone"]
    return doe.study(DATA, "y", sizes=[2, 4, 8], designs=designs, draws=50, test=10, splits=2)


def test_the_table_the_figure_and_the_runs_needed(jaxdoe, expected):
    rmse = expected.table.query("n == 8").rmse.min() + 1e-9
    _, out, err = jaxdoe(f"{STUDY} --test 10 --splits 2 --rmse {rmse} --json -o t.csv --plot t.svg")
    pd.testing.assert_frame_equal(pd.read_csv("t.csv"), expected.table, check_dtype=False)
    result = json.loads(out)
    assert result["table"][0]["rmse"] is None
    assert {row["runs"] for row in result["runs_needed"]} == {
        None,
        expected.runs_needed(rmse).min(),
    }
    assert "more than 8" in err
    assert "test RMSE of y" in Path("t.svg").read_text()


def test_a_scheduler_does_the_work(jaxdoe, expected):
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        out = jaxdoe(f"{STUDY} --test 10 --splits 2 --scheduler {cluster.scheduler_address}").out
        assert cluster.workers[0].state.executed_count > 0
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected.table, check_dtype=False)


def test_a_scheduler_that_does_not_answer_is_named(jaxdoe):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        deaf.bind(("127.0.0.1", 0))
        status, _, err = jaxdoe(f"{STUDY} --scheduler tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert status == 2
    assert "no Dask scheduler answers" in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("in.csv --sizes 5", "needs --response"),
        ("in.csv --response y --sizes 9-5", "--sizes must be like"),
        ("in.csv --response y --sizes 5 --designs randon", "Did you mean 'random'"),
        ("in.csv --response y --sizes 5 --estimators transfer", "--source"),
        ("gap.csv --response y --sizes 1", "line 3, column 'y': the empty cell needs a response"),
    ],
)
def test_a_mistake_is_named(jaxdoe, options, message):
    Path("gap.csv").write_text("a,y\n0,1\n1,\n2,5\n")
    status, out, err = jaxdoe(f"study {options}")
    assert (status, out) == (2, "")
    assert message in err
