"""The `y` argument: responses, given apart or as a column of their table."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from jaxdoe.data.checks import listing, nearest_name
from jaxdoe.data.table import as_frame, named_column, numbers_in, require_same_order

_FIRST_ROWS = 16


@dataclass(frozen=True)
class Observed:
    """One number a row, NaN where it is still blank.

    `name` is what the responses are called, and `columns` those of their table that equal them.
    """

    values: np.ndarray
    name: str | None
    columns: tuple[str, ...]

    @property
    def column(self) -> str | None:
        """The column that is certainly the response, and so no factor."""
        return self.name if self.name in self.columns else None

    @property
    def copies(self) -> tuple[str, ...]:
        """The `columns`, if the responses vary too much for those to equal them by chance."""
        return self.columns if self.columns and len(np.unique(self.values)) > 3 else ()

    def require_no_factor(self, factors: tuple[str, ...], by_name: bool) -> None:
        """Refuse a factor that is the response itself; with `by_name`, or that has its name."""
        if by_name and self.name in factors and not self.name.isdecimal():
            raise ValueError(
                f"y is named {self.name!r}, but differs from that column of its table. Drop the "
                "column if it is the response, or give y another name if it is a factor."
            )
        equal = [name for name in self.columns if name in factors]
        if equal and len(factors) > 1 and self.copies:
            raise ValueError(
                f"y equals the column {equal[0]!r} of its table, which would then be a factor. "
                f"Give y={equal[0]!r}, or drop that column."
            )

    def require_name(self, name: str, table: tuple[str, ...]) -> None:
        """Refuse a formula whose left side has this `name`, if that means something else."""
        known = self.columns or ((self.name,) if self.name and self.name not in table else ())
        if name not in known and (known or name in table):
            raise ValueError(
                f"The formula's left side names {name!r}, but y is "
                f"{listing(known) or 'not that column'}. Name the response there, or leave it out."
            )


def read_responses(y: Any, data: Any, owner: str) -> Observed:
    """The responses to `data`, which is the argument `owner` and has been read once."""
    if isinstance(y, Observed):
        return y
    table = as_frame(data)
    if isinstance(y, str) or (isinstance(y, int) and table is not None and y in table.columns):
        name: str | None = str(y)
        values = numbers_in(named_column(data, str(y), "y", owner), f"Column {y!r} of {owner}")
    else:
        require_same_order(y, data, "y", owner)
        name, values = _given_apart(y)
    rows = _rows_of(data)
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"y needs one response for each of the {rows:,} rows of {owner}, not shape "
            f"{values.shape}. Give NaN for one that is not known yet."
        )
    values = np.array(values, dtype=float).ravel()
    if np.isinf(values).any():
        raise ValueError(f"y is infinite in row {np.isinf(values).argmax()} (counting from 0).")
    if isinstance(y, str | int):
        return Observed(values, name, (str(y),))
    columns = [] if table is None else table.iter_columns()
    return Observed(values, name, tuple(str(c.name) for c in columns if _holds(c, values)))


def read_several(y: Any, data: Any, owner: str) -> Mapping[str, Observed | str] | None:
    """By name, if `y` is several responses. With no `data`, a column's name stays as it is."""
    if (given := _by_name(y, data, owner)) is None:
        return None
    names = [name for name, _ in given]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"y must name each response once, but has {listing(names) or 'none'}.")
    found: dict[str, Observed | str] = {}
    for name, values in given:
        with naming(name):
            is_idle = data is None and isinstance(values, str)
            found[name] = (
                values if is_idle else replace(read_responses(values, data, owner), name=name)
            )
    return found


def _by_name(y: Any, data: Any, owner: str) -> list[tuple[str, Any]] | None:
    if isinstance(y, Mapping):
        return [(str(name), values) for name, values in y.items()]
    if y is None or isinstance(y, str):
        return None
    require_same_order(y, data, "y", owner)
    if (frame := as_frame(y)) is not None:
        return [(str(c.name), c) for c in frame.iter_columns()] if frame.shape[1] > 1 else None
    values = y if np.ma.isMaskedArray(y) or hasattr(y, "ndim") else np.asarray(y, object)
    if values.ndim == 1 and len(values) and all(isinstance(name, str) for name in values):
        # Numbers may come as text, and they are one response unless they name columns.
        known = () if (table := as_frame(data)) is None else tuple(map(str, table.columns))
        is_text = any(name in known or not _is_number(name) for name in values)
        return [(str(name), str(name)) for name in values] if is_text else None
    if values.ndim == 2 and values.shape[1] > 1 and len(values) == _rows_of(data):
        return [(f"y{k + 1}", values[:, k]) for k in range(values.shape[1])]
    return None


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _rows_of(data: Any) -> int:
    return 0 if data is None else len(np.atleast_1d(data) if np.isscalar(data) else data)


@contextmanager
def naming(response: str | None) -> Iterator[None]:
    """Say in an error which of several responses it is about."""
    try:
        yield
    except ValueError as error:
        if response is None:
            raise
        raise ValueError(f"For the response {response!r}: {error}") from error


def require_names(given: Collection[str], role: str, responses: Collection[str]) -> None:
    """The argument `role` must have an entry for each response, and no other."""
    if set(given) != set(responses):
        raise ValueError(
            f"{role} is for {listing(given) or 'nothing'}, but the responses are "
            f"{listing(responses)}. Give it one entry for each of those."
        )


def refuse_near_miss(name: str, names: tuple[str, ...]) -> None:
    """A table need not have the response's column, but a mistyped name would make it a factor."""
    if name not in names and (close := nearest_name(name, names)) is not None:
        raise ValueError(
            f"y: candidates has no column {name!r}. Did you mean {close!r}? If not, leave y out."
        )


def _given_apart(y: Any) -> tuple[str | None, np.ndarray]:
    if (frame := as_frame(y)) is not None:
        label = getattr(y, "name", frame.columns[0])
        values = np.column_stack([numbers_in(column, "y") for column in frame.iter_columns()])
        return None if label in (None, "") else str(label), values
    try:
        return None, np.ma.filled(np.ma.asarray(y, dtype=float), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must be numbers, or the name of a column: {error}") from None


def _holds(column: nw.Series[Any], values: np.ndarray) -> bool:
    return (column.dtype.is_numeric() or column.dtype == nw.Boolean) and all(
        np.array_equal(numbers_in(column[:rows], "y"), values[:rows], equal_nan=True)
        for rows in (_FIRST_ROWS, len(values))
    )
