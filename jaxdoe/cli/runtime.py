"""Settings that suit a command, and that a library must not make for its caller."""

import atexit
import gc
import os
import stat
from pathlib import Path

_OBJECTS_A_COLLECTION = 500_000


def configure_jax() -> None:
    """Set defaults in the environment, which JAX reads when it is first imported."""
    _collect_seldom()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := _private_folder()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "0")


def _collect_seldom() -> None:
    """Imports and tracing make many objects and little garbage, and none matters at the exit."""
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)


def _private_folder() -> Path | None:
    """Whoever can write to the compilation cache can run code, so it is the user's or nothing."""
    if not hasattr(os, "getuid"):
        return None
    try:
        base = Path(os.environ.get("XDG_CACHE_HOME", ""))
        folder = (base if base.is_absolute() else Path.home() / ".cache") / "jaxdoe"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = folder.lstat()
    except (OSError, RuntimeError):
        return None
    is_private = stat.S_ISDIR(found.st_mode) and found.st_mode & 0o777 == 0o700
    return folder if is_private and found.st_uid == os.getuid() else None
