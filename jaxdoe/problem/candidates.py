"""A table or a space, with the model that is to be fitted on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.data.columns import summarise
from jaxdoe.data.factors import Factors
from jaxdoe.data.mixture import find_mixture
from jaxdoe.data.table import Table, as_table, column_names, matched_table
from jaxdoe.model.model import Model, build_model, columns_used
from jaxdoe.model.monomials import Products
from jaxdoe.problem.prior import Prior
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.limits import require_room_for
from jaxdoe.space import Space

_FEW_ROWS, _MANY_ROWS = 256, 2**15
_LISTED = 4096
_SCATTER = 2048
_MOST_STORED = 5e8
_STORED = jax.tree_util.Partial(jnp.asarray)


@dataclass(frozen=True)
class Candidates:
    """`chunks` holds the rows of `table`; for a `space` that is not listed, only a sample of it.

    Kernels apply `reader` to `inputs` to get the coded terms. Products are cheap, so they are
    computed from the factors each time; a user's function may solve an ODE, so its terms are
    stored. `noise` is the rounding in the stored factors, relative to their ranges.
    """

    table: Table
    space: Space | None
    chunks: Chunks
    inputs: Chunks
    factors: Factors
    model: Model
    noise: float

    @cached_property
    def is_listed(self) -> bool:
        return self.space is None or is_listable(self.space)

    @property
    def is_stacked(self) -> bool:
        """Whether a run is a stack of rows: draws × outputs × terms."""
        return bool(self.model.stack)

    @property
    def reader(self) -> Any:
        return self.model.terms if isinstance(self.model.terms, Products) else _STORED

    def terms_of(self, rows: np.ndarray, inputs: Chunks | None = None) -> np.ndarray:
        """The coded terms of these rows of the table, or of other `inputs`."""
        inputs = inputs or self.inputs
        if self.reader is _STORED:
            return inputs.take(rows)
        return inputs.subset(rows, _FEW_ROWS).map(_expand, self.reader)

    def model_matrix(self, runs: np.ndarray, role: str) -> np.ndarray:
        """The coded terms of any runs, which must be finite. `role` says what the runs are."""
        shape = (len(runs), *self.model.stack, len(self.model.names))
        if not len(runs):
            return np.empty(shape)
        if prod(shape) > _MOST_STORED:
            raise ValueError(
                f"The model's terms on {role} would take {prod(shape) * 8e-9:.0f} GB, and the most "
                f"is {_MOST_STORED * 8e-9:.0f}. Use fewer rows, or fewer parameter draws."
            )
        size = chunk_rows(len(runs), prod(shape[1:])) if len(runs) > _MANY_ROWS else _FEW_ROWS
        terms = Chunks.over(runs, size).map(_expand, self.model.terms)
        if not np.isfinite(terms).all():
            row, *layer, column = at = tuple(np.argwhere(~np.isfinite(terms))[0])
            where = ", ".join(
                f"{name} = {self.factors.levels[k][int(x)] if k in self.factors.levels else x}"
                for k, (name, x) in enumerate(zip(self.factors.names, runs[row], strict=True))
            )
            draw = f", for draw {layer[0]} (counting from 0)" if layer and shape[1] > 1 else ""
            raise ValueError(
                f"The term {self.model.names[column]!r} is {terms[at]} in {role}, at "
                f"{where}{draw}. Change the model, or leave out such runs."
            )
        return terms

    def prepared(self, points: np.ndarray, role: str, most_rows: int | None = None) -> Chunks:
        """Other rows of factors as `inputs`, checked to give finite terms."""
        if self.reader is _STORED:
            points = self.model_matrix(points, role)
        size = chunk_rows(most_rows or len(points), points[0].size)
        inputs = self.for_width(Chunks.of(points, size), 0)
        if self.reader is not _STORED and not self.model.is_polynomial:
            self._atom_sizes(inputs, role)
        return inputs

    def on(self, points: np.ndarray) -> "Candidates":
        """The same model, with these points as its table."""
        table = Table(self.table.role, points, points, self.factors.names, self.factors.levels)
        chunks = Chunks.of(points, chunk_rows(*points.shape))
        inputs = self.prepared(points, table.role)
        return replace(self, table=table, space=None, chunks=chunks, inputs=inputs)

    def squared_lengths(self, inputs: Chunks, matrix: np.ndarray) -> np.ndarray:
        """‖f · matrix‖² for the terms f of each row, or of each row in its stack."""
        return inputs.map(_squared_lengths, self.reader, matrix)

    def scores(self, matrix: np.ndarray) -> Values:
        """Every candidate's `squared_lengths`, summed over its stack; resident if the table is."""
        lengths = self.for_width(self.inputs, 0).scores(_squared_lengths, self.reader, matrix)
        return lengths.sum((1, 2)) if self.is_stacked else lengths

    def with_picks(self, picks: np.ndarray) -> "Candidates":
        """The same, with each term multiplying other atoms."""
        assert isinstance(self.model.terms, Products)
        terms = replace(self.model.terms, picks=picks)
        return replace(self, model=replace(self.model, terms=terms))

    def for_width(self, inputs: Chunks, width: int) -> Chunks:
        """`inputs`, cut to suit a kernel that holds the terms and `width` more numbers a row."""
        numbers = (len(self.model.names) + width) * prod(self.model.stack)
        return inputs.resized(chunk_rows(inputs.size, numbers))

    def normalised(self) -> "Candidates":
        """With the terms checked to be finite, and scaled to be of order 1."""
        role = self.table.role
        if self.model.is_polynomial:
            return self
        if self.reader is not _STORED:
            sizes = self._atom_sizes(self.for_width(self.chunks, 0), role)
            return replace(self, model=self.model.rescaled(sizes))
        terms = self.model_matrix(np.asarray(self.table.values), role)
        sizes = np.abs(terms).max(0)
        model = self.model.rescaled(sizes.max(1, keepdims=True) if self.is_stacked else sizes)
        terms /= model.terms.scale
        inputs = Chunks.of(terms, chunk_rows(len(terms), terms[0].size))
        return replace(self, model=model, inputs=inputs)

    def _atom_sizes(self, chunks: Chunks, role: str) -> np.ndarray:
        sizes = np.stack([np.asarray(_sizes(chunk, self.model.terms)) for chunk in chunks])
        for start, size in zip(range(0, chunks.count, chunks.size), sizes, strict=True):
            if not np.isfinite(size).all():
                rows = np.arange(start, min(start + chunks.size, chunks.count))
                self.model_matrix(chunks.take(rows), role)
        return sizes.max(0)


