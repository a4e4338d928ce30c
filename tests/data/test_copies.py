import numpy as np
import pytest
import truth

from jaxdoe.data.copies import first_copies, repetition
from jaxdoe.runtime.chunks import Chunks


@pytest.mark.parametrize("kind", [np.asarray, np.asfortranarray, np.float32, np.int16])
@pytest.mark.parametrize("scale", [0.3, 30])
def test_first_copies_equal_those_found_by_sorting(kind, scale):
    table = kind(np.round(scale * truth.cloud(30_000, 3)))
    _, first, kinds = np.unique(table + 0, axis=0, return_index=True, return_inverse=True)
    np.testing.assert_array_equal(first_copies(table), first[kinds.ravel()])


def test_repetition_is_estimated_from_a_sample():
    table = truth.cloud(1000, 2)[np.random.default_rng(0).integers(1000, size=100_000)]
    assert repetition(Chunks.over(table, 256)) == pytest.approx(100, rel=0.2)
    assert repetition(Chunks.over(truth.cloud(5000, 2), 256)) == 0
