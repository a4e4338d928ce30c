"""What distance means on a table: scaled or not, Euclidean or Mahalanobis."""

from dataclasses import dataclass, replace

import jax
import numpy as np

from jaxdoe.core.columns import fold_root
from jaxdoe.core.distances import Metric
from jaxdoe.core.numerics import TIE, matmul
from jaxdoe.data.columns import summarise
from jaxdoe.data.levels import indicator_layout, indicators
from jaxdoe.data.table import Table
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.compiling import compiled

_EXPLAINED = 0.99
# A distance can be this many times smaller than the data's spread and still keep its ties.
_FINEST_GAP = 256
_WIDEST_TIE = 1e-6
_MOST_CORNERS = 8

_indicators = compiled(indicators)


@dataclass(frozen=True)
class Geometry:
    """Candidates and existing runs in coordinates where `metric` is the distance asked for.

    `levels` and `existing_levels` are their codes in the categorical factors, which break ties.
    No squared distance exceeds `diameter`. `corners` are the first rows that might be so far from
    another.
    """

    chunks: Chunks
    existing: np.ndarray
    metric: Metric
    tolerance: float
    description: str
    levels: np.ndarray
    existing_levels: np.ndarray
    diameter: float = np.inf
    corners: tuple[int, ...] = ()


def euclidean(table: Table, existing: np.ndarray, scale: bool, least_rows: int) -> Geometry:
    """The table as it is, each column weighted by its standard deviation if `scale`."""
    layout = indicator_layout(table)
    widths = np.bincount(layout[0])
    chunks = Chunks.over(table.values, chunk_rows(len(table), len(layout[0]), least_rows, few=True))
    columns = summarise(table, chunks)
    spread = columns.deviation
    levels, made = (_levels(rows, list(table.levels)) for rows in (table.values, existing))
    if table.levels:
        chunks = chunks.transform(_indicators, *layout)
        existing = indicators(existing, *layout)
        columns = summarise(table, chunks)
        # A factor's indicators share one scale, which gives it the variance of one column.
        parts = np.split(columns.deviation, np.cumsum(widths)[:-1])
        spread = np.repeat([np.hypot.reduce(part) for part in parts], widths)
    weights = _weights(spread, scale)
    # Ties survive the rounding that an offset or a change of unit has left in the numbers.
    tolerance = float(np.clip(_FINEST_GAP * columns.noise(weights), TIE, _WIDEST_TIE))
    description = "Euclidean, " + ("columns standardised" if scale else "unscaled")
    metric = Metric(columns.mean, weights)
    plain = Geometry(chunks, existing, metric, tolerance, description, levels, made)
    if not table.levels:
        return plain
    corners, spans = np.arange(len(table)), columns.high - columns.low
    for k in np.flatnonzero(layout[1] < 0):
        values = table.values[corners, layout[0][k]]
        inside = np.minimum(values - columns.low[k], columns.high[k] - values)
        corners = corners[inside <= tolerance * spans[k]]
    # Two rows differ in two of a factor's indicators, at most.
    shares = np.where(layout[1] < 0, 1, 2 / np.repeat(widths, widths))
    diameter = float(shares @ (spans * weights) ** 2)
    return replace(plain, diameter=diameter, corners=tuple(corners[:_MOST_CORNERS].tolist()))


def mahalanobis(plain: Geometry, components: int | None) -> Geometry:
    """Scores on the principal components of `plain`, each with unit variance."""
    chunks, metric = plain.chunks, plain.metric
    singular, axes = _principal_axes(chunks, metric)
    noise = max(plain.tolerance / _FINEST_GAP, len(axes[0]) * np.finfo(float).eps)
    rank = int(np.sum(singular > 16 * noise * singular[0]))
    # So few rows are the corners of a regular simplex in all the components.
    is_simplex = rank > 1 and not _has_more_distinct_rows(chunks, rank + 1)
    reason = ""
    if components is None:
        components = rank
        if is_simplex:
            explained = np.cumsum(singular**2) / np.sum(singular**2)
            # Past half of the components, each one more makes the distances more alike.
            components = min(int(np.searchsorted(explained, _EXPLAINED)) + 1, (rank + 1) // 2)
            share = min(explained[components - 1], _EXPLAINED)
            reason = f" ({share:.0%} of the variance; on all {rank} the rows are equidistant)"
    elif components > rank:
        raise ValueError(
            f"components is {components}, but the candidates vary in only {rank} independent "
            f"directions. Ask for at most {rank - is_simplex}."
        )
    elif components == rank and is_simplex:
        raise ValueError(
            f"On all {rank} components the candidates are equally far apart, so the picks would "
            "mean nothing. Ask for fewer components, or leave that argument out."
        )
    if not components:
        return plain
    loadings = axes[:components].T / singular[:components]
    kept = f"{components} principal component{'s' * (components > 1)}"
    return replace(
        plain,
        chunks=chunks.transform(_scores, metric, loadings),
        existing=metric.code(plain.existing) @ loadings,
        corners=(),
        metric=Metric(np.zeros(components), np.ones(components)),
        description=f"Mahalanobis, {kept}{reason}",
    )


def _levels(rows: np.ndarray, columns: list[int]) -> np.ndarray:
    codes = np.empty((len(rows), len(columns)), np.int16, order="F")
    for k, column in enumerate(columns):
        codes[:, k] = rows[:, column]
    return codes


def _weights(spread: np.ndarray, scale: bool) -> np.ndarray:
    if scale:
        return 1 / np.where(spread > 0, spread, np.inf)
    # A power of two changes no comparison, and keeps squares in range for any unit.
    return np.ldexp((spread > 0).astype(float), -np.frexp(spread.max())[1])


@compiled
def _scores(chunk: jax.Array, metric: Metric, loadings: jax.Array) -> jax.Array:
    return matmul(metric.code(chunk), loadings)


@compiled
def _fold(root: jax.Array, chunk: jax.Array, count: int, metric: Metric) -> jax.Array:
    return fold_root(root, metric.code(chunk), count)


def _principal_axes(chunks: Chunks, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """Singular values and axes of the centred rows. A covariance would lose half the digits."""
    factors = len(metric.weights)
    if chunks.count <= chunks.size:
        root = metric.code(chunks.take(np.arange(chunks.count)))
        root -= root.mean(0)
    else:
        root = np.zeros((factors, factors))
        for chunk, count in zip(chunks, chunks.counts, strict=True):
            root = _fold(root, chunk, count, metric)
    _, singular, axes = np.linalg.svd(np.asarray(root), full_matrices=False)
    return singular, axes


def _has_more_distinct_rows(chunks: Chunks, limit: int) -> bool:
    seen: set[bytes] = set()
    for chunk in chunks:
        for row in np.asarray(chunk):
            seen.add(row.tobytes())
            if len(seen) > limit:
                return True
    return False
