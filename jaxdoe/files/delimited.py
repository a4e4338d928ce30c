"""CSV and its relatives, as people save them."""

import codecs
import csv
from collections.abc import Sequence

import charset_normalizer
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdoe.files.cells import Notation, inert, matches, sample_of
from jaxdoe.files.header import HEAD_LINES, first_row, with_names
from jaxdoe.files.options import Reading
from jaxdoe.files.records import split_records, unclosed_quote
from jaxdoe.files.sheet import Sheet

_HEAD_BYTES = 1 << 22
_SNIFFED_CHARACTERS = 20_000


def read_delimited(data: bytes, source: str, reading: Reading) -> Sheet:
    """The table in a file's bytes. Only empty rows and the lines above the header are left out."""
    data = _as_utf8(data, source, reading.encoding)
    if (null := data.find(b"\0")) >= 0:
        raise ValueError(
            f"{source}, line {len(data[: null + 1].splitlines())} has a NUL character, so it is "
            "not plain text. Save it as CSV in UTF-8."
        )
    head = data[:_HEAD_BYTES].splitlines(keepends=True)[: HEAD_LINES + (reading.header or 0)]
    text = [line.decode(errors="ignore") for line in head]
    separator = _separator(text[max((reading.header or 0) - 1, 0) :], reading.separator)
    start, width = _start(text, source, separator, reading.header)
    cells, lines = split_records(data, sum(map(len, head[: start - 1])), source, separator, width)
    if not len(lines):
        raise ValueError(f"{source} is empty.")
    notation = Notation.of(sample_of(cells.columns), separator, reading.decimal)
    sheet = Sheet(source, (), cells, lines, notation, separator)
    if reading.separator is None:
        _require_one_separator(sheet)
    return with_names(sheet, reading.header, bool("".join(text[: start - 1]).strip()))


def write_delimited(
    header: Sequence[str], columns: Sequence[pa.ChunkedArray], separator: str
) -> str:
    """Columns as text, quoted where a cell needs it, with no cell that would run as a formula."""
    safe = []
    for name, column in zip(header, columns, strict=True):
        cells = inert(pa.chunked_array([[name], *column.chunks], pa.string()))
        # A spreadsheet may split at any usual separator, and then finds a formula after it.
        special = pc.match_substring_regex(cells, rf'["\r\n\x{ord(separator):02x}]|[,;\t]\D')
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        safe.append(pc.if_else(special, quoted, cells))
    return "\n".join(pc.binary_join_element_wise(*safe, separator).to_pylist()) + "\n"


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


def _require_one_separator(sheet: Sheet) -> None:
    """With decimal commas and names such as "heat, °C", commas too make a regular table."""
    for column in sheet.cells.columns:
        for other in {";", "\t"} & set(column[0].as_py().strip()):
            if len(sheet) > 1 and matches(column, other).all():
                raise ValueError(
                    f"{sheet.source}, from {sheet.place(0)}: the separator could be {other!r} or "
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
    first = first_row(rows, source, header)
    return starts[first], len(rows[first])
