"""Candidates that are sharded over several devices, which a fresh process simulates on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
import truth
from jax.sharding import NamedSharding, PartitionSpec
from processes import run_apart

import jaxdoe as doe
from jaxdoe.studies import replicates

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


def follow_the_callers_mesh_and_device():
    table, mesh = truth.cloud(100, 2).astype(np.float32), jax.make_mesh((4,), ("candidates",))
    sharded = jax.device_put(table, NamedSharding(mesh, PartitionSpec("candidates")))
    for verb in (doe.kennard_stone, doe.optimal):
        expected = verb(table, 8).indices
        with jax.set_mesh(mesh):
            np.testing.assert_array_equal(verb(sharded, 8).indices, expected)
            assert jax.sharding.get_abstract_mesh().axis_names == ("candidates",)

    used, drawn = set(), replicates.drawn

    def watched(*arguments):
        used.update((designs := drawn(*arguments)).devices())
        return designs

    def first_rows(_, n):
        used.update(jax.numpy.zeros(1).devices())
        return range(n)

    replicates.drawn = watched
    with jax.default_device(jax.devices()[2]), ThreadPoolExecutor(2) as threads:
        for executor in (None, threads):
            options = {"designs": ["random", first_rows], "draws": 600, "chunk": 1}
            doe.study(table, table[:, 0] ** 2, sizes=5, executor=executor, **options)
    assert used == {jax.devices()[2]}


def on_four_devices():
    compare_with_the_host()
    follow_the_callers_mesh_and_device()


def test_sharded_candidates_stay_on_their_devices_and_a_default_device_is_honoured():
    run_apart(on_four_devices, JAX_NUM_CPU_DEVICES="4")
