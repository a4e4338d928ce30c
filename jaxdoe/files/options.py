"""What the user can say about a file. The docstrings are part of every command's `--help`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

STANDARD_STREAM = Path("-")


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Which of a table's columns are factors.

    Attributes:
        ignore: A column that is no factor. Repeat it for more.
        factors: A column that is a factor; the others then are not. Repeat it for more.
        categorical: A factor whose values are levels, whatever they look like.
    """

    ignore: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What settles an ambiguous file.

    Attributes:
        sheet: The sheet of the main table, by name or number. Any table can be `book.xlsx:NAME`.
        header: The line of the main table that has the column names, or 0 if none has.
        separator: The character between cells, or `tab`. Default: detected.
        decimal: The decimal mark; the other one then separates thousands. Default: detected.
        encoding: The encoding of files that are not UTF-8 or UTF-16.
    """

    sheet: str | None = None
    header: int | None = None
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "cp1252"


ALL_COLUMNS, DETECTED = Columns(), Reading()
