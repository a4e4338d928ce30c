"""The risk of least squares, or of the posterior mean under a prior.

With errors z, the estimate is off by ê = Va, where V = (XᵀX)⁻¹ and a = Xᵀz. With W the region's
mean of ffᵀ and b its mean of f·r, the loss is mean(r²) + êᵀWê − 2êᵀb. So the risk needs only the
terms × terms moments E aaᵀ and E abᵀ.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxdoe.core.covariance import Kernel, Runs
from jaxdoe.core.information import information, inverse
from jaxdoe.core.numerics import matmul
from jaxdoe.core.risk.base import Nodes, Risk, Sites, dots, error_moments, own_moment, signed

_NODES_A_STEP = 64


class _Estimate(NamedTuple):
    """V, E êêᵀ, E êbᵀ and the risk."""

    inverse: Array
    spread: Array
    bias: Array
    risk: Array


class LinearRisk(Risk):
    """Equations (7) and (11) of El Abiad et al., as means over the region.

    A site's `pull` is k(x, nodes)·`loads` + k(x, past)·`past_loads`, and its `own` is E a·r(x) over
    the past runs, k(x, past)·`carry`. `spread` and `bias` are the past runs' E aaᵀ and E abᵀ.
    """

    nodes: Float[Array, "nodes factors"]
    loads: Float[Array, "nodes terms"]
    past_loads: Float[Array, "places terms"]
    carry: Float[Array, "places terms"]
    spread: Float[Array, "terms terms"]
    bias: Float[Array, "terms terms"]

    @classmethod
    def of(
        cls, kernel: Kernel, region: Nodes, past: Runs, y: Float[Array, " rows"] | None = None
    ) -> Self:
        covariance, count = past.covariance(kernel), len(past.real)
        whole = covariance[:0] if y is None else _contrasts(covariance, past.terms, y)
        hearing, loads = whole[:, :count], region.terms * region.weights[:, None]
        known = past.against(kernel, region.places)
        pull, errors = matmul(known.T, loads), matmul(covariance, past.terms)
        echo_a, echo_b = matmul(whole, errors).T, matmul(hearing, pull).T
        squares = own_moment(kernel, region.places, matmul(known, hearing.T))
        return cls(
            kernel,
            past,
            hearing,
            information(past.terms),
            matmul(region.terms.T, loads),
            matmul(region.weights, squares),
            region.places,
            loads,
            matmul(signed(echo_b), hearing).T,
            matmul(signed(echo_a), hearing).T + past.terms[:count],
            matmul(past.terms.T, errors) + matmul(signed(echo_a), echo_a.T),
            matmul(past.terms[:count].T, pull) + matmul(signed(echo_a), echo_b.T),
        )

    def sites(self, places: Array, terms: Array, noise: Array) -> Sites:
        known = self.past.against(self.kernel, places)
        echo = matmul(known, self.hearing.T)
        pull = pulls(self.kernel, places, self.nodes, self.loads) + matmul(known, self.past_loads)
        variance = own_moment(self.kernel, places, echo) + noise
        return Sites.of(places, terms, echo, variance, pull, matmul(known, self.carry))

    def rough(self, count: int) -> Self:
        """The pulls are interpolated from their values at the first nodes."""
        few = self.nodes[:count]
        among = self.kernel(few, few)
        among += 1e-6 * jnp.diag(jnp.diag(among) + jnp.finfo(among.dtype).tiny)
        loads = matmul(inverse(among), matmul(self.kernel(few, self.nodes), self.loads))
        return replace(self, nodes=few, loads=loads)

    def total(self, runs: Sites, among: Array, live: Array) -> Float[Array, ""]:
        return self._estimate(runs, among, live).risk

    def after(
        self, runs: Sites, among: Array, live: Array, sites: Sites, links: Array
    ) -> Float[Array, " sites"]:
        # The new run's residual is ι = z − fᵀê, and ê moves by ι·Vf / (1 + fᵀVf).
        now, terms = self._estimate(runs, among, live), sites.terms
        shared = sites.own + matmul(runs.terms * live, links[0])
        tilt = matmul(now.inverse, now.bias.T - matmul(self.moments, now.spread))
        reach = matmul(now.inverse, matmul(self.moments, now.inverse))
        gain, weighted, spread, tilted = (
            matmul(matrix, terms) for matrix in (now.inverse, reach, now.spread, tilt)
        )
        residual = sites.variance + dots(spread, terms) - 2 * dots(gain, shared)
        aligned = dots(weighted, shared) - dots(gain, sites.pull) + dots(tilted, terms)
        return now.risk + change(dots(gain, terms), dots(weighted, terms), residual, aligned)

    def _estimate(self, runs: Sites, among: Array, live: Array) -> _Estimate:
        terms = runs.terms * live
        variance = inverse(self.information + matmul(terms, terms.T))
        mixed = matmul(terms, runs.own.T)
        fresh = matmul(terms, matmul(error_moments(runs, among, live), terms.T))
        spread = matmul(variance, matmul(self.spread + mixed + mixed.T + fresh, variance))
        bias = matmul(variance, self.bias + matmul(terms, runs.pull.T))
        risk = self.floor + jnp.sum(spread * self.moments) - 2 * jnp.trace(bias)
        return _Estimate(variance, spread, bias, risk)


def pulls(kernel: Kernel, places: Array, nodes: Array, loads: Array) -> Float[Array, "sites terms"]:
    """k(places, nodes) · loads, a few nodes at a time so that the kernel's values stay in cache."""
    few = _NODES_A_STEP
    if len(nodes) % few or len(nodes) == few:
        return matmul(kernel(places, nodes), loads)

    def add(total: Array, part: tuple[Array, Array]) -> tuple[Array, None]:
        return total + matmul(kernel(places, part[0]), part[1]), None

    parts = nodes.reshape(-1, few, nodes.shape[1]), loads.reshape(-1, few, loads.shape[1])
    return lax.scan(add, jnp.zeros((len(places), loads.shape[1]), loads.dtype), parts)[0]


def change(leverage: Array, reach: Array, residual: Array, aligned: Array) -> Array:
    """How one more run changes the risk, from fᵀVf, fᵀVWVf, E ι² and E ι·fᵀV(Wê − b)."""
    share = 1 / (1 + leverage)
    return share * (share * reach * residual + 2 * aligned)


def _contrasts(covariance: Array, terms: Array, y: Array) -> Float[Array, "echo rows"]:
    """The matrix that maps covariances with the runs' errors to an echo.

    θ is unknown, so the responses tell only of what no choice of θ explains: once whitened, their
    part that is orthogonal to the terms.
    """
    seen, eye = ~jnp.isnan(y), jnp.eye(len(y), dtype=y.dtype)
    root = jnp.linalg.cholesky(jnp.where(seen & seen[:, None], covariance, eye))
    whitening = solve_triangular(root, eye, lower=True) * seen
    axes, singular, _ = jnp.linalg.svd(matmul(whitening, terms), full_matrices=False)
    axes *= singular > jnp.finfo(y.dtype).eps ** 0.7 * singular[0]
    contrasts = whitening - matmul(axes, matmul(axes.T, whitening))
    return jnp.vstack([contrasts, matmul(matmul(contrasts, jnp.where(seen, y, 0)), contrasts)])
