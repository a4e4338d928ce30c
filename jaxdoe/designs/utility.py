"""Runs with the highest expected utility: the fully Bayesian design."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from jax.typing import ArrayLike

from jaxdoe.data.checks import optax_optimizer, whole_number
from jaxdoe.data.types import TableLike
from jaxdoe.designs.design import Design, design_for, refuse_whole_plots
from jaxdoe.designs.optimal import optimal
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.experiment import simulator
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.reading import read_problem, run_count
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.spacing import spaced
from jaxdoe.search.utility import utility_search
from jaxdoe.space import Space

if TYPE_CHECKING:
    from optax import GradientTransformation


def maximise_utility(
    space: Space,
    n: int,
    *,
    prior: Prior,
    model: ModelLike = None,
    utility: str | Callable[..., ArrayLike] = "information",
    existing: TableLike | None = None,
    start: TableLike | None = None,
    optimizer: "GradientTransformation | None" = None,
    steps: int = 300,
    draws: int = 64,
    seed: int = 0,
    progress: Progress = silent,
) -> Design:
    """Choose the `n` runs with the highest ∫∫ U(runs, θ, y) p(y | θ, runs) p(θ) dθ dy.

    Each step simulates `draws` experiments and moves the continuous factors up the gradient of
    their mean utility. Levels stay as they are in `start`. The result's `value` is the expected
    utility, estimated afresh from 32 × `draws` experiments.

    Args:
        space: A `Space` with at least one range.
        n: How many new runs to choose.
        prior: θ's distribution, and the noise variance of a normal response.
        model: As for `optimal`. A `Nonlinear` model's own parameters serve only to find the start.
        utility: `"information"`, the gain in nats; `"quadratic"`, minus the posterior mean's
            squared error; or a JAX function `utility(runs, parameters, y)` that returns a number.
        existing: Runs already made, whose responses are not known yet. They come first in `runs`.
        start: The runs to set out from; by default the Bayesian D design, or A for `"quadratic"`.
        optimizer: Any optax optimiser, for factors scaled to a range of 1. By default, Adam.
        steps: How many steps it takes. Their size decays to zero.
        draws: How many experiments each step simulates.
        seed: The random seed, for the simulations.
        progress: Called with the share of the work that is done.
    """
    n, seed = run_count(n), whole_number(seed, "seed", 0)
    steps, draws = whole_number(steps, "steps"), whole_number(draws, "draws", 2)
    if not isinstance(space, Space) or space.domain.is_finite:
        raise ValueError("space must be a Space with a range, since the runs move by gradient.")
    if not isinstance(prior, Prior):
        raise ValueError("prior must be a jaxdoe.Prior: the utility is a mean over it.")
    optimizer = optax_optimizer(optimizer)

    refuse_whole_plots(existing, "existing")
    refuse_whole_plots(start, "start")
    with guarded(progress):
        if model is None and prior.anchors is None and isinstance(start, Design):
            model = start.model
        problem = read_problem(space, n, model, prior, existing)
        simulate, candidates = simulator(problem, prior, utility), problem.candidates
        if start is None:
            made = (
                candidates.factors.to_frame(problem.existing.rows)
                if len(problem.existing)
                else None
            )
            letter, model = "A" if utility == "quadratic" else "D", candidates.model.given
            start = optimal(
                space, n, model=model, criterion=letter, prior=prior, existing=made, seed=seed
            )
        if isinstance(start, Design) and start.blocks is not None:
            raise ValueError("start has blocks, which are not simulated. Give its runs alone.")
        if len(points := candidates.read(start, "start")) != n:
            raise ValueError(f"start has {len(points):,} runs, but n is {n:,}.")
        if not (inside := space.domain.feasible(points)).all():
            raise ValueError(
                f"Row {inside.argmin()} of start (counting from 0) is outside the space."
            )
        if broken := space.domain.broken_by(points, problem.existing.rows):
            raise ValueError(f"start breaks {' and '.join(broken)}. Change it, or leave it out.")
        problem = spaced(problem, problem.existing.rows, points)
        chosen, values = utility_search(problem, simulate, points, optimizer, steps, draws, seed)
        value, error = float(values.mean()), values.std(ddof=1) / np.sqrt(len(values))
        lines = {"utility" if callable(utility) else utility: f"{value:.6g} ± {error:.2g}"}
        return design_for(problem, "design of highest expected utility", chosen, value, lines)
