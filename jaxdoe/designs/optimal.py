"""Runs that are optimal for a model."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.data.copies import unused_rows
from jaxdoe.designs.design import Design, runs_of
from jaxdoe.designs.request import read_request, run_count
from jaxdoe.model.model import ModelArgument
from jaxdoe.problem.availability import Availability
from jaxdoe.problem.blocks import planned_blocks
from jaxdoe.problem.criteria import Objective
from jaxdoe.problem.estimability import require_enough_runs, spanning_rows
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.regression import regression
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.exchange.driver import exchange_search
from jaxdoe.search.exchange.scoring import SwapScorer
from jaxdoe.search.exchange.sources import SpaceSource, TableSource


def optimal(
    candidates: Any,
    n: int,
    *,
    model: ModelArgument = None,
    criterion: str | Callable[[jax.Array], Any] = "D",
    prior: Prior | None = None,
    existing: Any = None,
    replicates: bool | None = None,
    region: Any = None,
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
        existing: Runs already made.
        replicates: Whether a candidate may be run twice. By default yes in a `Space`, else no.
        region: A table or `Space` that G and I refer to; by default the candidates.
        blocks: A number of batches, or their sizes. Each gets an unknown offset.
        effort: How long to search, in multiples of the default. More is never worse.
        seed: Decides the search's chances and the run order.
        progress: Called with the share of the work that is done.

    >>> design = optimal(np.linspace(-1, 1, 21), 6, model="quadratic", replicates=True)
    >>> np.sort(design.runs)
    array([-1., -1.,  0.,  0.,  1.,  1.])
    """
    n, effort = run_count(n), whole_number(effort, "effort")
    search_seed, order_seed = np.random.SeedSequence(whole_number(seed, "seed", 0)).spawn(2)
    random = np.random.default_rng(search_seed)

    with guarded():
        request = read_request(candidates, model, criterion, prior, existing, region)
        pool, made = request.candidates, request.existing
        replicates = pool.space is not None if replicates is None else bool(replicates)
        problem = regression(pool, prior, made, planned_blocks(blocks, n, len(made) > 0))
        spanning = spanning_rows(problem)
        require_enough_runs(problem, n)

        scorer = SwapScorer(problem, Objective(criterion, problem, request.region))
        source: TableSource | SpaceSource
        if pool.is_listed:
            sources = (candidates, runs_of(existing)) if pool.space is None else None
            available = unused_rows(pool.table.values, made[:0] if replicates else made, sources)
            source = TableSource(scorer, Availability(pool.chunks, available, n, replicates))
        else:
            source = SpaceSource(scorer, made, replicates, random)
        best = exchange_search(scorer, source, spanning, effort, random, progress)
        value = scorer.objective.value(best.basis, n + len(made))

        # The order depends on the seed and the runs alone, not on the path that found them.
        labels = problem.blocking.labels
        shuffled = np.lexsort([np.random.default_rng(order_seed).random(n), labels])
        chosen = best.design[np.lexsort([best.design, labels])[shuffled]]
        indices = source.availability.indices(chosen) if isinstance(source, TableSource) else None
        labelled = None if blocks is None else labels
        return request.design(source.points(chosen), indices, value, replicates, labelled)
