"""SciPy's mixed-integer solver, without the debugging line that it prints."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import milp

Constraint = tuple[np.ndarray, ArrayLike, ArrayLike]
"""A matrix, with the lower and the upper bounds of its rows."""

if sys.platform == "win32":
    _muted = nullcontext
else:
    _LIBC = ctypes.CDLL(None)
    _LIBC.fopen.restype = ctypes.c_void_p
    _STDOUT = ctypes.c_void_p.in_dll(_LIBC, "__stdoutp" if sys.platform == "darwin" else "stdout")
    _USUAL, _NOWHERE = _STDOUT.value, _LIBC.fopen(os.devnull.encode(), b"w")
    _solving: list[None] = []

    @contextmanager
    def _muted() -> Iterator[None]:
        """HiGHS calls printf whatever its options say, so C's `stdout` stream is swapped.

        Python writes to the file descriptor itself, so other threads are still heard.
        """
        _solving.append(None)
        try:
            _STDOUT.value = _NOWHERE
            yield
        finally:
            _solving.pop()
            if not _solving:
                _STDOUT.value = _USUAL


def minimise(
    cost: np.ndarray,
    constraints: list[Constraint],
    bounds: tuple[ArrayLike, ArrayLike],
    is_integer: np.ndarray | None = None,
) -> np.ndarray | None:
    """The variables of least cost, or None if the constraints allow none."""
    with _muted():
        return milp(
            cost,
            integrality=is_integer,
            bounds=bounds,
            constraints=constraints,
            options={"mip_rel_gap": 0},
        ).x
