"""The table in a file of any format."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from jaxdoe.files.options import STANDARD_STREAM, Reading
from jaxdoe.files.sheet import Sheet
from jaxdoe.runtime.limits import require_memory

_OTHER_FORMATS = {
    **dict.fromkeys([".gz", ".bz2", ".xz", ".zip", ".npz"], "an archive"),
    **dict.fromkeys([".json", ".jsonl"], "JSON"),
    ".toml": "a space",
}
_WITH_SHEET = re.compile(r"(?is)(.*\.(?:xls[xmb]?|ods)):(.+)")
_ZIP, _OLD_EXCEL, _PARQUET, _NUMPY = b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"\x93NUMPY"
_TEXT_COPIES, _WORKBOOK_COPIES = 5, 30
"""Peak memory while reading, in multiples of the file's size."""


def read_sheet(path: Path, reading: Reading) -> Sheet:
    """The table in a file, or on standard input. Its first bytes say its format."""
    path, sheet = split_sheet(path)
    reading = replace(reading, sheet=sheet or reading.sheet)
    if kind := _OTHER_FORMATS.get(path.suffix.lower()):
        raise ValueError(
            f"{path} is named as {kind}, but this table must be CSV, TSV, Excel, Parquet or .npy."
        )
    if path == STANDARD_STREAM:
        source, data = "standard input", sys.stdin.buffer.read()
    else:
        _require_memory(str(path), _TEXT_COPIES * path.stat().st_size)
        source, data = str(path), path.read_bytes()

    # Each format's libraries load only when a file needs them.
    if data.startswith((_ZIP, _OLD_EXCEL)):
        from jaxdoe.files.workbook import read_workbook as read

        _require_memory(source, _WORKBOOK_COPIES * len(data))
    elif data.startswith(_PARQUET):
        from jaxdoe.files.columnar import read_parquet as read
    elif data.startswith(_NUMPY):
        from jaxdoe.files.columnar import read_array as read
    else:
        from jaxdoe.files.delimited import read_delimited as read
    table = read(data, source, reading)
    pa.default_memory_pool().release_unused()
    return table


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """`book.xlsx:old` as a file and a sheet. Excel allows no colon in a sheet's name."""
    named = _WITH_SHEET.fullmatch(str(path))
    return (Path(named[1]), named[2]) if named else (path, None)


def _require_memory(source: str, size: int) -> None:
    require_memory(f"Reading {source}", size, "Keep fewer rows or columns, or save it as Parquet.")
