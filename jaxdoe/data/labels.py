"""Labels that sort a table's rows into groups or blocks."""

from typing import Any

import narwhals as nw
import numpy as np

from jaxdoe.data.table import named_column, require_same_order


def label_codes(data: Any, labels: Any, rows: int, role: str, owner: str) -> np.ndarray | None:
    """A code for each row, from one label a row or from the name of a column of `data`.

    `role` and `owner` are the arguments that the labels and the table came in.
    """
    if labels is None:
        return None
    if isinstance(labels, str):
        labels = named_column(data, labels, role, owner)
    require_same_order(labels, data, role, owner)
    series = nw.from_native(labels, pass_through=True, series_only=True)
    values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if values.shape != (rows,):
        raise ValueError(
            f"{role} needs one label for each of the {rows:,} {owner}, not shape {values.shape}."
        )
    if isinstance(series, nw.Series):
        missing = series.is_null().to_numpy()
    else:
        missing = (values != values) | np.equal(values, np.array(None))
    if missing.any():
        raise ValueError(f"{role} has no label for row {missing.argmax()} (counting from 0).")
    codes: dict[Any, int] = {}
    return np.array([codes.setdefault(label, len(codes)) for label in values.tolist()])
