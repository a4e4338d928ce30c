from itertools import combinations

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sampling

import jaxdoe as doe

LINE = doe.Space({"x1": (-1, 1)})
PAPER = {
    "model": "quadratic",
    "existing": [-0.8, -0.4, 0, 0.4, 0.8],
    "kernel": doe.RBF(0.64, 0.4 / np.sqrt(2)),
    "noise_variance": 0.05,
}
RESPONSES = [0.31, 0.92, 0.78, 1.85, 2.79]

LENGTHS = np.array([0.9, 1.6])
KERNEL, TRUE_KERNEL = doe.RBF(0.7, LENGTHS), sampling.rbf(0.7, LENGTHS)
GIVEN = {"kernel": KERNEL, "noise_variance": 0.1}
PRIOR = doe.Prior([1, -1, 0.5], [[1, 0.2, 0], [0.2, 0.5, 0], [0, 0, 2]], 0.3)


def cloud(rows, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, 2))


@pytest.mark.parametrize(
    ("y", "integrals", "best"),
    [
        (
            None,
            [0.4479670780, 0.4542541113, 0.4538136300, 0.4542541113, 0.4479670780],
            0.4304517887,
        ),
        (
            RESPONSES,
            [0.2616534039, 0.2690407931, 0.2674844088, 0.2641414702, 0.2573659710],
            0.2433212542,
        ),
    ],
)
def test_the_papers_example_has_its_exact_risks(y, integrals, best):
    grid = np.linspace(-1, 1, 201)
    risks = 2 * doe.risk(grid, y=y, region=LINE, **PAPER)
    np.testing.assert_allclose(risks[::50], integrals, rtol=0, atol=1e-9)
    design = doe.robust(grid, 1, y=y, region=LINE, replicates=True, **PAPER)
    assert design.runs[0] == pytest.approx(0.9 if y else -0.88)
    assert 2 * design.value == pytest.approx(best, abs=1e-9)


def test_in_a_space_a_run_goes_between_the_points_of_any_grid():
    fine = np.linspace(0.88, 0.92, 201)
    risks = doe.risk(fine, y=RESPONSES, region=LINE, **PAPER)
    design = doe.robust(LINE, 1, y=RESPONSES, **PAPER)
    assert design.runs["x1"][0] == pytest.approx(fine[risks.argmin()], abs=3e-4)
    assert design.value <= risks.min() * (1 + 2e-6)


@pytest.mark.parametrize("estimator", ["linear", "gp"])
@pytest.mark.parametrize("prior", [None, PRIOR], ids=["flat", "prior"])
@pytest.mark.parametrize(
    "y",
    [None, [2, -1, 0.5, 3, 1, -2], [2, np.nan, 0.5, 3, 1, -2], [2, *[np.nan] * 5]],
    ids=["unseen", "seen", "one blank", "one seen"],
)
def test_risk_agrees_with_sampling(estimator, prior, y):
    table, made = cloud(30), cloud(6, 1)
    risks = doe.risk(table, existing=made, y=y, prior=prior, estimator=estimator, **GIVEN)
    for row in (0, 17):
        problem = np.vstack([made, table[row]]), table, TRUE_KERNEL, 0.1, prior, y or (), estimator
        mean, error = sampling.sampled_risk(*problem)
        assert abs(risks[row] - mean) < 4 * error
        assert risks[row] == pytest.approx(sampling.exact_risk(*problem), rel=1e-4)


@pytest.mark.parametrize("estimator", ["linear", "gp"])
def test_one_run_short_of_a_fit_the_risk_is_infinite_only_where_it_stays_short(estimator):
    table = np.vstack([cloud(29), [2, 2]])
    made = np.array([[0.0, 0], [1, 1]])
    risks = doe.risk(table, existing=made, estimator=estimator, **GIVEN)
    problem = np.vstack([made, table[3]]), table, TRUE_KERNEL, 0.1, None, (), estimator
    assert risks[3] == pytest.approx(sampling.exact_risk(*problem), rel=1e-6)
    assert np.isfinite(risks[:-1]).all()
    assert risks[-1] == np.inf


@pytest.mark.parametrize("estimator", ["linear", "gp"])
@pytest.mark.parametrize(("prior", "n"), [(None, 3), (None, 4), (PRIOR, 1), (PRIOR, 3)])
def test_a_batch_from_nothing_equals_enumeration(estimator, prior, n):
    table = cloud(13, 2)
    risks = {
        rows: sampling.exact_risk(table[list(rows)], table, TRUE_KERNEL, 0.1, prior, (), estimator)
        for rows in combinations(range(13), n)
    }
    design = doe.robust(table, n, prior=prior, estimator=estimator, **GIVEN)
    assert tuple(sorted(design.indices)) == min(risks, key=risks.get)
    assert design.value == pytest.approx(min(risks.values()), rel=1e-6)


