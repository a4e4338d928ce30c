"""A file's table, with every cell as it was written and the line that it came from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from jaxdoe.cli.cells import Notation, folded, label
from jaxdoe.problem.checks import suggestion


@dataclass(frozen=True)
class Sheet:
    """`source` names the file in messages, and `lines` has each row's 1-based line in it."""

    source: str
    header: tuple[str, ...]
    cells: pa.Table
    lines: np.ndarray
    notation: Notation
    separator: str = ","

    def __len__(self) -> int:
        return len(self.lines)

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

    def column(self, name: str) -> pa.ChunkedArray:
        """A column's cells."""
        name = self.find(name)
        if self.names.count(name) > 1:
            raise ValueError(f"{self.source} has several columns named {name!r}. Rename them.")
        return self.cells.column(self.names.index(name))

    def rows(self, indices: np.ndarray) -> list[list[str]]:
        """Some rows' cells."""
        columns = [column.take(indices).to_pylist() for column in self.cells.columns]
        return [list(row) for row in zip(*columns, strict=True)]

    def fault(self, row: int, name: str, problem: str) -> ValueError:
        """An error that points at one cell."""
        cell = self.column(name)[row].as_py().strip()
        shown = repr(cell[:60]) if cell else "the empty cell"
        place = f"{self.source}, line {self.lines[row]}, column {self.find(name)!r}"
        return ValueError(f"{place}: {shown} {problem}")
