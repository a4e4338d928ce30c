"""A posterior and a region, as a core risk and the map from rows of factors to its sites."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.covariance import Runs
from jaxdoe.core.numerics import matmul
from jaxdoe.core.pytree import Pytree
from jaxdoe.core.risk import LinearRisk, Nodes, ProcessRisk, Risk, Sites
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.estimability import missing_directions, spanning_rows
from jaxdoe.problem.model_error import KernelLike, Placed
from jaxdoe.problem.posterior import Posterior, posterior_of, with_error
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.region import MOST_NODES, Quadrature, read_region
from jaxdoe.problem.remoteness import NO_GROWTH, Bulk, Growth
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.rank import negligible, square_root

# A search passes through designs that cannot be fitted. A prior with this share of the information
# makes their risk huge but finite, and so does this much weight on terms that the region ignores.
_VAGUE = 1e-6

Pair = tuple[jax.Array, jax.Array]


class Features(Pytree):
    """What a risk needs of a row. Terms are multiplied by `basis`, to be well conditioned."""

    placed: Placed
    terms: Callable[[jax.Array], jax.Array]
    basis: Values
    noise: float
    bulk: Bulk
    growth: Growth

    def __call__(self, rows: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        noise = self.noise + self.growth(self.bulk(rows))
        return self.placed.places(rows), matmul(self.terms(rows), self.basis), noise


@dataclass(frozen=True)
class RiskObjective:
    """The risk of more runs, given the `posterior`, as a mean over the nodes of `region`."""

    posterior: Posterior
    region: Quadrature
    features: Features
    risk: Risk

    @cached_property
    def searched(self) -> Risk:
        """The risk, finite for every design."""
        risk = self.risk
        vague, variance = _VAGUE * np.eye(len(risk.moments)), self.spread
        information, moments = np.asarray(risk.information), np.asarray(risk.moments)
        risk = replace(risk, moments=moments + vague * np.trace(moments) / len(vague))
        if isinstance(risk, LinearRisk):
            spread = np.asarray(risk.spread) + vague * variance
            return replace(risk, information=information + vague, spread=spread)
        return replace(risk, information=information + vague / variance)

    @property
    def spread(self) -> float:
        """The variance of a response about the model, by which it counts among several."""
        assert self.posterior.error is not None
        return self.posterior.error.variance + self.posterior.error.noise

    @property
    def noise(self) -> float:
        """The region's mean variance of a new run; NaN if nothing tells the errors' size."""
        if self.posterior.prior is None and not self.posterior.degrees > 0:
            return np.nan
        points, weights, _ = self.region
        return float(weights @ Chunks.over(points, 256).map(_noises, self.features))

    def value(self, rows: np.ndarray, count: int | None = None) -> float:
        """The risk once these runs are made, or the first `count` of them."""
        size = slots_for(len(rows))
        live = 1.0 * (np.arange(size) < (len(rows) if count is None else count))
        return float(_risk_of(padded(rows, size), live, self.features, self.risk))


def slots_for(n: int) -> int:
    return bucket(n, 64)


def read_risk(
    problem: Problem,
    estimator: str,
    kernel: KernelLike,
    noise_variance: float | None,
    random: np.random.Generator,
) -> RiskObjective:
    """The objective of `robust` and `risk`, with the model error that their arguments describe."""
    candidates, region = problem.candidates, problem.region
    posterior = posterior_of(candidates, problem.prior, problem.existing)
    spanning, nodes = candidates.chunks.take(spanning_rows(problem)), region.quadrature(random)
    own = nodes if region.is_own else read_region(None, candidates).quadrature(random)
    typical = candidates.typical(own.points)
    posterior = with_error(posterior, estimator, kernel, noise_variance, typical)
    return risk_objective(posterior, estimator, nodes, typical, spanning, problem.n)


def risk_objective(
    posterior: Posterior,
    estimator: str,
    region: Quadrature,
    typical: np.ndarray,
    spanning: np.ndarray,
    n: int,
) -> RiskObjective:
    """For `n` more runs among rows like `typical`. `spanning` rows can fit the model."""
    candidates, error = posterior.candidates, posterior.error
    assert error is not None
    usual = candidates.model_matrix(spanning, "the candidates") * np.sqrt(n / len(spanning))
    # The blocks of past runs are more terms, which are zero for new runs and for the region.
    blocks = Blocking.of(posterior.made.blocks)
    root, past = blocks.widened(posterior.root), blocks.attach(posterior.terms, blocks.labels)
    basis = np.linalg.inv(square_root(root, past, blocks.widened(usual)))
    own, effects = np.split(basis, [len(posterior.mean)])
    # A space is where the user says that the model holds, so none of it is remote.
    growth = error.growth if candidates.domain is None else NO_GROWTH
    placed, bulk = error.placed(candidates.factors), Bulk.of(typical, candidates.factors)
    features = Features(placed, candidates.model.terms, own, error.noise, bulk, growth)

    (nodes, weights, _), count, terms = region, len(posterior.runs), len(basis)
    if not candidates.model.is_polynomial:
        candidates.model_matrix(nodes, "the region")
    size, length = bucket(len(nodes), 256), bucket(count, 64) if count else 0
    real = 1.0 * (np.arange(length) < count)
    y = None
    if posterior.seen.any():
        y = np.concatenate([padded(posterior.residuals, length, np.nan), np.zeros(terms)])
    risk = _risk(
        LinearRisk if estimator == "linear" else ProcessRisk,
        features,
        (padded(nodes, size), padded(weights, size, 0)),
        (padded(posterior.runs, length) if count else posterior.runs, real),
        padded(blocks.effects[blocks.labels] @ effects, length, 0),
        (padded(root @ basis, terms, 0), np.full(terms, posterior.variance)),
        y if estimator == "linear" else None,
    )
    return RiskObjective(posterior, region, features, risk)


@partial(compiled, static_argnums=0)
def _risk(
    kind: type[Risk],
    features: Features,
    region: Pair,
    made: Pair,
    shifts: jax.Array,
    prior: Pair,
    y: jax.Array | None,
) -> Risk:
    (nodes, weights), (runs, real) = region, made
    places, terms, noise = features(runs)
    past = Runs(
        places,
        real,
        jnp.concatenate([(terms + shifts) * real[:, None], prior[0]]),
        jnp.concatenate([noise, prior[1]]),
    )
    return kind.of(features.placed.kernel, Nodes(*features(nodes)[:2], weights), past, y)


@partial(compiled, style="thorough")
def sites_of(rows: jax.Array, features: Features, risk: Risk) -> Sites:
    return risk.sites(*features(rows))


@compiled
def _noises(rows: jax.Array, features: Features) -> jax.Array:
    return features(rows)[-1]


@compiled
def _risk_of(rows: jax.Array, live: jax.Array, features: Features, risk: Risk) -> jax.Array:
    return risk(risk.sites(*features(rows)), live)


@partial(compiled, style="thorough")
def risks_after(
    rows: jax.Array, runs: Sites, live: jax.Array, features: Features, risk: Risk
) -> jax.Array:
    """For each row, the risk once it and the live runs are made."""
    sites = risk.sites(*features(rows))
    return risk.after(runs, risk.links(runs, runs), live, sites, risk.links(runs, sites))


def survey(objective: RiskObjective, problem: Problem) -> np.ndarray:
    """Infinite for a row that leaves the model unfit."""
    candidates = problem.candidates
    chunks = candidates.chunks.resized(chunk_rows(len(candidates.table), MOST_NODES))
    missing = missing_directions(problem)
    if not missing.shape[1]:
        nobody = sites_of(chunks.take(np.zeros(1, int)), objective.features, objective.risk)
        return chunks.map(risks_after, nobody, np.zeros(1), objective.features, objective.risk)
    if missing.shape[1] > 1:
        raise ValueError(
            f"The existing runs leave {missing.shape[1]} of the model's {len(missing)} terms open, "
            "so no one run makes the risk finite. Give more runs or a prior, or use robust."
        )
    reach = candidates.squared_lengths(candidates.for_width(candidates.inputs, 0), missing)
    risks = chunks.map(_alone, objective.features, objective.risk)
    return np.where(
        (reach > max(negligible(candidates.noise), 1e-7) ** 2) & (risks >= 0), risks, np.inf
    )


@partial(compiled, style="thorough")
def _alone(rows: jax.Array, features: Features, risk: Risk) -> jax.Array:
    """There is no fit to update, so each row's risk is worked out from the start."""
    return jax.vmap(lambda site: risk(site.take(None)), -1)(risk.sites(*features(rows)))
