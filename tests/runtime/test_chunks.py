import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest
import truth

import jaxdoe as doe
from jaxdoe.runtime.chunks import Chunks, leading


@pytest.mark.parametrize("place", [np.asarray, np.asfortranarray, jnp.asarray])
@pytest.mark.parametrize("hold", [Chunks.of, Chunks.over])
def test_host_and_device_tables_behave_alike(hold, place, float64):
    values = truth.cloud(700, 3)
    chunks, rows = hold(place(values), 256), np.array([699, 3, 3, 256])
    np.testing.assert_array_equal(chunks.take(rows), values[rows])
    np.testing.assert_array_equal(chunks.subset(rows).map(jnp.negative), -values[rows])
    np.testing.assert_array_equal(chunks.resized(64).map(jnp.negative), -values)
    np.testing.assert_array_equal(chunks.transform(jnp.negative).take(rows), -values[rows])


@pytest.mark.parametrize(("verb", "share"), [(doe.kennard_stone, 0.9), (doe.optimal, 0.5)])
def test_a_mapped_file_is_read_in_chunks(verb, share, tmp_path, optimised):
    table = truth.cloud(400_000, 24)
    np.save(tmp_path / "table.npy", table)
    mapped, expected = np.load(tmp_path / "table.npy", mmap_mode="r"), verb(table, 30).indices
    tracemalloc.start()
    found, peak = verb(mapped, 30).indices, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, expected)
    assert peak < share * table.nbytes


def test_leading_gives_ties_to_the_lowest_and_skips_minus_infinity():
    assert leading(np.array([1, 2 - 1e-12, 3, 2, 2 + 1e-12]), 2).tolist() == [1, 2]
    assert leading(np.array([-np.inf, 0, -np.inf]), 2).tolist() == [1]
