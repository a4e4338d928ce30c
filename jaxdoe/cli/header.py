"""Where a table starts: below any title, at a row that is names and not data."""

from collections.abc import Sequence
from statistics import median_high

import numpy as np
import pyarrow as pa

from jaxdoe.cli.sheet import Sheet
from jaxdoe.cli.terminal import say

ADVICE = "For the candidates, --header gives the line of the column names, or 0 if there is none."
_SAMPLE_ROWS = 200


def first_full_row(rows: Sequence[Sequence[str]]) -> int:
    """The position of the first row that is more than half as full as most. Titles are not."""
    # An index column has no name, so a first cell counts as filled whenever a later one is.
    later = [sum(bool(cell.strip()) for cell in row[1:]) for row in rows]
    filled = [
        count + bool(count or "".join(row).strip()) for count, row in zip(later, rows, strict=True)
    ]
    usual = median_high(count for count in filled if count)
    return next(k for k, count in enumerate(filled) if 2 * count > usual)


def require_names(sheet: Sheet, line: int) -> None:
    """Refuse a header that could be the first row of data."""
    named = sheet.notation.numbers(pa.chunked_array([sheet.header]))
    numeric = np.isfinite(named)
    sample = sheet.cells.slice(0, _SAMPLE_ROWS).columns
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
        raise ValueError(f"{sheet.source}, line {line} could be data or column names. {ADVICE}")
    if numeric.any():
        say(f"{sheet.source}: the numbers on line {line} are read as column names.")


def _is_axis(names: np.ndarray, columns: Sequence[np.ndarray]) -> bool:
    """Whether numbers are in order and far from the values below them, as wavelengths are."""
    steps = np.diff(names)
    far = [
        len(values) > 1 and abs(name - values.mean()) > 5 * np.ptp(values) > 0
        for name, values in zip(names, columns, strict=True)
    ]
    return bool(((steps > 0).all() or (steps < 0).all()) and np.mean(far) > 0.5)
