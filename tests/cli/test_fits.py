"""What a fit says and hands on, for one response and for several."""

import io
import json
from pathlib import Path

import numpy as np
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
