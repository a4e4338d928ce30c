"""A study's figures do not depend on where, or in what pieces, it runs."""

import inspect
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import jaxdoe as doe


def figures(**options):
    x = np.random.default_rng(0).standard_normal((100, 2))
    designs = ["random", lambda table, n: np.argsort(table[:, 0])[:n]]
    on_table = doe.study(
        x, np.sin(x).sum(1), sizes=[3, 12], designs=designs, draws=1500, splits=2, **options
    )
    options |= {"kernel": doe.RBF(), "noise_variance": 0.1, "strategies": "conditioned"}
    simulated = doe.sequential_study(np.sum, x, existing=x[:4], steps=3, draws=500, **options)
    return np.append(on_table.table.select_dtypes("number"), simulated.iqe["conditioned"])


@pytest.fixture(scope="module")
def expected():
    return figures()


def test_chunks_and_threads_change_nothing(expected):
    np.testing.assert_allclose(figures(chunk=1), expected, rtol=1e-10)
    with ThreadPoolExecutor(3) as executor:
        np.testing.assert_allclose(figures(chunk=300, executor=executor), expected, rtol=1e-10)


def test_every_device_works_and_changes_nothing(expected, tmp_path):
    script = f"""
import jax, numpy as np, jaxdoe as doe
{inspect.getsource(figures)}
from jaxdoe.studies.scheduling import results
np.save({str(tmp_path / "figures.npy")!r}, figures())
used = results(None, [(lambda _: jax.numpy.zeros(1).device.id,)] * 3, None, True)
print(*sorted(used))
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"0 1 2\n"
    np.testing.assert_allclose(np.load(tmp_path / "figures.npy"), expected, rtol=1e-10)


def test_a_cluster_that_loses_a_worker_changes_nothing(expected):
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        Client(cluster) as client,
    ):
        doomed = [min(client.run(os.getpid).values())]

        def kill(share):
            if doomed:
                assert share < 0.5
                os.kill(doomed.pop(), signal.SIGKILL)

        found = figures(executor=client, chunk=1, progress=kill)
    assert not doomed
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_an_interrupt_abandons_the_work_that_is_left():
    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            futures.append(super().submit(*arguments))
            return futures[-1]

    def interrupt(share):
        raise KeyboardInterrupt

    futures, x = [], np.random.default_rng(0).standard_normal((100, 2))
    options = {"designs": "random", "draws": 10**6, "chunk": 10**4, "progress": interrupt}
    with Counting(1) as executor, pytest.raises(KeyboardInterrupt):
        doe.study(x, x[:, 0] ** 2, sizes=[3, 12], executor=executor, **options)
    assert sum(future.cancelled() for future in futures) > len(futures) / 2
