"""A sheet's columns as numbers or levels, or an error that names the cell."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdoe.data.checks import suggestion
from jaxdoe.files.cells import folded, label, matches
from jaxdoe.files.sheet import Sheet

if TYPE_CHECKING:
    from jaxdoe.data.factors import Layout

Levels = Mapping[str, Collection[str] | None]
"""Each factor's levels by its name, or None for a factor that is a number."""


def numbers(sheet: Sheet, name: str) -> np.ndarray:
    """A factor's values, all finite."""
    sheet.require_computed(name)
    values = sheet.numbers(name)
    if (finite := np.isfinite(values)).all():
        return values
    advice = "Correct it, or name the column in --ignore, or in --categorical if it has levels."
    raise _no_number(sheet, int(finite.argmin()), name, advice)


def responses(sheet: Sheet, name: str) -> np.ndarray:
    """A column of responses, with NaN for a blank: a run that is made but not yet observed."""
    sheet.require_computed(name)
    values = sheet.numbers(name)
    missing = np.flatnonzero(~np.isfinite(values))
    if len(missing) and (stray := matches(sheet.column(name).take(missing), ".")).any():
        advice = "Correct it, or leave it blank if the run has no response yet."
        raise _no_number(sheet, missing[stray.argmax()], name, advice)
    return values


def levels(sheet: Sheet, name: str) -> pa.DictionaryArray:
    """A column as labels, none of them empty."""
    sheet.require_computed(name)
    written = sheet.column(name).combine_chunks().dictionary_encode()
    column = _relabelled(written, [label(cell) for cell in written.dictionary.to_pylist()])
    if "" in column.dictionary.to_pylist():
        row = first_row_of(column, "")
        problem = f"needs a level. Fill it in, or leave it out with {sheet.skipping(row)}."
        raise sheet.fault(row, name, problem)
    return column


def levels_of(factors: pa.Table) -> Levels:
    """The levels in a table of factors."""
    return {
        name: column.unique().to_pylist() if pa.types.is_dictionary(column.type) else None
        for name, column in zip(factors.column_names, factors.columns, strict=True)
    }


def factor_levels(factors: "Layout") -> Levels:
    """The levels of the library's factors."""
    return {name: factors.levels.get(k) for k, name in enumerate(factors.names)}


def matching_factors(sheet: Sheet, like: Levels, new_levels: bool = False) -> pa.Table:
    """The same factors in another sheet, whose other columns may hold anything."""
    return pa.table(
        {
            name: numbers(sheet, name) if known is None else _known(sheet, name, known, new_levels)
            for name, known in like.items()
        }
    )


def first_row_of(column: pa.DictionaryArray, level: str) -> int:
    return pc.index(column.cast(pa.string()), level).as_py()


def _known(sheet: Sheet, name: str, known: Collection[str], new: bool) -> pa.DictionaryArray:
    """A spreadsheet saves 007 as 7 and true as TRUE, so a level is the one that it can only be."""
    column = levels(sheet, name)
    found = column.dictionary.to_pylist()
    alike: dict[str | float, list[str]] = {}
    for level, key in zip(known, keys(sheet, known), strict=True):
        alike.setdefault(key, []).append(level)
    for k, (level, key) in enumerate(zip(found, keys(sheet, found), strict=True)):
        if len(alike.get(key, ())) == 1:
            found[k] = alike[key][0]
        elif level not in known and not new:
            problem = f"is no level of this factor. {suggestion(level, known)}"
            raise sheet.fault(first_row_of(column, level), name, problem)
    return _relabelled(column, found)


def keys(sheet: Sheet, labels: Collection[str]) -> list[str | float]:
    """What stays the same of each label when a spreadsheet saves it."""
    values = sheet.notation.numbers(pa.chunked_array([list(labels)], pa.string()))
    pairs = zip(labels, values, strict=True)
    return [value if abs(value) < 1e15 else folded(text) for text, value in pairs]


def _relabelled(column: pa.DictionaryArray, labels: list[str]) -> pa.DictionaryArray:
    return pa.array(labels, pa.string()).dictionary_encode().take(column.indices)


def _no_number(sheet: Sheet, row: int, name: str, advice: str) -> ValueError:
    cell = sheet.column(name, slice(row, row + 1))
    if matches(cell, r"^[-+]?\d+([.,]\d+)+$").all():
        problem = "may have a thousands separator. Add --decimal point or --decimal comma."
        return sheet.fault(row, name, problem)
    skip = f"If the {sheet.unit} is no run, but units or a note, add {sheet.skipping(row)}."
    return sheet.fault(row, name, f"is not a number. {advice} {skip}")
