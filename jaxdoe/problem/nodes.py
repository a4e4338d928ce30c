"""A region as few enough weighted points for a kernel to be averaged over."""

from typing import Any, NamedTuple

import numpy as np

from jaxdoe.data.table import matching
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.region import Region
from jaxdoe.space import Space

MOST_NODES = 2048


class Quadrature(NamedTuple):
    """Points in a random order, so that the first few are a sample of them."""

    points: np.ndarray
    weights: np.ndarray
    description: str


def quadrature(region: Any, candidates: Candidates, random: np.random.Generator) -> Quadrature:
    """The `region` argument, or else the candidates."""
    if isinstance(region, Space) or (region is None and candidates.space is not None):
        points, weights = Region(region, candidates).rule(MOST_NODES, MOST_NODES)
        order = random.permutation(len(points))
        return Quadrature(points[order], weights[order], f"a space, on {len(points):,} nodes")
    table = None if region is None else matching(region, candidates.factors, "region")
    count = len(candidates.table if table is None else table)
    if not count:
        raise ValueError("region is empty. Give it rows, or leave it out to use the candidates.")
    rows = random.choice(count, min(count, MOST_NODES), replace=False)
    name = f"the {count:,} candidates" if table is None else f"{count:,} rows"
    return Quadrature(
        candidates.chunks.take(rows) if table is None else table[rows],
        np.full(len(rows), 1 / len(rows)),
        f"a seeded sample of {len(rows):,} of " * (len(rows) < count) + name,
    )
