"""Split plots, units, named and space-filling designs, and their comparison."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

OVEN = "[factors]\noven = [180, 220]\ntime = [10, 20]\n"
RANGES = "".join(f"{name} = {{ low = 0, high = 10 }}\n" for name in "abc")


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def answer(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


@pytest.fixture(autouse=True)
def _spaces(_scratch):
    Path("oven.toml").write_text(OVEN)
    Path("abc.toml").write_text(f"[factors]\n{RANGES}")


def test_a_split_plot_comes_back_with_its_plots_and_its_ratio(jaxdoe):
    choose = "optimal oven.toml -n 8 --hard Oven --whole-plots 4"
    assert jaxdoe(f"{choose} --variance-ratio 3 -o runs.csv").status == 0
    runs = pd.read_csv("runs.csv")
    assert runs.whole_plot.tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
    assert (runs.groupby("whole_plot").oven.nunique() == 1).all()
    for option, ratio in ("", 3), ("--variance-ratio 1", 1):
        rows = answer(jaxdoe(f"evaluate runs.csv oven.toml --json {option}"))["table"]
        errors = [row["standard_error"] for row in rows[1:]]
        assert errors == pytest.approx(np.sqrt([(1 + 2 * ratio) / 8, 1 / 8]))
    # In a balanced design, the test of a hard factor is a t test on the plots' means.
    runs.insert(3, "y", [1, 2, 7, 9, 4, 4.5, 12, 12.2])
    runs.to_csv("done.csv", index=False)
    means = runs.groupby(["oven", "whole_plot"]).y.mean()
    fitted = table(jaxdoe("fit done.csv --response y")).set_index("term")
    assert fitted.p["oven"] == pytest.approx(stats.ttest_ind(means[180], means[220])[1], rel=1e-4)
    fixed = jaxdoe("fit done.csv --response y --blocks whole_plot --factors time")
    assert "4, with an offset each" in fixed.err
    assert len(table(jaxdoe(f"{choose} --existing runs.csv"))) == 8
    assert "give --whole-plots" in jaxdoe("optimal oven.toml -n 4 --existing runs.csv").err
    assert "--hard needs --whole-plots" in jaxdoe("optimal oven.toml -n 8 --hard oven").err


def test_no_unit_is_used_twice_even_in_a_later_round(jaxdoe):
    units = pd.DataFrame({"batch_id": list("PQRSTUVW"), "purity": [1, 1, 1, 2, 2, 3, 3, 3]})
    units.to_csv("units.csv", index=False)
    choose = "optimal oven.toml -n 4 --covariates units.csv --ignore batch_id"
    assert jaxdoe(f"{choose} --response y -o first.xlsx").status == 0
    first, second = (
        pd.read_excel("first.xlsx", engine="openpyxl"),
        table(jaxdoe(f"{choose} --existing first.xlsx")),
    )
    assert list(first) == ["unit_row", "batch_id", "purity", "oven", "time", "y"]
    assert sorted([*first.batch_id, *second.batch_id]) == list(units.batch_id)
    assert first.batch_id.tolist() == units.batch_id[first.unit_row - 1].tolist()
    first.assign(y=first.purity * 2 + first.time).to_csv("done.csv", index=False)
    found = answer(jaxdoe("fit done.csv --response y --ignore batch_id --json"))["coefficients"]
    assert found == pytest.approx({"Intercept": 0, "purity": 2, "oven": 0, "time": 1}, abs=1e-8)
    judge = "evaluate first.xlsx oven.toml --covariates units.csv --ignore batch_id --json"
    assert "purity" in [row["term"] for row in answer(jaxdoe(judge))["table"]]


def test_centre_points_repeats_and_the_rules_of_a_space(jaxdoe):
    runs = table(jaxdoe("optimal abc.toml -n 8 --center-points 2 --repeats 1"))
    is_centre = (runs == 5).all(axis=1)
    assert (is_centre.sum(), runs[~is_centre].duplicated().any()) == (2, True)
    rules = 'at_most = [[2, ["a", "b", "c"]]]\nconstraints = ["a*b <= 25"]\n'
    Path("rules.toml").write_text(f"{rules}[factors]\n{RANGES}")
    runs = table(jaxdoe("space-filling rules.toml -n 6"))
    assert ((runs > 0).sum(axis=1) <= 2).all()
    assert (runs.a * runs.b <= 25 + 1e-6).all()
    Path("times.toml").write_text("[factors]\nt = { low = 0, high = 10, spacing = 1 }\n")
    times = table(jaxdoe("optimal times.toml -n 4 --no-replicates")).t
    assert sorted(times) == pytest.approx([0, 1, 9, 10], abs=1e-3)


def test_the_least_runs_for_a_power(jaxdoe):
    def power(n):
        shift, edge = np.sqrt(4 * (n // 2) * (n - n // 2) / n), stats.f.isf(0.05, 1, n - 2)
        return stats.ncf.sf(edge, 1, n - 2, shift**2)

    Path("x.toml").write_text("[factors]\nx = [0, 1]\n")
    Path("runs.csv").write_text("x\n0\n1\n1\n")
    needed = answer(jaxdoe("evaluate runs.csv x.toml --power 0.8 --json"))["runs_needed"]
    assert power(needed - 1) < 0.8 <= power(needed)


def test_standard_designs_record_their_model_and_are_compared(jaxdoe):
    assert jaxdoe("standard abc.toml box-behnken -o box.csv").status == 0
    assert jaxdoe("standard abc.toml factorial -o cube.xlsx").status == 0
    assert len(answer(jaxdoe("evaluate box.csv abc.toml --json"))["table"]) == 10
    compare = "compare box.csv cube.xlsx --candidates abc.toml"
    assert "Give --model" in jaxdoe(compare).err
    box, cube = answer(jaxdoe(f"{compare} --model linear --json --plot both.svg"))["table"]
    assert (box["design"], box["runs"], cube["runs"]) == ("box.csv", 15, 8)
    assert box["D_efficiency"] == pytest.approx((8 / 15) ** 0.75)
    assert Path("both.svg").stat().st_size


def test_kennard_stone_starts_at_a_row_and_takes_angles(jaxdoe):
    Path("line.csv").write_text("x,y\n1,0\n9,1\n0,1\n1,1\n")
    assert table(jaxdoe("kennard-stone line.csv -n 2 --start 3")).row.tolist() == [3, 2]
    angles = jaxdoe("kennard-stone line.csv -n 2 --start 3 --metric cosine")
    assert table(angles).row.tolist() == [3, 1]
    assert "from 1 to 4" in jaxdoe("kennard-stone line.csv -n 2 --start 0").err
