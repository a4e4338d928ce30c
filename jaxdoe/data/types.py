"""What the public functions accept."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from narwhals.typing import IntoFrame, IntoSeries


class SupportsArray(Protocol):
    """A NumPy or JAX array, or anything else that NumPy can read."""

    def __array__(self) -> np.ndarray: ...


class HoldsRuns:
    """Stands for its `runs` wherever a table is taken, as a `Design` does."""

    runs: Any


Numbers = float | Sequence[float] | Sequence[Sequence[float]] | SupportsArray
"""A number, or an array of them."""

TableLike = Numbers | IntoFrame | IntoSeries | HoldsRuns
"""Rows × factors: an array, a pandas, polars or pyarrow frame, or a `Design`."""

Responses = str | Numbers | IntoSeries
"""One number for each row of a table, or the name of the column that holds them."""

NamedResponses = list[str] | tuple[str, ...] | Mapping[str, Responses]
"""The names of columns, or a dict from name to values."""

SeveralResponses = NamedResponses | IntoFrame
"""Those, or a frame or a 2-D array with a column for each."""

Labels = str | Sequence[str | int] | SupportsArray | IntoSeries
"""One label for each row of a table, or the name of the column that holds them."""
