"""A prior, existing runs and blocks, as the information that every design starts with."""

from dataclasses import dataclass

import numpy as np

from jaxdoe.core.information import by_draw
from jaxdoe.data.checks import listing
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.prior import Prior

_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Regression:
    """A design has information baseᵀbase + XᵀX, in the coded terms and then the block effects."""

    candidates: Candidates
    blocking: Blocking
    base: np.ndarray
    has_prior: bool

    def basis(self, runs: np.ndarray) -> np.ndarray | None:
        """A triangular T with TTᵀ = M⁻¹ for these rows of X, or None if M is singular."""
        root = square_root(self.base, runs)
        # A prior is never singular, however vague; otherwise a column has to stand out of rounding.
        floor = 1e-15 if self.has_prior else 1e-12
        pivots = np.abs(np.diagonal(root, axis1=-2, axis2=-1))
        return np.linalg.inv(root) if (pivots > floor * np.abs(root).max(-2)).all() else None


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


def coded_prior(prior: Prior, candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """The prior's root and mean, in the coded terms."""
    model = candidates.model
    if len(prior.mean) != len(model.names):
        raise ValueError(
            f"The prior has {len(prior.mean)} terms, but the {model.label} model has "
            f"{len(model.names)}: {listing(model.names)}."
            + " A level that no row has counts only in a column of categorical type."
            * bool(candidates.factors.levels)
        )
    if prior.source is not None:
        return prior.source.coded_for(candidates)
    return prior.root @ model.to_coded, np.linalg.solve(model.to_coded, prior.mean[:, None])[..., 0]


def regression(
    candidates: Candidates, prior: Prior | None, existing: np.ndarray, blocking: Blocking
) -> Regression:
    """Check that the pieces fit the model, and code them."""
    model = candidates.model
    if blocking.effects.size and not model.shifts_with_blocks:
        raise ValueError(
            "blocks needs one normal response a run and, for a Nonlinear model, one guess. "
            "Otherwise make the block a categorical factor of the model."
        )
    made = candidates.model_matrix(existing, "existing")
    base = [blocking.attach(made, np.full(len(made), -1))]
    if prior is not None:
        base.append(blocking.widened(coded_prior(prior, candidates)[0]))
    return Regression(candidates, blocking, square_root(*base), prior is not None)
