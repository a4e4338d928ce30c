"""A prior, existing runs and blocks, as the information that every design starts with."""

from dataclasses import dataclass

import numpy as np

from jaxdoe.problem.blocking import Blocking
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.checks import listing
from jaxdoe.problem.prior import Prior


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
        if not (np.abs(np.diag(root)) > floor * np.abs(root).max(0)).all():
            return None
        return np.linalg.inv(root)


def square_root(*parts: np.ndarray) -> np.ndarray:
    """A square, triangular R with RᵀR = the sum of the parts' XᵀX."""
    rows = np.concatenate(parts)
    # With the large rows first, QR does not lose the small ones beside a sharp prior.
    root = np.linalg.qr(rows[np.argsort(-np.abs(rows).max(1))], mode="r") if len(rows) else rows
    return np.concatenate([root, np.zeros((rows.shape[1] - len(root), rows.shape[1]))])


def regression(
    candidates: Candidates, prior: Prior | None, existing: np.ndarray, blocking: Blocking
) -> Regression:
    """Check that the pieces fit the model, and code them."""
    model = candidates.model
    made = candidates.model_matrix(existing, "existing")
    base = [blocking.attach(made, np.full(len(made), -1))]
    if prior is not None:
        if len(prior.mean) != len(model.names):
            raise ValueError(
                f"The prior has {len(prior.mean)} terms, but the {model.label} model has "
                f"{len(model.names)}: {listing(model.names)}."
            )
        base.append(np.pad(prior.root @ model.to_coded, ((0, 0), (0, blocking.effects.shape[1]))))
    return Regression(candidates, blocking, square_root(*base), prior is not None)
