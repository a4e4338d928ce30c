"""Designs side by side."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import jaxdoe as doe

CUBE = doe.Space(dict.fromkeys("abc", (-1, 1)))
FULL = CUBE.grid(2)
HALF = FULL[FULL.prod(axis=1) > 0]


@pytest.fixture(scope="module")
def comparison():
    return doe.compare({"full": FULL, "half": HALF, "<inner>": FULL / 2, "flat": FULL[:4]}, CUBE)


def test_the_table_has_the_values_worked_out_by_hand(comparison):
    table = comparison.table
    assert table["runs"].to_dict() == {"full": 8, "half": 4, "<inner>": 8, "flat": 4}
    assert table["A"].tolist() == pytest.approx([0.5, 1, 13 / 8, np.inf])
    inner = {"D": 0.25**0.75, "A": 4 / 13, "E": 1 / 4, "G": 4 / 13, "I": 2 / 5}
    for name, efficiency in inner.items():
        assert table[f"{name}_efficiency"].tolist() == pytest.approx([1, 1, efficiency, 0])
    assert table["worst_alias"].tolist() == pytest.approx([0, 1, 0, np.nan], nan_ok=True)
    full, small = (stats.ncf.sf(stats.f.isf(0.05, 1, 4), 1, 4, shift) for shift in (8, 2))
    assert table["least_power"].tolist() == pytest.approx(
        [full, np.nan, small, np.nan], nan_ok=True
    )


def test_it_prints_plots_and_pickles(comparison):
    lines = [line.split() for line in repr(pickle.loads(pickle.dumps(comparison))).splitlines()]
    assert ["E", "efficiency", "100.0%", "100.0%", "25.0%", "0.0%"] in lines
    assert ["best", "by", "D", "full,", "half"] in lines
    assert "&lt;inner&gt;</th>" in comparison._repr_html_()
    ax = comparison.plot(ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()][2:] == [
        "<inner> (8 runs)",
        "flat (4 runs): singular",
    ]
    assert ax.lines[1].get_ydata()[-1] == pytest.approx(1)


def test_designs_bring_one_model_or_it_is_given():
    curved, plane = doe.standard(CUBE, "box-behnken"), doe.standard(CUBE, "plackett-burman")
    assert len(doe.compare({"grid": CUBE.grid(), "bb": curved}, CUBE).reports["grid"].terms) == 10
    with pytest.raises(ValueError, match=r"'bb' and 'pb' were made for different models.*Give"):
        doe.compare({"bb": curved, "pb": plane}, CUBE)
    assert doe.compare({"bb": curved, "pb": plane}, CUBE, model="a + b").table["D"].all()


def test_blocks_may_be_given_for_one_design():
    both = {"plain": FULL, "days": FULL.assign(day=FULL["a"] * FULL["b"])}
    table = doe.compare(both, CUBE, model="interaction", blocks={"days": "day"}).table
    assert table["D_efficiency"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("designs", "options", "message"),
    [
        ([FULL, HALF], {}, "must be a dict"),
        ({"full": FULL}, {}, "two or more"),
        ({"full": FULL, 2: HALF}, {}, "must be text"),
        ({"full": FULL, "short": HALF[["a", "b"]]}, {}, "Cannot evaluate 'short'.*'c'"),
        ({"full": FULL, "half": HALF}, {"blocks": {"ful": "day"}}, "Did you mean 'full'"),
    ],
)
def test_mistakes_are_named(designs, options, message):
    with pytest.raises(ValueError, match=message):
        doe.compare(designs, CUBE, **options)
