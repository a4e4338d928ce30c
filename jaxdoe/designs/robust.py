"""Runs that predict well although the model is wrong."""

from typing import Any

import jax
import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.data.copies import unused_rows
from jaxdoe.designs.design import Design, plot_data_of, runs_of
from jaxdoe.designs.outlook import read_outlook
from jaxdoe.designs.request import run_count
from jaxdoe.designs.summary import described_factors, described_model
from jaxdoe.model.model import ModelArgument
from jaxdoe.problem.availability import Availability
from jaxdoe.problem.estimability import require_enough_runs
from jaxdoe.problem.posterior import read_estimator
from jaxdoe.problem.prior import Prior
from jaxdoe.runtime.chunks import Chunks
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.robust.driver import partial_pool_size, pool_size, robust_search
from jaxdoe.search.robust.polish import polish

MOST_RUNS = {"linear": 2000, "gp": 500}


def robust(
    candidates: Any,
    n: int,
    *,
    model: ModelArgument = None,
    prior: Prior | None = None,
    existing: Any = None,
    y: Any = None,
    kernel: Any = None,
    noise_variance: float | None = None,
    estimator: str = "linear",
    replicates: bool | None = None,
    region: Any = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Design:
    """Choose the `n` runs after which predictions are expected to be best.

    The truth is taken as the model plus a smooth error, a Gaussian process. The risk is the
    expected squared error of prediction, as a mean over the region. Runs are chosen greedily, then
    improved together: by exchange on a table, and also by gradient in a `Space`.

    Args:
        candidates: An array (rows × factors), a frame or a `Space`.
        n: How many new runs to choose.
        model: As for `optimal`. By default the prior's, or linear.
        prior: What is known about the coefficients; from `transfer`, also about the model's error.
        existing: Runs already made.
        y: Their responses, or the name of the column that holds them; NaN for one that is not
            known yet. The risk is conditioned on them.
        kernel: The error's covariance: `RBF`, `Matern32` or `Matern52` with its settings, or a JAX
            function k(X1, X2). By default the prior's, else learnt from the responses if they
            suffice, else one that suits a wide range. A bare class picks the family for those.
        noise_variance: The noise beside that error. By default it comes from where the kernel does.
        estimator: The one that `fit` will use: `"linear"` or `"gp"`.
        replicates: Whether a candidate may be run twice. By default yes in a `Space`, else no.
        region: A table or `Space` where predictions matter; by default the candidates.
        seed: Decides the samples that are taken of a long table, and the search's chances.
        progress: Called with the share of the work that is done.

    >>> from jaxdoe import RBF
    >>> grid = np.linspace(-1, 1, 9)
    >>> np.sort(robust(grid, 2, kernel=RBF(1, 0.5), noise_variance=0.01).runs).round(2)
    array([-0.75,  0.75])
    """
    n, estimator = run_count(n), read_estimator(estimator)
    if n > MOST_RUNS[estimator]:
        raise ValueError(
            f'n is {n:,}, and with estimator="{estimator}" the most is {MOST_RUNS[estimator]:,}. '
            "Choose in batches, with the earlier ones as existing."
        )
    random = np.random.default_rng(whole_number(seed, "seed", 0))
    with guarded():
        error = kernel, noise_variance, estimator
        outlook = read_outlook(candidates, model, prior, existing, y, error, region, n, random)
        pool = outlook.posterior.candidates
        require_enough_runs(outlook.problem, n)
        made, spanning = outlook.posterior.runs, outlook.spanning
        replicates = pool.space is not None if replicates is None else bool(replicates)
        table = pool.chunks
        if pool.space is not None and not pool.is_listed:
            domain, count = pool.space.domain, pool_size(n)
            parts = [pool.chunks.take(spanning), domain.scatter(count // 4, random)]
            parts.append(domain.sample(max(count - sum(map(len, parts)), n), random))
            table, spanning = Chunks.of(np.concatenate(parts), count), np.arange(len(spanning))
        sources = (candidates, runs_of(existing)) if pool.space is None else None
        values = table.values[: table.count]
        availability = Availability(
            table, unused_rows(values, made[:0] if replicates else made, sources), n, replicates
        )
        first = _first_pool(availability, spanning, n, random)
        chosen = robust_search(
            outlook.objective, table, availability.counts, first, n, random, progress
        )
        points = table.take(chosen)
        progress(1)
        if pool.space is not None and not pool.space.domain.is_finite:
            points = polish(outlook.objective, pool, points, None if replicates else made)
        value = outlook.objective.value(points)
        if outlook.problem.basis(pool.model_matrix(points, "the design")) is None or not value >= 0:
            raise ValueError(
                "No design was found that can be fitted. Add runs, drop terms, or give a prior."
            )

    summary = {"factors": described_factors(pool.factors), "model": described_model(pool.model)}
    if len(made):
        summary["existing"] = (
            f"{len(made):,} runs, {outlook.posterior.seen.sum():,} with a response"
        )
    summary |= outlook.posterior.summary()
    summary |= {"estimator": estimator, "region": outlook.region.description}
    summary |= {"device": jax.default_backend(), "risk": f"{value:.6g}"}
    if pool.space is None:
        indices = availability.indices(chosen)
        runs, origin = pool.table.rows(indices), f"from {len(pool.table):,} candidates"
    else:
        indices, runs, origin = None, pool.space.domain.to_frame(points), "in a space"
    title, plot_data = (
        f"Model-robust design: {n:,} runs {origin}",
        plot_data_of(pool.table, made, points),
    )
    return Design(indices, runs, title, summary, plot_data, pool.model.names, value)


def _first_pool(
    availability: Availability, spanning: np.ndarray, n: int, random: np.random.Generator
) -> Any:
    """All rows that are left, or a sample of them that can estimate the model."""
    rows = np.flatnonzero(availability.counts)
    if len(rows) <= pool_size(n):
        return rows
    spanning = availability.representatives(spanning)
    spanning = spanning[availability.counts[spanning] > 0]
    count = max(partial_pool_size(n) - len(spanning), n)
    return np.union1d(spanning, random.choice(rows, count, replace=False))
