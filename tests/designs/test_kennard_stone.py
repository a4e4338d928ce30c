import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import truth
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import pdist

import jaxdoe as doe
from jaxdoe.runtime.progress import shown


def picks(*arguments, **options):
    return doe.kennard_stone(*arguments, **options).indices.tolist()


def awkward_tables(rows):
    random = np.random.default_rng(rows)
    normal = random.standard_normal((rows, 3))
    return {
        "cloud": normal,
        "sorted": np.sort(normal, axis=0),
        "heavy tails": random.standard_cauchy((rows, 3)),
        "lattice": random.integers(0, 7, (rows, 3)).astype(float),
        "few distinct": normal[random.integers(0, 20, rows)],
        "tight clusters": 1e3 * np.eye(3)[random.integers(0, 3, rows)] + 1e-4 * normal,
        "sphere": normal / np.linalg.norm(normal, axis=1, keepdims=True),
        "one outlier": np.vstack([normal[1:], [1e9, 0, 0]]),
        "binary": random.integers(0, 2, (rows, 12)).astype(float),
        "wide": random.standard_normal((rows, 12)),
    }


@pytest.mark.parametrize("rows", [300, 3500])
@pytest.mark.parametrize("kind", awkward_tables(30))
def test_equals_brute_force(kind, rows):
    table = awkward_tables(rows)[kind]
    assert picks(table, 120, scale=False) == truth.kennard_stone(table, 120)


@pytest.mark.parametrize("kind", ["cloud", "sorted", "lattice", "few distinct", "tight clusters"])
def test_equals_brute_force_through_several_tiers(kind):
    table = awkward_tables(90_000)[kind]
    chosen = picks(table, 100, scale=False)
    assert chosen == truth.kennard_stone(table, 100, start=chosen[0])


@pytest.mark.parametrize("n", [10, 17, 25])
def test_many_copies_are_left_until_the_distinct_rows_run_out(n):
    table = awkward_tables(3500)["few distinct"]
    assert picks(table, n, scale=False) == truth.kennard_stone(table, n)
    if n < 20:
        made = np.unique(table, axis=0)[:3]
        assert picks(table, n, existing=made, scale=False) == truth.kennard_stone(table, n, made)


def test_equals_brute_force_on_a_long_narrow_table():
    table = truth.cloud(600_000, 3) * [1, 2, 5]
    chosen = picks(table, 40)
    assert chosen == truth.kennard_stone(table / table.std(0), 40, start=chosen[0])


def test_the_farthest_pair_between_clusters_is_exact():
    random = np.random.default_rng(1)
    table = 20 * np.eye(3)[random.integers(0, 3, 9000)] + random.random((9000, 3))
    assert picks(table, 2, scale=False) == truth.kennard_stone(table, 2)


@given(arrays(float, st.tuples(st.integers(1, 12), st.just(3)), elements=st.integers(-2, 2)))
def test_ties_and_duplicates_go_to_the_lowest_index(table):
    assert picks(table, len(table), scale=False) == truth.kennard_stone(table, len(table))


@pytest.mark.parametrize("rows", [600, 2500])
def test_equals_astartes(rows):
    from astartes.samplers.interpolation import KennardStone

    table = truth.cloud(rows, 12)
    expected = KennardStone(table, None, None, {}).get_sample_idxs(rows)
    assert picks(table, rows, scale=False) == expected.tolist()


@pytest.mark.parametrize(
    ("table", "n", "options", "expected"),
    [
        (truth.grid(3, 2), 9, {}, [0, 8, 2, 6, 4, 1, 3, 5, 7]),
        (np.arange(100_001), 3, {}, [0, 100_000, 50_000]),
        (np.ones((4, 2)), 3, {}, [0, 1, 2]),
        ([0, 1, 4, 9, 10], 3, {"metric": "mahalanobis"}, [0, 4, 2]),
        ([0, 1, 4, 9, 10, 6], 2, {"groups": list("aabccb")}, [0, 1, 4, 3]),
        ([0, 1, 4, 9, 10, 6], 2, {"groups": list("abbbac")}, [0, 4, 2, 1, 3]),
        ([7], 1, {}, [0]),
    ],
)
def test_known_answers(table, n, options, expected):
    assert picks(table, n, **options) == expected


