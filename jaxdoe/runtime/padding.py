"""Arrays are padded to a few sizes, so that few shapes need compiling."""

import numpy as np


def bucket(size: int, least: int) -> int:
    """The padded size for `size`: `least`, doubled as often as needed."""
    return least << max(0, -(-size // least) - 1).bit_length()


def padded(rows: np.ndarray, size: int, fill: float | np.ndarray | None = None) -> np.ndarray:
    """`rows` lengthened to `size` with `fill`, or else with repeats of the first row."""
    result = np.empty((size, *rows.shape[1:]), rows.dtype)
    result[: len(rows)] = rows
    result[len(rows) :] = rows[0] if fill is None else fill
    return result
