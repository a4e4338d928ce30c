"""Every verb, under the compiler flags that ship and whatever the caller has set or started."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack

import jax
import numpy as np
import pytest
import truth
import verbs
from processes import run_apart

import jaxdoe as doe

SETTINGS = [
    (jax.numpy_rank_promotion, "raise"),
    (jax.numpy_dtype_promotion, "strict"),
    (jax.debug_nans, True),
    (jax.debug_infs, True),
    (jax.disable_jit, True),
    (jax.transfer_guard, "disallow_explicit"),
    (jax.default_prng_impl, "rbg"),
    (jax.threefry_partitionable, False),
    (jax.default_matmul_precision, "bfloat16"),
]


@pytest.mark.parametrize("check", verbs.CHECKS)
def test_it_is_right_as_it_ships_and_the_same_under_the_callers_settings(check, optimised):
    expected = check()
    with ExitStack() as stack:
        for setting, value in SETTINGS:
            stack.enter_context(setting(value))
        np.testing.assert_array_equal(check(), expected)
        assert jax.numpy_rank_promotion.value == "raise"


def test_global_settings_do_not_reach_a_studys_threads(optimised):
    expected, before = verbs.study(), jax.config.values
    changes = {"jax_debug_nans": True, "jax_numpy_rank_promotion": "raise"}
    try:
        for name, value in changes.items():
            jax.config.update(name, value)
        np.testing.assert_array_equal(verbs.study(), expected)
    finally:
        for name in changes:
            jax.config.update(name, before[name])


def threads_and_forks():
    table = truth.cloud(600, 6)

    def work(_=None):
        picks = doe.optimal(table, 40, model="quadratic").indices
        return picks.tolist(), doe.approximate(table, model="quadratic").value

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(8))) == [work()] * 8

        def wait_for_a_verb(*_):
            return threads.submit(work).result()[0][:7]

        doe.optimal(table, 40, model="quadratic", progress=wait_for_a_verb)
        doe.study(table, table[:, 0], sizes=7, test=10, designs=lambda *_: work() and range(7))

    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as forked:
        with pytest.raises(ValueError, match="spawn"):
            forked.submit(doe.optimal, table, 9).result()
        with pytest.raises(ValueError, match="spawn"):
            doe.study(table, table[:, 0], sizes=9, designs="kennard-stone", executor=forked)


def test_threads_give_results_and_forks_an_error_where_both_would_hang():
    run_apart(threads_and_forks)


def test_spawned_workers_change_nothing():
    options = {"sizes": [5, 60], "designs": "random", "draws": 300}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as spawned:
        found = doe.study(verbs.CLOUD, verbs.Y, executor=spawned, **options)
    np.testing.assert_allclose(found.table["median"], verbs.study(), rtol=1e-10)
