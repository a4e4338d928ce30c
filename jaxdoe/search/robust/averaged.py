"""The risk under the averaged Gaussian process, and the greedy search that lowers it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import jax
import numpy as np

from jaxdoe.core.gp.features import Locator
from jaxdoe.core.gp.selection import Uncertainty, greedy_runs
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.prior import Source
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.process import Inputs, Surrogate, surrogate_of
from jaxdoe.problem.region import Quadrature
from jaxdoe.runtime.chunks import chunk_rows, scattered
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.surrogate.process import observed

_POOL, _NODES = 2048, 1024

_uncertainty = compiled(lambda *parts: Uncertainty.of(*parts))
_greedy = compiled(greedy_runs, static_argnums=3)
_noise = compiled(Uncertainty.noise)


@dataclass(frozen=True)
class AveragedRisk:
    """One response's risk over the nodes of `region`. `known` is in the process's own units."""

    surrogate: Surrogate
    region: Quadrature
    known: Uncertainty

    @classmethod
    def of(cls, problem: Problem, source: Source | None, seed: int) -> Self:
        candidates, made, random = problem.candidates, problem.existing, np.random.default_rng(seed)
        points, weights, _ = region = problem.region.quadrature(random, _NODES)
        sample = candidates.chunks.take(scattered(len(candidates.table), _POOL))
        surrogate = surrogate_of(candidates, source, made, candidates.typical(sample))
        # Runs that await their responses count all the same.
        posterior, count = surrogate.fit.posterior, len(surrogate.rows)
        waiting = surrogate.places(made.rows[np.isnan(made.y)], "existing")
        places = np.concatenate([np.asarray(posterior.runs.places)[:count], waiting])
        size = bucket(len(points), 256)
        known = _uncertainty(
            posterior.ensemble.kernel,
            observed(places, np.zeros(len(places))),
            padded(surrogate.places(points, "the region"), size),
            padded(weights, size, 0),
        )
        return cls(surrogate, region, known)

    @property
    def spread(self) -> float:
        """The variance by which the response counts among several."""
        return self.surrogate.fit.unit**2

    @property
    def noise(self) -> float:
        """The mean variance of a new run about the true response."""
        return self.surrogate.fit.unit**2 * float(_noise(self.known))

    def survey(self) -> np.ndarray:
        """The risk after one more run at each row of the candidates' table."""
        surrogate, chunks = self.surrogate, self.surrogate.candidates.chunks
        chunks = chunks.resized(chunk_rows(chunks.count, _NODES))
        risks = chunks.map(_risks_after, surrogate.inputs, surrogate.fit.locator, self.known)
        return surrogate.fit.unit**2 * risks.clip(0)


def averaged_search(
    problem: Problem, responses: Sequence[AveragedRisk], seed: int
) -> tuple[Chosen, np.ndarray]:
    """The runs, best first, and each response's risk after none to all of them.

    A long table, or a space, is sampled. Each response counts in units of its own spread.
    """
    n, random = problem.n, np.random.default_rng([seed, 1])
    most, none = bucket(4 * n, _POOL), np.empty(0, int)
    listed, _ = problem.candidates.sampled(none, most, n, random)
    availability = problem.among(listed).availability()
    if len(pool := np.flatnonzero(availability.counts)) > most:
        pool = availability.sample(none, most, n, random)
    rows, size = listed.chunks.take(pool), bucket(len(pool), 256)
    sites = [
        (each.known, padded(each.surrogate.places(rows, "the candidates"), size))
        for each in responses
    ]
    design, risks = _greedy(
        sites, padded(availability.counts[pool].astype(int), size, 0), n, bucket(n, 64)
    )
    picks, units = np.asarray(design)[:n], [[each.surrogate.fit.unit**2] for each in responses]
    chosen = problem.candidates.chosen(availability.indices(pool[picks]), rows[picks])
    return chosen, np.array(units) * np.asarray(risks)[:, : n + 1].clip(0)


@compiled
def _risks_after(
    rows: jax.Array, inputs: Inputs, locator: Locator, known: Uncertainty
) -> jax.Array:
    return known.risks_after(locator(inputs(rows)))
