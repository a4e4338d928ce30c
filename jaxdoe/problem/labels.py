"""Labels that sort a table's rows into groups."""

from typing import Any

import narwhals as nw
import numpy as np

from jaxdoe.problem.checks import suggestion
from jaxdoe.problem.table import Table, as_frame, as_table


def split_labels(data: Any, labels: Any, role: str) -> tuple[Table, np.ndarray | None]:
    """The candidates, and a code for each row's label.

    `labels` is one label a row, or the name of a column, which is then no factor.
    """
    if not isinstance(labels, str):
        table = as_table(data, "candidates")
        return table, None if labels is None else _codes(labels, len(table), role)
    frame = as_frame(data)
    if frame is None:
        raise ValueError(f"{role} names a column, so candidates must be a frame, not an array.")
    if labels not in frame.columns:
        raise ValueError(
            f"{role}: candidates has no column {labels!r}. {suggestion(labels, frame.columns)}"
        )
    table = as_table(frame, "candidates", only=set(map(str, frame.columns)) - {labels})
    return table, _codes(frame.get_column(labels), len(table), role)


def _codes(labels: Any, rows: int, role: str) -> np.ndarray:
    series = nw.from_native(labels, pass_through=True, series_only=True)
    values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if values.shape != (rows,):
        raise ValueError(
            f"{role} needs one label for each of the {rows:,} candidates, not shape {values.shape}."
        )
    if isinstance(series, nw.Series):
        missing = series.is_null().to_numpy()
    else:
        missing = (values != values) | np.equal(values, np.array(None))
    if missing.any():
        raise ValueError(f"{role} has no label for row {missing.argmax()} (counting from 0).")
    codes: dict[Any, int] = {}
    return np.array([codes.setdefault(label, len(codes)) for label in values.tolist()])
