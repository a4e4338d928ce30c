"""Work that cannot fit in memory is refused before it starts."""

import math
import os
from contextlib import suppress
from pathlib import Path

SETTING = "JAXDOE_MEMORY_GB"
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_TABLE_COPIES, _BYTES_A_ROW = 3, 100


def memory_limit() -> float:
    """Bytes: the user's setting, or else the least of the machine's and its container's memory."""
    if setting := os.environ.get(SETTING):
        with suppress(ValueError):
            if float(setting) > 0:
                return float(setting) * 1e9
        raise ValueError(f"{SETTING} must be a positive number, not {setting!r}.")
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def require_memory(work: str, size: float, advice: str) -> None:
    """Refuse `work` if its estimated `size` in bytes is more than there is."""
    if size > (limit := memory_limit()):
        raise ValueError(
            f"{work} would take about {size * 1e-9:.3g} GB of memory, and there is "
            f"{limit * 1e-9:.3g} GB. {advice} {SETTING} sets another limit."
        )


def require_room_for(role: str, shape: tuple[int, ...], more_columns: int = 0) -> None:
    """Refuse a table whose `shape` is too large to search.

    A search holds a few float64 copies of the table, and a dozen scores and indices a row.
    """
    if shape:
        rows, columns = shape[0], math.prod(shape[1:]) + more_columns
        require_memory(
            f"A design on the {rows:,} rows × {columns:,} columns of {role}",
            rows * (8 * _TABLE_COPIES * columns + _BYTES_A_ROW),
            "Use a random sample of the rows, or fewer factors or levels.",
        )
