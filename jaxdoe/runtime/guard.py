"""The settings that every verb runs under."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import jax
from threadpoolctl import ThreadpoolController

from jaxdoe.runtime.progress import Progress, silent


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


@contextmanager
def guarded(progress: Progress = silent) -> Iterator[Progress]:
    """Float64, and no threads in BLAS.

    A search's own matrices are small. BLAS threads spin for a while after each one, on the cores
    that the compiled kernels need, which can double the time.
    """
    with jax.enable_x64(True), _ONE_BLAS_THREAD:
        yield progress


@cache
def _libraries(with_scipy: bool) -> ThreadpoolController:
    """Finding them is slow, and SciPy brings one more when JAX first needs it."""
    return ThreadpoolController()
