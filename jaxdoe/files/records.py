"""Delimited text cut into rows of cells, each row with the line that it starts on."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from jaxdoe.files.notes import note

_BLOCK_BYTES, _LONGEST_ROW = 1 << 20, 1 << 24
_LINE_END = re.compile(rb"[\r\n]")


def split_records(
    data: bytes, offset: int, source: str, separator: str, width: int
) -> tuple[pa.Table, np.ndarray, dict[int, csv.InvalidRow]]:
    """The rows that are not empty in the UTF-8 `data` from `offset` on.

    Returns those of `width` cells, their lines, and the others by line.
    """
    start = len(data[:offset].splitlines()) + 1
    # Blocks are cut twice as fast where no cell can span lines: no quotes, or all on line one.
    last_quote = data.rfind(b'"', offset)
    is_quoted = last_quote >= 0 and bool(_LINE_END.search(data, offset, last_quote))
    cells, ragged = _split(pa.py_buffer(data).slice(offset), source, separator, width, is_quoted)
    heights = np.ones(len(cells) + len(ragged), dtype=np.int32)
    regular = np.ones(len(heights), dtype=bool)
    regular[list(ragged)] = False
    for column in filter(_has_line_ends, cells.columns):
        heights[regular] += pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
    for position, row in ragged.items():
        heights[position] += len(re.findall(r"\r\n?|\n", row.text))
    lines = start + np.cumsum(heights) - heights

    # A stray quote swallows the rows after it into one cell.
    if len(tall := lines[heights > 1]):
        if data.count(b'"', offset) % 2:
            raise ValueError(f'{source}, line {tall[-1]} opens a quote (") and never closes it.')
        note(f"{source}: a quoted cell on line {tall[0]} runs over several lines.")

    empty = np.ones(len(cells), dtype=bool)
    for column in cells.columns:
        if empty.any():
            empty &= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() == 0
    others = {lines[k]: row for k, row in ragged.items() if row.text.replace(separator, "").strip()}
    return cells.filter(~empty) if empty.any() else cells, lines[regular][~empty], others


def _split(
    text: pa.Buffer, source: str, separator: str, width: int, is_quoted: bool
) -> tuple[pa.Table, dict[int, csv.InvalidRow]]:
    """The rows of `width` cells, and the others by their position among all."""
    names = [str(k) for k in range(width)]
    read = csv.ReadOptions(block_size=_BLOCK_BYTES, column_names=names)
    parse = csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
    parse.newlines_in_values = is_quoted
    convert = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
    ragged: dict[int, csv.InvalidRow] = {}

    def set_aside(row: csv.InvalidRow) -> str:
        ragged[row.number - 1] = row
        return "skip"

    with suppress(pa.ArrowInvalid):
        return csv.read_csv(pa.BufferReader(text), read, parse, convert), ragged
    # Only a single thread knows the number of a row.
    read.use_threads, parse.invalid_row_handler = False, set_aside
    read.block_size, parse.newlines_in_values = _LONGEST_ROW, True
    try:
        return csv.read_csv(pa.BufferReader(text), read, parse, convert), ragged
    except pa.ArrowInvalid:
        raise ValueError(f"{source} has a row that never ends. Is a quote unclosed?") from None


def _has_line_ends(column: pa.ChunkedArray) -> bool:
    """A search of the raw text, which is many times faster than one cell by cell."""
    texts = (bytes(chunk.buffers()[-1]) for chunk in column.chunks)
    return any(b"\n" in text or b"\r" in text for text in texts)
