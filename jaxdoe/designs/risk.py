"""What one more run would leave of the error in prediction."""

from typing import Any

import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.designs.outlook import read_outlook
from jaxdoe.model.model import ModelArgument
from jaxdoe.problem.posterior import read_estimator
from jaxdoe.problem.prior import Prior
from jaxdoe.runtime.guard import guarded
from jaxdoe.search.robust.survey import survey
from jaxdoe.space import Space


def risk(
    candidates: Any,
    *,
    existing: Any,
    model: ModelArgument = None,
    prior: Prior | None = None,
    y: Any = None,
    kernel: Any = None,
    noise_variance: float | None = None,
    estimator: str = "linear",
    region: Any = None,
    seed: int = 0,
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
    with guarded():
        error = kernel, noise_variance, estimator
        outlook = read_outlook(candidates, model, prior, existing, y, error, region, 1, random)
        return survey(outlook.objective, outlook.problem)
