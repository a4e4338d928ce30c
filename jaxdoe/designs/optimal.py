"""Runs that are optimal for a model."""

from collections.abc import Sequence

import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.data.types import TableLike
from jaxdoe.designs.design import Design, optimal_design
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.criteria import CriterionLike, Objective
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.reading import read_problem, run_count
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.exchange.driver import exchange_search
from jaxdoe.space import Space


def optimal(
    candidates: TableLike | Space,
    n: int,
    *,
    model: ModelLike = None,
    criterion: CriterionLike = "D",
    prior: Prior | None = None,
    existing: TableLike | None = None,
    replicates: bool | None = None,
    region: TableLike | Space | None = None,
    blocks: int | Sequence[int] | None = None,
    effort: int = 1,
    seed: int = 0,
    progress: Progress = silent,
) -> Design:
    """Choose the `n` runs that tell the most about a model.

    The information is M = XᵀX + σ²Σ⁻¹, over the existing and the new runs. On a table the result
    is a local optimum: no swap of a run for any candidate improves it. In a `Space`, no single move
    on its lattice does, and ranges are then polished by gradient. The runs are in a random order.

    Args:
        candidates: An array (rows × factors), a frame or a `Space`.
        n: How many new runs to choose.
        model: `"linear"` (the default), `"interaction"`, `"quadratic"`, a Scheffé model, a formula
            such as `"a + b + a:b + log(c)"`, a JAX function from one run to its terms, or a
            `Nonlinear` model.
        criterion: `"D"`, `"A"`, `"E"`, `"G"`, `"I"`, or a JAX function of M. The better side of a
            function is the one that more information moves it to.
        prior: What is known about the coefficients. With it, even one run is a design.
        existing: Runs already made. A `Design` brings its model and its blocks.
        replicates: Whether a candidate may be run twice. By default yes in a `Space`, else no.
        region: A table or `Space` that G and I refer to; by default the candidates.
        blocks: A number of batches, or their sizes. Each gets an unknown offset.
        effort: How long to search, in multiples of the default. More is never worse.
        seed: The random seed, for the search and the run order.
        progress: Called with the share of the work that is done.

    >>> design = optimal(np.linspace(-1, 1, 21), 6, model="quadratic", replicates=True)
    >>> np.sort(design.runs)
    array([-1., -1.,  0.,  0.,  1.,  1.])
    """
    n, effort = run_count(n), whole_number(effort, "effort")
    seeds = np.random.SeedSequence(whole_number(seed, "seed", 0)).spawn(2)
    random, order = map(np.random.default_rng, seeds)
    with guarded(progress) as progress:
        problem = read_problem(
            candidates,
            n,
            model,
            prior,
            existing,
            region=region,
            replicates=replicates,
            blocks=blocks,
        )
        objective = Objective(criterion, problem)
        chosen, value = exchange_search(objective, effort, random, order, progress)
        return optimal_design(
            objective, chosen, value, None if blocks is None else problem.blocking.labels
        )
