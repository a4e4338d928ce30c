import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import truth
from scipy.spatial.distance import cdist, pdist

import jaxdoe as doe

pytestmark = pytest.mark.usefixtures("optimised")
BOTH = pytest.mark.parametrize("criterion", ["maxpro", "maximin"])


def cube(factors):
    return doe.Space({f"x{k + 1}": (0, 1) for k in range(factors)})


def maxpro(runs, offsets=0):
    gaps = np.column_stack([pdist(column[:, None]) for column in np.asarray(runs, float).T])
    return np.mean(1 / ((gaps + offsets) ** 2).prod(1)) ** (1 / gaps.shape[1])


@pytest.mark.parametrize(("n", "factors", "published"), [(30, 3, 26.7), (100, 8, 31.5)])
def test_maxpro_beats_rs_and_spreads_every_factor(n, factors, published):
    design = doe.space_filling(cube(factors), n)
    assert design.value == pytest.approx(maxpro(design.runs))
    assert design.value < published
    gaps = np.diff(np.sort(design.runs, axis=0), axis=0)
    assert 0.1 / n < gaps.min() < gaps.max() < 6 / n


@pytest.mark.parametrize(("n", "optimum"), [(2, 3**0.5), (4, 2**0.5), (8, 1), (9, 0.75**0.5)])
def test_maximin_finds_the_best_packings_of_a_cube(n, optimum):
    design = doe.space_filling(cube(3), n, criterion="maximin")
    assert design.value == pytest.approx(pdist(design.runs).min())
    assert design.value == pytest.approx(optimum, rel=0.005)


def test_units_matter_only_to_maximin_without_scale():
    space = doe.Space({"x1": (0, 1e3), "x2": (-5, -4), "x3": (0, 1e-6)})
    runs = (doe.space_filling(space, 30).runs - [0, -5, 0]) / [1e3, 1, 1e-6]
    assert maxpro(runs) < 26.7
    runs = doe.space_filling(space, 5, criterion="maximin", scale=False).runs
    np.testing.assert_allclose(np.sort(runs["x1"]), np.linspace(0, 1e3, 5), atol=2)


