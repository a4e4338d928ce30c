"""Tables into files, in the format that each file's name says."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxdoe.files.excerpt import Column
from jaxdoe.files.options import STANDARD_STREAM
from jaxdoe.files.reading import split_sheet

_NOT_WRITTEN = {".xls", ".xlsm", ".xlsb", ".ods", ".npy", ".npz", ".gz", ".zip", ".json", ".toml"}


def require_table_name(path: Path) -> None:
    """Refuse a name that promises a format which is not written."""
    if path.suffix.lower() in _NOT_WRITTEN or split_sheet(path)[1]:
        raise ValueError(
            f"Cannot write {path}: a table is written as .csv, .tsv, .xlsx or .parquet, in a file "
            "of its own. For JSON, use --json."
        )


def require_writable(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that cannot work, before the work and not after it."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.resolve().parent}.")
    for source in inputs:
        file = 0 if source == STANDARD_STREAM else split_sheet(source)[0]
        if path.is_file() and os.path.samefile(path, file):
            raise ValueError(f"{path} is an input, and is never overwritten. Give another name.")


def encode_table(columns: Sequence[Column], path: Path, separator: str, decimal: str) -> bytes:
    """A table for `path`. Text has `separator`, unless the file's name calls for another."""
    suffix, header = path.suffix.lower(), [column.name for column in columns]
    if suffix == ".xlsx":
        from jaxdoe.files.workbook import write_workbook

        return write_workbook(header, [column.values() for column in columns])
    if suffix == ".parquet":
        from jaxdoe.files.columnar import write_parquet

        return write_parquet(distinct_names(columns), [column.array() for column in columns])
    from jaxdoe.files.delimited import write_delimited

    if suffix == ".tsv":
        separator = "\t"
    elif separator == "," or (suffix == ".csv" and separator == "\t"):
        separator = ";" if decimal == "," else ","
    text = write_delimited(header, [column.text for column in columns], separator)
    # Without a byte-order mark, Excel reads UTF-8 as a legacy encoding.
    return text.encode("utf-8" if text.isascii() or path == STANDARD_STREAM else "utf-8-sig")


def distinct_names(columns: Sequence[Column]) -> list[str]:
    """The names, for formats that cannot have one twice. A repeat gains an underscore."""
    names: list[str] = []
    for column in columns:
        name = column.name
        while name in names:
            name += "_"
        names.append(name)
    return names


def replace_file(path: Path, data: bytes) -> None:
    """The file is whole or as it was, wherever the program stops."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # A pipe or a device must stay one.
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666, exist_ok=False)
        draft.write_bytes(data)
        draft.replace(target)
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
