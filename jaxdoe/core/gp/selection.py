"""Choosing runs one at a time, each to lower the region's mean posterior variance the most.

With posterior covariance c, a run at x lowers that risk by Σ weightᵤ c(u, x)² / (c(x, x) + noise).
Each run takes a matrix of rank one off c, so one product updates that sum for every site.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxdoe.core.covariance import variances
from jaxdoe.core.gp.inference import PlacedRuns
from jaxdoe.core.gp.kernel import SumKernel
from jaxdoe.core.numerics import LEVEL, first_best, matmul, squared_norms


class Uncertainty(NamedTuple):
    """What runs leave unknown at a region's nodes, whose weights have these square `roots`.

    `root` is the Cholesky factor of the runs' covariance, and `there` is its inverse times their
    covariance with the nodes.
    """

    kernel: SumKernel
    runs: PlacedRuns
    root: Float[Any, "runs runs"]
    nodes: Float[Any, "nodes width"]
    roots: Float[Any, " nodes"]
    there: Float[Any, "runs nodes"]

    @classmethod
    def of(cls, kernel: SumKernel, runs: PlacedRuns, nodes: Array, weights: Array) -> "Uncertainty":
        """The runs need no responses."""
        root = jnp.linalg.cholesky(runs.covariance(kernel))
        known = cls(kernel, runs, root, nodes, jnp.sqrt(weights), None)
        return known._replace(there=known.echo(nodes))

    def echo(self, places: Array) -> Float[Array, "runs places"]:
        against = self.kernel(self.runs.places, places) * self.runs.real[:, None]
        return solve_triangular(self.root, against, lower=True)

    def risk(self) -> Float[Array, ""]:
        """The mean variance of the true response."""
        return matmul(
            self.roots**2, variances(self.kernel, self.nodes) - squared_norms(self.there.T)
        )

    def noise(self) -> Float[Array, ""]:
        """The mean variance of a new run about the true response."""
        return matmul(self.roots**2, self.kernel.noise(self.nodes))

    def at(self, sites: Array) -> tuple[Array, Array, Array]:
        """The sites' echo, their weighted covariance with the nodes, and a run's variance there."""
        kernel, heard = self.kernel, self.echo(sites)
        reach = (kernel(sites, self.nodes) - matmul(heard.T, self.there)) * self.roots
        return heard, reach, variances(kernel, sites) - squared_norms(heard.T) + kernel.noise(sites)

    def risks_after(self, sites: Float[Array, "sites width"]) -> Float[Array, " sites"]:
        """The risk after one more run at each site."""
        _, reach, variance = self.at(sites)
        return self.risk() - squared_norms(reach) / variance


class _Choice(NamedTuple):
    """One response during the search. Row k of `at_sites` and `at_nodes` is run k's part of c."""

    risks: Array
    squares: Array
    variance: Array
    at_sites: Array
    at_nodes: Array


def greedy_runs(
    responses: Sequence[tuple[Uncertainty, Float[Array, "sites width"]]],
    stock: Int[Array, " sites"],
    n: ArrayLike,
    slots: int,
) -> tuple[Int[Array, " slots"], Float[Array, "responses slots+1"]]:
    """`n` sites in order, each at most `stock` times, and the risks before and after each.

    Each response has its own places for the sites, and the sum of their risks decides.
    """
    fixed = [(known.kernel, sites, *known.at(sites)) for known, sites in responses]
    floors = [kernel.noise(sites) for kernel, sites, *_ in fixed]

    def taken(
        turn: Array, best: Array, choice: _Choice, own: tuple[Any, ...], floor: Array
    ) -> _Choice:
        (kernel, sites, heard, reach, _), (risks, squares, variance, at_sites, at_nodes) = (
            own,
            choice,
        )
        earlier, size = at_sites[:, best], jnp.sqrt(variance[best])
        link = kernel(sites[best][None], sites)[0] - matmul(heard[:, best], heard)
        on_nodes = (reach[best] - matmul(earlier, at_nodes)) / size
        explained = matmul(jnp.stack([earlier, matmul(at_nodes, on_nodes)]), at_sites)
        on_sites, overlap = (link - explained[0]) / size, matmul(reach, on_nodes) - explained[1]
        gain = matmul(on_nodes, on_nodes)
        return _Choice(
            risks.at[turn + 1].set(risks[turn] - gain),
            squares + on_sites * (on_sites * gain - 2 * overlap),
            jnp.maximum(variance - on_sites**2, floor),
            at_sites.at[turn].set(on_sites),
            at_nodes.at[turn].set(on_nodes),
        )

    def pick(
        turn: Array, state: tuple[Array, Array, list[_Choice]]
    ) -> tuple[Array, Array, list[_Choice]]:
        design, stock, choices = state
        gains = sum(choice.squares / choice.variance for choice in choices)
        best = first_best(jnp.where(stock > 0, gains, -jnp.inf), LEVEL)
        choices = [taken(turn, best, *each) for each in zip(choices, fixed, floors, strict=True)]
        return design.at[turn].set(best), stock.at[best].add(-1), choices

    start = [
        _Choice(
            jnp.full(slots + 1, known.risk()),
            squared_norms(reach),
            variance,
            *(jnp.zeros((slots, size), reach.dtype) for size in reach.shape),
        )
        for (known, _), (*_, reach, variance) in zip(responses, fixed, strict=True)
    ]
    design, _, choices = lax.fori_loop(0, n, pick, (jnp.zeros(slots, int), stock, start))
    return design, jnp.stack([choice.risks for choice in choices])