@pytest.mark.parametrize("rows", [300, 3500])
@pytest.mark.parametrize("kind", ["cloud", "lattice", "few distinct"])
def test_it_starts_from_a_given_row_or_the_one_nearest_the_mean(kind, rows):
    table = awkward_tables(rows)[kind]
    central = np.linalg.norm(table - table.mean(0), axis=1).argmin()
    for start, row in (0, 0), (rows - 1, rows - 1), ("center", central):
        expected = truth.kennard_stone(table, 15, start=row)
        assert picks(table, 15, start=start, scale=False) == expected


def test_of_rows_equally_near_the_mean_the_first_starts():
    assert picks(0.1 * np.arange(6) + 1e3, 2, start="center") == [2, 5]


@pytest.mark.parametrize("rows", [300, 3500])
@pytest.mark.parametrize("scale", [None, True])
def test_cosine_is_euclidean_on_rows_of_unit_length(rows, scale):
    table = (1 + truth.cloud(rows, 3)) * np.exp(truth.cloud(rows, 1, 1))
    unit = (table - table.mean(0)) / table.std(0) if scale else table.copy()
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    options, whole = {"metric": "cosine", "scale": scale}, truth.kennard_stone(unit, 40)
    assert picks(table, 40, **options) == whole
    assert picks(table, 30, existing=table[whole[:10]], **options) == whole[10:]
    assert picks(table, 1, start="center", **options) == [(unit @ unit.mean(0)).argmax()]


def test_the_farthest_pair_of_a_wide_table_is_exact_and_the_display_names_start(
    monkeypatch, capsys
):
    monkeypatch.setattr("jaxdoe.search.kennard_stone.pair._LONG", 1e6)
    monkeypatch.setattr("jaxdoe.runtime.progress._SECONDS_BETWEEN_LINES", 0)
    table = truth.cloud(13_000, 130).astype(np.float32)
    norms = (table**2).sum(1)
    reach = [(norms - 2 * part @ table.T).max(1) for part in np.split(table, 13)]
    with shown("Choosing") as progress:
        chosen = picks(table, 5, scale=False, progress=progress)
    first = (np.concatenate(reach) + norms).argsort()[-2:].min()
    assert chosen == truth.kennard_stone(table.astype(float), 5, start=first)
    lines = capsys.readouterr().err.splitlines()
    assert "farthest pair" in lines[0]
    assert "start" in lines[0]
    assert "start" not in lines[-1]


