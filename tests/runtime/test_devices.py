"""Candidates that are sharded over several devices, which a fresh process simulates on the CPU."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import truth
from jax.sharding import NamedSharding, PartitionSpec

import jaxdoe as doe

ROWS = 40_000


def compare_with_the_host():
    mesh = jax.make_mesh((4,), ("candidates",))
    fetch, longest = type(jax.numpy.zeros(1)).__array__, [0]

    def watched(array, *arguments, **options):
        longest[0] = max([longest[0], *array.shape])
        return fetch(array, *arguments, **options)

    type(jax.numpy.zeros(1)).__array__ = watched
    cloud = truth.cloud(ROWS, 3).astype(np.float32)
    lattice = np.round(1.5 * cloud)
    for table, verb, n, options in [
        (cloud, doe.kennard_stone, 100, {}),
        (lattice, doe.kennard_stone, 12, {"existing": lattice[:5] + 10, "scale": False}),
        (cloud, doe.optimal, 8, {"existing": cloud[:2]}),
    ]:
        sharded = jax.device_put(table, NamedSharding(mesh, PartitionSpec("candidates")))
        design, expected = verb(sharded, n, **options), verb(table, n, **options)
        np.testing.assert_array_equal(design.indices, expected.indices)
        np.testing.assert_array_equal(design.runs, expected.runs)
        if verb is doe.optimal:
            assert design.efficiency == pytest.approx(expected.efficiency, rel=1e-4)
    assert 0 < longest[0] < ROWS / 4, f"an array of {longest[0]} rows came to the host"


def test_sharded_candidates_give_the_same_picks_and_stay_on_their_devices():
    environment = os.environ | {
        "JAX_NUM_CPU_DEVICES": "4",
        "JAX_PLATFORMS": "cpu",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
        "PYTHONPATH": os.pathsep.join(
            str(Path(m.__file__).parents[k]) for m, k in [(truth, 0), (doe, 1)]
        ),
    }
    done = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    compare_with_the_host()
