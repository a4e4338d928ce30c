"""Choose, type the responses in, choose again, fit and predict, all on files."""

import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import jaxdoe as doe

NEW, OLD = (
    pd.DataFrame(x, columns=["a", "b"]) for x in np.random.default_rng(0).random((2, 40, 2))
)
LEARNING = "--source old.csv --response yield --ignore cost"


def measured(runs):
    return (1 + 2 * runs.a - runs.b + 0.3 * np.sin(5 * runs.a * runs.b)).round(3)


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture(scope="module")
def prior():
    return doe.transfer(OLD, measured(OLD))


@pytest.fixture(autouse=True)
def _files(_scratch):
    NEW.to_csv("new.csv", index=False)
    OLD.assign(cost=1, Yield=measured(OLD)).to_csv("old.csv", index=False)


def test_a_campaign_on_files_is_the_one_in_python(jaxdoe, prior):
    choose = f"robust new.csv -n 4 {LEARNING}"
    status, _, err = jaxdoe(f"{choose} -o first.xlsx")
    first = doe.robust(NEW, 4, prior=prior)
    book = openpyxl.load_workbook("first.xlsx")
    header, *rows = book.active.values
    assert (status, header) == (0, ("row", "a", "b", "yield"))
    assert [(row[0] - 1, row[3]) for row in rows] == [(k, None) for k in first.indices]
    assert "empty column 'yield'" in err
    assert "is still blank" in jaxdoe(f"fit first.xlsx {LEARNING}").err

    y = [*measured(first.runs)[:3], np.nan]
    for k in range(3):
        book.active.cell(k + 2, 4, y[k])
    book.save("first.xlsx")
    assert "first.xlsx exists" in jaxdoe(f"{choose} -o first.xlsx").err
    _, out, err = jaxdoe(f"{choose} --existing first.xlsx")
    second = doe.robust(NEW, 4, prior=prior, existing=first.runs, y=y)
    assert (table(out).row - 1).tolist() == second.indices.tolist()
    assert "4 runs, 3 with a response" in err

    table(out).assign(**{"yield": measured}).to_csv("second.csv", index=False, sep=";", decimal=",")
    fitted = doe.fit(
        pd.concat([first.runs, second.runs]), [*y, *measured(second.runs)], prior=prior
    )
    fit = f"fit first.xlsx second.csv {LEARNING}"
    assert table(jaxdoe(fit).out).cv_rmse[0] == pytest.approx(fitted.cv_rmse)
    predicted = table(jaxdoe(f"{fit} --predict new.csv --level 0.8 --plot fit.svg").out)
    expected = *fitted.predict(NEW, return_std=True), *fitted.interval(NEW, 0.8)
    assert list(predicted) == ["a", "b", "prediction", "deviation", "low", "high"]
    assert predicted.to_numpy() == pytest.approx(np.column_stack([NEW, *expected]))
    assert "observed yield" in Path("fit.svg").read_text()


def test_the_candidates_own_responses_have_no_say_and_are_shown(jaxdoe):
    blind = table(jaxdoe(f"robust new.csv -n 4 {LEARNING}").out)
    NEW.assign(YIELD=["n/a", *range(39)]).to_csv("new.csv", index=False)
    _, out, err = jaxdoe(f"robust new.csv -n 4 {LEARNING}")
    assert table(out).row.tolist() == blind.row.tolist()
    assert list(table(out)) == ["row", "a", "b", "YIELD"]
    assert "copied from the candidates" in err


def test_a_source_reaches_optimal_and_evaluate(jaxdoe):
    prior = doe.transfer(OLD, measured(OLD), worth=9)
    design = doe.optimal(NEW, 2, prior=prior)
    out = jaxdoe(f"optimal new.csv -n 2 {LEARNING} --worth 9 -o runs.parquet --json").out
    assert [run["row"] - 1 for run in json.loads(out)["table"]] == design.indices.tolist()
    report = json.loads(jaxdoe(f"evaluate runs.parquet new.csv {LEARNING} --worth 9 --json").out)
    assert report["criteria"]["D"] == pytest.approx(design.value)
    assert {term["power"] for term in report["table"]} == {None}


def test_a_kernel_can_be_given(jaxdoe):
    kernel = "--kernel matern52 --variance 2 --lengthscale 0.3 --lengthscale 5 --noise-variance 0.1"
    design = doe.robust(NEW, 4, kernel=doe.Matern52(2, [0.3, 5]), noise_variance=0.1)
    result = json.loads(jaxdoe(f"robust new.csv -n 4 {kernel} --json").out)
    assert result["value"] == pytest.approx(design.value)


def test_a_run_is_recognised_after_a_spreadsheet_has_rounded_it(jaxdoe):
    first = table(jaxdoe("kennard-stone new.csv -n 36").out)
    first.to_csv("done.csv", index=False, float_format="%.6g")
    err = jaxdoe("kennard-stone new.csv -n 5 --existing done.csv").err
    assert "only 4 candidates left" in err


def test_a_fit_with_no_run_to_spare_predicts_with_no_interval(jaxdoe):
    Path("runs.csv").write_text("row,a,b,y\n7,0,0,1\n7,1,0,3\n2,0,1,0\n")
    _, out, _ = jaxdoe("fit runs.csv --response y --predict new.csv")
    assert table(out).prediction.tolist() == pytest.approx(1 + 2 * NEW.a - NEW.b)
    assert table(out).low.isna().all()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("robust new.csv -n 4 --source old.csv", "--source needs --response"),
        ("optimal new.csv -n 4 --worth 2", "needs --source"),
        ("robust new.csv -n 4 --variance 2", "give all of"),
        ("robust new.csv -n 4 --response yeild --source old.csv", "Did you mean 'Yield'"),
        ("robust new.csv -n 4 --response y --existing done.csv", "line 3, column 'y': 'lost'"),
        ("robust new.csv -n 4 --response z --existing done.csv", "done.csv has no column 'z'"),
        ("fit done.csv", "--response"),
        ("fit old.csv --response yield --kernel rbf", "only to --estimator gp"),
    ],
)
def test_a_mistake_is_named(jaxdoe, command, message):
    Path("done.csv").write_text("a,b,y\n0,0,1\n1,1,lost\n")
    status, out, err = jaxdoe(command)
    assert (status, out) == (2, "")
    assert message in err
