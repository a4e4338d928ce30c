"""Square roots of information, and the one rule for when a direction is only rounding."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from jaxdoe.core.information import by_draw

_ROWS_AT_ONCE = 512


def square_root(*parts: np.ndarray) -> np.ndarray:
    """A square, triangular R with RᵀR = the sum of the parts' XᵀX; if stacked, one a draw."""
    rows = np.concatenate([_shortened(by_draw(part)) for part in parts], axis=-2)
    *draws, count, terms = rows.shape
    if count < terms:
        rows = np.concatenate([rows, np.zeros((*draws, terms - count, terms))], axis=-2)
    # With the large rows first, QR does not lose the small ones beside a sharp prior.
    order = np.argsort(-np.abs(rows).max(-1, keepdims=True), axis=-2)
    return np.asarray(np.linalg.qr(np.take_along_axis(rows, order, axis=-2), mode="r"))


def _shortened(rows: np.ndarray) -> np.ndarray:
    """Fewer rows with the same XᵀX, from factorisations that each stay in cache."""
    size = max(_ROWS_AT_ONCE, 8 * rows.shape[-1])
    if rows.ndim > 2 or len(rows) <= 4 * size:
        return rows
    parts = np.split(rows, range(size, len(rows), size))
    return np.concatenate([np.linalg.qr(part, mode="r") for part in parts])


def negligible(noise: float = 0.0) -> float:
    """The share of the largest singular value that is only rounding, in data with this `noise`."""
    return float(np.clip(16 * noise, 1e-11, 1e-4))


def significant(singular: np.ndarray, noise: float = 0.0) -> np.ndarray:
    """Which singular values stand out of rounding, for a matrix of terms that are of order 1."""
    return singular > negligible(noise) * singular[..., :1].clip(1)


def has_full_rank(matrix: np.ndarray, noise: float = 0.0) -> np.ndarray:
    """Whether least squares can be fitted to these rows of terms, or to each of a stack."""
    ranks = significant(np.linalg.svd(matrix, compute_uv=False), noise).sum(-1)
    return ranks == matrix.shape[-1]


def inverse_root(root: np.ndarray, is_definite: bool) -> np.ndarray | None:
    """The inverse of a triangular root, or None if it is singular to working precision.

    A root that `is_definite` in theory, as under a prior, may come closer to that.
    """
    pivots = np.abs(np.diagonal(root, axis1=-2, axis2=-1))
    floor = (1e-15 if is_definite else 1e-12) * np.abs(root).max(-2)
    return np.linalg.inv(root) if (pivots > floor).all() else None


def condensed(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Rows with the XᵀX of all these parts together, of which only one is held at a time."""
    return reduce(square_root, parts)


def eliminated(rows: np.ndarray, count: int) -> np.ndarray:
    """What rows say of their other columns, when the first `count` have unknown coefficients."""
    return square_root(rows)[count:, count:] if count else rows
