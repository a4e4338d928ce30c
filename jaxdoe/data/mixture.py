"""Recognising the components of a mixture in a table."""

import numpy as np

from jaxdoe.core.numerics import matmul
from jaxdoe.data.checks import listing
from jaxdoe.data.factors import Factors, Mixture
from jaxdoe.runtime.chunks import Chunks, scattered
from jaxdoe.runtime.compiling import compiled

# Files round their numbers: three times 0.333 still counts as a total of 1.
_ROUNDING = 0.011
_SAMPLE = 2000

_sums = compiled(matmul)


def find_mixture(factors: Factors, chunks: Chunks) -> Mixture | None:
    """Columns that vary, are never negative, and have the same sum in every row, if any do."""
    spans = factors.high - factors.low
    columns = [
        k for k in np.flatnonzero((factors.low >= 0) & (spans > 0)) if k not in factors.levels
    ]
    if not 2 <= len(columns) <= chunks.count > 2:
        return None
    sample = chunks.take(scattered(chunks.count, _SAMPLE))[:, columns]
    # The combination that is constant: its weights are equal on the components, and else zero.
    coded = (sample - sample.mean(0)) / spans[columns]
    strengths, directions = np.linalg.eigh(np.einsum("ij,ik->jk", coded, coded) / len(coded))
    if strengths[0] > (2 * _ROUNDING) ** 2:
        return None
    loadings = np.abs(directions[:, 0])
    weights = loadings / spans[columns]
    components = np.array(columns)[np.abs(weights / weights[loadings.argmax()] - 1) < 0.5]
    if len(components) < 2:
        return None
    sums = chunks.map(_sums, 1.0 * np.isin(range(len(spans)), components))
    total, slack = float(np.median(sums)), np.ptp(sums)
    # A total that is no usual one must be much steadier than its parts, or it may be chance.
    is_usual = np.isclose(total, [1, 100], rtol=_ROUNDING).any()
    if slack > min(2 * _ROUNDING * total, (0.5 if is_usual else 0.1) * spans[components].min()):
        return None
    return Mixture(tuple(components.tolist()), total)


def require_total(rows: np.ndarray, factors: Factors, role: str) -> None:
    """A mixture's model says nothing of rows whose components have another sum."""
    if factors.mixture is None:
        return
    components, total = factors.mixture
    sums = rows[:, components].sum(1)
    if (off := np.abs(sums - total) > 3 * _ROUNDING * total).any():
        raise ValueError(
            f"{listing(factors.names[k] for k in components)} sum to {total:g} in all the runs, so "
            f"nothing is known of row {off.argmax()} of {role} (counting from 0), where they sum "
            f"to {sums[off.argmax()]:g}."
        )
