"""A model and a prior, as experiments that can be simulated."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxdoe.core.numerics import matmul
from jaxdoe.core.pytree import Pytree
from jaxdoe.core.responses import RESPONSES
from jaxdoe.core.utility import (
    Experiment,
    WeightedDraws,
    information_gain,
    quadratic_loss,
    utilities,
)
from jaxdoe.data.checks import listing
from jaxdoe.model.model import LinearMean, NonlinearMean
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.problem import Problem
from jaxdoe.runtime.devices import Values

UTILITIES = ("information", "quadratic")


class Simulator(Pytree):
    """θ is in the user's units. Quadratic loss is on `to_scored` · θ, as the A criterion is.

    `nudge` takes a run just off zero, where a nonlinear model's slopes may be only limits.
    """

    predictor: LinearMean | NonlinearMean
    mean: Values
    factor: Values
    noise: float
    to_scored: np.ndarray
    nudge: np.ndarray
    has_slopes: bool = field(metadata={"static": True})
    utility: str | Callable[..., Any] = field(metadata={"static": True})

    def __call__(self, key: jax.Array, runs: jax.Array, draws: int) -> jax.Array:
        """The utility of each of `draws` simulated experiments."""
        experiment = Experiment(self.predictor, self.mean, self.factor, self.noise)._replace(
            response=RESPONSES[self.predictor.response], second_order=self.has_slopes
        )
        return utilities(key, runs + self.nudge, experiment, self._utility, draws)

    def _utility(
        self, runs: jax.Array, parameters: jax.Array, y: jax.Array, posterior: WeightedDraws
    ) -> jax.Array:
        if callable(self.utility):
            return jax.numpy.reshape(self.utility(runs, self.predictor.named(parameters), y), ())
        if self.utility == "information":
            return information_gain(runs, parameters, y, posterior)
        scored = matmul(posterior.parameters, jax.numpy.transpose(self.to_scored))
        return quadratic_loss(runs, parameters, y, posterior._replace(parameters=scored))


def simulator(problem: Problem, prior: Prior, utility: str | Callable[..., Any]) -> Simulator:
    """Check the `utility` argument, and put the pieces together."""
    if not callable(utility) and utility not in UTILITIES:
        raise ValueError(
            f"There is no utility {utility!r}. Choose from {listing(UTILITIES)}, or give a JAX "
            "function of the runs, the parameters and the responses."
        )
    if problem.existing.block_count > 1:
        raise ValueError("existing has blocks, which are not simulated. Give its runs alone.")
    # A new object, so that it is traced again: a global that it reads may have changed.
    utility = partial(utility) if callable(utility) else utility
    model, coded = problem.candidates.model, problem.prior
    assert coded is not None
    predictor, deviation = model.mean_function(), np.sqrt(coded.variance)
    mean, factor = prior.mean, deviation * np.linalg.inv(prior.root)
    if model.is_linear:
        mean, factor = (
            model.to_coded @ coded.mean,
            deviation * model.to_coded @ np.linalg.inv(coded.root),
        )
    to_scored = np.linalg.inv(model.to_coded) if model.is_named else np.eye(len(mean))
    noise = deviation if predictor.response == "normal" else 1.0
    has_slopes = model.has_slopes(len(problem.candidates.factors.names))
    domain = problem.candidates.domain
    assert domain is not None
    nudge = 1e-18 * domain.feasible_set.width * domain.feasible_set.is_range * (not model.is_linear)
    return Simulator(predictor, mean, factor, noise, to_scored, nudge, has_slopes, utility)
