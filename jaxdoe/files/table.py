"""The command line's reader, for Python."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from jaxdoe.files.options import Columns, Reading

if TYPE_CHECKING:
    import pandas


def read_table(
    path: str | os.PathLike[str],
    *,
    response: str | None = None,
    ignore: str | Iterable[str] = (),
    factors: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    sheet: str | int | None = None,
    header: int | None = None,
    skip: int | str | Iterable[int | str] = (),
    separator: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str = "cp1252",
) -> "pandas.DataFrame":
    """Read the factors in a CSV, TSV, Excel, Parquet or .npy file, as the commands do.

    Every data row comes back, in order, with numbers as float64 and levels as categories. A cell
    or column that could be misread is an error that names it.

    Args:
        path: The file, or "-" for standard input.
        response: A column of numbers that is no factor. It comes last, with NaN where it is blank.
        ignore: Columns to leave out. Here and in the next two, `*` stands for any text.
        factors: The only columns to read as factors.
        categorical: Columns whose values are levels, whatever they look like.
        sheet: A workbook's sheet, by name or counting from 1.
        header: The line that has the column names, counting from 1, or 0 if none has.
        skip: Lines to leave out, counting from 1: a number, several, or text such as "2,40-".
        separator: The character between cells.
        decimal: The decimal mark; the other one then separates thousands.
        encoding: The encoding of a file that is not UTF-8 or UTF-16.
    """
    from jaxdoe.files.factors import choose_factors
    from jaxdoe.files.reading import read_sheet
    from jaxdoe.files.values import responses

    if decimal not in (None, "point", "comma"):
        raise ValueError(f'decimal must be "point" or "comma", not {decimal!r}.')
    columns = Columns(
        ignore=_names(ignore) + _names(response or ()),
        factors=_names(factors),
        categorical=_names(categorical),
    )
    reading = Reading(
        sheet=None if sheet is None else str(sheet),
        header=header,
        skip=_names([skip] if isinstance(skip, int) else skip),
        separator=separator,
        decimal=decimal,
        encoding=encoding,
    )
    try:
        found = read_sheet(Path(path), reading)
        frame = choose_factors(found, columns.spelled_out(found.names)).to_pandas()
        if response:
            frame[found.find(response)] = responses(found, response)
    except ValueError as error:
        if " --" in str(error):
            error.add_note("Each --option is the keyword of read_table with the same name.")
        raise
    return frame


def _names(given: str | Iterable[object]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))
