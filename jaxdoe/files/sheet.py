"""A file's table, with every cell as it was written and the line that it came from."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdoe.data.checks import suggestion
from jaxdoe.files.cells import UNCOMPUTED, Notation, folded, label
from jaxdoe.files.plan import Plan


@dataclass(frozen=True)
class Sheet:
    """`source` names the file in messages, and `lines` has each row's 1-based `unit` in it.

    `cells` are text, or have the types that the file gave its columns. A workbook has a type for
    each cell instead, and `stored` keeps those cells, by column and then by line. `index` names
    the columns that were a data frame's index, and `plan` is what a run sheet says of its design.
    """

    source: str
    header: tuple[str, ...]
    cells: pa.Table
    lines: np.ndarray
    notation: Notation
    separator: str = ","
    unit: str = "line"
    stored: Sequence[Sequence[Any]] = ()
    index: Sequence[str] = ()
    plan: Plan | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return folded(name) in map(folded, self.names)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names by which options and formulas know the columns."""
        return tuple(label(cell) or f"column{k + 1}" for k, cell in enumerate(self.header))

    def find(self, name: str) -> str:
        """The column that `name` means, despite stray spaces or another letter case."""
        if name in self.names:
            return name
        alike = {own for own in self.names if folded(own) == folded(name)}
        if len(alike) != 1:
            advice = suggestion(name, self.names)
            raise ValueError(f"{self.source} has no column {name!r}. {advice}")
        return alike.pop()

    def column(self, name: str, rows: slice = slice(None)) -> pa.ChunkedArray:
        """A column's cells as text."""
        return self.notation.text(self._typed(name)[rows])

    def numbers(self, name: str) -> np.ndarray:
        """Each cell's number, or NaN where it has none for certain."""
        cells = self._typed(name)
        # Shorter floats go by way of text, so that 0.1 is the number that a CSV file would hold.
        if pa.types.is_float64(cells.type) or pa.types.is_integer(cells.type):
            return cells.cast(pa.float64(), safe=False).to_numpy()
        return self.notation.numbers(self.notation.text(cells))

    def only(self, rows: np.ndarray) -> Self:
        """The same columns, at these positions."""
        return replace(self, cells=self.cells.take(rows), lines=self.lines[rows])

    def require_computed(self, name: str) -> None:
        """Refuse a column of a workbook that has a formula with no value."""
        if self.stored and (row := pc.index(self._typed(name), UNCOMPUTED).as_py()) >= 0:
            raise ValueError(
                f"{self.source}, {self.place(row)}, column {self.find(name)!r} has a formula with "
                "no computed value. Open the workbook in a spreadsheet, recalculate it and save it."
            )

    def skipping(self, row: int, onwards: bool = False) -> str:
        """The option that leaves out a row."""
        return skip_option(self.source, self.lines[row], onwards)

    def place(self, row: int) -> str:
        """Where a row is, in the words of the program that the user edits the file with."""
        return f"{self.unit} {self.lines[row]}"

    def fault(self, row: int, name: str, problem: str) -> ValueError:
        """An error that points at one cell."""
        cell = self.column(name, slice(row, row + 1))[0].as_py().strip()
        shown = repr(cell[:60]) if cell else "the empty cell"
        place = f"{self.source}, {self.place(row)}, column {self.find(name)!r}"
        return ValueError(f"{place}: {shown} {problem}")

    def _typed(self, name: str) -> pa.ChunkedArray:
        name = self.find(name)
        if self.names.count(name) > 1:
            raise ValueError(f"{self.source} has several columns named {name!r}. Rename them.")
        return self.cells.column(self.names.index(name))


def skip_option(source: str, line: int, onwards: bool = False) -> str:
    """The option that leaves out a line, or all from there on."""
    return "--skip " + shlex.quote(f"{source}:{line}{'-' if onwards else ''}")