def is_listable(space: Space) -> bool:
    """Whether a space is so small that it is simply a table."""
    return space.domain.is_finite and space.domain.grid_size(2) <= _LISTED


def _is_polynomial(model: Any, factors: Factors) -> bool:
    return isinstance(model, str | None) and build_model(model, factors).is_polynomial


def read_candidates(
    data: Any,
    model: Any,
    prior: Prior | None,
    role: str = "candidates",
    without: Any = None,
    whole: bool = False,
) -> Candidates:
    """Check the argument `role`, and build the model on it. The column `without` is no factor.

    Nor, unless `whole`, is one that a formula leaves out. A transferred prior brings
    its own model, factors and levels.
    """
    if prior is not None and not isinstance(prior, Prior):
        raise ValueError(f"prior must be a jaxdoe.Prior, not {type(prior).__name__}.")
    space, source = data if isinstance(data, Space) else None, prior.source if prior else None
    if space is not None and role != "candidates":
        raise ValueError(f"{role} must be a table, not a Space.")
    require_room_for(role, getattr(data, "shape", ()))
    if source is not None:
        source.require_model(model)
        model = source.model
    if space is None and source is not None:
        table = matched_table(data, source.anchors.factors, role, "the prior's source")
        if not len(table):
            raise ValueError(f"{role} has no rows.")
    elif space is None:
        names = [name for name in column_names(data, role) if name != without]
        used = columns_used(model, names)
        table = as_table(data, role, names if used is None or whole else used, prior is not None)
    else:
        domain, factors = space.domain, space.domain.factors
        listed = is_listable(space)
        points = domain.grid(2) if listed else domain.scatter(_SCATTER, np.random.default_rng(0))
        if not domain.is_finite and not _is_polynomial(model, factors):
            points = np.concatenate(
                [points[::2], domain.probe(_SCATTER // 2, np.random.default_rng(0))]
            )
        table = Table("the space", points, points, factors.names, factors.levels)
    # A result keeps the candidates until its efficiency is read: one copy, and not the user's.
    hold = Chunks.over if table.is_copy else Chunks.of
    chunks = hold(table.values, chunk_rows(*table.values.shape))
    table = replace(table, values=chunks.values[: len(table)])
    columns = summarise(table, chunks)
    if space is None:
        factors = Factors(table.names, table.levels, columns.low, columns.high)
    if source is not None:
        factors = source.adopted(factors)
    elif factors.mixture is None and isinstance(model, str | None):
        factors = replace(factors, mixture=find_mixture(factors, chunks))
    built = build_model(model, factors)
    if prior is not None and len(prior.mean) != len(built.names) and factors.mixture:
        # A prior makes even the full polynomial estimable on a mixture.
        plain = build_model(model, replace(factors, mixture=None))
        built = plain if len(prior.mean) == len(plain.names) else built

    noise = columns.noise(2 / np.where(columns.varies, columns.high - columns.low, 1))
    return Candidates(table, space, chunks, chunks, factors, built, noise).normalised()


@compiled
def _expand(rows: jax.Array, terms: Any) -> jax.Array:
    return terms(rows)


@compiled
def _sizes(rows: jax.Array, terms: Products) -> jax.Array:
    atoms = terms.atoms(rows)
    return jnp.where(jnp.isnan(atoms), jnp.inf, jnp.abs(atoms)).max(0)


@compiled
def _squared_lengths(rows: jax.Array, terms: Any, matrix: jax.Array) -> jax.Array:
    return squared_norms(matmul(terms(rows), matrix))
