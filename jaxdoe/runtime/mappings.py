"""Keeping compiled programs within the number of memory mappings that Linux allows a process.

Each program takes tens to hundreds of them, and the compiler crashes the process when none is left.
"""

import gc
from pathlib import Path

import jax

_IN_USE = Path("/proc/self/maps")
_LIMIT = Path("/proc/sys/vm/max_map_count")
# The mappings that the last clearing left, which belong to something else.
_others = 0


def make_room(share: float = 0.75) -> None:
    """Forget all compiled programs if they fill this share of their room. They compile again."""
    global _others
    if _LIMIT.exists() and in_use() - _others > share * (int(_LIMIT.read_text()) - _others):
        jax.clear_caches()
        gc.collect()
        _others = in_use()


def in_use() -> int:
    """The number of this process's memory mappings."""
    return _IN_USE.read_bytes().count(b"\n")
