"""Where predictions matter: the points for a maximum, and the moments for a mean."""

from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import jax
import numpy as np

from jaxdoe.core.columns import fold_root
from jaxdoe.problem.blocks import Blocks, block_rows
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.monomials import Products
from jaxdoe.problem.regression import square_root
from jaxdoe.problem.space import Space
from jaxdoe.problem.table import matching

_POINTS = 2**15
_FINEST_GRID = 201

Rule = tuple[tuple[int, ...], np.ndarray, np.ndarray]
"""Some factors' positions, nodes for them, and the nodes' weights."""


class Region:
    """The `region` argument, or the candidates. Nothing is computed until it is asked for."""

    def __init__(self, region: Any, candidates: Candidates) -> None:
        self.candidates = candidates
        self.space = candidates.space if region is None else None
        self._table = candidates.blocks
        if isinstance(region, Space):
            self.space = region
        elif region is not None:
            self._table = self._checked(matching(region, candidates.factors, "region"))
        if self.space is not None:
            self._coded(self.space.domain.scatter(64, np.random.default_rng(0)))

    @cached_property
    def points(self) -> Blocks:
        """A table's rows. For a space, its finest grid of modest size and a scatter of extremes."""
        if self.space is None:
            return self.candidates.for_width(self._table, 0)
        domain = self.space.domain
        sizes = [k for k in range(3, _FINEST_GRID + 1, 2) if domain.grid_size(k) <= _POINTS]
        points = [domain.grid(sizes[-1])] if sizes else []
        if not sizes or not domain.is_finite:
            points.append(domain.scatter(_POINTS // (8 if sizes else 1), np.random.default_rng(0)))
        return self._checked(self._coded(np.unique(np.concatenate(points), axis=0)))

    @cached_property
    def uniform(self) -> Blocks:
        """Rows that are spread evenly over the region."""
        if self.space is None:
            return self.points
        return self._checked(self._coded(self.space.domain.sample(8192, np.random.default_rng(0))))

    @cached_property
    def root(self) -> np.ndarray:
        """A square K with KᵀK = the mean of ffᵀ, in coded terms."""
        terms = self.candidates.model.terms
        if self.space is None:
            root = np.zeros((len(self.candidates.model.names),) * 2)
            for block, count in zip(self.points, self.points.counts, strict=True):
                root = _fold(root, block, count, terms)
            return np.asarray(root) / np.sqrt(self.points.count)
        rules = self.space.domain.quadrature()
        root = self._factorised_root(rules)
        if root is None:
            nodes, weights = self._joint(rules)
            root = self.candidates.model_matrix(nodes, "the region") * np.sqrt(weights)[:, None]
        return square_root(root)

    def variances(self, blocks: Blocks, basis: np.ndarray) -> np.ndarray:
        """Each row's fᵀM⁻¹f in the average block, where M⁻¹ = basis · basisᵀ."""
        return self.candidates.squared_lengths(blocks, basis[: len(self.candidates.model.names)])

    def _checked(self, points: np.ndarray) -> Blocks:
        if not len(points):
            raise ValueError(
                "region is empty. Give it rows, or leave it out to use the candidates."
            )
        blocks = self.candidates.for_width(Blocks.of(points, block_rows(*points.shape)), 0)
        if not self.candidates.model.is_polynomial:
            self.candidates.sizes(blocks, "the region")
        return blocks

    def _coded(self, points: np.ndarray) -> np.ndarray:
        """The space's points in the candidates' order of factors and levels."""
        assert self.space is not None
        if self.space is self.candidates.space:
            return points
        return matching(self.space.domain.to_frame(points), self.candidates.factors, "region")

    def _factorised_root(self, rules: list[Rule]) -> np.ndarray | None:
        """Exact for any number of factors, if no atom ties independent groups together.

        A term is then a product of one part from each group, and so is each moment.
        """
        assert self.space is not None
        model, factors = self.candidates.model, self.candidates.factors
        if model.coding is None or not isinstance(model.terms, Products):
            return None
        names = self.space.domain.factors.names
        group = {names[k]: index for index, rule in enumerate(rules) for k in rule[0]}
        homes = [{group[factors.names[k]] for k in reads} for reads in model.coding.reads]
        if any(len(home) > 1 for home in homes):
            return None
        picks = model.terms.picks
        home_of = np.array([*(min(home) for home in homes), -1])[picks]
        somewhere = self.space.domain.sample(1, np.random.default_rng(0))
        moments = np.ones((len(model.names),) * 2)
        for index, (columns, nodes, weights) in enumerate(rules):
            points = np.repeat(somewhere, len(nodes), axis=0)
            points[:, columns] = nodes
            part = self.candidates.with_picks(np.where(home_of == index, picks, -1))
            values = part.model_matrix(self._coded(points), "the region")
            moments *= (values.T * weights) @ values
        spectrum, vectors = np.linalg.eigh(moments)
        return (vectors * np.sqrt(spectrum.clip(0))).T

    def _joint(self, rules: list[Rule]) -> tuple[np.ndarray, np.ndarray]:
        """Every combination of the groups' nodes, or else a quasi-random draw of them."""
        from scipy.stats.qmc import Sobol

        sizes = [len(weights) for _, _, weights in rules]
        if prod(sizes) <= 4 * _POINTS:
            choices = np.array(list(product(*map(range, sizes)))).T
            weights = np.prod([rule[2][at] for rule, at in zip(rules, choices, strict=True)], 0)
        else:
            draws = Sobol(len(rules), rng=0).random(2 * _POINTS).T
            choices = np.array(
                [np.cumsum(r[2])[:-1].searchsorted(u) for r, u in zip(rules, draws, strict=True)]
            )
            weights = np.full(2 * _POINTS, 0.5 / _POINTS)
        points = np.empty((len(weights), sum(len(columns) for columns, _, _ in rules)))
        for (columns, nodes, _), at in zip(rules, choices, strict=True):
            points[:, columns] = nodes[at]
        return self._coded(points), weights


@jax.jit
def _fold(root: jax.Array, rows: jax.Array, count: int, terms: Any) -> jax.Array:
    return fold_root(root, terms(rows), count)
