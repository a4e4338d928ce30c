"""Writing a file so that it is whole or as it was, wherever the program stops."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafted(path: Path, force: bool, remedy: str) -> Iterator[Path]:
    """A draft, which takes the place of `path` once it is complete.

    Only `force` replaces a file. The `remedy` is how the user asks for that.
    """
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is a folder or a device. Give the name of a file.")
    draft = target.with_name(f".jaxdoe-{os.urandom(6).hex()}")
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666, exist_ok=False)
        yield draft
        if not force:
            target.touch(exist_ok=False)  # Claims the name, which may have been taken meanwhile.
        draft.replace(target)
    except FileExistsError:
        raise taken(path, remedy) from None
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def taken(path: Path, remedy: str) -> ValueError:
    return ValueError(f"{path} exists. Give another name, or {remedy} to replace it.")
