"""The `y` argument: responses, given apart or as a column of their table."""

from typing import Any

import narwhals as nw
import numpy as np

from jaxdoe.data.checks import suggestion
from jaxdoe.data.table import as_frame, numbers_in
from jaxdoe.model.named import NAMED
from jaxdoe.problem.prior import Prior


def response_name(y: Any, data: Any, model: Any, prior: Prior | None) -> str | None:
    """The column that is no factor, because it holds the responses to `data`."""
    source = getattr(prior, "source", None)
    if isinstance(y, str):
        if source is not None and y in source.anchors.factors.names:
            raise ValueError(f"y names {y!r}, which is a factor of the prior's source.")
        return y
    frame, given = as_frame(data), as_frame(y)
    if frame is None or y is None:
        return None
    values = read_responses(y, data, len(frame), "its table")
    label = given.columns[0] if given is not None else None

    def holds_y(name: Any) -> bool:
        column = frame.get_column(name)
        is_numeric = column.dtype.is_numeric()
        return is_numeric and np.array_equal(numbers_in(column, "y"), values, equal_nan=True)

    if label in frame.columns and holds_y(label):
        return str(label)
    if source is not None or (isinstance(model, str) and model not in NAMED):
        return None
    if isinstance(label, str) and label in frame.columns:
        raise ValueError(
            f"y is named {label!r}, but differs from that column of its table. Drop the "
            "column if it is the response, or give y another name if it is a factor."
        )
    equal = list(filter(holds_y, frame.columns))
    if equal and len(frame.columns) > 1 and len(np.unique(values)) > 3:
        raise ValueError(
            f"y equals the column {equal[0]!r} of its table, which would then be a factor. Give "
            f"y={str(equal[0])!r}, or drop that column."
        )
    return None


def refuse_near_miss(name: str, data: Any) -> None:
    """A table need not have the response's column, but a mistyped name would make it a factor."""
    frame = as_frame(data)
    names = [] if frame is None else list(map(str, frame.columns))
    if name not in names and (advice := suggestion(name, names)).startswith("Did"):
        raise ValueError(f"y: candidates has no column {name!r}. {advice} If not, leave y out.")


def read_responses(y: Any, data: Any, rows: int, owner: str) -> np.ndarray:
    """One number for each row of `data`, the argument `owner`; NaN where it is still blank."""
    if isinstance(y, str):
        frame = as_frame(data)
        if frame is None:
            raise ValueError(f"y names a column, so {owner} must be a frame.")
        if y not in frame.columns:
            raise ValueError(f"y: {owner} has no column {y!r}. {suggestion(y, frame.columns)}")
        values = numbers_in(frame.get_column(y), f"Column {y!r} of {owner}")
    elif (frame := as_frame(y)) is not None:
        _require_same_order(frame, as_frame(data), owner)
        values = np.column_stack([numbers_in(column, "y") for column in frame.iter_columns()])
    else:
        try:
            values = np.ma.filled(np.ma.asarray(y, dtype=float), np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"y must be numbers, or the name of a column: {error}") from None
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"y needs one response for each of the {rows:,} rows of {owner}, not shape "
            f"{values.shape}. Give NaN for one that is not known yet."
        )
    if np.isinf(values).any():
        raise ValueError(f"y is infinite in row {np.isinf(values).argmax()} (counting from 0).")
    return np.array(values, dtype=float).ravel()


def _require_same_order(y: Any, data: Any, owner: str) -> None:
    """Responses pair with rows by position, where pandas itself would pair them by index."""
    ours, theirs = (None if frame is None else nw.maybe_get_index(frame) for frame in (y, data))
    if ours is None or theirs is None or ours.equals(theirs):
        return
    if len(ours) == len(theirs) and ours.isin(theirs).all():
        raise ValueError(
            f"y has the index of {owner} in another order. Give y.loc[table.index] to pair them "
            "by index, or y.to_numpy() to pair them by position."
        )
