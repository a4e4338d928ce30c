"""Arrays and frames as numbers with column names, and back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import narwhals as nw
import numpy as np

from jaxdoe.data.checks import listing, suggestion
from jaxdoe.data.factors import Layout
from jaxdoe.data.levels import encode
from jaxdoe.data.types import HoldsRuns
from jaxdoe.runtime.chunks import aligned
from jaxdoe.runtime.devices import Values, adopted, is_resident

_TEXT = (nw.String, nw.Categorical, nw.Enum)
_CANDIDATES = "the candidates"
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Table(Layout):
    """A user's table. `role` is the argument it came in, for messages."""

    role: str
    source: Any
    values: Values

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_copy(self) -> bool:
        """Whether `values` is safe from the user's later changes. Those of a frame are."""
        return isinstance(self.source, nw.DataFrame)

    def rows(self, indices: np.ndarray) -> Any:
        """The chosen rows, as the kind of table that the user gave."""
        chosen = self.source[indices]
        return chosen.to_native() if isinstance(chosen, nw.DataFrame) else chosen

    def require_finite(self) -> None:
        """Refuse a missing or infinite cell, by name."""
        values = np.asarray(self.values)
        bad = ~np.isfinite(values)
        if bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            kind = "a missing value (NaN)" if np.isnan(values[row, column]) else "an infinite value"
            raise ValueError(
                f"{self.role} has {kind} in row {row} (counting from 0), column "
                f"{self.names[column]!r}. Fill it in, or drop that row or column."
            )


def read_once(data: Any) -> Any:
    """A table that gives the same rows however often it is read, as a lazy frame may not."""
    data = data.runs if isinstance(data, HoldsRuns) else data
    frame = as_frame(data)
    return data if frame is None else frame


def collected(data: Any) -> tuple[Any, int]:
    """A table that is no longer lazy, but otherwise as it was given, and its number of rows."""
    is_lazy = isinstance(nw.from_native(data, pass_through=True), nw.LazyFrame)
    table = read_once(data)
    return table if is_lazy else data, len(table) if hasattr(table, "__len__") else 0


def as_frame(data: Any) -> nw.DataFrame[Any] | None:
    """`data` as a frame, if it is a frame or a series of any library."""
    data = data.runs if isinstance(data, HoldsRuns) else data
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        return wrapped.collect()
    if isinstance(wrapped, nw.Series):
        return wrapped.to_frame()
    return wrapped if isinstance(wrapped, nw.DataFrame) else None


def column_names(data: Any, role: str) -> tuple[str, ...]:
    """The names by which a formula knows the columns: a frame's own, or x1, x2, ... in an array."""
    frame = as_frame(data)
    return _from_array(data, role).names if frame is None else tuple(map(str, frame.columns))


def named_column(data: Any, name: str, role: str, owner: str) -> nw.Series[Any]:
    """The column of the table `owner` that the argument `role` names."""
    frame = as_frame(data)
    if frame is None:
        raise ValueError(f"{role} names a column, so {owner} must be a frame, not an array.")
    labels = {str(label): label for label in frame.columns}
    if name not in labels:
        raise ValueError(f"{role}: {owner} has no column {name!r}. {suggestion(name, labels)}")
    return frame.get_column(labels[name])


def require_same_order(values: Any, table: Any, role: str, owner: str) -> None:
    """Values pair with a table's rows by position, so nothing may say otherwise."""
    pair = [nw.from_native(x, pass_through=True, allow_series=True) for x in (values, table)]
    if isinstance(pair[0], nw.LazyFrame):
        raise ValueError(
            f"{role} is a lazy frame, whose rows may come in another order than those of {owner}. "
            "Collect one frame, and take both from it."
        )
    ours, theirs = (
        nw.maybe_get_index(x) if isinstance(x, nw.DataFrame | nw.Series) else None for x in pair
    )
    if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
        return
    # An index that only counts the rows says nothing against a table with other labels.
    shared, counts = ours.isin(theirs), list(range(len(ours))) in (list(ours), list(theirs))
    if shared.all() or (shared.any() and not counts):
        raise ValueError(
            f"{role} has the index of {owner} in another order. Give {role}.loc[table.index] to "
            f"pair them by index, or {role}.to_numpy() to pair them by position."
        )


