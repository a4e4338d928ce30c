"""Tables into files, in the format that each file's name says."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from jaxdoe.files.excerpt import Column
from jaxdoe.files.options import STANDARD_STREAM
from jaxdoe.files.plan import Plan
from jaxdoe.files.reading import split_sheet
from jaxdoe.runtime.drafts import drafted, taken

_NOT_WRITTEN = {".xls", ".xlsm", ".xlsb", ".ods", ".npy", ".npz", ".gz", ".zip", ".json", ".toml"}
_FORCE = "add --force"
_OPEN_STREAM = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")


def require_table_name(path: Path) -> None:
    """Refuse a name that promises a format which is not written."""
    if path.suffix.lower() in _NOT_WRITTEN or split_sheet(path)[1]:
        raise ValueError(
            f"Cannot write {path}: a table is written as .csv, .tsv, .xlsx or .parquet, in a file "
            "of its own. For JSON, use --json."
        )


def require_writable(path: Path, inputs: Iterable[Path], force: bool) -> None:
    """Refuse an output that cannot work, before the work and not after it."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.resolve().parent}.")
    for source in inputs:
        file = 0 if source == STANDARD_STREAM else split_sheet(source)[0]
        if path.is_file() and os.path.samefile(path, file):
            raise ValueError(f"{path} is an input, and is never overwritten. Give another name.")
    if path.exists() and not (force or _is_stream(path)):
        raise taken(path, _FORCE)


def holds_plan(path: Path) -> bool:
    """Whether a file's format has a place for a plan, apart from the table."""
    return path.suffix.lower() in (".xlsx", ".parquet")


def encode_table(
    columns: Sequence[Column], path: Path, separator: str, decimal: str, plan: Plan | None = None
) -> bytes:
    """A table for `path`. Text has `separator`, unless the file's name calls for another.

    In text, the `plan` is the name of a last, empty column.
    """
    suffix, header = path.suffix.lower(), [column.name for column in columns]
    if suffix == ".xlsx":
        from jaxdoe.files.workbook import write_workbook

        return write_workbook(header, [column.values() for column in columns], plan)
    if suffix == ".parquet":
        from jaxdoe.files.columnar import write_parquet

        return write_parquet(distinct_names(columns), [column.array() for column in columns], plan)
    from jaxdoe.files.delimited import write_delimited

    if suffix == ".tsv":
        separator = "\t"
    elif separator == "," or (suffix == ".csv" and separator == "\t"):
        separator = ";" if decimal == "," else ","
    texts = [column.text for column in columns]
    if plan is not None:
        header.append(str(plan))
        texts.append(pa.chunked_array([[""] * len(texts[0])], pa.string()))
    text = write_delimited(header, texts, separator)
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


def write_file(path: Path, data: bytes, force: bool) -> None:
    """The file is whole or as it was, wherever the program stops. Only `force` replaces one."""
    if _is_stream(path):
        with path.open("ab") as stream:
            stream.write(data)
        return
    with drafted(path, force, _FORCE) as draft:
        draft.write_bytes(data)


def _is_stream(path: Path) -> bool:
    """A pipe, a device, or a file that the shell has opened for this program."""
    return bool(_OPEN_STREAM.fullmatch(str(path))) or (path.exists() and not path.is_file())
