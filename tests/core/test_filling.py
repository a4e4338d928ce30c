import jax
import numpy as np
import pytest
import truth
from jax.test_util import check_grads
from scipy.spatial.distance import pdist

from jaxdoe import core

RUNS, ROWS = np.random.default_rng(0).random((12, 6)), truth.cloud(70, 6)
GAPS = np.column_stack([pdist(column[:, None]) for column in RUNS.T])
CRITERIA = {
    "maxpro": (core.maxpro, np.mean(1 / (GAPS**2).prod(1)) ** (1 / 6)),
    "maximin": (core.maximin, np.sum(pdist(RUNS) ** -50.0) ** (1 / 50)),
    "energy": (lambda runs: core.energy_distance(runs, ROWS), truth.energy(RUNS, ROWS)),
}


@pytest.mark.parametrize("name", CRITERIA)
def test_a_criterion_has_its_formula_and_its_slopes(name, float64):
    criterion, expected = jax.jit(CRITERIA[name][0]), CRITERIA[name][1]
    assert criterion(RUNS) == pytest.approx(expected, rel=1e-12)
    check_grads(criterion, (RUNS,), 1, eps=1e-7)


def test_maxpro_in_many_factors_stays_within_float32():
    runs = np.tile(RUNS, 10).astype(np.float32)
    expected = np.mean(1 / (GAPS**20).prod(1)) ** (1 / 60)
    assert jax.jit(core.maxpro)(runs) == pytest.approx(expected, rel=1e-4)
