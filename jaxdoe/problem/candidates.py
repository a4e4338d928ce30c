"""A table or a space, with the model that is to be fitted on it."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.data.checks import shortened
from jaxdoe.data.copies import first_copies
from jaxdoe.data.factors import Factors
from jaxdoe.data.mixture import require_totals
from jaxdoe.data.table import Table, matching
from jaxdoe.model.model import Model
from jaxdoe.model.monomials import Products
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.limits import require_memory
from jaxdoe.space import Domain

_FEW_ROWS, _MANY_ROWS = 256, 2**15
_LISTED = 4096
_POINTS = 2**15
_NUMBERS_AT_ONCE = 2**22
_MOST_STORED = 5e8
_STORED = jax.tree_util.Partial(jnp.asarray)


class Chosen(NamedTuple):
    """Runs: their positions if the candidates are a table, their factors, and the user's view."""

    indices: np.ndarray | None
    points: np.ndarray
    runs: Any


class Listing(NamedTuple):
    """Candidates that are all in a table, what to call them, and whether none is missing."""

    candidates: "Candidates"
    scope: str
    is_whole: bool


@dataclass(frozen=True)
class Candidates:
    """The one interface to where runs can be made. `SpaceCandidates` changes it for a space.

    `chunks` holds the rows of `table`. Kernels apply `reader` to `inputs` to get the coded terms.
    `noise` is the rounding in the stored factors, relative to their ranges. `left_out` names the
    table's columns that have no part in the problem.
    """

    table: Table
    chunks: Chunks
    inputs: Chunks
    factors: Factors
    model: Model
    noise: float
    left_out: tuple[str, ...] = ()

    allows_replicates = False
    """By default."""

    @property
    def domain(self) -> Domain | None:
        """Where runs may move to, beyond the table."""
        return None

    @property
    def is_continuous(self) -> bool:
        """Whether runs can be moved by gradient."""
        return self.domain is not None and not self.domain.is_finite

    @cached_property
    def is_listed(self) -> bool:
        """Whether the table has every candidate."""
        return True

    @property
    def is_stacked(self) -> bool:
        """Whether a run is a stack of rows: draws × outputs × terms."""
        return bool(self.model.stack)

    @property
    def reader(self) -> Any:
        return self.model.terms if self.model.is_cheap else _STORED

    @property
    def most_points(self) -> int:
        """How many points may stand for a space: a power of two, and fewer for tall stacks."""
        return max(_POINTS >> (prod(self.model.stack) // 16).bit_length(), 2048)

    def summary(self) -> dict[str, str]:
        names, model = self.factors.names, self.model
        lines = {"factors": self.factors.described()}
        if self.left_out:
            lines["left out"] = shortened(self.left_out)
        lines["model"] = f"{model.label}, {len(model.names):,} terms"
        if model.is_named and (flat := [names[k] for k in self.factors.two_valued]):
            lines["model"] += f"; with only two levels, no square of {shortened(flat)}"
        if model.is_named and (fixed := [names[k] for k in self.factors.fixed]):
            lines["model"] += f"; being fixed, no term of {shortened(fixed)}"
        return lines

    def chosen(self, indices: np.ndarray | None, points: np.ndarray) -> Chosen:
        """These rows of the table, which hold these factors."""
        assert indices is not None
        return Chosen(indices, points, self.table.rows(indices))

    def listed(self, runs: np.ndarray) -> Listing:
        """The candidates as a table. That of a space includes those `runs` that lie in it."""
        return Listing(self, f"the {len(self.table):,} candidates", True)

    def sampled(
        self, spanning: np.ndarray, count: int, n: int, random: np.random.Generator
    ) -> tuple["Candidates", np.ndarray]:
        """A table that has the `spanning` rows, and their positions in it.

        Of a space that is not listed it has `count` points, and enough for `n` runs.
        """
        return self, spanning

    def typical(self, sample: np.ndarray) -> np.ndarray:
        """Rows that show the candidates' extent, given a sample of their table."""
        return sample

    def detached(self) -> Self:
        """Without the user's own table, for a result to keep."""
        return replace(self, table=replace(self.table, source=None))

    def points_of(self, domain: Domain) -> np.ndarray:
        """A space's finest grid of modest size with a middle level, and a scatter of extremes."""
        most, levels = self.most_points, range(3, self.most_points, 2)
        fitting = bisect(levels, most, key=domain.grid_size)
        points = [domain.grid(levels[fitting - 1])] if fitting else []
        if not fitting or not domain.is_finite:
            points.append(domain.scatter(most // (8 if fitting else 1), np.random.default_rng(0)))
        if not domain.is_finite and not self.model.is_polynomial:
            points.append(domain.probe(most // 16, np.random.default_rng(0)))
        stacked = np.concatenate(points)
        return stacked[first_copies(stacked) == np.arange(len(stacked))]

    def read(self, data: Any, role: str, owner: str = "the candidates") -> np.ndarray:
        """A copy of the table `role` in these factors, checked to be what the model is for."""
        rows = matching(data, self.factors, role, owner)
        if self.model.is_cheap and len(rows):
            require_totals(Chunks.over(rows, chunk_rows(*rows.shape)), self.factors, role)
        return rows

    def term_parts(self, runs: np.ndarray, role: str) -> Iterator[tuple[slice, np.ndarray]]:
        """The `model_matrix` of any number of runs, in at least one part."""
        width = len(self.model.names) * prod(self.model.stack)
        size = max(_NUMBERS_AT_ONCE // width, 8 * len(self.model.names))
        for start in range(0, max(len(runs), 1), size):
            yield (rows := slice(start, start + size)), self.model_matrix(runs[rows], role)

    def terms_of(self, rows: np.ndarray, inputs: Chunks | None = None) -> np.ndarray:
        """The coded terms of these rows of the table, or of other `inputs`."""
        inputs = inputs or self.inputs
        if not self.model.is_cheap:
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
        if prod(shape) > _NUMBERS_AT_ONCE:
            require_memory(f"The model's terms on {role}", 16 * prod(shape), "Use fewer rows.")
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
        if not self.model.is_cheap:
            points = self.model_matrix(points, role)
        size = chunk_rows(most_rows or len(points), points[0].size)
        inputs = self.for_width(Chunks.of(points, size), 0)
        if self.model.is_cheap and not self.model.is_polynomial:
            self._atom_sizes(inputs, role)
        return inputs

    def on(self, points: np.ndarray) -> "Candidates":
        """The same model, with these points as its table."""
        table = Table(self.factors.names, self.factors.levels, self.table.role, points, points)
        chunks, inputs = (
            Chunks.of(points, chunk_rows(*points.shape)),
            self.prepared(points, table.role),
        )
        return Candidates(
            table, chunks, inputs, self.factors, self.model, self.noise, self.left_out
        )

    def squared_lengths(self, inputs: Chunks, matrix: np.ndarray) -> np.ndarray:
        """‖f · matrix‖² for the terms f of each row, or of each row in its stack."""
        return inputs.map(_squared_lengths, self.reader, matrix)

    def scores(self, matrix: np.ndarray) -> Values:
        """Every candidate's `squared_lengths`, summed over its stack; resident if the table is."""
        lengths = self.for_width(self.inputs, 0).scores(_squared_lengths, self.reader, matrix)
        return lengths.sum((1, 2)) if self.is_stacked else lengths

    def for_width(self, inputs: Chunks, width: int) -> Chunks:
        """`inputs`, cut to suit a kernel that holds the terms and `width` more numbers a row."""
        numbers = (len(self.model.names) + width) * prod(self.model.stack)
        return inputs.resized(chunk_rows(inputs.size, numbers))

    def normalised(self) -> "Candidates":
        """With the terms checked to be finite, and scaled to be of order 1."""
        role = self.table.role
        if self.model.is_polynomial:
            return self
        if self.model.is_cheap:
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


@dataclass(frozen=True)
class SpaceCandidates(Candidates):
    """The table holds every point of a space that is small, and else only a sample."""

    space: Domain = field(kw_only=True)
    allows_replicates = True

    @property
    def domain(self) -> Domain:
        return self.space

    @cached_property
    def is_listed(self) -> bool:
        return is_listable(self.space)

    def chosen(self, indices: np.ndarray | None, points: np.ndarray) -> Chosen:
        return Chosen(None, points, self.space.to_frame(points))

    def listed(self, runs: np.ndarray) -> Listing:
        if self.is_listed:
            return Listing(self, "the whole space", True)
        points = self.points_of(self.space)
        if self.space.is_finite and self.space.grid_size(2) <= self.most_points:
            return Listing(self.on(points), "the whole space", True)
        points = np.concatenate([points, runs[self.space.feasible(runs)]])
        scope = f"{len(points):,} points of the space (a grid, and extremes)"
        return Listing(self.on(points), scope, False)

    def sampled(
        self, spanning: np.ndarray, count: int, n: int, random: np.random.Generator
    ) -> tuple[Candidates, np.ndarray]:
        if self.is_listed:
            return self, spanning
        parts = [self.chunks.take(spanning), self.space.scatter(count // 4, random)]
        parts.append(self.space.sample(max(count - sum(map(len, parts)), n), random))
        points, positions = np.concatenate(parts), np.arange(len(spanning))
        if self.space.kept_apart or len(self.space.dials.columns):
            # A sample of settings has copies, which would pass for different candidates.
            kept, places = np.unique(first_copies(points), return_inverse=True)
            points, positions = points[kept], np.unique(places[positions])
        return self.on(points), positions

    def typical(self, sample: np.ndarray) -> np.ndarray:
        return self.space.sample(2048, np.random.default_rng(0))


def is_listable(domain: Domain) -> bool:
    """Whether a space is so small that it is simply a table."""
    return domain.is_finite and domain.grid_size(2) <= _LISTED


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
