"""What a CPU can tell about how the kernels would fare on a GPU."""

import re

import jax
import numpy as np
import optax
import pytest
import truth

from jaxdoe import core
from jaxdoe.core.columns import column_moments, fold_root
from jaxdoe.core.distances import NEAREST, Metric, distance_bound, sketch
from jaxdoe.core.filling.energy import herd, summed_distances
from jaxdoe.core.newton import Iterate, newton_step
from jaxdoe.core.replicates import Bowl, nested_errors
from jaxdoe.core.risk.batch import begin, visit


def bounds(rows):
    sketches = sketch(rows, Metric(rows[0], rows[1]))
    return distance_bound(sketches, sketches, 0, 64, NEAREST)


def herding(rows):
    far = summed_distances(rows, rows, rows[:, 0])
    return herd(rows, far, 0 * far, np.full(8, -1), 8, 0)


def exchange(criterion):
    return lambda rows: core.exact_design(jax.random.key(0), criterion(rows[:6]), rows, 8)


def weights(rows):
    found = core.relax(core.Trace(rows[:6]), rows, optax.adam(0.1), 5)
    return newton_step(core.Trace(rows[:6]), rows, rows[:6], 2 + found, Iterate(*[found] * 3), 0.1)


def batch(kind):
    def search(rows):
        ones = 1 + 0 * rows[:, 0]
        past = core.Runs(rows[:8], ones[:8], rows[:8], ones[:8])
        risk = kind.of(core.Matern52(), core.Nodes(rows, rows, ones / 64), past, rows[:8, 0])
        sites, stock = risk.sites(rows, rows, ones), ones.astype(int)
        return visit(risk, sites, begin(risk, sites, 0 * stock[:4], 0 * ones[:4], stock), 4, 0, 8)

    return search


KERNELS = {
    "columns": lambda rows: (column_moments(rows, 64), fold_root(rows[:6], rows, 64)),
    "bounds": bounds,
    "kennard-stone": lambda rows: core.kennard_stone_order(rows, 8),
    "herding": herding,
    "D": exchange(lambda _: core.Determinant()),
    "A": exchange(core.Trace),
    "E": exchange(core.Eigenvalue),
    "G": exchange(core.Maximum),
    "custom": exchange(lambda targets: core.Custom(targets, -1.0, jax.numpy.trace, True)),
    "weights": weights,
    "linear risk": batch(core.LinearRisk),
    "process risk": batch(core.ProcessRisk),
    "nested fits": lambda rows: nested_errors(
        rows.reshape(8, 6, 8), rows[:5, :5], Bowl(rows[0, :5], rows[1, :5], 0), True
    ),
}
ROWS = truth.cloud(64, 6).astype(np.float32)


@pytest.mark.parametrize("name", KERNELS)
def test_it_lowers_for_cuda_with_no_callback_and_no_product_in_tf32(name):
    text = jax.jit(KERNELS[name]).trace(ROWS).lower(lowering_platforms=("cuda",)).as_text()
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products or name == "columns"
    assert [line for line in products if "[HIGHEST, HIGHEST]" not in line] == []
    assert "callback" not in text


@pytest.mark.parametrize("name", ["bounds", "kennard-stone", "D"])
def test_it_moves_nothing_between_host_and_device(name):
    rows = jax.device_put(ROWS)
    with jax.transfer_guard("disallow"):
        result = jax.block_until_ready(jax.jit(KERNELS[name])(rows))
    assert all(np.isfinite(part).all() for part in jax.tree.leaves(result))
