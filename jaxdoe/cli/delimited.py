"""CSV and its relatives, as people save them."""

import codecs
import csv
import io
from collections.abc import Sequence
from itertools import compress

import charset_normalizer
import clevercsv
import numpy as np
import pyarrow as pa

from jaxdoe.cli.cells import Notation, matches
from jaxdoe.cli.header import first_full_row, require_names
from jaxdoe.cli.options import Reading
from jaxdoe.cli.records import split_records, unclosed_quote
from jaxdoe.cli.sheet import Sheet
from jaxdoe.cli.terminal import say

_HEAD_BYTES = 1 << 22
_HEAD_LINES = 200
_SNIFFED_CHARACTERS = 20_000
_SAMPLE_ROWS = 1000


def read_delimited(data: bytes, source: str, reading: Reading) -> Sheet:
    """The table in a file's bytes. Only empty rows and the lines above the header are left out."""
    data = _as_utf8(data, source, reading.encoding)
    if (null := data.find(b"\0")) >= 0:
        raise ValueError(
            f"{source}, line {len(data[: null + 1].splitlines())} has a NUL character, so it is "
            "not plain text. Save it as CSV in UTF-8."
        )
    head = data[:_HEAD_BYTES].splitlines(keepends=True)[: _HEAD_LINES + (reading.header or 0)]
    text = [line.decode(errors="ignore") for line in head]
    separator = _separator(text[max((reading.header or 0) - 1, 0) :], reading.separator)
    start, width = _start(text, source, separator, reading.header)
    body = pa.py_buffer(data).slice(sum(map(len, head[: start - 1])))
    cells, lines = split_records(body, source, separator, width, start)

    if reading.header == 0:
        header = [f"x{k + 1}" for k in range(width)]
    else:
        header = [column[0].as_py() for column in cells.columns]
        cells, lines = cells.slice(1), lines[1:]
    used = [
        bool(name.strip() or matches(column, ".").any())
        for name, column in zip(header, cells.columns, strict=True)
    ]
    cells = cells.select(np.flatnonzero(used).tolist())
    notation = _notation(cells, separator, reading.decimal)
    sheet = Sheet(source, tuple(compress(header, used)), cells, lines, notation, separator)
    if reading.separator is None:
        _require_one_separator(sheet, start)
    if reading.header is None:
        require_names(sheet, start)
        if "".join(text[: start - 1]).strip():
            say(f"{source}: the table starts on line {start}; the text above is left out.")
    return sheet


def write_delimited(rows: Sequence[Sequence[str]], separator: str) -> str:
    """Rows as text, quoted where a cell needs it."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _as_utf8(data: bytes, source: str, legacy: str) -> bytes:
    try:
        allowed = ["utf_8", "utf_16", codecs.lookup(legacy).name]
    except LookupError:
        raise ValueError(f"--encoding: there is no encoding {legacy!r}.") from None
    fits = charset_normalizer.from_bytes(data, cp_isolation=allowed, threshold=np.inf)
    # Tables of symbols read like noise to its scores, but bytes are not valid UTF-8 by chance.
    text = min(fits, key=lambda fit: fit.encoding != "utf_8", default=None)
    if text is None:
        raise ValueError(
            f"{source} is not text in UTF-8, UTF-16 or {legacy}. Save it as CSV in UTF-8, "
            "or name its encoding with --encoding."
        )
    return data if text.encoding == "utf_8" and not text.bom else str(text).encode()


def _separator(lines: Sequence[str], given: str | None) -> str:
    if given is None:
        sample = "".join(lines)[:_SNIFFED_CHARACTERS]
        dialect = clevercsv.Sniffer().sniff(sample, delimiters=",;\t|")
        return (dialect and dialect.delimiter) or ","
    separator = "\t" if given in ("tab", r"\t") else given
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise ValueError(f"--separator must be one character, such as ';', or tab, not {given!r}.")
    return separator


def _require_one_separator(sheet: Sheet, line: int) -> None:
    """With decimal commas and names such as "heat, °C", commas too make a regular table."""
    for name, column in zip(sheet.header, sheet.cells.columns, strict=True):
        for other in {";", "\t"} & set(name.strip()):
            if len(sheet) and matches(column, other).all():
                raise ValueError(
                    f"{sheet.source}, from line {line}: the separator could be {other!r} or "
                    f"{sheet.separator!r}. Name it with --separator."
                )


def _start(text: Sequence[str], source: str, separator: str, header: int | None) -> tuple[int, int]:
    """The table's first line, and the number of cells in it."""
    skipped = max((header or 0) - 1, 0)
    reader = csv.reader(text[skipped:], delimiter=separator)
    rows, starts = [], [skipped + 1]
    try:
        for row in reader:
            rows.append(row)
            starts.append(skipped + reader.line_num + 1)
    except csv.Error:
        raise unclosed_quote(source, starts[-1]) from None
    filled = [k for k, row in enumerate(rows) if "".join(row).strip()]
    if header and (header < 0 or 0 not in filled):
        raise ValueError(f"--header: {source} has no column names on line {header}.")
    if not filled:
        raise ValueError(f"{source} is empty.")
    first = first_full_row(rows) if header is None else filled[0]
    return starts[first], len(rows[first])


def _notation(cells: pa.Table, separator: str, decimal: str | None) -> Notation:
    if decimal:
        return Notation("," if decimal == "comma" else ".", declared=True)
    chunks = [chunk for column in cells.slice(0, _SAMPLE_ROWS).columns for chunk in column.chunks]
    return Notation.of(pa.chunked_array(chunks, pa.string()), separator)
