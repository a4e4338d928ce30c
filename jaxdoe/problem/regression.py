"""Candidates, a model, a prior and existing runs, as the arrays that a search works on."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxdoe.problem.blocks import Blocks, Values, block_rows
from jaxdoe.problem.checks import listing
from jaxdoe.problem.columns import summarise
from jaxdoe.problem.factors import Factors
from jaxdoe.problem.model import Model, build_model
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.table import Table

_FEW_ROWS = 256


@dataclass(frozen=True)
class Regression:
    """A design on it has information baseᵀbase + XᵀX, in the model's coded terms.

    `noise` is the rounding in the stored factors, relative to their ranges.
    """

    table: Table
    blocks: Blocks
    model: Model
    base: np.ndarray
    has_prior: bool
    noise: float

    def terms_of(self, rows: np.ndarray) -> np.ndarray:
        """The model matrix of these candidates."""
        return self.blocks.subset(rows, _FEW_ROWS).map(expand, self.model.terms)

    def blocks_for(self, width: int) -> Blocks:
        """The candidates in blocks that suit a kernel with `width` more numbers a row."""
        return self.blocks.resized(block_rows(len(self.table), len(self.model.names) + width))


@jax.jit
def expand(rows: Values, terms: Any) -> jax.Array:
    return terms(rows)


def model_matrix(model: Model, rows: np.ndarray) -> np.ndarray:
    """The coded terms of any rows of factors."""
    if not len(rows):
        return np.empty((0, len(model.names)))
    return Blocks.of(rows, _FEW_ROWS).map(expand, model.terms)


def square_root(*parts: np.ndarray) -> np.ndarray:
    """A square, triangular R with RᵀR = the sum of the parts' XᵀX."""
    rows = np.concatenate(parts)
    # With the large rows first, QR does not lose the small ones beside a sharp prior.
    root = np.linalg.qr(rows[np.argsort(-np.abs(rows).max(1))], mode="r") if len(rows) else rows
    return np.concatenate([root, np.zeros((rows.shape[1] - len(root), rows.shape[1]))])


def set_up(table: Table, model: Any, prior: Prior | None, existing: np.ndarray) -> Regression:
    """Check that the pieces fit together, and code them."""
    if prior is not None and not isinstance(prior, Prior):
        raise ValueError(f"prior must be a jaxdoe.Prior, not {type(prior).__name__}.")
    blocks = Blocks.of(table.values, block_rows(*table.values.shape))
    columns = summarise(table, blocks)
    built = build_model(model, Factors(table.names, table.levels, columns.low, columns.high))
    base = [model_matrix(built, existing)]
    if prior is not None:
        if len(prior.mean) != len(built.names):
            raise ValueError(
                f"The prior has {len(prior.mean)} terms, but the {built.label} model has "
                f"{len(built.names)}: {listing(built.names)}."
            )
        base.append(prior.root @ built.to_coded)
    noise = columns.noise(2 / np.where(columns.varies, columns.high - columns.low, 1))
    return Regression(table, blocks, built, square_root(*base), prior is not None, noise)
