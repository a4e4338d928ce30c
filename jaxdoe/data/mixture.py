"""Recognising the components of mixtures in a table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jaxdoe.core.numerics import matmul
from jaxdoe.data.checks import listing
from jaxdoe.data.factors import Factors, Mixture
from jaxdoe.runtime.chunks import Chunks, scattered
from jaxdoe.runtime.compiling import compiled

WEIGHING = 0.025
"""The share of its total by which a run may miss it, once it is known to be a mixture."""

_SAMPLE = 2000
# A table with more steady combinations than this is a signal, such as a spectrum.
_MOST_STEADY = 32
_sums = compiled(matmul)


def with_mixtures(factors: Factors, chunks: Chunks, is_expected: bool) -> Factors:
    """With each set of columns that vary, are never negative, and have one sum in every row.

    The sum may vary only by the rounding of the digits, unless the model `is_expected` to have one.
    """
    sample, mixtures = chunks.take(scattered(chunks.count, _SAMPLE)), list[Mixture]()
    for parts in _steady_sums(sample, factors):
        if any(set(parts) & set(found.components) for found in mixtures):
            continue
        sums = chunks.map(_sums, 1.0 * np.isin(range(len(factors.names)), parts))
        total, narrowest = _total(sums, sample[:, parts]), (factors.high - factors.low)[parts].min()
        if total is None and is_expected and np.ptp(sums) <= 2 * WEIGHING * np.median(sums):
            total = float(np.median(sums))
        if total is not None and np.ptp(sums) <= (np.inf if is_expected else narrowest / 2):
            mixtures.append(Mixture(tuple(parts.tolist()), total))
    # A constant column that makes a mixture up to the whole is an ingredient that is fixed.
    constant = [k for k in np.flatnonzero(factors.low == factors.high) if k not in factors.levels]
    wholes = [mixture.total + factors.low[constant].sum() for mixture in mixtures]
    is_filled = np.isclose(np.array(wholes)[:, None], [1, 100]).any()
    fixed = tuple(map(int, constant)) if is_filled else ()
    return replace(factors, mixtures=tuple(sorted(mixtures)), fixed=fixed)


def _steady_sums(sample: np.ndarray, factors: Factors) -> Iterator[np.ndarray]:
    """Sets of columns whose sum is much steadier than they are."""
    spans = factors.high - factors.low
    columns = np.setdiff1d(np.flatnonzero((factors.low >= 0) & (spans > 0)), list(factors.levels))
    if not 2 <= len(columns) <= len(sample) > 2:
        return
    coded = (sample[:, columns] - sample[:, columns].mean(0)) / spans[columns]
    strengths, directions = np.linalg.eigh(coded.T @ coded / len(coded))
    steady, pivots = directions[:, strengths < WEIGHING**2].T, []
    if len(steady) > _MOST_STEADY:
        return
    # Elimination parts the steady combinations into ones that share no column, if there are such.
    for k, row in enumerate(steady):
        pivots.append(pivot := np.abs(row).argmax())
        steady[k] = unit = row / row[pivot]
        steady -= np.outer(steady[:, pivot] * (np.arange(len(steady)) != k), unit)
    for weights, pivot in zip(steady / spans[columns], pivots, strict=True):
        if len(parts := columns[np.abs(weights / weights[pivot] - 1) < 0.5]) > 1:
            yield parts


def _total(sums: np.ndarray, parts: np.ndarray) -> float | None:
    """The total, if the rounding of these parts explains why their sums differ."""
    middle = float(np.median(sums))
    is_short = (parts.astype(np.float32) == parts).all()
    noise = parts.shape[1] * middle * (2e-7 if is_short else 1e-14)
    if np.ptp(sums) <= noise:
        return middle
    units = np.array([_last_digit(column, noise / middle) for column in parts.T])
    slack, coarse = min(units.sum() / 2, WEIGHING * middle) + noise, 10 * units.max()
    # Rounded parts sum to near a rounder number than they are, or vary only as rounding does.
    rounder = float(f"{round(middle / coarse) * coarse:.12g}") if coarse else middle
    if np.abs(sums - rounder).max() <= slack:
        return rounder
    is_rounding = np.ptp(sums) <= 2 * slack and sums.var() <= 1.5 * np.sum(units**2) / 12
    return float(f"{middle:.12g}") if is_rounding else None


def _last_digit(column: np.ndarray, noise: float) -> float:
    """The place of the last digit that the largest values are written with; 0 if none is last."""
    top = np.floor(np.log10(column.max() or 1))
    # A file may keep so many significant digits, and then its largest numbers are the roughest.
    large = column[column >= 10 ** (top - 1)]
    few = large[large >= 10**top]
    values = few if len(np.unique(few)) > 5 else large
    for unit in 10 ** np.minimum(top - np.arange(13), 0):
        if (np.abs(values / unit - np.round(values / unit)) * unit <= noise * values).all():
            return float(unit)
    return 0.0


def require_totals(chunks: Chunks, factors: Factors, role: str) -> None:
    """A model of mixtures says nothing of rows whose components have another sum."""
    fixed = [Mixture((k,), factors.low[k]) for k in factors.fixed if k not in factors.levels]
    for components, total in (*factors.mixtures, *fixed):
        sums = chunks.map(_sums, 1.0 * np.isin(range(len(factors.names)), components))
        if (off := np.abs(sums - total) > WEIGHING * abs(total)).any():
            verb, row = "sum to" if len(components) > 1 else "be", off.argmax()
            raise ValueError(
                f"{listing(factors.names[k] for k in components)} must {verb} {total:g}, but row "
                f"{row} of {role} (counting from 0) has {sums[row]:g}. The model knows nothing of "
                "such a run: correct it, or leave it out."
            )
