"""What a fit says and hands on, for one response and for several."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

NEW, OLD = (
    pd.DataFrame(x, columns=["a", "b"]) for x in np.random.default_rng(0).random((2, 40, 2))
)


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def truth(runs):
    return runs.assign(CO=1 + 2 * runs.a - runs.b**2, NOX=50 + 10 * runs.a * runs.b)


@pytest.fixture
def _hill(_scratch):
    """The parabola 9 − (x − 12)², with residuals of ±0.5."""
    x = np.repeat([10, 12, 14], 2)
    runs = pd.DataFrame({"x": x, "y": 9 - (x - 12) ** 2 + np.tile([0.5, -0.5], 3), "cost": x})
    runs.to_csv("hill.csv", index=False)
    Path("x.toml").write_text("[factors]\nx = { low = 10, high = 14 }\n")


@pytest.mark.usefixtures("_hill")
def test_effects_anova_and_the_best_settings(jaxdoe):
    fit = "fit hill.csv --response y --ignore cost --model quadratic"
    effects = table(jaxdoe(f"{fit} --plot-kind effects --plot effects.svg"))
    assert effects.coefficient.tolist() == pytest.approx([-135, 24, -1])
    assert effects.effect.tolist() == pytest.approx([9, 0, -4], abs=1e-9)
    assert effects.t[0] == pytest.approx(18)
    anova = table(jaxdoe(f"{fit} --anova")).set_index("term")
    assert anova.sum_of_squares["residual"] == pytest.approx(1.5)
    found = json.loads(jaxdoe(f"{fit} --json").out)
    assert (found["cv_rmse"], found["r_squared"]) == pytest.approx((1, 1 - 1.5 / (64 / 3 + 1.5)))
    assert table(jaxdoe(f"{fit} --predict x.toml")).prediction.tolist() == pytest.approx([5, 9, 5])
    assert table(jaxdoe(f"{fit} --optimum x.toml")).x[0] == pytest.approx(12, abs=1e-3)
    best = table(jaxdoe(f"{fit} --optimum hill.csv --goal 8.5"))
    assert (best.row[0], best.x[0], best.prediction[0]) == pytest.approx((3, 12, 9))
    for wrong in "--goal max", "--optimum x.toml --goal most", "--plot-kind effects":
        assert jaxdoe(f"{fit} {wrong}").status == 2


def test_the_process_learns_what_the_source_lacks_but_asks_about_responses_and_ids(jaxdoe):
    OLD.assign(metal=["Pd", "Pt"] * 20, y=OLD.a).to_csv("old.csv", index=False)
    new = NEW.assign(metal=["Pd", "Ni"] * 20, dose=NEW.b[::-1].to_numpy())
    new["y"] = new.a + 2 * new.dose + (new.metal == "Ni")
    new.to_csv("new.csv", index=False)
    new[:30].to_csv("runs.csv", index=False)
    learn = "--source old.csv --response y"
    found = table(jaxdoe(f"fit runs.csv {learn} --predict new.csv"))
    assert np.abs(found.prediction - new.y).max() < 0.2
    assert "no column 'dose'" in jaxdoe(f"fit runs.csv {learn} --estimator linear").err
    new.assign(cost=new.y * 2).to_csv("late.csv", index=False)
    assert "--ignore cost" in jaxdoe(f"robust late.csv -n 2 {learn}").err
    new.assign(dose=np.arange(40) * 7).to_csv("tagged.csv", index=False)
    assert "may be an ID" in jaxdoe(f"robust tagged.csv -n 2 {learn}").err
    insisted = jaxdoe(f"fit tagged.csv {learn} --factors a,b,metal,dose --json")
    assert insisted.status == 0, insisted.err
    assert "dose" in json.loads(insisted.out)["summary"]["factors"]
    ordered = new.assign(dose=[1, 1, 2, 2] * 10).rename(columns={"dose": "order"})
    ordered.assign(y=ordered.a + ordered.order).to_csv("ordered.csv", index=False)
    assert json.loads(jaxdoe(f"fit ordered.csv {learn} --json").out)["cv_rmse"] < 0.2


@pytest.mark.usefixtures("_hill")
def test_several_responses_each_get_their_columns(jaxdoe):
    fit = "fit hill.csv --response y --response cost --model quadratic"
    assert table(jaxdoe(fit)).response.tolist() == ["y"] * 3 + ["cost"] * 3
    assert json.loads(jaxdoe(f"{fit} --json").out)["cv_rmse"]["y"] == pytest.approx(1)
    best = table(jaxdoe(f"{fit} --optimum x.toml --goal y=max,cost=min --plot both.svg"))
    # With u = x − 12, the product of the desirabilities is (4 − u²)(2 − u).
    assert (best.x[0], best.cost_prediction[0]) == pytest.approx([12 - 2 / 3] * 2, abs=1e-2)
    assert "must name each response" in jaxdoe(f"{fit} --optimum x.toml --goal CO=max").err

    sheet = table(jaxdoe("standard x.toml factorial -n 4 --response y,cost"))
    sheet.assign(y=[1, 2, 4, 8], cost=sheet.x).to_csv("typed.csv", index=False)
    assert table(jaxdoe("fit typed.csv --response cost")).term.tolist() == ["Intercept", "x"]
    assert list(table(jaxdoe("standard x.toml factorial --response", "Yield, %")))[1] == "Yield, %"


def test_a_campaign_for_two_responses_ends_in_a_model_that_needs_no_other_file(jaxdoe, monkeypatch):
    NEW.to_excel("new.xlsx", index=False)
    old = truth(OLD)
    old.assign(CO=old.CO + 1, NOX=old.NOX * 0.9).to_excel("old.xlsx", index=False)
    assert jaxdoe("transfer old.xlsx --response CO,NOX --save old.jaxdoe").status == 0
    learn, made, rows = "--response CO,NOX --source old.jaxdoe", "", []
    for name in "first.xlsx", "second.xlsx":
        status, _, err = jaxdoe(f"robust new.xlsx -n 5 {learn} {made} -o {name}")
        assert status == 0, err
        book = openpyxl.load_workbook(name)
        for row, _, _, co, nox in book.active.iter_rows(min_row=2):
            rows.append(row.value)
            co.value, nox.value = truth(NEW).loc[row.value - 1, ["CO", "NOX"]]
        nox.value = None
        book.save(name)
        made += f" --existing {name}"
    assert len(set(rows)) == 10
    outlook = jaxdoe(f"forecast new.xlsx --sizes 0,5 --rmse NOX=100 {learn} {made} --json")
    now, later = (found := json.loads(outlook.out))["table"]
    assert (found["runs_needed"], later["NOX"] < now["NOX"]) == (0, True)

    fit = f"fit first.xlsx second.xlsx {learn} --save model.jaxdoe"
    direct = table(jaxdoe(f"{fit} --predict new.xlsx"))
    assert "model.jaxdoe exists" in jaxdoe(fit).err
    assert "holds no fit" in jaxdoe("predict old.jaxdoe new.xlsx").err
    Path("empty").mkdir()
    for name in "model.jaxdoe", "new.xlsx":
        shutil.copy(name, "empty")
    monkeypatch.chdir("empty")
    loaded = table(jaxdoe("predict model.jaxdoe new.xlsx"))
    pd.testing.assert_frame_equal(loaded, direct)
    for name in "CO", "NOX":
        assert (loaded[f"{name}_prediction"] - truth(NEW)[name]).std() < truth(NEW)[name].std() / 4
    best = table(jaxdoe("predict model.jaxdoe new.xlsx --goal CO=max --goal NOX=max"))
    assert best.a[0] > 0.8
