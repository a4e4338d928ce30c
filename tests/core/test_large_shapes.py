"""Each kernel that sees long chunks, against NumPy.

jaxlib 0.10.2 silently miscomputes some products on 20,000 × 3 and 20,000 × 6, from row 16,384 on.
"""

import jax
import numpy as np
import pytest
import truth

from jaxdoe.core import Determinant, Eigenvalue, Maximum, Trace
from jaxdoe.core.columns import column_moments, fold_root
from jaxdoe.core.distances import FARTHEST, NEAREST, Metric
from jaxdoe.runtime.compiling import compiled
from jaxdoe.search.exchange import kernels as exchange
from jaxdoe.search.kennard_stone import kernels as spread

COMPILERS = ["as shipped", "default"] if jax.__version_info__ < (0, 11) else ["as shipped"]

pytestmark = [
    pytest.mark.usefixtures("float64", "optimised"),
    pytest.mark.parametrize("shape", [(20_000, 3), (20_000, 6), (32_768, 2)]),
]


@pytest.fixture(params=COMPILERS)
def build(request):
    """Where the fault is, also with the default compiler, which a user of the core gets."""
    return lambda kernel: jax.jit(kernel.__wrapped__) if request.param == "default" else kernel


def test_distances(build, shape):
    points, weights = truth.cloud(*shape), 1 + np.arange(shape[1]) / 4
    others, metric = truth.cloud(64, shape[1], 1), Metric(np.full(shape[1], 0.1), weights)
    exact = (((points[:, None] - others) * weights) ** 2).sum(2)
    np.testing.assert_allclose(
        build(spread.nearest_distance)(points, others, 0, 64, weights), exact.min(1)
    )
    sketches = build(spread.sketch)(points, metric), build(spread.sketch)(others, metric)
    for side, expected in ((NEAREST, exact.min(1)), (FARTHEST, exact.max(1))):
        excess = build(spread.distance_bound)(*sketches, 0, 64, side) - expected
        assert 0 <= excess.min() <= excess.max() < 1e-3


def test_columns(build, shape):
    points = truth.cloud(*shape)
    expected = [points.min(0), points.max(0), points.mean(0), points.std(0)]
    np.testing.assert_allclose(
        build(compiled(column_moments))(points, len(points)), expected, atol=1e-12
    )
    root = build(compiled(fold_root))(np.eye(shape[1]), points, len(points) - 5)
    np.testing.assert_allclose(truth.gram(root), np.eye(shape[1]) + truth.gram(points[:-5]))


@pytest.mark.parametrize("name", "DAEG")
def test_swaps(build, shape, name):
    rows, eye = truth.cloud(*shape) / 3, np.eye(shape[1])
    leaving = np.linalg.qr(truth.cloud(9, shape[1], 1))[0]
    targets = truth.cloud(shape[1], shape[1], 2)
    criterion = {"D": Determinant(), "A": Trace(targets), "E": Eigenvalue(targets)}.get(
        name, Maximum(targets)
    )
    view = exchange.View(jax.tree_util.Partial(jax.numpy.asarray), eye, 0 * eye[0])
    added = eye + rows[:, None, :, None] * rows[:, None, None, :]
    after = targets @ np.linalg.inv(added - leaving[:, :, None] * leaving[:, None, :]) @ targets.T
    gains = truth.losses(name, np.linalg.inv(targets @ targets.T), eye) / truth.losses(
        name, np.linalg.inv(after), eye
    )
    if name in "DA":
        found = build(exchange.best_gains)(rows, view, criterion, leaving)
        np.testing.assert_allclose(found, gains.max(1))
        expected = ((rows if name == "D" else rows @ targets.T) ** 2).sum(1)
        np.testing.assert_allclose(build(exchange.sensitivity)(rows, view, criterion), expected)
    else:
        clear = np.abs(gains - 1) > 1e-6
        hopeful = np.asarray(build(exchange.may_improve)(rows, view, criterion, leaving))
        np.testing.assert_array_equal(hopeful[clear], gains[clear] > 1)
        pairs = np.hstack([rows[-256:], np.tile(leaving[0], (256, 1))])
        np.testing.assert_allclose(build(exchange.paired)(pairs, criterion), gains[-256:, 0])
