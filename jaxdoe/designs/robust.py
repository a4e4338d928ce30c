"""Runs that predict well although the model is wrong, and the risk that one more run leaves."""

import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.data.types import Responses, TableLike
from jaxdoe.designs.design import Design, design_for
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.model_error import KernelLike
from jaxdoe.problem.posterior import read_estimator
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.reading import read_problem, run_count
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.robust.driver import robust_search
from jaxdoe.search.robust.objective import read_risk, survey
from jaxdoe.space import Space

MOST_RUNS = {"linear": 2000, "gp": 500}


def robust(
    candidates: TableLike | Space,
    n: int,
    *,
    model: ModelLike = None,
    prior: Prior | None = None,
    existing: TableLike | None = None,
    y: Responses | None = None,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    estimator: str = "linear",
    replicates: bool | None = None,
    region: TableLike | Space | None = None,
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
        seed: The random seed, for the samples that are taken of a long table and for restarts.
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
    with guarded(progress) as progress:
        problem = read_problem(
            candidates, n, model, prior, existing, y=y, region=region, replicates=replicates
        )
        objective = read_risk(problem, estimator, kernel, noise_variance, random)
        chosen, value = robust_search(problem, objective, random, progress)
        lines = objective.posterior.summary() | {"estimator": estimator}
        lines |= {"region": objective.region.description, "risk": f"{value:.6g}"}
        return design_for(problem, "model-robust design", chosen, value, lines)


def risk(
    candidates: TableLike,
    *,
    existing: TableLike | None,
    model: ModelLike = None,
    prior: Prior | None = None,
    y: Responses | None = None,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    estimator: str = "linear",
    region: TableLike | Space | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> np.ndarray:
    """For every candidate in a table, the risk once it is added to the existing runs.

    The arguments are those of `robust`. The risk is infinite where the model could not be fitted.

    >>> from jaxdoe import RBF
    >>> risk([-1, 0, 1], existing=[-1, 0], kernel=RBF(1, 0.5), noise_variance=0.1).round(2)
    array([1.84, 1.79, 0.34])
    """
    if isinstance(candidates, Space):
        raise ValueError("risk needs a table. Give it space.grid(), and the space as the region.")
    estimator = read_estimator(estimator)
    random = np.random.default_rng(whole_number(seed, "seed", 0))
    with guarded(progress):
        problem = read_problem(candidates, 1, model, prior, existing, y=y, region=region)
        return survey(read_risk(problem, estimator, kernel, noise_variance, random), problem)
