"""Optimal shares of the runs, with a proof."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdoe.data.checks import optax_optimizer, whole_number
from jaxdoe.data.table import as_frame
from jaxdoe.data.types import TableLike
from jaxdoe.designs.design import Design, optimal_design, refuse_whole_plots
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.criteria import Objective
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.reading import read_problem, run_count
from jaxdoe.runtime.compiling import platform
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.exchange.driver import exchange_search
from jaxdoe.search.weights.bound import relaxation_of
from jaxdoe.search.weights.driver import Schedule, solve
from jaxdoe.space import Space

if TYPE_CHECKING:
    from optax import GradientTransformation


@dataclass(frozen=True, repr=False, eq=False)
class Weights(Summarised):
    """The share of the runs to make at each candidate.

    Attributes:
        weights: One for each candidate, summing to 1.
        efficiency: A proven lower bound, from 0 to 1, against the best weights.
        converged: Whether that is within the tolerance of 1.
        value: The criterion's value, at M = base + n Σ wᵢfᵢfᵢᵀ with n = 1 if none was given.
        indices: The positions of the candidates that have weight.
        support: Those candidates, as the kind of table that was given.
        candidates: For a `Space`, the table of its points that `weights` refers to; else None.
        terms: The model's terms by name.
    """

    title: str
    summary: Mapping[str, str]
    weights: np.ndarray
    efficiency: float
    converged: bool
    value: float
    indices: np.ndarray
    support: Any
    candidates: TableLike | Space
    terms: tuple[str, ...]
    rounding: Callable[[int, int], Design] = field(repr=False)

    def round(self, n: int, *, seed: int = 0) -> Design:
        """An exact design of `n` runs on the support, with replicates, in a random order.

        The weights are apportioned by Pukelsheim and Rieder's efficient rounding, and then runs
        are exchanged among the support points for as long as that helps.
        """
        return self.rounding(n, seed)


def apportion(weights: np.ndarray, n: int) -> np.ndarray:
    """Whole numbers that sum to `n`, and make the least of count / weight as large as can be.

    >>> apportion(np.array([0.25, 0.5, 0.25]), 8)
    array([2, 4, 2])
    """
    if n < len(weights):
        return 1 * np.isin(np.arange(len(weights)), np.argsort(-weights, kind="stable")[:n])
    counts = np.ceil((n - len(weights) / 2) * weights).astype(int)
    while (excess := counts.sum() - n) != 0:
        at = ((counts - 1) / weights).argmax() if excess > 0 else (counts / weights).argmin()
        counts[at] -= np.sign(excess)
    return counts


def approximate(
    candidates: TableLike | Space,
    n: int | None = None,
    *,
    model: ModelLike = None,
    criterion: str = "D",
    prior: Prior | None = None,
    existing: TableLike | None = None,
    region: TableLike | Space | None = None,
    tol: float = 1e-6,
    optimizer: "GradientTransformation | None" = None,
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
    if isinstance(candidates, Space):
        candidates.domain.refuse_spacing("approximate")
    steps = (40 if newton else 300) if steps is None else whole_number(steps, "steps")
    schedule = Schedule(optax_optimizer(optimizer), steps, *((1, 40) if newton else (30, 0)))

    refuse_whole_plots(existing, "existing")
    with guarded(progress) as progress:
        runs = 1 if n is None else whole_number(n, "n")
        given = read_problem(
            candidates, runs, model, prior, existing, region=region, replicates=True
        )
        has_base = given.has_prior or len(given.existing) > 0
        if n is None and has_base:
            raise ValueError("Give n: it weighs the new runs against the prior or existing ones.")
        listed, scope, _ = given.candidates.listed(given.existing.rows[:0])
        objective = Objective(criterion, given.among(listed))
        # By Kiefer and Wolfowitz's theorem the G optimum is then D's, and so is its bound.
        as_d = objective.name == "G" and not (has_base or listed.is_stacked) and region is None
        relaxation, start = relaxation_of(replace(objective, given="D") if as_d else objective)
        best, _ = solve(relaxation, start, -np.log1p(-tol), schedule, progress)

        value, efficiency = objective.value(best.basis), float(np.exp(-best.gap))
        weights = np.zeros(len(listed.table))
        weights[best.rows] = best.weights
        indices, domain = np.flatnonzero(weights), given.candidates.domain
        points = None if domain is None else domain.to_frame(np.asarray(listed.table.values))
        source = listed.table.source if points is None else as_frame(points)
        # Rounding comes later, by when the caller's table may have changed.
        support = listed.on(listed.chunks.take(indices))
        support = replace(support, table=replace(support.table, source=source[indices]))
        rows = support.table.rows(np.arange(len(indices)))
    converged = efficiency >= 1 - tol
    summary = given.summary() | {objective.name: f"{value:.6g}", "device": platform()}
    summary["efficiency"] = f"at least 1 − {1 - efficiency:.1e} on {scope}"
    if not converged:
        summary["efficiency"] += f"; the tolerance of {tol:g} was not reached"
    return Weights(
        f"{objective.title} weights: on {len(indices):,} of {len(weights):,} candidates",
        summary,
        weights,
        efficiency,
        converged,
        value,
        indices,
        rows,
        points,
        listed.model.names,
        partial(
            _rounded, Objective(criterion, given.detached()), support, indices, weights[indices]
        ),
    )


def _rounded(
    objective: Objective,
    support: Candidates,
    indices: np.ndarray,
    weights: np.ndarray,
    n: int,
    seed: int,
) -> Design:
    """`support` is the candidates at these `indices`, which have these `weights`."""
    n, random = run_count(n), np.random.default_rng(whole_number(seed, "seed", 0))
    with guarded():
        problem = objective.problem.unblocked(n)
        start = np.repeat(np.arange(len(indices)), apportion(weights, n))
        on_support = replace(objective, problem=problem.among(support))
        chosen, value = exchange_search(on_support, 1, random, random, start=start)
        if problem.candidates.domain is None:
            chosen = chosen._replace(indices=indices[chosen.indices])
        else:
            chosen = problem.candidates.chosen(None, chosen.points)
        return optimal_design(replace(objective, problem=problem), chosen, value, prefix="rounded ")
