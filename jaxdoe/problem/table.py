"""Arrays and frames as numbers with column names, and back."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import jax
import narwhals as nw
import numpy as np

from jaxdoe.problem.blocks import Values
from jaxdoe.problem.checks import listing


@dataclass(frozen=True)
class Table:
    """A user's table. `role` is the argument it came in, for messages."""

    role: str
    source: Any
    values: Values
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_frame(self) -> bool:
        return isinstance(self.source, nw.DataFrame)

    def rows(self, indices: np.ndarray) -> Any:
        """The chosen rows, as the kind of table that the user gave."""
        chosen = self.source[indices]
        return chosen.to_native() if self.is_frame else chosen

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


def as_table(data: Any, role: str, without: str | None = None) -> Table:
    """Read an array, or a frame less one column. An array is neither copied nor checked yet."""
    frame = as_frame(data)
    if frame is None:
        table = _from_array(data, role)
    else:
        table = _from_frame(frame, [label for label in frame.columns if label != without], role)
    if 0 in table.values.shape:
        raise ValueError(f"{role} has no {'columns' if len(table) else 'rows'}.")
    return table


def matching(data: Any, like: Table, role: str) -> np.ndarray:
    """The finite rows of `data` in the columns of `like`: a frame by name, an array by position."""
    frame = as_frame(data)
    if data is None or (frame is None and np.size(data) == 0):
        return np.empty((0, len(like.names)))
    if frame is None:
        table = _from_array(data, role)
        if len(table.names) != len(like.names):
            raise ValueError(
                f"{role} has {len(table.names)} columns but {like.role} has {len(like.names)}. "
                "Give one row for each run, with the same columns in the same order."
            )
    else:
        labels = {str(label): label for label in frame.columns}
        if missing := [name for name in like.names if name not in labels]:
            remedy = "Frames are matched by name" if like.is_frame else "Give both as frames"
            raise ValueError(
                f"{role} lacks these columns of {like.role}: {listing(missing)}. "
                f"{remedy}; it has {listing(labels)}."
            )
        table = _from_frame(frame, [labels[name] for name in like.names], role)
    table.require_finite()
    return np.asarray(table.values, dtype=float)


def as_frame(data: Any) -> nw.DataFrame[Any] | None:
    """`data` as a frame, if it is a frame or a series of any library."""
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        return wrapped.collect()
    if isinstance(wrapped, nw.Series):
        return wrapped.to_frame()
    return wrapped if isinstance(wrapped, nw.DataFrame) else None


def _from_array(data: Any, role: str) -> Table:
    on_accelerator = isinstance(data, jax.Array) and next(iter(data.devices())).platform != "cpu"
    if np.ma.isMaskedArray(data):
        data = data.astype(float).filled(np.nan)
    try:
        values = data if on_accelerator else np.asarray(data)
        if values.dtype == object:
            values = values.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{role} must be an array of numbers, or a frame: {error}") from None
    if values.ndim not in (1, 2) or not np.can_cast(values.dtype, np.longdouble):
        raise ValueError(
            f"{role} must be real numbers in rows × factors, or a frame, "
            f"not {values.dtype} in shape {values.shape}."
        )
    source = data if isinstance(data, jax.Array) else values
    values = values[:, None] if values.ndim == 1 else values
    return Table(role, source, values, tuple(f"x{k + 1}" for k in range(values.shape[1])))


def _from_frame(frame: nw.DataFrame[Any], labels: list[Any], role: str) -> Table:
    values = np.empty((len(frame), len(labels)), order="F")
    for position, label in enumerate(labels if len(frame) else []):
        values[:, position] = _numbers(frame.get_column(label), label, role)
    return Table(role, frame, values, tuple(map(str, labels)))


def _numbers(column: nw.Series[Any], label: Hashable, role: str) -> np.ndarray:
    if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
        raise ValueError(
            f"Column {label!r} of {role} holds {column.dtype}, not numbers. Convert or drop it."
        )
    return column.cast(nw.Float64).to_numpy()