def test_the_seed_decides_the_design():
    first, again, other = (doe.space_filling(cube(3), 30, seed=seed).runs for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_levels_are_used_evenly_and_fixed_factors_stay():
    factors = {"x": (0, 1), "y": (0, 8), "speed": [1, 2, 5], "metal": list("abcd"), "bar": [2]}
    design = doe.space_filling(doe.Space(factors, steps={"y": 4}), 24)
    counts = [design.runs[name].value_counts().tolist() for name in list(factors)[1:]]
    assert counts == [[8] * 3, [8] * 3, [6] * 4, [24]]
    assert design.runs["x"].nunique() == 24
    assert len(design.runs.drop_duplicates(["speed", "metal"])) == 12


def test_no_trade_of_levels_between_two_runs_improves_a_discrete_design():
    design = doe.space_filling(doe.Space({name: [0, 1, 2, 3] for name in "abcde"}), 12)
    runs = design.runs.to_numpy() / 3
    assert design.value == pytest.approx(maxpro(runs, 1 / 4))
    for k, i, j in np.ndindex(5, 12, 12):
        other = runs.copy()
        other[[i, j], k] = runs[[j, i], k]
        assert maxpro(other, 1 / 4) > design.value - 1e-9


@BOTH
@pytest.mark.parametrize("steps", [None, dict.fromkeys("abc", 0.05)])
def test_a_constrained_mixture_is_feasible_and_better_spread_than_random_ones(criterion, steps):
    space = doe.Space(
        {"a": (0.1, 0.8), "b": (0, 1), "c": (0, 0.6), "oven": ["gas", "coal"]},
        mixture=["a", "b", "c"],
        constraints=["a + 2*b <= 1.4"],
        forbidden=[{"oven": "coal", "a": (0.5, 0.8)}],
        steps=steps,
    )
    runs = doe.space_filling(space, 16, criterion=criterion).runs
    blends = runs[["a", "b", "c"]].to_numpy()
    np.testing.assert_allclose(blends.sum(1), 1)
    assert (blends >= [0.1, 0, 0]).all()
    assert (blends <= [0.8, 1, 0.6]).all()
    assert (runs.a + 2 * runs.b <= 1.4 + 1e-9).all()
    assert runs.a[runs.oven == "coal"].max() < 0.5
    if steps:
        np.testing.assert_allclose(blends * 20, np.rint(blends * 20), atol=1e-9)

    def least(runs):
        return pdist(runs.assign(oven=1.0 * (runs.oven == "gas"))).min()

    assert least(runs) > max(least(space.sample(16, seed)) for seed in range(20))


def test_maximin_packs_a_disc_as_a_hexagon_and_its_centre():
    disc = doe.Space({"a": (-1, 1), "b": (-1, 1)}, constraints=["a^2 + b^2 <= 1"])
    runs = doe.space_filling(disc, 7, criterion="maximin").runs
    assert np.hypot(runs.a, runs.b).max() <= 1 + 1e-8
    assert pdist(runs).min() == pytest.approx(1, rel=0.005)


@BOTH
def test_rules_on_counts_and_spacing_are_kept(criterion):
    factors = dict.fromkeys("abc", (0, 1))
    space = doe.Space(factors, at_most=[(1, ["b", "c"])], spacing={"a": 0.3})
    runs = doe.space_filling(space, 12, existing=[[0.45, 0, 0]], criterion=criterion).runs
    assert not (runs.b * runs.c).any()
    assert np.diff(np.union1d(runs.a, 0.45)).min() >= 0.3 - 1e-8
    assert pdist(runs).min() > 0.2


@BOTH
def test_new_runs_go_where_the_existing_ones_are_not(criterion):
    made = doe.space_filling(cube(3), 30).runs * [0.5, 1, 1]
    made = pd.concat([made, made[:1]])
    design = doe.space_filling(cube(3), 10, existing=made, criterion=criterion)
    assert (design.runs["x1"] > 0.55).sum() >= 9
    assert cdist(design.runs, made).min() > 0.2
    assert np.isfinite(design.value)


@BOTH
@pytest.mark.parametrize(
    "space",
    [
        doe.Space({"a": [0, 0.1, 0.2, 0.3], "b": ["x", "y", "z"]}),
        doe.Space({"a": (0, 0.3), "b": ["x", "y", "z"]}, steps={"a": 0.1}),
    ],
)
def test_a_small_space_gives_each_point_once_and_no_more(space, criterion):
    made = pd.DataFrame({"a": [0.1 * 3, 0], "b": ["x", "y"]})
    runs = doe.space_filling(space, 10, existing=made, criterion=criterion).runs
    assert len(pd.concat([made, runs]).round(6).drop_duplicates()) == 12
    with pytest.raises(ValueError, match="only 10 points that are not among the existing"):
        doe.space_filling(space, 11, existing=made, criterion=criterion)


def test_a_design_of_one_run():
    assert len(doe.space_filling(cube(3), 1)) == 1
    assert doe.space_filling(doe.Space({"a": [3]}), 1).runs["a"].tolist() == [3]


TABLE = truth.cloud(1500, 4) ** 3


def test_energy_picks_are_a_local_optimum_and_far_better_than_random_ones():
    table = TABLE[:150]
    picks = doe.space_filling(table, 6, scale=False).indices
    swaps = [[*np.delete(picks, k), row] for k in range(6) for row in range(150)]
    best = min(truth.energy(table[swap], table) for swap in swaps)
    assert truth.energy(table[picks], table) == pytest.approx(best, rel=0.02)
    picks = doe.space_filling(TABLE, 100, scale=False).indices
    assert truth.energy(TABLE[picks], TABLE) < 0.3 * truth.energy(TABLE[:100], TABLE)


@pytest.mark.parametrize("made", [0, 200])
def test_many_picks_are_distinct_and_representative(made):
    table = truth.cloud(3000, 4)
    existing = table[np.argsort(table[:, 0])[:made]]
    runs = doe.space_filling(table, 1100, existing=existing).runs
    runs = np.concatenate([runs, existing])
    assert len(np.unique(runs, axis=0)) == 1100 + made
    chance = np.concatenate([table[:1100], existing])
    assert truth.energy(runs, table) < 0.4 * truth.energy(chance, table)


def test_outliers_get_no_more_than_their_share_of_a_wide_table():
    table = truth.cloud(1500, 100).astype(np.float32)
    table[:15] *= 1e4
    assert np.count_nonzero(doe.space_filling(table, 100).indices < 15) <= 1


def test_existing_runs_are_complemented_on_a_table():
    line = np.linspace(0, 1, 101)
    picks = doe.space_filling(line, 2, existing=[0.1, 0.3, 0.5]).runs
    np.testing.assert_allclose(np.sort(picks), [0.7, 0.9])


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_categories_get_their_shares(kind):
    frame = kind({"x": TABLE[:, 0], "metal": list("aaaaaabbbc" * 150)})
    runs = doe.space_filling(frame, 20).runs
    assert type(runs) is kind
    assert sorted(runs["metal"]) == sorted("aaaaaabbbc" * 2)


def test_a_tables_units_and_kind_do_not_matter():
    table = TABLE.astype(np.float32)
    expected = doe.space_filling(table, 20).indices.tolist()
    for other in jnp.asarray(table), table * np.array([1e-100, 1, 7, 1e100]) + [0, 1e3, 0, 0]:
        assert doe.space_filling(other, 20).indices.tolist() == expected


@pytest.mark.parametrize("candidates", [TABLE, cube(3)])
def test_progress_rises_to_one(candidates):
    shares = []
    doe.space_filling(candidates, 30, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        (cube(2), {"criterion": "maxmin"}, "Did you mean 'maximin'"),
        (cube(2), {"criterion": "energy"}, "needs a table"),
        (cube(2), {"existing": pd.DataFrame({"x1": [0]})}, "lacks these columns of the space"),
        (cube(2), {"seed": -1}, "seed must be"),
        (TABLE, {"criterion": "maximin"}, "needs a Space"),
        ([1, 2], {}, "n is 3, but there are only 2 candidates"),
        ([1, 2, np.nan], {}, "missing value"),
    ],
)
def test_bad_input_is_named(candidates, options, message):
    with pytest.raises(ValueError, match=message):
        doe.space_filling(candidates, 3, **options)