def as_table(
    data: Any, role: str, only: Collection[str] | None = None, declared: bool = False
) -> Table:
    """Read an array, or `only` some columns of a frame. An array is not copied or checked yet.

    With `declared`, a level that a column's type lists counts even if no row has it.
    """
    frame = as_frame(data)
    if frame is None:
        table = _from_array(data, role)
    else:
        labels = [label for label in frame.columns if only is None or str(label) in only]
        if len(set(map(str, labels))) < len(labels):
            raise ValueError(f"{role} has several columns of one name. Rename them.")
        table = _from_frame(frame, labels, role, None, declared=declared)
        _refuse_identifiers(table)
    if 0 in table.values.shape:
        raise ValueError(f"{role} has no {'factors' if len(table) else 'rows'}.")
    return table


def _from_array(data: Any, role: str) -> Table:
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        values = adopted(data)
        if values.dtype == object:
            values = values.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{role} must be an array of numbers, or a frame: {error}") from None
    if values.ndim not in (1, 2) or not np.can_cast(values.dtype, np.longdouble):
        raise ValueError(
            f"{role} must be real numbers in rows × factors, or a frame, "
            f"not {values.dtype} in shape {values.shape}."
        )
    source = values
    if isinstance(data, jax.Array) and not is_resident(values):
        # Without any mesh that it has, under which a plain index would be refused.
        source = data.addressable_data(0)
    values = values[:, None] if values.ndim == 1 else values
    return Table(tuple(f"x{k + 1}" for k in range(values.shape[1])), {}, role, source, values)


def _from_frame(
    frame: nw.DataFrame[Any],
    labels: Sequence[Any],
    role: str,
    known: dict[int, tuple[str, ...]] | None,
    owner: str = _CANDIDATES,
    declared: bool = False,
) -> Table:
    """With `known`, exactly those columns are categorical, and have those levels."""
    columns, levels = [], {}
    for position, label in enumerate(labels if len(frame) else []):
        column, subject = frame.get_column(label), f"Column {label!r} of {role}"
        if column.dtype in _TEXT if known is None else position in known:
            given = None if known is None else known[position]
            codes, levels[position] = encode(column, subject, given, owner, declared)
            columns.append(codes)
        else:
            columns.append(numbers_in(column, subject))
    values = aligned((len(frame), len(labels)), float)
    for start in range(0, len(frame) if columns else 0, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        values[rows] = np.array([column[rows] for column in columns], float).T
    return Table(tuple(map(str, labels)), levels, role, frame, values)


def numbers_in(column: nw.Series[Any], subject: str) -> np.ndarray:
    """A column as floats, NaN where it is blank."""
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return column.cast(nw.Float64).to_numpy()
    if column.dtype.is_temporal():
        raise ValueError(f"{subject} holds dates or times. Leave it out, or convert it to numbers.")
    try:
        return np.array(column.to_list(), dtype=float).reshape(len(column))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{subject} should hold numbers: {error}") from None


def _refuse_identifiers(table: Table) -> None:
    for position, levels in table.levels.items():
        if len(levels) == len(table) > 3 and len(table.names) > 1:
            raise ValueError(
                f"Column {table.names[position]!r} of {table.role} is text that differs in every "
                "row, so it labels the rows and is no factor. Leave it out."
            )


def matching(data: Any, like: Layout, role: str, owner: str = _CANDIDATES) -> np.ndarray:
    """A finite copy of `data` in the factors of `like`, which are those of `owner`."""
    data = read_once(data)
    if data is None or (as_frame(data) is None and np.size(data) == 0):
        return np.empty((0, len(like.names)))
    table = matched_table(data, like, role, owner)
    table.require_finite()
    return np.asarray(table.values) if table.is_copy else np.array(table.values, dtype=float)


def matched_table(data: Any, like: Layout, role: str, owner: str) -> Table:
    """`data` in the factors of `like`: a frame by name, an array by position. Not yet checked."""
    frame = as_frame(data)
    if frame is None:
        table = _from_array(data, role)
        if like.levels:
            raise ValueError(f"{role} must be a frame, because some factors are categorical.")
        if len(table.names) != len(like.names):
            raise ValueError(
                f"{role} has {len(table.names)} columns, not the {len(like.names)} of {owner} "
                f"({listing(like.names)}). Give one row a run, with those columns in that order."
            )
        return replace(table, names=like.names)
    labels = {str(label): label for label in frame.columns}
    if missing := [name for name in like.names if name not in labels]:
        raise ValueError(
            f"{role} lacks these columns of {owner}: {listing(missing)}. Frames are "
            f"matched by name (an array's are x1, x2, ...), and it has {listing(labels)}."
        )
    return _from_frame(frame, [labels[name] for name in like.names], role, like.levels, owner)
