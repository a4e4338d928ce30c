"""What one pass over a table tells about its columns."""

from dataclasses import dataclass

import numpy as np

from jaxdoe.core.columns import column_moments
from jaxdoe.data.factors import Factors
from jaxdoe.data.table import Table
from jaxdoe.runtime.chunks import Chunks, scattered
from jaxdoe.runtime.compiling import compiled

_moments = compiled(column_moments)


@dataclass(frozen=True)
class ColumnSummary:
    """Each column's range, mean and standard deviation."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @property
    def varies(self) -> np.ndarray:
        return self.high > self.low

    @property
    def coded_noise(self) -> float:
        """The `noise` once every column spans [-1, 1]."""
        return self.noise(2 / np.where(self.varies, self.high - self.low, 1))

    def noise(self, weights: np.ndarray) -> float:
        """The rounding that the stored numbers carry, once each column is multiplied by its weight.

        0.1 + 1e6 is stored only to 1e-10, so a grid with that offset has no exact ties left.
        """
        largest = np.maximum(np.abs(self.low), np.abs(self.high))
        return float(np.finfo(float).eps * np.max(largest * weights * self.varies))


def summarise(table: Table, chunks: Chunks) -> ColumnSummary:
    """Summarise `table`, held in `chunks`, and refuse a missing or infinite cell."""
    parts = [_moments(chunk, count) for chunk, count in zip(chunks, chunks.counts, strict=True)]
    moments = np.stack([np.asarray(part) for part in parts], axis=1)
    if not np.isfinite(moments).all():
        table.require_finite()
        raise ValueError(f"{table.role} spans more than float64 can hold. Use larger units.")
    lows, highs, means, deviations = moments
    low, high = lows.min(0), highs.max(0)
    span = np.where(high > low, high - low, 1)
    shares = np.array(chunks.counts) / chunks.count
    coded = (means - low) / span
    mean = shares @ coded
    variance = shares @ ((deviations / span) ** 2 + (coded - mean) ** 2)
    return ColumnSummary(low, high, low + span * mean, span * np.sqrt(variance))


def two_valued(factors: Factors, chunks: Chunks, others: np.ndarray) -> tuple[int, ...]:
    """The numeric factors that are always at an end of their range, in `others` too."""
    rows = np.concatenate([chunks.take(scattered(chunks.count, 256)), others])
    ends = ((rows == factors.low) | (rows == factors.high)).all(0) & (factors.low < factors.high)
    ends[list(factors.levels)] = False
    for chunk in chunks if ends.any() else ():
        ends &= np.asarray(((chunk == factors.low) | (chunk == factors.high)).all(0))
    return tuple(np.flatnonzero(ends).tolist())
