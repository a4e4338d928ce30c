"""The exact risk after one more run, for every row of a table."""

from functools import partial

import jax
import numpy as np

from jaxdoe.core.risk import Risk
from jaxdoe.problem.estimability import missing_directions
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.region import MOST_NODES
from jaxdoe.runtime.chunks import chunk_rows
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.rank import negligible
from jaxdoe.search.robust.objective import Features, RiskObjective, risks_after, sites_of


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
