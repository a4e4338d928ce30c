"""Nodes and weights for means over the uniform distribution. Weights sum to 1."""

from typing import NamedTuple

import numpy as np

from jaxdoe.space.axis import Axis
from jaxdoe.space.feasible import FeasibleSet
from jaxdoe.space.grid import spare
from jaxdoe.space.sampling import Sampler, broken_stick

RANGE_NODES = 32
MOST_NODES = 2**15
# Four Gauss nodes are exact to degree 7.
_LEAST_ORDER = 4


class Rule(NamedTuple):
    nodes: np.ndarray
    weights: np.ndarray


def equal_weights(nodes: np.ndarray) -> Rule:
    return Rule(nodes, np.full(len(nodes), 1 / len(nodes)))


def gauss_legendre(axis: Axis) -> Rule:
    nodes, weights = np.polynomial.legendre.leggauss(RANGE_NODES)
    return Rule(axis.quantile((nodes[:, None] + 1) / 2), weights / 2)


def conical_product(feasible: FeasibleSet) -> Rule | None:
    """The Gauss-Jacobi rule, if the set is a whole simplex with few enough corners."""
    from scipy.special import roots_jacobi

    size = len(feasible.axes)
    if feasible.mixture is None or len(feasible.mixture.components) < size:
        return None
    if len(feasible.rules) > len(feasible.linear):
        return None
    order = min(int(MOST_NODES ** (1 / (size - 1))), RANGE_NODES)
    if (
        order < _LEAST_ORDER
        or not feasible.obeys(feasible.low + spare(feasible) * np.eye(size)).all()
    ):
        return None
    # With m components after it, a component leaves the share t with a density like t^(m - 1).
    rules = [roots_jacobi(order, 0, after - 1) for after in range(size - 1, 0, -1)]
    nodes, weights = (
        np.stack(np.meshgrid(*part, indexing="ij"), axis=-1).reshape(-1, size - 1)
        for part in zip(*rules, strict=True)
    )
    weights = weights.prod(axis=1)
    return Rule(
        feasible.low + spare(feasible) * broken_stick((nodes + 1) / 2), weights / weights.sum()
    )


def quasi_monte_carlo(sampler: Sampler) -> Rule:
    from scipy.stats import qmc

    rng = np.random.default_rng(0)
    sobol = qmc.Sobol(sampler.dimension, rng=rng)
    return equal_weights(sampler.draw(MOST_NODES, rng, sobol.random))
