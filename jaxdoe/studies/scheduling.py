"""Running a study's tasks: on this machine's devices, or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice
from typing import Any, TypeVar

import jax

from jaxdoe.data.checks import whole_number
from jaxdoe.runtime.compiling import CORES, platform
from jaxdoe.runtime.guard import guarded

Result = TypeVar("Result")
Task = tuple[Any, ...]
"""A function of the study's shared data and then of the other entries."""

_AHEAD_ON_A_CLUSTER = 1024
_TILES_A_CHUNK = 32


def tile_size(numbers: int) -> int:
    """How many replicates one compiled step holds, if each takes so many numbers.

    It depends on the problem and the kind of device alone. A replicate is then always worked out
    by the same instructions, so chunks, devices and workers cannot change even its rounding.
    """
    room, most = (2**15, 128) if platform() == "cpu" else (2**25, 2**16)
    return min(1 << max(room // numbers, 1).bit_length() - 1, most)


def portions(draws: int, tile: int, chunk: int | None) -> list[range]:
    """The numbers of the first replicate of each tile, a task at a time."""
    starts = range(0, draws, tile)
    if chunk is None:
        tiles = min(-(-len(starts) // _local_workers()), _TILES_A_CHUNK)
    else:
        tiles = -(-whole_number(chunk, "chunk") // tile)
    return [starts[k : k + tiles] for k in range(0, len(starts), tiles)]


def results(shared: object, tasks: Iterable[Task], executor: Any, threads: bool) -> Iterator[Any]:
    """Each task's result, in order. Without an executor, `threads` runs them on all devices."""
    if executor is None and not threads:
        yield from (_perform(None, shared, *task) for task in tasks)
        return
    with ExitStack() as stack:
        # A default device holds for one thread, and means nothing in another process.
        devices = [jax.default_device.value if isinstance(executor, ThreadPoolExecutor) else None]
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(_local_workers()))
            devices, ahead = _local_devices(), 2 * _local_workers()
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


def _local_devices() -> list[Any]:
    """All of them, unless the caller has chosen a default device or a kind of device."""
    chosen = jax.default_device.value
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def _local_workers() -> int:
    """A tile's small operations use one core, so a CPU takes a thread for each of its cores."""
    return max(len(_local_devices()), CORES * (platform() == "cpu"))


def _perform(
    device: object, shared: object, function: Callable[..., Result], *arguments: object
) -> Result:
    with guarded(), jax.default_device(device or jax.default_device.value):
        return function(shared, *arguments)


def _same(value: Result) -> Result:
    return value
