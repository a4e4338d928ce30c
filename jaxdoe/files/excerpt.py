"""Columns on their way into a file: some of a sheet's rows unchanged, and results beside them."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdoe.files.cells import Notation, matches
from jaxdoe.files.sheet import Sheet

_LONGEST_WHOLE = 1e15


class Column(NamedTuple):
    """The cells as `text`, and with their types: as an array, or as a list if those differ."""

    name: str
    text: pa.ChunkedArray
    typed: pa.ChunkedArray | list[Any]

    @classmethod
    def of(cls, name: str, values: Any, notation: Notation) -> "Column":
        """A column that the program made. NaN is a blank."""
        typed = pa.chunked_array([pa.array(np.asarray(values), from_pandas=True)])
        return cls(name, notation.text(typed), typed)

    def values(self) -> list[Any]:
        """Each cell as a Python value, or None where it is blank."""
        if isinstance(self.typed, list):
            return self.typed
        if self.typed.type in (pa.float16(), pa.float32()):
            # Widened bit for bit, 0.1 would become 0.10000000149.
            return self.typed.cast(pa.string()).cast(pa.float64()).to_pylist()
        return self.typed.to_pylist()

    def array(self) -> pa.Array | pa.ChunkedArray:
        """The cells with one type: text, if they have several."""
        if not isinstance(self.typed, list):
            return self.typed
        kinds = {type(cell) for cell in self.typed if cell is not None}
        return pa.array(self.typed) if len(kinds) == 1 else self.text


def excerpt(sheet: Sheet, rows: np.ndarray, quantities: Collection[str] = ()) -> list[Column]:
    """Every column at these rows. Those named in `quantities` are known to hold numbers."""
    columns = []
    for k, cells in enumerate(sheet.cells.take(rows).columns):
        typed = cells
        if sheet.stored:
            stored = (sheet.stored[k][line - 1] for line in sheet.lines[rows])
            typed = [None if cell == "" else cell for cell in stored]
        elif sheet.unit == "line":
            typed = _typed(cells, sheet.notation, sheet.names[k] in quantities)
        columns.append(Column(sheet.header[k], sheet.notation.text(cells), typed))
    return columns


def as_sheet(columns: Sequence[Column], notation: Notation) -> Sheet:
    """The columns as they would be read back."""
    cells = pa.table([one.text for one in columns], names=list(map(str, range(len(columns)))))
    return Sheet("", tuple(one.name for one in columns), cells, np.arange(len(cells)), notation)


def _typed(cells: pa.ChunkedArray, notation: Notation, is_quantity: bool) -> pa.ChunkedArray:
    """Text becomes numbers only where that loses nothing: not 007, nor the version 1.10."""
    values, text = notation.numbers(cells), pc.utf8_trim_whitespace(cells)
    blank, is_short = pc.equal(text, "").to_numpy(), np.abs(values) < _LONGEST_WHOLE
    numbers = pa.chunked_array([pa.array(values, mask=blank)])
    if is_quantity:
        fits = np.isfinite(values) & ~matches(text, r"^0\d")
    else:
        shortest = pc.replace_substring_regex(text, "[.,]0$", "")
        fits = is_short & pc.equal(shortest, notation.text(numbers)).to_numpy()
    if not (fits | blank).all():
        return cells
    is_whole = not blank.all() and (blank | (is_short & matches(text, r"^-?\d+$"))).all()
    return numbers.cast(pa.int64()) if is_whole else numbers
