"""Optimal shares of the runs, with a proof."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from jaxdoe.data.checks import optax_optimizer, whole_number
from jaxdoe.designs.design import Design
from jaxdoe.designs.request import Request, read_request, run_count
from jaxdoe.designs.weights import Weights, apportion
from jaxdoe.model.model import ModelArgument
from jaxdoe.problem.availability import Availability
from jaxdoe.problem.blocks import planned_blocks
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.criteria import Objective
from jaxdoe.problem.estimability import require_enough_runs, spanning_rows
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.region import listed
from jaxdoe.problem.regression import regression
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.exchange.driver import exchange_search
from jaxdoe.search.exchange.scoring import SwapScorer
from jaxdoe.search.exchange.sources import TableSource
from jaxdoe.search.weights.bound import relaxation_of
from jaxdoe.search.weights.driver import Schedule, solve


def approximate(
    candidates: Any,
    n: int | None = None,
    *,
    model: ModelArgument = None,
    criterion: str = "D",
    prior: Prior | None = None,
    existing: Any = None,
    region: Any = None,
    tol: float = 1e-6,
    optimizer: Any = None,
    steps: int | None = None,
    newton: bool = True,
    progress: Progress = silent,
) -> Weights:
    """The best share of the runs for each candidate, to an efficiency of at least 1 − `tol`.

    The information is M = base + n Σ wᵢfᵢfᵢᵀ, where the base is the prior's and the existing
    runs'. If `tol` is not reached, the result says so and holds the bound that was.

    Args:
        candidates: A table, or a `Space`, of which a fine grid is taken.
        n: How many runs the weights share out. It matters only beside a prior or existing runs.
        model: As for `optimal`.
        criterion: `"D"`, `"A"`, `"E"`, `"G"` or `"I"`.
        prior: What is known about the coefficients.
        existing: Runs already made.
        region: A table or `Space` that G and I refer to; by default the candidates.
        tol: How far from 1 the proven efficiency may be.
        optimizer: Any optax optimiser, which works on the weights' logarithms. By default, Adam.
        steps: How many steps it takes between passes over all the candidates.
        newton: Finish with Newton's method. Without it, a tolerance of 1e-3 is more realistic.
        progress: Called with the share of the work that is done.

    >>> shares = approximate(np.linspace(-1, 1, 21), model="quadratic", criterion="A")
    >>> shares.support, shares.weights[shares.indices].round(4)
    (array([-1.,  0.,  1.]), array([0.25, 0.5 , 0.25]))
    """
    if callable(criterion):
        raise ValueError("approximate needs a built-in criterion. For your own, use optimal.")
    if not (isinstance(tol, Real) and 0 < tol < 1):
        raise ValueError(f"tol must be a number between 0 and 1, not {tol!r}.")
    steps = (40 if newton else 300) if steps is None else whole_number(steps, "steps")
    schedule = Schedule(optax_optimizer(optimizer), steps, *((1, 40) if newton else (30, 0)))

    with guarded():
        request = read_request(candidates, model, criterion, prior, existing, region)
        has_base = prior is not None or len(request.existing) > 0
        if n is None and has_base:
            raise ValueError("Give n: it weighs the new runs against the prior or existing ones.")
        n = 1 if n is None else whole_number(n, "n")
        pool, scope = listed(request.candidates, request.existing[:0])
        # By Kiefer and Wolfowitz's theorem the G optimum is then D's, and so is its bound.
        as_d = request.name == "G" and not (has_base or pool.is_stacked) and region is None
        relaxation, start = relaxation_of(
            pool, "D" if as_d else request.name, prior, request.existing, request.region, n, True
        )
        best, _ = solve(relaxation, start, -np.log1p(-tol), schedule, progress)
        objective = Objective(request.name, relaxation.problem, request.region)
        value = objective.value(best.basis, n + len(request.existing))
        weights = np.zeros(len(pool.table))
        weights[best.rows] = best.weights
        indices, efficiency = np.flatnonzero(weights), float(np.exp(-best.gap))
        # Rounding comes later, by when the caller's table may have changed.
        support = pool.on(pool.chunks.take(indices))
        support = replace(support, table=replace(support.table, source=pool.table.source[indices]))

    converged, space = efficiency >= 1 - tol, request.candidates.space
    summary = request.summary(value)
    summary["efficiency"] = f"at least 1 − {1 - efficiency:.1e} on {scope}"
    if not converged:
        summary["efficiency"] += f"; the tolerance of {tol:g} was not reached"
    points = None if space is None else space.domain.to_frame(np.asarray(pool.table.values))
    return Weights(
        f"{request.kind} weights: on {len(indices):,} of {len(weights):,} candidates",
        summary,
        weights,
        efficiency,
        converged,
        value,
        indices,
        pool.table.rows(indices) if points is None else points.iloc[indices],
        points,
        pool.model.names,
        _Rounding(request, support, indices, weights[indices]),
    )


@dataclass(frozen=True)
class _Rounding:
    request: Request
    support: Candidates
    indices: np.ndarray
    weights: np.ndarray

    def __call__(self, n: int, seed: int) -> Design:
        request, n = self.request, run_count(n)
        random = np.random.default_rng(whole_number(seed, "seed", 0))
        with guarded():
            blocking = planned_blocks(None, n, False)
            problem = regression(self.support, request.prior, request.existing, blocking)
            require_enough_runs(problem, n)
            scorer = SwapScorer(problem, Objective(request.name, problem, request.region))
            availability = Availability(
                self.support.chunks, np.ones(len(self.indices), bool), n, True
            )
            source = TableSource(scorer, availability)
            rows = np.repeat(np.arange(len(self.indices)), apportion(self.weights, n))
            rounded = scorer.state(rows, source.terms_of(rows))
            best = exchange_search(
                scorer, source, spanning_rows(problem), 1, random, silent, rounded
            )
            value = scorer.objective.value(best.basis, n + len(request.existing))
            chosen = random.permutation(np.sort(best.design))
            points, runs = source.points(chosen), self.support.table.rows(chosen)
            design = request.design(points, self.indices[chosen], value, True, runs=runs)
        return replace(design, title=f"Rounded {design.title}")
