"""Where a table starts and ends: below any title, at a row that is names and not data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdoe.files.cells import NUMBER_LIKE, folded, matches
from jaxdoe.files.earlier import added_columns
from jaxdoe.files.notes import note
from jaxdoe.files.options import Reading
from jaxdoe.files.plan import Plan
from jaxdoe.files.sheet import Sheet

ADVICE = "For the main table, --header gives the line of the column names, or 0 if there is none."
HEAD_LINES = 200
_NOTE_LINES, _AXIS_POINTS = 50, 5
_TOTAL = r"(?i)^((grand )?totals?|sum|mean|average):?$"


def first_row(rows: Sequence[Sequence[str]], source: str, header: int | None) -> int:
    """Where the table starts in a file's first `rows`, which begin at the `header` if given."""
    filled = [k for k, row in enumerate(rows) if "".join(row).strip()]
    if header and (header < 0 or 0 not in filled):
        raise ValueError(f"--header: {source} has no column names on line {header}.")
    if not filled:
        raise ValueError(f"{source} is empty.")
    return _first_full_row(rows) if header is None else filled[0]


def without_skipped(sheet: Sheet, reading: Reading) -> Sheet:
    """`sheet` without the lines that the user leaves out."""
    for span in reading.skipped(sheet.source):
        sheet = sheet.only(np.flatnonzero((sheet.lines < span.start) | (sheet.lines >= span.stop)))
    return sheet


def without_notes(sheet: Sheet) -> Sheet:
    """`sheet`, whose first row is still the header, without remarks under the table.

    Those have no number, unlike the last run, nor any text of the runs, and fill at most half the
    cells. They come after an empty line, or have several words.
    """
    columns, rows = sheet.cells.columns, list[list[str]]()
    for row in reversed(range(max(len(sheet) - _NOTE_LINES, 0), len(sheet))):
        cells = [column[row].as_py().strip() for column in columns]
        if matches(pa.array(cells), NUMBER_LIKE).any():
            break
        rows.insert(0, cells)
    else:
        return sheet
    if not rows or any(2 * sum(map(bool, cells)) > len(cells) for cells in rows):
        return sheet
    first = len(sheet) - len(rows)
    is_apart = sheet.lines[first] > sheet.lines[first - 1] + 1 or " " in "".join(rows[0])
    pairs = (pair for cells in rows for pair in zip(cells, columns, strict=True) if pair[0])
    if not is_apart or any(
        pc.index(column, cell).as_py() in range(first) for cell, column in pairs
    ):
        return sheet
    note(f"{sheet.source}: the notes from {sheet.place(first)} on are left out.")
    return replace(sheet, cells=sheet.cells[:first], lines=sheet.lines[:first])


def with_names(sheet: Sheet, header: int | None, is_titled: bool) -> Sheet:
    """`sheet` with its first row as the names, and without columns that are wholly empty."""
    start, cells, lines = sheet.place(0), sheet.cells, sheet.lines
    names = [""] * cells.num_columns
    if header != 0:
        names = [column[0].as_py() for column in cells.columns]
        cells, lines = cells.slice(1), lines[1:]
    plans = list(map(Plan.parse, names))
    used = [
        bool(
            (name.strip() and not plan)
            or matches(column[:1], ".").any()
            or matches(column, ".").any()
        )
        for name, plan, column in zip(names, plans, cells.columns, strict=True)
    ]
    sheet = replace(
        sheet,
        header=tuple(compress(names, used) if header != 0 else _numbered(sum(used))),
        cells=cells.select(np.flatnonzero(used).tolist()),
        lines=lines,
        stored=list(compress(sheet.stored, used)),
        plan=next(filter(None, plans), sheet.plan),
    )
    if header != 0:
        _refuse_second_axis(sheet)
    if header is None:
        _require_names(sheet, start)
        if is_titled:
            note(f"{sheet.source}: the table starts on {start}; the text above is left out.")
    _refuse_second_header(sheet)
    _refuse_totals(sheet)
    return sheet


def _numbered(count: int) -> list[str]:
    return [f"x{k + 1}" for k in range(count)]


