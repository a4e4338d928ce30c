"""Tables in and out of files, in the format that each file's name says."""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from jaxdoe.cli.cells import inert, matches
from jaxdoe.cli.delimited import read_delimited, write_delimited
from jaxdoe.cli.options import STANDARD_STREAM, Reading
from jaxdoe.cli.sheet import Sheet
from jaxdoe.cli.terminal import on_interrupt

_OTHER_FORMATS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "a workbook"),
    **dict.fromkeys([".gz", ".zip"], "an archive"),
    ".parquet": "Parquet",
    ".npy": "a NumPy array",
    ".json": "JSON",
    ".toml": "a space",
}
_TOTAL = r"(?i)^((grand )?totals?|sum|mean|average):?$"


def read_sheet(path: Path, reading: Reading) -> Sheet:
    """The table in a file, or on standard input."""
    _require_text(path)
    if path == STANDARD_STREAM:
        sheet = read_delimited(sys.stdin.buffer.read(), "standard input", reading)
    else:
        sheet = read_delimited(path.read_bytes(), str(path), reading)
    _refuse_totals(sheet)
    pa.default_memory_pool().release_unused()
    return sheet


def require_usable(inputs: Sequence[Path], path: Path) -> None:
    """Refuse inputs and an output `path` that cannot work, before the work and not after it."""
    if inputs.count(STANDARD_STREAM) > 1:
        raise ValueError("Only one table can come from standard input (-).")
    if path == STANDARD_STREAM:
        return
    _require_text(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give -o the name of a file.")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.resolve().parent}.")
    for source in inputs:
        if path.is_file() and os.path.samefile(path, 0 if source == STANDARD_STREAM else source):
            raise ValueError(f"{path} is an input, and is never overwritten. Give -o another name.")


def write_rows(rows: Sequence[Sequence[str]], path: Path, separator: str) -> None:
    """Write a table, with `separator` unless the file's name calls for another."""
    suffix = path.suffix.lower()
    if suffix == ".tsv":
        separator = "\t"
    elif suffix == ".csv" and separator == "\t":
        separator = ","
    text = write_delimited([[inert(cell) for cell in row] for row in rows], separator)
    if path == STANDARD_STREAM:
        write_standard_output(text)
    else:
        # Without a byte-order mark, Excel reads UTF-8 as a legacy encoding.
        _replace(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def write_standard_output(text: str) -> None:
    """Write UTF-8, whatever the locale."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()


def _require_text(path: Path) -> None:
    if kind := _OTHER_FORMATS.get(path.suffix.lower()):
        raise ValueError(f"{path} is named as {kind}, but this table must be a CSV or TSV file.")


def _refuse_totals(sheet: Sheet) -> None:
    for column in sheet.cells.columns:
        if matches(column[-1:], _TOTAL).any() and matches(column, _TOTAL).sum() == 1:
            raise ValueError(
                f"{sheet.source}, line {sheet.lines[-1]} says {column[-1].as_py()!r}, so it "
                "looks like a summary of the rows above and not a run. Delete that line."
            )


@on_interrupt(signal.default_int_handler)
def _replace(path: Path, data: bytes) -> None:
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