@pytest.mark.parametrize("estimator", ["linear", "gp"])
def test_no_swap_improves_a_batch_and_it_beats_the_greedy_one(estimator):
    table, made, y = cloud(200), cloud(6, 1), [2, -1, 0.5, 3, 1, -2]
    options = {"estimator": estimator, **GIVEN}

    def risks(rows):
        runs, blanks = np.vstack([made, table[rows]]), [np.nan] * len(rows)
        found = doe.risk(table, existing=runs, y=y + blanks, **options)
        found[rows] = np.inf
        return found

    design = doe.robust(table, 8, existing=made, y=y, **options)
    assert len(set(design.indices)) == 8
    for slot in range(8):
        assert risks(np.delete(design.indices, slot)).min() >= design.value * (1 - 1e-5)
    greedy = []
    for _ in range(8):
        last = risks(greedy)
        greedy.append(last.argmin())
    assert design.value < last.min()


def test_a_long_table_is_searched_beyond_its_sample():
    table = np.random.default_rng(0).uniform(5, 9, (30_000, 2))
    near = [7, 15_000, 29_999]
    table[near] = [[0, 0.5], [-0.5, -0.5], [0.5, -0.5]]
    design = doe.robust(table, 3, region=cloud(200) / 2, **GIVEN)
    assert sorted(design.indices) == near
    assert "sample of 2,048" in doe.robust(table, 3, **GIVEN).summary["region"]


def test_a_function_serves_as_the_kernel():
    def kernel(left, right):
        return 0.7 * jnp.exp(-0.5 * (((left[:, None] - right) / LENGTHS) ** 2).sum(-1))

    table, made = cloud(30), cloud(6, 1)
    own = doe.risk(table, existing=made, kernel=kernel, noise_variance=0.1)
    np.testing.assert_allclose(own, doe.risk(table, existing=made, **GIVEN), rtol=1e-10)


def test_units_and_offsets_do_not_change_the_default_design():
    table = cloud(200)
    design = doe.robust(table, 6)
    assert "default" in design.summary["kernel"]
    moved = doe.robust(table * [1e-4, 300] + [5, 1e8], 6)
    assert list(moved.indices) == list(design.indices)


def test_the_kernel_is_learnt_once_the_responses_suffice():
    made = cloud(40, 1)
    y = np.sin(2 * made[:, 0]) + made[:, 1]
    few = doe.robust(cloud(200), 2, existing=made[:6], y=y[:6])
    many = doe.robust(cloud(200), 2, existing=made, y=y)
    assert "default" in few.summary["kernel"]
    assert "learnt from the responses" in many.summary["kernel"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_response_column_among_the_candidates_has_no_say(frame):
    a, b = cloud(200).T
    made = frame({"y": [2.0, None, 0.5, 3, 1, -2.0], "b": b[:6], "a": a[:6]})
    designs = [
        doe.robust(frame({"a": a, "b": b} | extra), 4, existing=made, y="y", **GIVEN)
        for extra in ({}, {"y": 100 * a * b})
    ]
    assert list(designs[0].indices) == list(designs[1].indices)
    assert designs[0].indices.min() >= 6
    assert isinstance(designs[1].runs, frame)
    assert designs[1].summary["existing"] == "6 runs, 5 with a response"


def test_a_space_keeps_its_rules_and_beats_its_own_grid():
    space = doe.Space({"a": (0, 1), "b": (0, 2), "c": ["p", "q"]}, constraints=["a + b <= 2"])
    options = {"kernel": doe.Matern52(1, {"a": 0.5, "b": 1, "c": 2}), "noise_variance": 0.05}
    design = doe.robust(space, 6, **options)
    assert (design.runs.a + design.runs.b <= 2 + 1e-9).all()
    assert set(design.runs.c) == {"p", "q"}
    assert design.value < doe.robust(space.grid(9), 6, region=space, **options).value


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 2}, "3 terms"),
        ({"n": 31}, "only 30 candidates"),
        ({"estimator": "GPs"}, "Did you mean 'gp'"),
        ({"kernel": "rbf"}, "kernel must be"),
        ({"kernel": doe.RBF(1, [1, 2, 3])}, "each of the 2 factors"),
        ({"kernel": doe.RBF(-1, 1)}, "variance must be positive"),
        ({"kernel": doe.RBF(1, {"a": 1})}, "the factors are 'x1', 'x2'"),
        ({"kernel": lambda a, b: -a @ b.T}, "positive semidefinite"),
        ({"kernel": lambda a, b: np.exp(a @ b.T)}, "jax.numpy"),
        ({"noise_variance": -1}, "noise_variance"),
        ({"y": [1.0]}, "each of the 0 rows of existing"),
        ({"existing": cloud(2), "y": [1, np.inf]}, "infinite in row 1"),
        ({"existing": cloud(2), "y": "y"}, "must be a frame"),
        ({"region": np.empty((0, 2))}, "region is empty"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        doe.robust(cloud(30), **{"n": 4} | options)


def test_risk_says_when_no_one_run_can_help():
    with pytest.raises(ValueError, match="leave 2 of the model's 3 terms open"):
        doe.risk(cloud(30), existing=cloud(1), **GIVEN)


def test_wild_rows_are_left_alone_by_default():
    table = cloud(200)
    table[:4] = [[12, 0], [0, -15], [-9, 9], [10, 11]]
    assert doe.robust(table, 12).indices.min() >= 4
    assert doe.optimal(table, 12).indices.min() < 4
