"""The settings that every verb runs under."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from threading import Lock

import jax
from threadpoolctl import ThreadpoolController

from jaxdoe.runtime.forks import require_unforked
from jaxdoe.runtime.progress import Progress, reporting, silent


class _OneBlasThread:
    """The limit is the whole process's, so the first search sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._searches, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._searches:
                libraries = _libraries("scipy.linalg" in sys.modules)
                self._limit.enter_context(libraries.limit(limits=1, user_api="blas"))
            self._searches += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._searches -= 1
            if not self._searches:
                self._limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()

# Whatever the caller has set, these are the values that the kernels are written for.
_SETTINGS: tuple[tuple[Callable[..., AbstractContextManager[object]], object], ...] = (
    (jax.enable_x64, True),
    (jax.disable_jit, False),
    (jax.debug_nans, False),
    (jax.debug_infs, False),
    (jax.debug_key_reuse, False),
    (jax.numpy_rank_promotion, "allow"),
    (jax.numpy_dtype_promotion, "standard"),
    (jax.default_matmul_precision, None),
    (jax.default_prng_impl, "threefry2x32"),
    (jax.threefry_partitionable, True),
    (jax.transfer_guard_host_to_device, "allow"),
    (jax.transfer_guard_device_to_device, "allow"),
    (jax.transfer_guard_device_to_host, "allow"),
)


@contextmanager
def guarded(progress: Progress = silent) -> Iterator[Progress]:
    """Float64, JAX's defaults but for the device, and no threads in BLAS. Guards may nest.

    It yields the callback to report to, which keeps `progress` informed however long a step takes.

    A search's own matrices are small. BLAS threads spin for a while after each one, on the cores
    that the compiled kernels need, which can double the time.
    """
    require_unforked()
    with ExitStack() as stack:
        for setting, value in _SETTINGS:
            stack.enter_context(setting(value))
        if not jax.sharding.get_abstract_mesh().empty:
            stack.enter_context(jax.set_mesh(None))
        stack.enter_context(_ONE_BLAS_THREAD)
        yield stack.enter_context(reporting(progress))


@cache
def _libraries(with_scipy: bool) -> ThreadpoolController:
    """Finding them is slow, and SciPy brings one more when JAX first needs it."""
    return ThreadpoolController()
