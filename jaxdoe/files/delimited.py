"""CSV and its relatives, as people save them."""

import codecs
import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import InvalidRow

from jaxdoe.files.cells import NUMBER, Notation, inert, matches, sample_of
from jaxdoe.files.header import (
    ADVICE,
    HEAD_LINES,
    first_row,
    with_names,
    without_notes,
    without_skipped,
)
from jaxdoe.files.notes import note
from jaxdoe.files.options import Reading
from jaxdoe.files.records import split_records
from jaxdoe.files.sheet import Sheet, skip_option

_HEAD_BYTES = 1 << 22
_SNIFFED_CHARACTERS = 20_000


def read_delimited(data: bytes, source: str, reading: Reading) -> Sheet:
    """The table in a file's bytes. Empty rows, a title and notes are left out."""
    data = _as_utf8(data, source, reading.encoding)
    if (null := data.find(b"\0")) >= 0:
        raise ValueError(
            f"{source}, line {len(data[: null + 1].splitlines())} has a NUL character, so it is "
            "not plain text. Save it as CSV in UTF-8."
        )
    head = data[:_HEAD_BYTES].splitlines(keepends=True)[: HEAD_LINES + (reading.header or 0)]
    skipped = reading.skipped(source)
    text = [
        "\n" if any(k in span for span in skipped) else line.decode(errors="ignore")
        for k, line in enumerate(head, 1)
    ]
    separator = _separator(text[max((reading.header or 0) - 1, 0) :], reading.separator)
    start, width = _start(text, source, separator, reading.header)
    cells, lines, ragged = split_records(
        data, sum(map(len, head[: start - 1])), source, separator, width
    )
    notation = Notation.of(sample_of(cells.columns), separator, reading.decimal)
    sheet = without_skipped(Sheet(source, (), cells, lines, notation, separator), reading)
    sheet = without_notes(sheet)
    _refuse_ragged(sheet, {k: row for k, row in ragged.items() if all(k not in s for s in skipped)})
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
    """Bytes are not valid UTF-8 by chance, and UTF-16 starts with its mark."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        for encoding in ["utf-16"] if is_wide else ["utf-8-sig", codecs.lookup(legacy).name]:
            with suppress(UnicodeError):
                return data if data.isascii() else data.decode(encoding).encode()
    except LookupError:
        raise ValueError(f"--encoding: there is no encoding {legacy!r}.") from None
    raise ValueError(
        f"{source} is not text in UTF-8, UTF-16 or {legacy}. Save it as CSV in UTF-8, "
        "or name its encoding with --encoding."
    )


def _separator(lines: Sequence[str], given: str | None) -> str:
    if given is None:
        sample = "".join(lines)[:_SNIFFED_CHARACTERS]
        dialect = clevercsv.Sniffer().sniff(sample, delimiters=",;\t|")
        return (dialect and dialect.delimiter) or ","
    separator = "\t" if given in ("tab", r"\t") else given
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise ValueError(f"--separator must be one character, such as ';', or tab, not {given!r}.")
    return separator


def _refuse_ragged(sheet: Sheet, ragged: Mapping[int, InvalidRow]) -> None:
    """A line with another number of cells is a mistake, unless it is words below the numbers."""
    if not len(sheet):
        raise ValueError(f"{sheet.source} is empty.")
    for line, row in ragged.items():
        has_number = matches(pa.array(row.text.split(sheet.separator)), NUMBER).any()
        last = (matches(column[-1:], NUMBER).any() for column in sheet.cells.columns)
        is_apart = line > sheet.lines[-1] + (" " not in row.text)
        if is_apart and not has_number and any(last):
            note(f"{sheet.source}: the note on line {line} is left out.")
            continue
        raise ValueError(
            f"{sheet.source}, line {line} has {row.actual_columns} cells, but {sheet.place(0)} has "
            f"{row.expected_columns}: {row.text[:60]!r}. Look for a lost or extra "
            f"{sheet.separator!r} or quote, or give another --separator. If it is no run, add "
            f"{skip_option(sheet.source, line, line > sheet.lines[-1])}. {ADVICE}"
        )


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
    limit = csv.field_size_limit(max(csv.field_size_limit(), _HEAD_BYTES))
    try:
        for row in reader:
            rows.append(row)
            starts.append(skipped + reader.line_num + 1)
    finally:
        csv.field_size_limit(limit)
    first = first_row(rows, source, header)
    return starts[first], len(rows[first])
