"""The search for the runs with the highest expected utility, on simulated experiments."""

from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.experiment import Simulator
from jaxdoe.problem.problem import Problem
from jaxdoe.runtime.compiling import compiled
from jaxdoe.search.polish import Loss, polish

if TYPE_CHECKING:
    from optax import GradientTransformation

_FINAL_BATCHES = 32
_RATE = 0.05


class _UtilityLoss(Loss):
    """Each step simulates new experiments."""

    simulate: Simulator
    key: jax.Array
    existing: np.ndarray
    draws: int = field(metadata={"static": True})

    def optimizer(self) -> "GradientTransformation":
        import optax

        return optax.adam(_RATE, b2=0.95, eps=1e-20)

    def __call__(self, features: jax.Array, step: jax.Array, rate: jax.Array) -> jax.Array:
        runs = jnp.concatenate([self.existing, features])
        return -self.simulate(jax.random.fold_in(self.key, step), runs, self.draws).mean()


def utility_search(
    problem: Problem,
    simulate: Simulator,
    start: np.ndarray,
    optimizer: "GradientTransformation | None",
    steps: int,
    draws: int,
    seed: int,
) -> tuple[Chosen, np.ndarray]:
    """The better of `start` and where it leads, and its utility in fresh experiments."""
    search_key, judge_key = jax.random.split(jax.random.key(seed))
    made, rates = problem.existing.rows, np.cos(np.linspace(0, np.pi / 2, steps)) ** 2
    loss = _UtilityLoss(simulate, search_key, made, draws)
    options = [polish(loss, problem.candidates, start, len(start), rates, optimizer)[0], start]
    keys = jax.random.split(judge_key, _FINAL_BATCHES)
    values = [_utilities(simulate, keys, np.concatenate([made, runs]), draws) for runs in options]
    if not np.isfinite(values).all():
        raise ValueError(
            "The utility is NaN or infinite for some draws from the prior. If a parameter must "
            "be positive, let the model take its logarithm."
        )
    best = int(np.mean(values, (1, 2)).argmax())
    return problem.candidates.chosen(None, options[best]), np.ravel(values[best])


@partial(compiled, style="thorough", static_argnums=3)
def _utilities(simulate: Simulator, keys: jax.Array, runs: jax.Array, draws: int) -> jax.Array:
    return jax.lax.map(lambda key: simulate(key, runs, draws), keys)
