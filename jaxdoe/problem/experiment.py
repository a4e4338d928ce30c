"""A model and a prior, as experiments that can be simulated."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxdoe.core.numerics import matmul
from jaxdoe.core.responses import RESPONSES
from jaxdoe.core.utility import (
    Experiment,
    WeightedDraws,
    information_gain,
    quadratic_loss,
    utilities,
)
from jaxdoe.data.checks import listing
from jaxdoe.model.nonlinear import Jacobian, differentiates_twice
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.regression import coded_prior

UTILITIES = ("information", "quadratic")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Simulator:
    """θ is in the user's units. `to_coded` turns it into a linear model's coded coefficients.

    Quadratic loss is on `to_scored` · θ, which is what the A criterion refers to.
    """

    terms: Any
    mean: Any
    factor: Any
    noise: Any
    to_coded: Any
    to_scored: Any
    utility: str | Callable[..., Any] = field(metadata={"static": True})

    def __call__(self, key: jax.Array, runs: jax.Array, draws: int) -> jax.Array:
        """The utility of each of `draws` simulated experiments."""
        experiment = Experiment(self._predict, self.mean, self.factor, self.noise)
        if isinstance(self.terms, Jacobian):
            twice = differentiates_twice(self.terms, runs.shape[1])
            experiment = experiment._replace(
                response=RESPONSES[self.terms.response], second_order=twice
            )
        return utilities(key, runs, experiment, self._utility, draws)

    def _predict(self, run: jax.Array, parameters: jax.Array) -> jax.Array:
        if isinstance(self.terms, Jacobian):
            return self.terms.predictor(run, parameters)
        return matmul(self.terms(run[None])[0], matmul(self.to_coded, parameters))

    def _utility(
        self, runs: jax.Array, parameters: jax.Array, y: jax.Array, posterior: WeightedDraws
    ) -> jax.Array:
        if callable(self.utility):
            named = isinstance(self.terms, Jacobian)
            given = self.terms.predictor.named(parameters) if named else parameters
            return jax.numpy.reshape(self.utility(runs, given, y), ())
        if self.utility == "information":
            return information_gain(runs, parameters, y, posterior)
        scored = posterior._replace(parameters=matmul(posterior.parameters, self.to_scored.T))
        return quadratic_loss(runs, parameters, y, scored)


def simulator(candidates: Candidates, prior: Prior, utility: Any) -> Simulator:
    """Check the `utility` argument, and put the pieces together."""
    if not callable(utility) and utility not in UTILITIES:
        raise ValueError(
            f"There is no utility {utility!r}. Choose from {listing(UTILITIES)}, or give a JAX "
            "function of the runs, the parameters and the responses."
        )
    # A new object, so that `jit` traces it again: a global that it reads may have changed.
    utility = partial(utility) if callable(utility) else utility
    model, (root, mean) = candidates.model, coded_prior(prior, candidates)
    deviation, eye = np.sqrt(prior.noise_variance), np.eye(len(model.names))
    if isinstance(model.terms, Jacobian):
        noise = deviation if model.terms.response == "normal" else 1.0
        factor = deviation * np.linalg.inv(prior.root)
        return Simulator(model.terms, prior.mean, factor, noise, eye, eye, utility)
    mean, factor = model.to_coded @ mean, deviation * model.to_coded @ np.linalg.inv(root)
    to_coded = np.linalg.inv(model.to_coded)
    to_scored = to_coded if model.is_named else eye
    return Simulator(model.terms, mean, factor, deviation, to_coded, to_scored, utility)
