"""A table or a space, with the model that is to be fitted on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.problem.blocks import Blocks, Values, block_rows
from jaxdoe.problem.columns import summarise
from jaxdoe.problem.factors import Factors
from jaxdoe.problem.mixture import find_mixture
from jaxdoe.problem.model import Model, build_model, columns_used
from jaxdoe.problem.monomials import Products
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.space import Space
from jaxdoe.problem.table import Table, as_table, column_names

_FEW_ROWS = 256
_LISTED = 4096
_SCATTER = 2048


@dataclass(frozen=True)
class Candidates:
    """`blocks` holds the rows of `table`; for a `space` that is not listed, only a sample of it.

    `noise` is the rounding in the stored factors, relative to their ranges.
    """

    table: Table
    space: Space | None
    blocks: Blocks
    factors: Factors
    model: Model
    noise: float

    @cached_property
    def is_listed(self) -> bool:
        return self.space is None or is_listable(self.space)

    def terms_of(self, rows: np.ndarray) -> np.ndarray:
        """The coded terms of these rows of the table."""
        return self.blocks.subset(rows, _FEW_ROWS).map(_expand, self.model.terms)

    def model_matrix(self, runs: np.ndarray, role: str) -> np.ndarray:
        """The coded terms of any runs, which must be finite. `role` says what the runs are."""
        if not len(runs):
            return np.empty((0, len(self.model.names)))
        terms = Blocks.of(runs, _FEW_ROWS).map(_expand, self.model.terms)
        if not np.isfinite(terms).all():
            row, column = np.argwhere(~np.isfinite(terms))[0]
            where = ", ".join(
                f"{name} = {self.factors.levels[k][int(x)] if k in self.factors.levels else x}"
                for k, (name, x) in enumerate(zip(self.factors.names, runs[row], strict=True))
            )
            raise ValueError(
                f"The term {self.model.names[column]!r} is {terms[row, column]} in {role}, at "
                f"{where}. Change the term, or leave out such runs."
            )
        return terms

    def sizes(self, blocks: Blocks, role: str) -> np.ndarray:
        """The largest size of each atom or function term in `blocks`, which must be finite."""
        terms = self.model.terms
        sizes = np.stack([np.asarray(_sizes(block, terms)) for block in blocks])
        for start, size in zip(range(0, blocks.count, blocks.size), sizes, strict=True):
            if not np.isfinite(size).all():
                rows = np.arange(start, min(start + blocks.size, blocks.count))
                self.model_matrix(blocks.take(rows), role)
        return sizes.max(0)

    def squared_lengths(self, blocks: Blocks, matrix: np.ndarray) -> np.ndarray:
        """‖f · matrix‖² for the terms f of each row in `blocks`."""
        return blocks.map(_squared_lengths, self.model.terms, matrix)

    def with_picks(self, picks: np.ndarray) -> "Candidates":
        """The same, with each term multiplying other atoms."""
        assert isinstance(self.model.terms, Products)
        return replace(
            self, model=replace(self.model, terms=replace(self.model.terms, picks=picks))
        )

    def for_width(self, blocks: Blocks, width: int) -> Blocks:
        """`blocks`, cut to suit a kernel that holds the terms and `width` more numbers a row."""
        return blocks.resized(block_rows(blocks.size, len(self.model.names) + width))


def is_listable(space: Space) -> bool:
    """Whether a space is so small that it is simply a table."""
    return space.domain.is_finite and space.domain.grid_size(2) <= _LISTED


def read_candidates(data: Any, model: Any, prior: Prior | None) -> Candidates:
    """Check the `candidates` argument, and build the model on it."""
    if prior is not None and not isinstance(prior, Prior):
        raise ValueError(f"prior must be a jaxdoe.Prior, not {type(prior).__name__}.")
    space = data if isinstance(data, Space) else None
    if space is None:
        table = as_table(data, "candidates", columns_used(model, column_names(data, "candidates")))
    else:
        domain, factors = space.domain, space.domain.factors
        listed = is_listable(space)
        points = domain.grid(2) if listed else domain.scatter(_SCATTER, np.random.default_rng(0))
        table = Table("the space", points, points, factors.names, factors.levels)
    blocks = Blocks.of(table.values, block_rows(*table.values.shape))
    columns = summarise(table, blocks)
    if space is None:
        factors = Factors(table.names, table.levels, columns.low, columns.high)
    if factors.mixture is None and not callable(model):
        factors = replace(factors, mixture=find_mixture(factors, blocks))
    built = build_model(model, factors)
    if prior is not None and len(prior.mean) != len(built.names) and factors.mixture:
        # A prior makes even the full polynomial estimable on a mixture.
        plain = build_model(model, replace(factors, mixture=None))
        built = plain if len(prior.mean) == len(plain.names) else built

    noise = columns.noise(2 / np.where(columns.varies, columns.high - columns.low, 1))
    candidates = Candidates(table, space, blocks, factors, built, noise)
    if built.is_polynomial:
        return candidates
    sizes = candidates.sizes(candidates.for_width(blocks, 0), table.role)
    return replace(candidates, model=built.rescaled(sizes))


@jax.jit
def _expand(rows: Values, terms: Any) -> jax.Array:
    return terms(rows)


@jax.jit
def _sizes(rows: Values, terms: Any) -> jax.Array:
    values = terms.atoms(rows) if isinstance(terms, Products) else terms(rows)
    return jnp.where(jnp.isnan(values), jnp.inf, jnp.abs(values)).max(0)


@jax.jit
def _squared_lengths(rows: Values, terms: Any, matrix: jax.Array) -> jax.Array:
    return squared_norms(matmul(terms(rows), matrix))
