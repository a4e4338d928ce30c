import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import truth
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
    ],
)
def test_mistakes_are_named(arrays, options, message):
    with pytest.raises(ValueError, match=message):
        doe.train_test_split(*arrays, **options)
