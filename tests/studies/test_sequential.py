import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe

GRID = np.linspace(-1, 1, 201)
FIRST = np.array([-0.8, -0.4, 0, 0.4, 0.8])
ASSUMED = {
    "model": "quadratic",
    "kernel": doe.RBF(0.64, 0.4 / np.sqrt(2)),
    "noise_variance": 0.05,
    "region": doe.Space({"x1": (-1, 1)}),
}
PAPER = {"candidates": GRID, "existing": FIRST, "steps": 10, **ASSUMED}


def cubic(x):
    return x**3 + x**2 + x + 1


@pytest.fixture(scope="module")
def paper():
    return doe.sequential_study(cubic, **PAPER, draws=2000)


def test_the_papers_experiment_has_the_exact_means(paper):
    exact = {
        "random": (0.0821, 0.0008),
        "evenly-spaced": (0.0671, 0.0004),
        "unconditioned": (0.0650, 0.0004),
        "conditioned": (0.0662, 0.0004),
    }
    last = paper.table[paper.table.added == 10].set_index("strategy")
    for name, (integral, error) in exact.items():
        assert abs(2 * last.iqe[name] - integral) < 3 * np.hypot(
            error, 2 * last.standard_error[name]
        )
    assert 2 * last.best.min() > 8 / 175


@pytest.mark.parametrize("draw", [0, 1999])
def test_a_campaign_equals_a_plain_loop_with_the_same_noise(paper, draw):
    for name, errors in paper.iqe.items():
        picks, noise = paper.campaign(name, draw)
        np.testing.assert_array_equal(noise, paper.campaign("random", draw)[1])
        runs = np.append(FIRST, GRID[picks])
        y = cubic(runs) + noise
        for added in [10] if name == "evenly-spaced" else range(11):
            x, seen = runs[: 5 + added], y[: 5 + added]
            gap = np.polynomial.Polynomial([1, 1, 1, 1]) - np.polyfit(x, seen, 2)[::-1]
            integral = (gap**2).integ()
            assert errors[added, draw] == pytest.approx((integral(1) - integral(-1)) / 2, rel=1e-9)
            if name.endswith("conditioned") and added < 10:
                risks = doe.risk(GRID, existing=x, y=None if "un" in name else seen, **ASSUMED)
                assert risks[picks[added]] == pytest.approx(risks.min(), rel=1e-6)


def test_the_process_estimator_is_that_of_fit_in_several_factors():
    def target(x):
        return np.sin(2 * x[0]) * x[1]

    table = np.random.default_rng(0).standard_normal((40, 2))
    error = {"kernel": doe.Matern52(1, [1, 2]), "noise_variance": 0.1, "estimator": "gp"}
    strategies = {"risk": "conditioned", "spread": doe.kennard_stone}
    result = doe.sequential_study(
        target, table, existing=table[:4], steps=3, strategies=strategies, draws=3, **error
    )
    for name in strategies:
        picks, noise = result.campaign(name, 2)
        runs = np.vstack([table[:4], table[picks]])
        fitted = doe.fit(runs, target(runs.T) + noise, **error)
        expected = np.mean((fitted.predict(table) - target(table.T)) ** 2)
        assert result.iqe[name][3, 2] == pytest.approx(expected, rel=1e-8)


def test_the_plots_name_every_strategy(paper):
    for kind in ("curves", "histogram"):
        assert [text.get_text() for text in paper.plot(kind).get_legend().get_texts()] == [
            *paper.iqe
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"existing": [0, 1]}, "3 terms, but there are only 2"),
        ({"target": lambda x: np.inf if x[0] > 0.5 else 0}, r"inf at the run \[0.51"),
        ({"strategies": ["condition"]}, "Did you mean 'conditioned'"),
        ({"kernel": None}, "needs a kernel"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        doe.sequential_study(**{"target": cubic, **PAPER} | options)


def test_the_target_gets_a_column_that_the_formula_leaves_out():
    table = np.random.default_rng(0).uniform(-1, 1, (30, 2))
    options = {"model": "x1", "kernel": doe.RBF(), "noise_variance": 0.1, "steps": 2, "draws": 4}
    first, second = (
        doe.sequential_study(lambda x: x[-1] ** 2, given, existing=given[:3], **options).table
        for given in (table, pd.DataFrame(table, columns=["x1", "x2"]))
    )
    pd.testing.assert_frame_equal(first, second)
