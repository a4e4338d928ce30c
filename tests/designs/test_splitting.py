import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import truth
from scipy.spatial.distance import cdist
from sklearn import model_selection
from sklearn.linear_model import Ridge

import jaxdoe as doe

X = truth.cloud(61, 4)
Y = np.sin(X).sum(1)


def test_cross_validate_scores_the_rows_that_kennard_stone_leaves():
    splitter = doe.KennardStoneSplit(train_size=20, scale=False)
    result = model_selection.cross_validate(Ridge(), X, Y, cv=splitter, return_indices=True)
    picks = doe.kennard_stone(X, 20, scale=False).indices
    rest = np.delete(np.arange(len(X)), picks)
    assert result["indices"]["train"][0].tolist() == picks.tolist()
    assert result["test_score"] == [Ridge().fit(X[picks], Y[picks]).score(X[rest], Y[rest])]


def test_a_grid_search_takes_it_with_groups():
    search = model_selection.GridSearchCV(Ridge(), {"alpha": [1e6, 1]}, cv=doe.KennardStoneSplit())
    assert search.fit(X, Y, groups=np.arange(len(X)) // 3).best_params_ == {"alpha": 1}


@pytest.mark.parametrize(
    "sizes",
    [{}, {"test_size": 0.3}, {"train_size": 0.3}, {"test_size": 7, "train_size": 0.5}],
    ids=str,
)
def test_the_sizes_are_scikit_learns_and_the_test_rows_are_picked_last(sizes):
    numbers = np.arange(len(X))
    ours, theirs = (m.train_test_split(X, numbers, **sizes) for m in (doe, model_selection))
    assert [part.shape for part in ours] == [part.shape for part in theirs]
    order, (train, test) = doe.kennard_stone(X, len(X)).indices, ours[2:]
    assert train.tolist() == order[: len(train)].tolist()
    assert test.tolist() == sorted(order[-len(test) :])


def test_groups_stay_whole_and_are_what_the_sizes_count():
    frame = pd.DataFrame(X).assign(batch=[f"b{k % 10}" for k in range(len(X))])
    train, test = doe.train_test_split(frame, groups="batch", train_size=4, test_size=0.3)
    assert (train.batch.nunique(), test.batch.nunique()) == (4, 3)
    assert set(train.batch).isdisjoint(test.batch)
    assert len(train) == frame.batch.isin(train.batch).sum()


def test_each_array_comes_back_as_its_own_kind():
    labels = np.arange(len(X))[::-1]
    arrays = pd.DataFrame(X, index=labels), pd.Series(Y, index=labels), pl.Series(Y), Y.tolist()
    parts = doe.train_test_split(*arrays)
    assert [type(part) for part in parts[::2]] == [type(array) for array in arrays]
    assert list(parts[3]) == list(parts[5]) == parts[7] == arrays[1][parts[1].index].tolist()


def test_metadata_routing_brings_the_groups():
    groups = np.arange(len(X)) % 12
    with sklearn.config_context(enable_metadata_routing=True):
        indices = model_selection.cross_validate(
            Ridge(),
            X,
            Y,
            cv=doe.KennardStoneSplit(),
            params={"groups": groups},
            return_indices=True,
        )["indices"]
    train, test = (set(groups[indices[part][0]]) for part in ("train", "test"))
    assert (len(train), len(test), train & test) == (9, 3, set())


@pytest.mark.parametrize(
    "call",
    [
        lambda table, series: doe.train_test_split(table, series),
        lambda table, series: doe.train_test_split(table, series.to_frame()),
        lambda table, series: doe.train_test_split(X, table, series),
        lambda table, series: doe.train_test_split(table, groups=series),
        lambda table, series: next(doe.KennardStoneSplit().split(table, series)),
        lambda table, series: next(doe.KennardStoneSplit().split(table, groups=series)),
    ],
)
def test_a_shuffled_series_is_not_paired_by_position(call):
    with pytest.raises(ValueError, match="in another order"):
        call(pd.DataFrame(X), pd.Series(Y).sample(frac=1, random_state=0))


def test_a_lazy_frame_is_collected_once():
    readings = []

    def shuffled(frame):
        readings.append(frame.sample(fraction=1, shuffle=True, seed=len(readings)))
        return readings[-1]

    table = pl.DataFrame(X).with_columns(batch=np.arange(len(X)) // 3)
    parts = doe.train_test_split(table.lazy().map_batches(shuffled), groups="batch")
    assert len(readings) == 1
    assert sorted(pl.concat(parts).rows()) == sorted(table.rows())
    next(doe.KennardStoneSplit().split(table.lazy().map_batches(shuffled), groups="batch"))
    assert len(readings) == 2


def test_sharded_arrays_are_split_without_scikit_learn():
    script = """
import sys, jax, numpy as np, jaxdoe as doe
sys.modules["sklearn"] = None
mesh, x = jax.make_mesh((2,), ("rows",)), np.float32([0, 1, 4, 9, 10, 6])
sharded = jax.device_put(x, jax.NamedSharding(mesh, jax.P("rows")))
for context in None, mesh:
    with jax.set_mesh(context):
        parts = doe.train_test_split(sharded, -sharded, train_size=3)
    assert all(isinstance(part, jax.Array) for part in parts)
    assert [part.tolist() for part in parts] == [[0, 10, 4], [1, 9, 6], [0, -10, -4], [-1, -9, -6]]
"""
    settings = {
        "JAX_NUM_CPU_DEVICES": "2",
        "JAX_PLATFORMS": "cpu",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    }
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ((X, Y[1:]), {}, r"lengths \[61, 60\]"),
        ((), {}, "one or more arrays"),
        ((X, 0.3), {}, "Name any option"),
        ((X,), {"test_size": 1.0}, "test_size must be"),
        ((X,), {"test_size": 61}, "do not split 61 rows"),
        ((X,), {"train_size": 0.8, "test_size": 0.3}, "do not split 61 rows"),
        ((X,), {"method": "duplx"}, "Did you mean 'duplex'"),
        ((X,), {"method": "spxy"}, "needs y"),
        ((X, Y * np.nan), {"method": "spxy"}, "y has a missing value"),
        ((X,), {"stratify": Y}, "61 classes, but one part has only 16 rows"),
        ((X,), {"stratify": Y > 0, "groups": np.arange(61) // 6}, "has several classes"),
        ((X,), {"method": "energy", "groups": Y}, "cannot keep groups whole"),
        ((X,), {"method": "duplex", "start": "center"}, "start applies only"),
        ((X,), {"stratify": Y > 0, "start": 0}, "cannot start every class"),
        ((X,), {"random_state": "x"}, "random_state must be"),
    ],
)
def test_mistakes_are_named(arrays, options, message):
    with pytest.raises(ValueError, match=message):
        doe.train_test_split(*arrays, **options)


def ends(distances, rows):
    inside = distances[np.ix_(rows, rows)]
    return [rows[k] for k in divmod(truth.first_best(inside.ravel()), len(rows))]


def farthest(distances, rows, chosen):
    return rows[truth.first_best(distances[np.ix_(rows, chosen)].min(1))]


TABLES = {"cloud": truth.cloud(150, 4), "grid": truth.grid(3, 4), "long": truth.cloud(1100, 4)}


@pytest.mark.parametrize("sizes", [(60, 21), (20, 40), (30, 30)], ids=str)
@pytest.mark.parametrize("name", TABLES)
def test_duplex_equals_brute_force(name, sizes):
    table, sets = TABLES[name], [[], []]
    distances, left = cdist(table, table), list(range(len(table)))
    while growing := [own for own, size in zip(sets, sizes, strict=True) if len(own) < size]:
        for own in growing:
            own += [farthest(distances, left, own)] if own else ends(distances, left)
            left = [row for row in left if row not in own]
    options = {"train_size": sizes[0], "test_size": sizes[1], "scale": False}
    train, test = next(doe.KennardStoneSplit(method="duplex", **options).split(table))
    assert train[: min(sizes)].tolist() == sets[0][: min(sizes)]
    assert (sorted(train), test.tolist()) == (sorted(sets[0]), sorted(sets[1]))


@pytest.mark.parametrize("responses", [1, 2])
@pytest.mark.parametrize("name", TABLES)
def test_spxy_equals_brute_force(name, responses):
    table = TABLES[name]
    y = np.column_stack([table[:, 0] * table[:, 1], 50 * table[:, 2] ** 2])[:, :responses]
    across, up = (cdist(part / part.std(0), part / part.std(0)) for part in (table, y))
    distances, rows = across / across.max() + up / up.max(), list(range(len(table)))
    chosen = ends(distances, rows)
    while len(chosen) < 40:
        chosen.append(farthest(distances, [row for row in rows if row not in chosen], chosen))
    assert doe.train_test_split(table, y, rows, method="spxy", train_size=40)[4] == chosen


@pytest.mark.parametrize("train_size", [None, 40])
def test_both_parts_of_an_energy_split_are_more_like_the_table_than_random_ones(train_size):
    table, sizes = TABLES["cloud"], {"test_size": 30, "train_size": train_size}
    numbers = np.arange(len(table))
    *ours, train, test = doe.train_test_split(table, numbers, method="energy", **sizes)
    assert not set(train) & set(test)
    splits = [model_selection.train_test_split(table, random_state=k, **sizes) for k in range(20)]
    for part, others in zip(ours, zip(*splits, strict=True), strict=True):
        assert part.shape == others[0].shape
        assert truth.energy(part, table) < min(truth.energy(other, table) for other in others)


CLASSES = np.array(list("aabaacab" * 8))[: len(X)]


@pytest.mark.parametrize("method", ["kennard-stone", "duplex", "spxy", "energy"])
def test_each_class_is_split_by_itself_in_scikit_learns_proportions(method):
    rows, options = np.arange(len(X)), {"method": method, "scale": False}
    train, test = doe.train_test_split(X, Y, rows, stratify=CLASSES, **options)[4:]
    theirs = model_selection.train_test_split(CLASSES, stratify=CLASSES, random_state=0)[1]
    assert sorted(CLASSES[test]) == sorted(theirs)
    assert sorted([*train, *test]) == rows.tolist()
    own = CLASSES == "a"
    alone = doe.train_test_split(X[own], Y[own], rows[own], test_size=sum(theirs == "a"), **options)
    assert test[own[test]].tolist() == alone[5].tolist()


def test_classes_may_be_a_column_or_y():
    test = next(doe.KennardStoneSplit(stratify=CLASSES).split(X))[1].tolist()
    assert next(doe.KennardStoneSplit(stratify=True).split(X, CLASSES))[1].tolist() == test
    frame = pd.DataFrame(X).assign(kind=CLASSES)
    assert doe.train_test_split(frame, stratify="kind")[1].index.tolist() == test


@pytest.mark.parametrize("method", ["kennard-stone", "duplex", "spxy"])
def test_groups_stay_whole_in_every_class(method):
    groups = np.arange(len(X)) % 12
    options = {"groups": groups, "stratify": groups % 3, "method": method}
    train, test = map(set, doe.train_test_split(X, Y, groups, **options)[4:])
    assert (len(train), sorted(group % 3 for group in test), train & test) == (9, [0, 1, 2], set())


@pytest.mark.parametrize("seed", [None, 42, np.random.RandomState(0), np.random.default_rng(0)])
def test_random_state_and_shuffle_change_no_rows_of_kennard_stone(seed):
    def train(**options):
        return next(doe.KennardStoneSplit(**options).split(X))[0].tolist()

    assert train(random_state=seed, shuffle=True) == train()
    assert train(random_state=seed, shuffle=False) == sorted(train())
