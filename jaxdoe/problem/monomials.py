"""Models whose terms are products of simple pieces, called atoms."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np

Monomial = tuple[int, ...]
"""A term, as the sorted indices of the atoms that it multiplies. The intercept is ()."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Products:
    """Turns rows of factors into rows of terms.

    The atoms are the factors, then what each of `derived` makes of them. Each is centred and
    scaled, and a term multiplies those in its column of `picks`, where -1 stands for a one.
    """

    centre: np.ndarray
    scale: np.ndarray
    picks: np.ndarray
    derived: tuple[Callable[[jax.Array], jax.Array], ...] = field(metadata={"static": True})

    def __call__(self, rows: jax.Array) -> jax.Array:
        atoms = jnp.column_stack([rows, *(derive(rows) for derive in self.derived)])
        atoms = jnp.pad((atoms - self.centre) / self.scale, ((0, 0), (0, 1)), constant_values=1)
        terms = atoms[:, self.picks[0]]
        for picks in self.picks[1:]:
            terms *= atoms[:, picks]
        return terms


def picks_of(monomials: list[Monomial]) -> np.ndarray:
    """`Products.picks` for these terms."""
    degree = max(1, *map(len, monomials))
    return np.array([(*term, *[-1] * (degree - len(term))) for term in monomials]).T


def expansion(monomials: list[Monomial], offsets: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The matrix C with new terms = old terms · C, where each new atom is offset + slope · old."""
    position = {term: index for index, term in enumerate(monomials)}
    matrix = np.zeros((len(monomials), len(monomials)))
    for column, term in enumerate(monomials):
        polynomial: dict[Monomial, float] = {(): 1.0}
        for atom in term:
            product: dict[Monomial, float] = defaultdict(float)
            for part, weight in polynomial.items():
                product[(*part, atom)] += weight * slopes[atom]
                if offsets[atom]:
                    product[part] += weight * offsets[atom]
            polynomial = product
        for part, weight in polynomial.items():
            matrix[position[part], column] += weight
    return matrix
