"""Running a study's tasks: on this machine's devices, or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice
from threading import Lock
from typing import Any

import jax

from jaxdoe.data.checks import whole_number
from jaxdoe.runtime.compiling import CORES
from jaxdoe.runtime.guard import guarded

Task = tuple[Any, ...]
"""A function of the study's shared data and then of the other entries."""

_AHEAD_ON_A_CLUSTER = 1024
_TILES_A_CHUNK = 32
_FACTORISING = Lock()


def tile_size(numbers: int) -> int:
    """How many replicates one compiled step holds, if each takes so many numbers.

    It depends on the problem and the kind of device alone. A replicate is then always worked out
    by the same instructions, so chunks, devices and workers cannot change even its rounding.
    """
    room, most = (2**15, 128) if jax.default_backend() == "cpu" else (2**25, 2**16)
    return min(1 << max(room // numbers, 1).bit_length() - 1, most)


def portions(draws: int, tile: int, chunk: int | None) -> list[range]:
    """The numbers of the first replicate of each tile, a task at a time."""
    starts = range(0, draws, tile)
    if chunk is None:
        tiles = min(-(-len(starts) // _local_workers()), _TILES_A_CHUNK)
    else:
        tiles = -(-whole_number(chunk, "chunk") // tile)
    return [starts[k : k + tiles] for k in range(0, len(starts), tiles)]


def results(shared: Any, tasks: Iterable[Task], executor: Any, threads: bool) -> Iterator[Any]:
    """Each task's result, in order. Without an executor, `threads` runs them on all devices."""
    if executor is None and not threads:
        yield from (_perform(None, shared, *task) for task in tasks)
        return
    with ExitStack() as stack:
        devices: Iterable[Any] = [None]
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(_local_workers()))
            devices, ahead = jax.local_devices(), 2 * _local_workers()
        elif hasattr(executor, "scatter"):
            # Dask sends this once to each worker. Unlike scattered data, it outlives a worker.
            shared, ahead = executor.submit(_same, shared, pure=False), _AHEAD_ON_A_CLUSTER
        elif hasattr(executor, "submit"):
            ahead = _AHEAD_ON_A_CLUSTER
        else:
            raise ValueError(f"executor must be a Dask client or an Executor, not {executor!r}.")
        futures = (
            executor.submit(_perform, device, shared, *task)
            for task, device in zip(tasks, cycle(devices))
        )
        running = deque(islice(futures, ahead))
        stack.callback(lambda: [future.cancel() for future in running])
        while running:
            result = running[0].result()
            running.popleft()
            running.extend(islice(futures, 1))
            yield result


def factorising(kernel: Callable[..., jax.Array], *arguments: Any) -> jax.Array:
    """Call a kernel that factorises a batch of matrices.

    Before jaxlib 0.12, such a kernel blocks one of the CPU's threads until the others have done the
    batch. As many at once as there are cores would wait for each other for ever.
    """
    if jax.__version_info__ >= (0, 12) or jax.default_backend() != "cpu":
        return kernel(*arguments)
    with _FACTORISING:
        return kernel(*arguments).block_until_ready()


def _local_workers() -> int:
    """A tile's small operations use one core, so a CPU takes a thread for each of its cores."""
    return max(jax.local_device_count(), CORES * (jax.default_backend() == "cpu"))


def _perform(device: Any, shared: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    with guarded(), jax.default_device(device):
        return function(shared, *arguments)


def _same(value: Any) -> Any:
    return value
