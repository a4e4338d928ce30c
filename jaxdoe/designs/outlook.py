"""The arguments that `robust` and `risk` share, checked and staged for a search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxdoe.data.table import matching
from jaxdoe.designs.design import runs_of
from jaxdoe.model.model import ModelArgument
from jaxdoe.problem.blocks import planned_blocks
from jaxdoe.problem.candidates import read_candidates
from jaxdoe.problem.discrepancy import require_one_order
from jaxdoe.problem.estimability import spanning_rows
from jaxdoe.problem.nodes import Quadrature, quadrature
from jaxdoe.problem.posterior import Posterior, posterior_of, with_error
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.regression import Regression, regression
from jaxdoe.problem.responses import read_responses, refuse_near_miss, response_name
from jaxdoe.search.robust.driver import POOL
from jaxdoe.search.robust.objective import RiskObjective, risk_objective


@dataclass(frozen=True)
class Outlook:
    """`spanning` are rows of the candidates that can fit the model."""

    posterior: Posterior
    problem: Regression
    spanning: np.ndarray
    region: Quadrature
    objective: RiskObjective


def read_outlook(
    candidates: Any,
    model: ModelArgument,
    prior: Prior | None,
    existing: Any,
    y: Any,
    error: tuple[Any, Any, str],
    region: Any,
    n: int,
    random: np.random.Generator,
) -> Outlook:
    """For `n` more runs. `error` is the kernel, the noise's variance and the estimator."""
    existing = runs_of(existing)
    pool = read_candidates(
        candidates, model, prior, without=response_name(y, existing, model, prior)
    )
    kernel, noise_variance, estimator = error
    require_one_order(kernel, candidates, pool.factors.names)
    made = matching(existing, pool.factors, "existing")
    if y is not None:
        # With no runs yet, a name only keeps that column of the candidates from being a factor.
        is_idle = existing is None and isinstance(y, str)
        if is_idle and getattr(prior, "source", None) is None:
            refuse_near_miss(y, candidates)
        y = None if is_idle else read_responses(y, existing, len(made), "existing")
    posterior = posterior_of(pool, prior, made, y)
    problem = regression(pool, prior, made, planned_blocks(None, n, len(made) > 0))
    spanning, nodes = spanning_rows(problem), quadrature(region, pool, random)
    typical = nodes.points if region is None else quadrature(None, pool, random).points
    if pool.space is not None:
        typical = pool.space.domain.sample(POOL, np.random.default_rng(0))
    posterior = with_error(posterior, estimator, kernel, noise_variance, typical)
    objective = risk_objective(posterior, estimator, nodes, typical, pool.chunks.take(spanning), n)
    return Outlook(posterior, problem, spanning, nodes, objective)
