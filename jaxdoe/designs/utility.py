"""Runs with the highest expected utility: the fully Bayesian design."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.coordinates import Descent, Polytope, descend
from jaxdoe.data.checks import optax_optimizer, whole_number
from jaxdoe.data.table import matching
from jaxdoe.designs.design import Design
from jaxdoe.designs.optimal import optimal
from jaxdoe.designs.request import Request, read_request, run_count
from jaxdoe.model.model import ModelArgument
from jaxdoe.problem.experiment import Simulator, simulator
from jaxdoe.problem.prior import Prior
from jaxdoe.space import Space
from jaxdoe.space.continuum import Continuum

_FINAL_BATCHES = 32
_RATE = 0.05


def maximise_utility(
    space: Space,
    n: int,
    *,
    prior: Prior,
    model: ModelArgument = None,
    utility: str | Callable[..., Any] = "information",
    existing: Any = None,
    start: Any = None,
    optimizer: Any = None,
    steps: int = 300,
    draws: int = 64,
    seed: int = 0,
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
        seed: Decides the simulations.
    """
    n, seed = run_count(n), whole_number(seed, "seed", 0)
    steps, draws = whole_number(steps, "steps"), whole_number(draws, "draws", 2)
    if not isinstance(space, Space) or space.domain.is_finite:
        raise ValueError("space must be a Space with a range, since the runs move by gradient.")
    if prior is None:
        raise ValueError("prior must be a jaxdoe.Prior: the utility is a mean over it.")
    optimizer = optax_optimizer(optimizer)

    with jax.enable_x64(True):
        request = read_request(space, model, "D", prior, existing, None)
        simulate = simulator(request.candidates, prior, utility)
        if start is None:
            options: Any = {"model": model, "prior": prior, "existing": existing, "seed": seed}
            start = optimal(
                space, n, criterion="A" if utility == "quadratic" else "D", **options
            ).runs
        continuum = Continuum(space.domain, _start(start, n, request, space))
        search_key, judge_key = jax.random.split(jax.random.key(seed))
        ended, failed = _ascend(
            simulate,
            search_key,
            request.existing,
            (continuum.origin, continuum.scale, continuum.start),
            continuum.polytope(),
            np.cos(np.linspace(0, np.pi / 2, steps)) ** 2,
            optimizer,
            draws,
        )
        failed_runs = continuum.origin + continuum.scale * np.asarray(failed)
        request.candidates.model_matrix(failed_runs, "the space")
        options = [continuum.settings(np.asarray(ended))[0], continuum.runs]
        keys = jax.random.split(judge_key, _FINAL_BATCHES)
        values = np.array(
            [
                _judge(simulate, keys, np.concatenate([request.existing, runs]), draws)
                for runs in options
            ]
        ).reshape(2, -1)
        if not np.isfinite(values).all():
            raise ValueError(
                "The utility is NaN or infinite for some draws from the prior. If a parameter must "
                "be positive, let the model take its logarithm."
            )
        best = int(values.mean(1).argmax())
        value, error = values[best].mean(), values[best].std(ddof=1) / np.sqrt(values.shape[1])
        design = replace(request, name="custom").design(options[best], None, float(value), True)

    summary = {label: text for label, text in design.summary.items() if label != "custom"}
    summary["utility" if callable(utility) else utility] = f"{value:.6g} ± {error:.2g}"
    return replace(design, title=f"Design of highest expected utility: {n:,} runs", summary=summary)


def _start(start: Any, n: int, request: Request, space: Space) -> np.ndarray:
    points = matching(start, request.candidates.factors, "start")
    if len(points) != n:
        raise ValueError(f"start has {len(points):,} runs, but n is {n:,}.")
    if not (inside := space.domain.feasible(points)).all():
        raise ValueError(f"Row {inside.argmin()} of start (counting from 0) is outside the space.")
    return points


@partial(jax.jit, static_argnames=("optimizer", "draws"))
def _ascend(
    simulate: Simulator,
    key: jax.Array,
    existing: jax.Array,
    coordinates: tuple[jax.Array, jax.Array, jax.Array],
    region: Polytope,
    rates: jax.Array,
    optimizer: Any,
    draws: int,
) -> Descent:
    import optax

    origin, scale, start = coordinates

    def loss(at: jax.Array, step: jax.Array) -> jax.Array:
        runs = jnp.concatenate([existing, origin + scale * at])
        return -simulate(jax.random.fold_in(key, step), runs, draws).mean()

    optimizer = optax.adam(_RATE, b2=0.95, eps=1e-20) if optimizer is None else optimizer
    return descend(loss, start, region, optimizer, rates)


@partial(jax.jit, static_argnames="draws")
def _judge(simulate: Simulator, keys: jax.Array, runs: jax.Array, draws: int) -> jax.Array:
    return jax.lax.map(lambda key: simulate(key, runs, draws), keys)
