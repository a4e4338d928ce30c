"""The `y` argument: responses, given apart or as a column of their table."""

from typing import Any

import narwhals as nw
import numpy as np

from jaxdoe.problem.checks import suggestion
from jaxdoe.problem.named import NAMED
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.table import as_frame, numbers_in


def response_name(y: Any, data: Any, model: Any, prior: Prior | None) -> str | None:
    """The column that is no factor, because it holds the responses to `data`."""
    if isinstance(y, str):
        return y
    series, frame = nw.from_native(y, pass_through=True, series_only=True), as_frame(data)
    if not isinstance(series, nw.Series) or frame is None or series.name not in frame.columns:
        return None
    own, given = (numbers_in(column, "y") for column in (frame.get_column(series.name), series))
    if np.array_equal(own, given, equal_nan=True):
        return series.name
    is_formula = isinstance(model, str) and model not in NAMED
    if not (is_formula or getattr(prior, "source", None)):
        raise ValueError(
            f"y is named {series.name!r}, but differs from that column of its table. Drop the "
            "column if it is the response, or give y another name if it is a factor."
        )
    return None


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
