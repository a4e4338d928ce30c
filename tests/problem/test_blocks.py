import jax.numpy as jnp
import numpy as np
import pytest
import truth

from jaxdoe.problem.blocks import Blocks, leading


@pytest.mark.parametrize("place", [np.asarray, np.asfortranarray, jnp.asarray])
def test_host_and_device_tables_behave_alike(place, float64):
    values = truth.cloud(700, 3)
    blocks, rows = Blocks.of(place(values), 256), np.array([699, 3, 3, 256])
    np.testing.assert_array_equal(blocks.take(rows), values[rows])
    np.testing.assert_array_equal(blocks.subset(rows).map(jnp.negative), -values[rows])
    np.testing.assert_array_equal(blocks.resized(64).map(jnp.negative), -values)
    np.testing.assert_array_equal(blocks.transform(jnp.negative).take(rows), -values[rows])


def test_leading_gives_ties_to_the_lowest_and_skips_minus_infinity():
    assert leading(np.array([1, 2 - 1e-12, 3, 2, 2 + 1e-12]), 2).tolist() == [1, 2]
    assert leading(np.array([-np.inf, 0, -np.inf]), 2).tolist() == [1]
