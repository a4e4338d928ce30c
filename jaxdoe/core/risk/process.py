"""The risk of predicting with the model plus its Gaussian-process error: the posterior variance.

Given the past runs, the truth is again terms plus a process: the terms less their kriged part, and
the conditioned kernel. New runs D then leave the covariance k(x, x′) − φ(x)ᵀΩφ(x′), where φ(x) is
(k(D, x), f(x)) and Ω is the inverse of the kriging system.
"""

from dataclasses import replace
from typing import Self

import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxdoe.core.covariance import Kernel, Runs
from jaxdoe.core.information import information, inverse
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.risk.base import Nodes, Risk, Sites, dots, error_moments, moment, own_moment


class ProcessRisk(Risk):
    """The responses do not enter it, except through the kernel.

    A site's `own` is its covariance with each node times the root of the node's weight, and that
    row's sum of squares. `kriged` maps an echo to the part of the terms that it accounts for.
    """

    region: Nodes
    region_echo: Float[Array, "nodes echo"]
    kriged: Float[Array, "echo terms"]

    @classmethod
    def of(
        cls, kernel: Kernel, region: Nodes, past: Runs, y: Float[Array, " rows"] | None = None
    ) -> Self:
        root, count = jnp.linalg.cholesky(past.covariance(kernel)), len(past.real)
        whitening = solve_triangular(root, jnp.eye(len(root), dtype=root.dtype), lower=True)
        whitened, no_mean = matmul(whitening, past.terms), ((0, 1), (0, 0))
        hearing = jnp.pad(whitening[:count, :count], no_mean)
        kriged = jnp.pad(whitened[:count], no_mean)
        echo = matmul(past.against(kernel, region.places), hearing.T)
        region = region._replace(terms=region.terms - matmul(echo, kriged))
        moments = information(region.terms, region.weights)
        floor = matmul(region.weights, own_moment(kernel, region.places, echo))
        return cls(
            kernel, past, hearing, information(whitened), moments, floor, region, echo, kriged
        )

    def sites(self, places: Array, terms: Array, noise: Array) -> Sites:
        echo = matmul(self.past.against(self.kernel, places), self.hearing.T)
        roots = jnp.sqrt(self.region.weights)
        reach = moment(self.kernel, places, echo, self.region.places, self.region_echo) * roots
        return Sites.of(
            places,
            terms - matmul(echo, self.kriged),
            echo,
            own_moment(self.kernel, places, echo) + noise,
            matmul(reach, self.region.terms * roots[:, None]),
            (reach, squared_norms(reach)),
        )

    def links(self, runs: Sites, sites: Sites) -> Float[Array, "2 runs sites"]:
        overlap = matmul(runs.own[0].T, sites.own[0])
        return jnp.concatenate([super().links(runs, sites), overlap[None]])

    def rough(self, count: int) -> Self:
        """The region is cut down to its first nodes."""
        places, terms, weights = (field[:count] for field in self.region)
        region = Nodes(places, terms, weights / weights.sum())
        moments = information(terms, region.weights)
        return replace(self, region=region, region_echo=self.region_echo[:count], moments=moments)

    def total(self, runs: Sites, among: Array, live: Array) -> Float[Array, ""]:
        system, gram = self._system(runs, among, live)
        return self.floor - jnp.sum(system * gram)

    def after(
        self, runs: Sites, among: Array, live: Array, sites: Sites, links: Array
    ) -> Float[Array, " sites"]:
        # With posterior covariance c, a run lowers the variance by c(u, x)² / (c(x, x) + noise).
        system, gram = self._system(runs, among, live)
        features, overlaps = jnp.vstack([links[0], sites.terms]), jnp.vstack([links[1], sites.pull])
        weights = matmul(system, features)
        squares = sites.own[1] + dots(weights, matmul(gram, weights)) - 2 * dots(weights, overlaps)
        variance = sites.variance - dots(weights, features)
        return self.floor - jnp.sum(system * gram) - squares / variance

    def _system(self, runs: Sites, among: Array, live: Array) -> tuple[Array, Array]:
        """Ω, and the region's mean of φφᵀ."""
        precision = inverse(error_moments(runs, among, live)) * live
        solved = matmul(precision, runs.terms.T)
        variance = inverse(self.information + matmul(runs.terms, solved))
        gain = matmul(solved, variance)
        system = jnp.block([[precision - matmul(gain, solved.T), gain], [gain.T, -variance]])
        return system, jnp.block([[among[1], runs.pull.T], [runs.pull, self.moments]])
