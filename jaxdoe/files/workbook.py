"""Excel and OpenDocument workbooks."""

import datetime
import io
import math
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from jaxdoe.data.checks import listing, suggestion
from jaxdoe.files.cells import UNCOMPUTED, Notation, folded, written
from jaxdoe.files.header import HEAD_LINES, first_row, with_names, without_notes, without_skipped
from jaxdoe.files.notes import note
from jaxdoe.files.options import Reading
from jaxdoe.files.plan import PROGRAM, Plan
from jaxdoe.files.sheet import Sheet

_MOST_DIGITS = 15
_RUNS = "runs"
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}

Rows = list[list[Any]]


def read_workbook(data: bytes, source: str, reading: Reading) -> Sheet:
    """The table on one sheet. Empty rows, a title and notes are left out."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = _named(book, source, reading.sheet) if reading.sheet else _only(book, source)
        rows, plan = _rows(book, name), _plan(book, name)
    except CalamineError as error:
        raise ValueError(
            f"{source} is no workbook that can be read ({error}). Unpack it if it is an archive; "
            "otherwise save the table in a new .xlsx file with no password."
        ) from None
    for row, column in _uncomputed_cells(data, name):
        if row >= len(rows) or column >= len(rows[0]):
            width = max(column + 1, *map(len, rows[:1] or [[]]))
            rows += [[]] * (row + 1 - len(rows))
            rows = [cells + [""] * (width - len(cells)) for cells in rows]
        rows[row][column] = UNCOMPUTED
    if len(book.sheet_names) > 1 + bool(plan):
        source = f"{source}:{name}"
    typed = [cell for row in rows[:HEAD_LINES] for cell in row if isinstance(cell, str)]
    notation = Notation.of(pa.chunked_array([typed], pa.string()), ",", reading.decimal)
    skipped = max((reading.header or 0) - 1, 0)
    head = [[_text(cell, notation) for cell in row] for row in rows[skipped:][:HEAD_LINES]]
    for span in reading.skipped(source):
        head = [[] if k in span else row for k, row in enumerate(head, skipped + 1)]
    start = skipped + first_row(head, source, reading.header)

    kept = [k for k in range(start, len(rows)) if any(str(cell).strip() for cell in rows[k])]
    stored = list(zip(*rows, strict=True))
    cells = [pa.array([_text(column[k], notation) for k in kept], pa.string()) for column in stored]
    table = pa.table(cells, names=list(map(str, range(len(cells)))))
    sheet = Sheet(source, (), table, np.array(kept) + 1, notation, unit="row", stored=stored)
    sheet = replace(without_notes(without_skipped(sheet, reading)), plan=plan)
    is_titled = any("".join(row).strip() for row in head[: start - skipped])
    return with_names(sheet, reading.header, is_titled)


def write_workbook(
    header: Sequence[str], columns: Sequence[Sequence[Any]], plan: Plan | None
) -> bytes:
    """An .xlsx file in which no cell is a formula or a link. The `plan` is on a hidden sheet."""
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet(_RUNS)
        # With this prefix, text stays text even after someone has edited its cell.
        styles = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
        styles[str] = book.add_format({"quote_prefix": True})
        for k, (name, column) in enumerate(zip(header, columns, strict=True)):
            for row, cell in enumerate([name, *column]):
                if _write_cell(sheet, row, k, cell, styles):
                    raise ValueError(
                        f"Row {row + 1:,} of column {name[:60]!r} is more than a workbook holds. "
                        "Write CSV or Parquet."
                    )
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(header) - 1, 12)
        if plan is not None:
            hidden = book.add_worksheet(PROGRAM)
            hidden.hide()
            for row, word in enumerate(plan.words()):
                _write_cell(hidden, row, 0, word, styles)
    return file.getvalue()


class _Exact(float):
    """xlsxwriter formats 16 digits, and a run must read back equal to its candidate: 17."""

    def __format__(self, _: str) -> str:
        return written(float(self))


def _write_cell(sheet: Any, row: int, column: int, cell: Any, styles: dict[type, Any]) -> int:
    if cell is None or cell == "" or cell != cell:
        return 0
    if isinstance(cell, bool):
        return sheet.write_boolean(row, column, cell)
    is_short = isinstance(cell, int | Decimal) and len(str(cell).lstrip("-")) <= _MOST_DIGITS
    if is_short or (isinstance(cell, float) and math.isfinite(cell)):
        return sheet.write_number(row, column, _Exact(cell))
    for kind in _TIME_FORMATS:
        if isinstance(cell, kind) and getattr(cell, "year", 1901) > 1900:
            return sheet.write_datetime(row, column, cell, styles[kind])
    text = str(cell)
    if text.startswith("<r>"):
        # xlsxwriter would take it for its own markup, unless it comes in pieces.
        return sheet.write_rich_string(row, column, "<", "r", text[2:], styles[str])
    return sheet.write_string(row, column, text, styles[str])


def _rows(book: CalamineWorkbook, name: str, count: int | None = None) -> Rows:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows: Rows = sheet.to_python(count is not None, count, preserve_errors=True)
    return [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]


def _uncomputed_cells(data: bytes, sheet: str) -> Iterator[tuple[int, int]]:
    """The row and column, from 0, of each formula in an .xlsx sheet that was never computed.

    Its value is missing, or is 0 in a workbook that asks to be calculated when it is opened.
    """
    if not zipfile.is_zipfile(file := io.BytesIO(data)):
        return
    with zipfile.ZipFile(file) as archive:
        if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
            return
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(one for one in book.iterfind(".//{*}sheet") if one.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        text = archive.read("xl/" + target.lstrip("/").removeprefix("xl/"))
    if b"f>" not in text:
        return
    is_fresh = any(one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr"))
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(text)):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                column = _column(cell.get("r", "")) if "r" in cell.attrib else column + 1
                value = cell.findtext("{*}v", "")
                is_missing = not value and cell.get("t") not in ("str", "inlineStr")
                if cell.find("{*}f") is not None and (is_missing or (is_fresh and value == "0")):
                    yield row, column
            element.clear()


def _column(reference: str) -> int:
    letters = reversed(reference.rstrip("0123456789").upper())
    return sum((ord(letter) - ord("A") + 1) * 26**k for k, letter in enumerate(letters)) - 1


def _plan(book: CalamineWorkbook, name: str) -> Plan | None:
    """The design of the sheet `name`, if that is the run sheet. It may have been renamed."""
    names = book.sheet_names
    if PROGRAM not in names or name != (_RUNS if _RUNS in names else names[0]):
        return None
    return Plan.from_words([str(row[0]) for row in _rows(book, PROGRAM)])


def _named(book: CalamineWorkbook, source: str, wanted: str) -> str:
    names = {str(k + 1): name for k, name in enumerate(book.sheet_names)}
    names |= {folded(name): name for name in book.sheet_names}
    if folded(wanted) not in names:
        raise ValueError(
            f"{source} has no sheet {wanted!r}. {suggestion(wanted, book.sheet_names)}"
        )
    return names[folded(wanted)]


def _only(book: CalamineWorkbook, source: str) -> str:
    """The one sheet that holds a table. Hidden sheets, empty ones and notes do not count."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(names) > 1:
        heads = {name: _rows(book, name, HEAD_LINES) for name in names}
        filled = [name for name in names if heads[name]]
        names = [name for name in filled if _is_table(heads[name])] or filled
        if len(names) == 1 < len(filled):
            note(f"{source}: the table is on sheet {names[0]!r}; the others are left out.")
    if not names:
        raise ValueError(f"{source} is empty.")
    if len(names) > 1:
        raise ValueError(
            f"{source} has tables on the sheets {listing(names)}. Name one with --sheet, or as "
            f"{source}:{names[0]}."
        )
    return names[0]


def _is_table(rows: Rows) -> bool:
    numbers = sum(isinstance(cell, int | float) for row in rows for cell in row)
    return numbers > 1 or sum(len(row) - row.count("") > 1 for row in rows) > 2


def _text(cell: Any, notation: Notation) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return written(cell, notation.decimal)
