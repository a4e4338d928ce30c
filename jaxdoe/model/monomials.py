"""Models whose terms are products of simple pieces, called atoms."""

from collections import defaultdict
from dataclasses import field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.pytree import Pytree
from jaxdoe.data.expression import Node
from jaxdoe.data.factors import Mixture
from jaxdoe.data.levels import contrasts

Monomial = tuple[int, ...]
"""A term, as the sorted indices of the atoms that it multiplies. The intercept is ()."""


class Levels(NamedTuple):
    """A categorical factor's atoms: its contrasts, then an indicator for each level."""

    column: int
    size: int

    def __call__(self, rows: jax.Array) -> jax.Array:
        table = np.hstack([contrasts(self.size), np.eye(self.size)])
        return jnp.asarray(table, rows.dtype)[rows[:, self.column].astype(int)]


class Expression(NamedTuple):
    """One atom that is computed from numeric factors, such as log(c)."""

    node: Node
    columns: tuple[tuple[str, int], ...]

    def __call__(self, rows: jax.Array) -> jax.Array:
        return self.node.evaluate(lambda name: rows[:, dict(self.columns)[name]])


class Products(Pytree):
    """Turns rows of factors into rows of terms.

    The atoms are the factors, then what each of `derived` makes of them. Each is centred and
    scaled, and a term multiplies those in its column of `picks`, where -1 stands for a one. Each
    row of `parts` marks the components of a mixture. They are first brought to its entry in
    `totals`, so that rounding informs no design.
    """

    centre: np.ndarray
    scale: np.ndarray
    picks: np.ndarray
    parts: np.ndarray
    totals: np.ndarray
    derived: tuple[Levels | Expression, ...] = field(metadata={"static": True})

    def atoms(self, rows: jax.Array) -> jax.Array:
        for is_part, total in zip(self.parts, self.totals, strict=True):
            sums = (rows * is_part).sum(1, keepdims=True)
            rows = jnp.where(is_part, rows * (total / sums), rows)
        atoms = jnp.column_stack([rows, *(derive(rows) for derive in self.derived)])
        return (atoms - self.centre) / self.scale

    def __call__(self, rows: jax.Array) -> jax.Array:
        atoms = jnp.pad(self.atoms(rows), ((0, 0), (0, 1)), constant_values=1)
        terms = atoms[:, self.picks[0]]
        for picks in self.picks[1:]:
            terms *= atoms[:, picks]
        return terms


def picks_of(monomials: list[Monomial]) -> np.ndarray:
    """`Products.picks` for these terms."""
    degree = max(1, *map(len, monomials))
    return np.array([(*term, *[-1] * (degree - len(term))) for term in monomials]).T


class Span:
    """Writes monomials in terms of a model's own."""

    def __init__(self, monomials: list[Monomial], mixture: Mixture | None) -> None:
        self.monomials, self.mixture = monomials, mixture
        self.position = {term: index for index, term in enumerate(monomials)}

    def weights(self, term: Monomial) -> dict[int, float] | None:
        """The model's terms that add up to `term`, with their weights; None if there are none."""
        if term in self.position:
            return {self.position[term]: 1.0}
        if self.mixture is None:
            return None
        # The components sum to their total, so a term is the sum of its products with them.
        products = [tuple(sorted((*term, part))) for part in self.mixture.components]
        if not all(product in self.position for product in products):
            return None
        return {self.position[product]: 1 / self.mixture.total for product in products}

    def shiftable(self) -> set[int]:
        """The atoms that can be centred without changing what the model can fit."""
        stuck = set(self.mixture.components if self.mixture else ())
        for term in self.monomials:
            stuck |= {
                atom
                for k, atom in enumerate(term)
                if self.weights(term[:k] + term[k + 1 :]) is None
            }
        return {atom for term in self.monomials for atom in term} - stuck

    def expansion(self, offsets: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """The matrix C with new terms = old terms · C, where a new atom is offset + slope · old."""
        matrix = np.zeros((len(self.monomials), len(self.monomials)))
        for column, term in enumerate(self.monomials):
            polynomial: dict[Monomial, float] = {(): 1.0}
            for atom in term:
                product: dict[Monomial, float] = defaultdict(float)
                for part, weight in polynomial.items():
                    product[(*part, atom)] += weight * slopes[atom]
                    if offsets[atom]:
                        product[part] += weight * offsets[atom]
                polynomial = product
            for part, weight in polynomial.items():
                for row, share in (self.weights(part) or {}).items():
                    matrix[row, column] += weight * share
        return matrix
