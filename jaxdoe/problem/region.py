"""Where predictions matter: the points for a maximum, and the moments for a mean."""

from bisect import bisect
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import jax
import numpy as np

from jaxdoe.core.columns import fold_root
from jaxdoe.core.information import weighted
from jaxdoe.data.copies import first_copies
from jaxdoe.data.table import matching
from jaxdoe.model.monomials import Products
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.regression import square_root
from jaxdoe.runtime.chunks import Chunks
from jaxdoe.runtime.compiling import compiled
from jaxdoe.space import Space

WHOLE = "the whole space"
_POINTS = 2**15

Rule = tuple[tuple[int, ...], np.ndarray, np.ndarray]
"""Some factors' positions, nodes for them, and the nodes' weights."""


class Region:
    """The `region` argument, or the candidates. Nothing is computed until it is asked for."""

    def __init__(self, region: Any, candidates: Candidates) -> None:
        self.candidates = candidates
        self.space = candidates.space if region is None else None
        self._table = candidates.inputs
        if isinstance(region, Space):
            self.space = region
        elif region is not None:
            self._table = self._checked(matching(region, candidates.factors, "region"))
        if self.space is not None:
            self._coded(self.space.domain.scatter(64, np.random.default_rng(0)))

    @cached_property
    def points(self) -> Chunks:
        """A table's rows, or a space's `space_points`."""
        if self.space is None:
            return self.candidates.for_width(self._table, 0)
        return self._checked(self._coded(space_points(self.space, self.candidates)))

    @cached_property
    def uniform(self) -> Chunks:
        """Rows that are spread evenly over the region."""
        if self.space is None:
            return self.points
        return self._checked(self._coded(self.space.domain.sample(8192, np.random.default_rng(0))))

    @cached_property
    def root(self) -> np.ndarray:
        """A square K with KᵀK = the mean of ffᵀ, in coded terms."""
        model = self.candidates.model
        if self.space is None:
            root: Any = np.zeros((*model.stack[:1], len(model.names), len(model.names)))
            for chunk, count in zip(self.points, self.points.counts, strict=True):
                root = _fold(root, chunk, count, self.candidates.reader)
            return np.asarray(root) / np.sqrt(self.points.count)
        root = self._factorised_root(self.space.domain.quadrature())
        if root is None:
            most = _most_points(self.candidates)
            nodes, weights = self.rule(4 * most, 2 * most)
            root = weighted(self.candidates.model_matrix(nodes, "the region"), np.sqrt(weights))
        return square_root(root)

    def variances(self, chunks: Chunks, basis: np.ndarray) -> np.ndarray:
        """Each row's fᵀM⁻¹f in the average block, where M⁻¹ = basis · basisᵀ."""
        own = basis[..., : len(self.candidates.model.names), :]
        return self.candidates.squared_lengths(chunks, own)

    def _checked(self, points: np.ndarray) -> Chunks:
        if not len(points):
            raise ValueError(
                "region is empty. Give it rows, or leave it out to use the candidates."
            )
        return self.candidates.prepared(points, "the region")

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

    def rule(self, most: int, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """A space's nodes and weights: up to `most` of a product rule, or quasi-random `draws`."""
        from scipy.stats.qmc import Sobol

        assert self.space is not None
        rules = self.space.domain.quadrature()
        sizes = [len(weights) for _, _, weights in rules]
        if prod(sizes) <= most:
            choices = np.array(list(product(*map(range, sizes)))).T
            weights = np.prod([rule[2][at] for rule, at in zip(rules, choices, strict=True)], 0)
        else:
            shares = Sobol(len(rules), rng=0).random(draws).T
            choices = np.array(
                [np.cumsum(r[2])[:-1].searchsorted(u) for r, u in zip(rules, shares, strict=True)]
            )
            weights = np.full(draws, 1 / draws)
        points = np.empty((len(weights), sum(len(columns) for columns, _, _ in rules)))
        for (columns, nodes, _), at in zip(rules, choices, strict=True):
            points[:, columns] = nodes[at]
        return self._coded(points), weights


def space_points(space: Space, candidates: Candidates) -> np.ndarray:
    """A space's finest grid of modest size with a middle level, and a scatter of its extremes."""
    domain, most = space.domain, _most_points(candidates)
    levels = range(3, most, 2)
    fitting = bisect(levels, most, key=domain.grid_size)
    points = [domain.grid(levels[fitting - 1])] if fitting else []
    if not fitting or not domain.is_finite:
        points.append(domain.scatter(most // (8 if fitting else 1), np.random.default_rng(0)))
    if not domain.is_finite and not candidates.model.is_polynomial:
        points.append(domain.probe(most // 16, np.random.default_rng(0)))
    stacked = np.concatenate(points)
    return stacked[first_copies(stacked) == np.arange(len(stacked))]


def listed(candidates: Candidates, runs: np.ndarray) -> tuple[Candidates, str]:
    """Candidates that are all in a table, and what to call them. A space's include `runs`."""
    if candidates.space is None:
        return candidates, f"the {len(candidates.table):,} candidates"
    if candidates.is_listed:
        return candidates, WHOLE
    domain, points = candidates.space.domain, space_points(candidates.space, candidates)
    if domain.is_finite and domain.grid_size(2) <= _most_points(candidates):
        return candidates.on(points), WHOLE
    points = np.concatenate([points, runs[domain.feasible(runs)]])
    return candidates.on(points), f"{len(points):,} points of the space (a grid, and extremes)"


def _most_points(candidates: Candidates) -> int:
    """Fewer, where each point is a tall stack. It stays a power of two."""
    return max(_POINTS >> (prod(candidates.model.stack) // 16).bit_length(), 2048)


@compiled
def _fold(root: jax.Array, rows: jax.Array, count: int, terms: Any) -> jax.Array:
    return fold_root(root, terms(rows), count)
