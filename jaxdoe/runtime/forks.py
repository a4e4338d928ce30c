"""JAX's threads do not survive a fork, so a forked child would wait for them for ever."""

import os
import sys

_has_started = _is_stranded = False


def require_unforked() -> None:
    """Refuse to work in a process that was forked after JAX had started."""
    if _is_stranded:
        raise ValueError(
            "This process was forked from one that had used JAX, which cannot run after a fork. "
            'Start workers with "spawn": '
            'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")).'
        )


def _before() -> None:
    global _has_started
    # No public function tells this without starting JAX.
    bridge = sys.modules.get("jax._src.xla_bridge")
    _has_started = getattr(bridge, "backends_are_initialized", lambda: bridge is not None)()


def _in_child() -> None:
    global _is_stranded
    _is_stranded = _has_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_in_child)
