"""Work that cannot fit in memory is refused before it starts."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SETTING = "JAXDOE_MEMORY_GB"
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_TABLE_COPIES, _BYTES_A_ROW = 3, 100


def memory_limit() -> float:
    """Bytes: the user's setting, or else the least of the machine's memory and the job's."""
    if setting := os.environ.get(SETTING):
        with suppress(ValueError):
            if float(setting) > 0:
                return float(setting) * 1e9
        raise ValueError(f"{SETTING} must be a positive number, not {setting!r}.")
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limits)


def _limit_files() -> Iterator[Path]:
    """Those of this process's control group and all above it, in cgroups v2 and v1."""
    with suppress(OSError, ValueError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                group = Path(own.lstrip("/"))
                yield from (_GROUPS / controllers / part / name for part in (group, *group.parents))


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
