"""Where predictions matter: points for a maximum, moments for a mean and nodes for a kernel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxdoe.core.columns import fold_root
from jaxdoe.core.information import weighted
from jaxdoe.problem.candidates import Candidates
from jaxdoe.runtime.chunks import Chunks
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.rank import square_root
from jaxdoe.space import Domain, Space

MOST_NODES = 2048


class Quadrature(NamedTuple):
    """Weighted points in a random order, so that the first few are a sample of them."""

    points: np.ndarray
    weights: np.ndarray
    description: str


@dataclass(frozen=True)
class Region(ABC):
    """In the factors and terms of `candidates`. Nothing is computed until it is asked for."""

    candidates: Candidates

    @cached_property
    @abstractmethod
    def points(self) -> Chunks:
        """The rows to take a maximum over, as inputs to the model."""

    @cached_property
    def uniform(self) -> Chunks:
        """Rows that are spread evenly over the region."""
        return self.points

    @cached_property
    @abstractmethod
    def root(self) -> np.ndarray:
        """A square K with KᵀK = the mean of ffᵀ, in coded terms."""

    @property
    @abstractmethod
    def is_own(self) -> bool:
        """Whether it is simply the candidates."""

    @abstractmethod
    def quadrature(self, random: np.random.Generator, most: int = MOST_NODES) -> Quadrature:
        """Few enough points for a kernel to be averaged over."""

    def variances(self, chunks: Chunks, basis: np.ndarray) -> np.ndarray:
        """Each row's fᵀM⁻¹f in the average block, where M⁻¹ = basis · basisᵀ."""
        own = basis[..., : len(self.candidates.model.names), :]
        return self.candidates.squared_lengths(chunks, own)


@dataclass(frozen=True)
class TableRegion(Region):
    """These `rows`, or else the candidates."""

    rows: np.ndarray | None = None

    @property
    def is_own(self) -> bool:
        return self.rows is None

    @cached_property
    def points(self) -> Chunks:
        if self.rows is None:
            return self.candidates.for_width(self.candidates.inputs, 0)
        return self.candidates.prepared(self.rows, "the region")

    @cached_property
    def root(self) -> np.ndarray:
        model = self.candidates.model
        root: Any = np.zeros((*model.stack[:1], len(model.names), len(model.names)))
        for chunk, count in zip(self.points, self.points.counts, strict=True):
            root = _fold(root, chunk, count, self.candidates.reader)
        return np.asarray(root) / np.sqrt(self.points.count)

    def quadrature(self, random: np.random.Generator, most: int = MOST_NODES) -> Quadrature:
        count = len(self.candidates.table if self.rows is None else self.rows)
        some = random.choice(count, min(count, most), replace=False)
        name = f"the {count:,} candidates" if self.rows is None else f"{count:,} rows"
        return Quadrature(
            self.candidates.chunks.take(some) if self.rows is None else self.rows[some],
            np.full(len(some), 1 / len(some)),
            f"a seeded sample of {len(some):,} of " * (len(some) < count) + name,
        )


@dataclass(frozen=True)
class SpaceRegion(Region):
    domain: Domain

    @property
    def is_own(self) -> bool:
        return self.domain is self.candidates.domain

    @cached_property
    def points(self) -> Chunks:
        points = self.coded(self.candidates.points_of(self.domain))
        return self.candidates.prepared(points, "the region")

    @cached_property
    def uniform(self) -> Chunks:
        points = self.coded(self.domain.sample(8192, np.random.default_rng(0)))
        return self.candidates.prepared(points, "the region")

    @cached_property
    def root(self) -> np.ndarray:
        root = self._factorised_root()
        if root is None:
            most = self.candidates.most_points
            nodes, weights = self._rule(4 * most, 2 * most)
            root = weighted(self.candidates.model_matrix(nodes, "the region"), np.sqrt(weights))
        return square_root(root)

    def quadrature(self, random: np.random.Generator, most: int = MOST_NODES) -> Quadrature:
        points, weights = self._rule(most, most)
        order = random.permutation(len(points))
        return Quadrature(points[order], weights[order], f"a space, on {len(points):,} nodes")

    def coded(self, points: np.ndarray) -> np.ndarray:
        """The space's points in the candidates' order of factors and levels."""
        if self.is_own:
            return points
        return self.candidates.read(self.domain.to_frame(points), "region")

    def _factorised_root(self) -> np.ndarray | None:
        """Exact for any number of factors, if no atom ties independent groups together.

        A term is then a product of one part from each group, and so is each moment.
        """
        rules, names = self.domain.quadrature(), self.domain.factors.names
        group = {names[k]: index for index, rule in enumerate(rules) for k in rule[0]}
        parts = self.candidates.model.separated([group[k] for k in self.candidates.factors.names])
        if parts is None:
            return None
        somewhere = self.domain.sample(1, np.random.default_rng(0))
        moments = np.ones((len(self.candidates.model.names),) * 2)
        for part, (columns, nodes, weights) in zip(parts, rules, strict=False):
            points = np.repeat(somewhere, len(nodes), axis=0)
            points[:, columns] = nodes
            values = replace(self.candidates, model=part).model_matrix(
                self.coded(points), "the region"
            )
            moments *= (values.T * weights) @ values
        spectrum, vectors = np.linalg.eigh(moments)
        return (vectors * np.sqrt(spectrum.clip(0))).T

    def _rule(self, most: int, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights: up to `most` of a product rule, or quasi-random `draws`."""
        from scipy.stats.qmc import Sobol

        rules = self.domain.quadrature()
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
        return self.coded(points), weights


def read_region(region: Any, candidates: Candidates) -> Region:
    """The `region` argument, or else the candidates."""
    if isinstance(region, Space):
        found = SpaceRegion(candidates, region.domain)
        found.coded(region.domain.scatter(64, np.random.default_rng(0)))
        return found
    if region is None:
        domain = candidates.domain
        return TableRegion(candidates) if domain is None else SpaceRegion(candidates, domain)
    if not len(rows := candidates.read(region, "region")):
        raise ValueError("region is empty. Give it rows, or leave it out to use the candidates.")
    return TableRegion(candidates, rows)


@compiled
def _fold(root: jax.Array, rows: jax.Array, count: int, terms: Any) -> jax.Array:
    return fold_root(root, terms(rows), count)