def test_nearly_equal_rows_are_each_taken_once():
    assert sorted(picks([0, 1e-12, 1, 1 + 1e-12, 5], 5)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis"])
@pytest.mark.parametrize("table", [truth.cloud(2000, 3), truth.grid(6, 3), truth.grid(12, 3)])
@pytest.mark.parametrize(
    ("unit", "offset"), [([1e-200, 1, 1e200], 0), (0.1, [1e6, -273.15, 0]), (1e-9, 1e-3)]
)
def test_scaling_removes_units_and_offsets(table, unit, offset, metric):
    assert picks(table * unit + offset, 40, metric=metric) == picks(table, 40, metric=metric)


def test_scaling_is_by_the_standard_deviation_and_skips_a_constant_column():
    table = truth.cloud(40_000, 2) ** 3 * [1, 1e4]
    chosen = picks(np.column_stack([table, np.full(len(table), 0.1)]), 50)
    assert chosen == truth.kennard_stone(table / table.std(0), 50, start=chosen[0])


@pytest.mark.parametrize("rows", [200, 40_000])
@pytest.mark.parametrize("components", [None, 2])
def test_mahalanobis_is_euclidean_on_whitened_scores(rows, components):
    table = truth.cloud(rows, 3) @ [[3, 1, 0], [0, 1, 2], [1, 0, 0.2]]
    scores = np.linalg.svd(table - table.mean(0), full_matrices=False)[0][:, :components]
    chosen = picks(table, 30, metric="mahalanobis", components=components, scale=False)
    assert chosen == truth.kennard_stone(scores, 30, start=chosen[0] if rows > 1000 else None)


def test_mahalanobis_on_wide_spectra_keeps_99_percent_and_says_so():
    table = truth.cloud(20, 3) @ truth.cloud(3, 50, 1) + 0.01 * truth.cloud(20, 50, 2)
    table = np.vstack([table, table[:2]])
    design = doe.kennard_stone(table, 8, metric="mahalanobis", scale=False)
    assert "3 principal components (99%" in repr(design)
    assert design.indices.tolist() == picks(
        table, 8, metric="mahalanobis", components=3, scale=False
    )


def test_mahalanobis_on_wide_noise_keeps_half_of_the_components():
    table = truth.cloud(50, 600)
    scores = np.linalg.svd(table - table.mean(0), full_matrices=False)[0][:, :25]
    assert picks(table, 10, metric="mahalanobis", scale=False) == truth.kennard_stone(scores, 10)
    with pytest.raises(ValueError, match="Ask for fewer components"):
        picks(table, 10, metric="mahalanobis", components=49)


@pytest.mark.parametrize("rows", [200, 5000])
def test_existing_runs_are_carried_on_from(rows):
    table = truth.cloud(rows, 3)
    whole = picks(table, 30)
    assert picks(table, 20, existing=table[whole[:10]]) == whole[10:]
    outside = 5 * truth.cloud(4, 3, 1)
    assert picks(table, 20, existing=outside, scale=False) == truth.kennard_stone(
        table, 20, outside
    )


def test_an_existing_run_uses_up_one_equal_row():
    assert picks([1, 1, 1, 2], 2, existing=[1, 2]) == [1, 2]
    with pytest.raises(ValueError, match="only 2 candidates left"):
        picks([1, 1, 1, 2], 3, existing=[1, 2])


@pytest.mark.parametrize("rows", [100, 3000])
def test_groups_equal_brute_force(rows):
    table, groups = truth.cloud(rows, 3), np.arange(rows) % 37
    taken = set(groups[truth.kennard_stone(table, 2)])
    while len(taken) < 9:
        inside = np.isin(groups, list(taken))
        taken.add(groups[truth.kennard_stone(table, 1, table[inside])[0]])
    frame = pd.DataFrame(table).assign(batch=groups)
    design = doe.kennard_stone(frame, 9, groups="batch", scale=False)
    assert sorted(design.indices) == np.flatnonzero(np.isin(groups, list(taken))).tolist()
    assert "batch" in design.runs


@pytest.mark.parametrize("scale", [True, False])
def test_all_levels_of_a_categorical_factor_are_equally_far_apart(scale):
    numbers = truth.cloud(1500, 2)
    codes = np.random.default_rng(0).choice(3, 1500, p=[0.6, 0.3, 0.1])
    indicators = np.eye(3)[codes] / np.sqrt(2)
    assert pdist(np.unique(indicators, axis=0)) == pytest.approx(1)
    if scale:
        points = np.hstack(
            [numbers / numbers.std(0), indicators / np.sqrt(indicators.var(0).sum())]
        )
    else:
        points = np.hstack([numbers, indicators])
    for names in (["a", "b", "c"], ["z", "a", "m"]):
        frame = pd.DataFrame(numbers).assign(kind=np.array(names)[codes])
        assert picks(frame, 25, scale=scale) == truth.kennard_stone(points, 25)


def factorial(*sizes):
    return np.indices(sizes).reshape(len(sizes), -1).T


def as_categories(codes):
    return pd.DataFrame(codes).astype(str).add_prefix("c")


def test_a_table_of_categories_has_its_levels_used_evenly():
    runs = doe.kennard_stone(as_categories(factorial(4, 12, 4)), 24).runs
    assert [runs[name].value_counts().tolist() for name in runs] == [[6] * 4, [2] * 12, [6] * 4]


@pytest.mark.parametrize("made", [0, 5])
@pytest.mark.parametrize("numeric", [0, 1])
@pytest.mark.parametrize(("sizes", "copies"), [((3, 7, 4), 1), ((5, 9, 7, 8), 1), ((3, 4, 3), 40)])
def test_ties_go_to_the_least_used_levels_as_by_brute_force(sizes, copies, numeric, made):
    table = np.random.default_rng(0).permutation(factorial(*sizes).repeat(copies, 0))
    numbers, codes = table[:, :numeric], table[:, numeric:]

    def distances(row):
        return ((numbers - numbers[row]) ** 2).sum(1) + (codes != codes[row]).sum(1)

    taken = list(range(made)) or [np.argmax([distances(k).max() for k in range(len(table))])]
    while len(taken) < made + 40:
        nearest = np.min([distances(row) for row in taken], axis=0)
        nearest[taken] = -1
        taken.append(np.lexsort([sum((codes == codes[k]).sum(1) for k in taken), -nearest])[0])
    frame = pd.concat([pd.DataFrame(numbers).add_prefix("x"), as_categories(codes)], axis=1)
    assert picks(frame, 40, scale=False, existing=frame[:made] if made else None) == taken[made:]


@pytest.mark.parametrize("kind", [np.asarray, jnp.asarray, pd.DataFrame, pl.DataFrame])
def test_runs_are_the_kind_of_table_that_came_in(kind):
    values = truth.cloud(50, 3).astype(np.float32)
    design = doe.kennard_stone(kind(values), 5)
    assert type(design.runs) is type(kind(values))
    np.testing.assert_array_equal(np.asarray(design.runs), values[picks(values, 5)])


def test_progress_rises_to_one():
    shares = []
    doe.kennard_stone(truth.cloud(3000, 3), 500, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([[0, 1], [2, np.nan], [1, 1]], {}, r"NaN\) in row 1 .*column 'x2'"),
        (pd.DataFrame({"heat": [1, 2, -np.inf]}), {}, "infinite value in row 2 .*'heat'"),
        (pl.DataFrame({"heat": [1, None, 3]}), {}, "missing value .* row 1 .*'heat'"),
        ([1], {}, "n is 2, but there are only 1 candidates"),
        ([1, 2, 3], {"groups": [0, 0, 0]}, "only 1 groups"),
        ([1, 2, 3], {"groups": [0, 1]}, "one label for each of the 3"),
        ([1, 2, 3], {"groups": ["a", None, "b"]}, "no label for row 1"),
        ([1, 2, 3], {"metric": "mahalonobis"}, "Did you mean 'mahalanobis'"),
        ([1, 2, 3], {"components": 1}, "only to metric"),
        ([1, 2, 3], {"metric": "mahalanobis", "components": 2}, "only 1 independent"),
        (np.eye(3), {"existing": np.eye(2)}, "existing has 2 columns, not the 3"),
        (np.empty((0, 2)), {}, "no rows"),
        ([1, 2, 3], {"start": "centre"}, "Did you mean 'center'"),
        ([1, 2, 3], {"start": 3}, "from 0 to 2"),
        ([1, 2, 3], {"start": -1}, "start must be a whole number"),
        ([1, 2, 3], {"start": 0, "existing": [2]}, "Leave out start, or existing"),
        ([1, 0, 3], {"metric": "cosine"}, "Row 1 .* of candidates is all zeros"),
        ([1, 2, 3], {"metric": "cosine", "existing": [0]}, "Row 0 .* of existing is all zeros"),
        (pd.DataFrame({"kind": list("aab")}), {"metric": "cosine"}, "categorical 'kind'"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        doe.kennard_stone(table, 2, **options)