def _first_full_row(rows: Sequence[Sequence[str]]) -> int:
    """The position of the first row that is more than half as full as most. Titles are not."""
    # An index column has no name, so a first cell counts as filled whenever a later one is.
    later = [sum(bool(cell.strip()) for cell in row[1:]) for row in rows]
    filled = [
        count + bool(count or "".join(row).strip()) for count, row in zip(later, rows, strict=True)
    ]
    usual = median_high(count for count in filled if count)
    return next(k for k, count in enumerate(filled) if 2 * count > usual)


def _require_names(sheet: Sheet, place: str) -> None:
    """Refuse a header that could be the first row of data."""
    named = sheet.notation.numbers(pa.chunked_array([sheet.header]))
    numeric = np.isfinite(named)
    sample = sheet.cells.slice(0, HEAD_LINES).columns
    below = [sheet.notation.numbers(column) for column in sample]
    below = [values[np.isfinite(values)] for values in below]
    if any(len(values) for values, number in zip(below, numeric, strict=True) if not number):
        looks_like_data = False  # A word above numbers is a name.
    elif numeric.any():
        looks_like_data = not _is_axis(named[numeric], [below[k] for k in np.flatnonzero(numeric)])
    else:
        pairs = zip(sheet.header, sample, strict=True)
        looks_like_data = any(cell in column.to_pylist() for cell, column in pairs if cell)
    if looks_like_data:
        raise ValueError(f"{sheet.source}, {place} could be data or column names. {ADVICE}")
    if numeric.any():
        note(f"{sheet.source}: the numbers on {place} are read as column names.")


def _is_axis(names: np.ndarray, columns: Sequence[np.ndarray]) -> bool:
    """Whether numbers are in order and far from the values below them, as wavelengths are."""
    far = [
        len(values) > 1 and abs(name - values.mean()) > 5 * np.ptp(values) > 0
        for name, values in zip(names, columns, strict=True)
    ]
    return _is_sorted(names) and bool(np.mean(far) > 0.5)


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _refuse_second_axis(sheet: Sheet) -> None:
    """Spectra may have wavenumbers for names, and then a row of wavelengths."""
    if len(sheet) < 3:
        return
    first = sheet.notation.numbers(
        pa.chunked_array([[column[0].as_py() for column in sheet.cells.columns]], pa.string())
    )
    named = np.isfinite(sheet.notation.numbers(pa.chunked_array([sheet.header], pa.string())))
    points = np.flatnonzero(np.isfinite(first) & (named | (named.sum() < 2)))
    if len(points) < (2 if named.sum() > 1 else _AXIS_POINTS) or not _is_sorted(first[points]):
        return
    below = (sheet.notation.numbers(sheet.cells[k][1:HEAD_LINES]) for k in points.tolist())
    if _is_axis(first[points], [values[np.isfinite(values)] for values in below]):
        raise ValueError(
            f"{sheet.source}, {sheet.place(0)} looks like a second header, such as wavelengths: "
            f"its numbers are in order, and far from those below. Add {sheet.skipping(0)}, or if "
            "it is a run, move it further down."
        )


def _refuse_second_header(sheet: Sheet) -> None:
    if not any(char.isalpha() for char in "".join(sheet.header)):
        return
    rows = pc.indices_nonzero(pc.equal(sheet.cells.column(0), sheet.header[0])).to_numpy()
    for name, column in zip(sheet.header, sheet.cells.columns, strict=True):
        if len(rows):
            rows = rows[[folded(cell) == folded(name) for cell in column.take(rows).to_pylist()]]
    if len(rows):
        raise ValueError(
            f"{sheet.source}, {sheet.place(rows[0])} repeats the column names, so a second table "
            f"starts there. To join them, add {sheet.skipping(rows[0])}, and skip any title too."
        )


def _refuse_totals(sheet: Sheet) -> None:
    if "row" in added_columns(sheet) and matches(sheet.cells.column(0)[-1:], r"^\d+$").any():
        return  # A chosen run, whose level may well be "mean".
    for column in sheet.cells.columns:
        if matches(column[-1:], _TOTAL).any() and matches(column, _TOTAL).sum() == 1:
            raise ValueError(
                f"{sheet.source}, {sheet.place(-1)} says {column[-1].as_py()!r}, so it looks like "
                f"a summary of the rows above and not a run. Add {sheet.skipping(-1)}."
            )
