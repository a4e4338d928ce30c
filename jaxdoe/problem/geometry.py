"""What distance means on a table: scaled or not, Euclidean, Mahalanobis or cosine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.columns import fold_root
from jaxdoe.core.distances import Metric, directions
from jaxdoe.core.numerics import TIE, matmul
from jaxdoe.data.checks import listing, one_of, whole_number
from jaxdoe.data.columns import summarise
from jaxdoe.data.levels import indicator_layout, indicators
from jaxdoe.data.table import Table
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values

_EXPLAINED = 0.99
# A distance can be this many times smaller than the data's spread and still keep its ties.
_FINEST_GAP = 256
_WIDEST_TIE = 1e-6
_MOST_CORNERS = 8

_indicators = compiled(indicators)
_directions = compiled(directions)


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

    def of_rows(self, rows: np.ndarray) -> "Geometry":
        """The same distance among only these rows, which ascend."""
        if len(rows) == self.chunks.count:
            return self
        factors = len(self.metric.weights)
        size = chunk_rows(len(rows), factors, shortlist_size(factors), few=True)
        corners = tuple(np.flatnonzero(np.isin(rows, self.corners)).tolist())
        chunks = self.chunks.subset(rows, size)
        return replace(self, chunks=chunks, levels=self.levels[rows], corners=corners)


class _Directions(Chunks):
    """Rows scaled to unit length as they are read, so that a long table is not copied."""

    def __init__(self, rows: Chunks, metric: Metric) -> None:
        super().__init__(rows.values, rows.count, rows.size)
        self.rows, self.metric = rows, metric

    def __iter__(self) -> Iterator[Values]:
        return (_directions(chunk, self.metric) for chunk in self.rows)

    def subset(self, rows: np.ndarray, size: int | None = None) -> Chunks:
        return _Directions(self.rows.subset(rows, size), self.metric)

    def take(self, rows: np.ndarray) -> np.ndarray:
        return directions(self.rows.take(rows), self.metric)


def shortlist_size(factors: int) -> int:
    """How many rows are compared pick by pick, and so the fewest in a chunk."""
    return 1024 if factors <= 64 else 512


def geometry_of(
    table: Table, existing: np.ndarray, metric: str, scale: bool | None, components: int | None
) -> Geometry:
    """The distance that these arguments of `kennard_stone` ask for."""
    one_of(metric, ("euclidean", "mahalanobis", "cosine"), "metric")
    if components is not None:
        components = whole_number(components, "components")
        if metric != "mahalanobis":
            raise ValueError('components applies only to metric="mahalanobis".')
    if metric == "cosine":
        return cosine(table, existing, bool(scale))
    plain = euclidean(table, existing, scale is None or scale)
    return plain if metric == "euclidean" else mahalanobis(plain, components)


def euclidean(table: Table, existing: np.ndarray, scale: bool) -> Geometry:
    """The table as it is, each column weighted by its standard deviation if `scale`."""
    layout = indicator_layout(table)
    widths = np.bincount(layout[0])
    size = chunk_rows(len(table), len(layout[0]), shortlist_size(len(table.names)), few=True)
    chunks = Chunks.over(table.values, size)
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


def cosine(table: Table, existing: np.ndarray, scale: bool) -> Geometry:
    """Rows of unit length, whose squared distance is twice 1 − their cosine."""
    if table.levels:
        names = listing(table.names[k] for k in table.levels)
        raise ValueError(f'metric="cosine" needs numbers. Leave out the categorical {names}.')
    plain, factors = euclidean(table, existing, scale), len(table.names)
    metric = plain.metric if scale else Metric(np.zeros(factors), np.ones(factors))
    chunks, made = _Directions(plain.chunks, metric), directions(existing, metric)
    sums = np.array([_sum(*part) for part in zip(chunks, chunks.counts, strict=True)]).sum(0)
    for role, rows in (table.role, () if sums[-1] == len(table) else chunks), ("existing", [made]):
        is_zero = np.concatenate([[], *(~np.asarray(part).any(1) for part in rows)])
        if is_zero.any():
            raise ValueError(
                f"Row {is_zero.argmax()} (counting from 0) of {role} is all zeros"
                f"{' once standardised' * scale}, so it has no cosine with any other. Drop it."
            )
    return replace(
        plain,
        chunks=chunks,
        existing=made,
        metric=Metric(sums[:-1] / len(table), np.ones(factors)),
        tolerance=plain.tolerance if scale else TIE,
        description="cosine" + ", columns standardised" * scale,
    )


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
def _sum(chunk: jax.Array, count: int) -> jax.Array:
    """Of the first `count` rows, and then how many of them are not zero."""
    counted = jnp.arange(len(chunk)) < count
    return jnp.append(matmul(1.0 * counted, chunk), (counted & (chunk != 0).any(1)).sum())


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
