"""Models that are not linear in their parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from jaxdoe.core.responses import RESPONSES, linearise, weighted_slopes
from jaxdoe.data.checks import suggestion
from jaxdoe.data.types import Numbers
from jaxdoe.model.edges import with_limits
from jaxdoe.runtime.traced import traced_once

MOST_DRAWS = 1000


@jax.tree_util.register_static
@dataclass(frozen=True)
class MeanFunction:
    """The user's function, taking its parameters as an array even if it wants a dict."""

    function: Callable[[jax.Array, Any], Any]
    keys: tuple[Any, ...] | None

    def __call__(self, run: jax.Array, parameters: jax.Array) -> Any:
        return self.function(run, self.named(parameters))

    def named(self, parameters: Any) -> Any:
        return parameters if self.keys is None else dict(zip(self.keys, parameters, strict=True))


class Nonlinear:
    """A model for the `model` argument: any JAX function of one run and the parameters.

    Its terms are its derivatives in the parameters, by automatic differentiation. They depend on
    the parameters, so a design is best at a guess, or on average over draws of them. Where they
    cannot be computed but have limits, as at a dose of 0 in a Hill curve, they are those limits.

    Args:
        function: `function(run, parameters)` gives the predictor: a number, or an array if a run
            has several outputs. `run` is a 1-D array of the factors in the user's units.
        parameters: A guess (1-D), or draws from a prior (draws × parameters). Or a dict of numbers
            or of draws; `function` then gets a dict too.
        response: `"normal"`, with one variance for all outputs; `"logistic"` or `"probit"`, a yes
            or no whose log odds or probit is the predictor; or `"poisson"`, a count whose log mean
            is the predictor.

    >>> import jaxdoe as doe
    >>> rate = Nonlinear(lambda run, p: p["V"] * run[0] / (p["K"] + run[0]), {"V": 2, "K": 1})
    >>> np.sort(doe.optimal(np.linspace(0, 2, 21), 2, model=rate).runs)
    array([0.5, 2. ])
    """

    def __init__(
        self,
        function: Callable[..., Numbers],
        parameters: Numbers | Mapping[str, Numbers],
        response: str = "normal",
    ) -> None:
        if not callable(function):
            raise ValueError(f"function must be a JAX function, not {function!r}.")
        if response not in RESPONSES:
            raise ValueError(
                f"There is no response {response!r}. {suggestion(response, RESPONSES)}"
            )
        keys = tuple(parameters) if isinstance(parameters, Mapping) else None
        try:
            given: object = parameters
            if isinstance(parameters, Mapping):
                given = np.broadcast_arrays(*map(np.asarray, parameters.values()))
            draws = np.array(given, dtype=float, ndmin=1)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"parameters must be numbers, with equally many draws: {error}"
            ) from None
        draws = np.atleast_2d(draws if keys is None else draws.T)
        if draws.ndim > 2 or not draws.size or not np.isfinite(draws).all():
            raise ValueError("parameters must be finite numbers: a guess, or draws × parameters.")
        if len(draws) > MOST_DRAWS:
            raise ValueError(f"parameters has {len(draws):,} draws. Use at most {MOST_DRAWS:,}.")
        draws.setflags(write=False)
        self.draws, self.response = draws, response
        self.predictor = MeanFunction(function, keys)
        numbered = (f"theta{k + 1}" for k in range(draws.shape[1]))
        self.names = tuple(map(str, keys or numbered))

    def __repr__(self) -> str:
        name = getattr(self.predictor.function, "__name__", "function").strip("<>")
        where = f"over {len(self.draws):,} draws" if len(self.draws) > 1 else "at a guess"
        return f"{name} ({self.response}, {where})"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Jacobian:
    """Turns rows of factors into rows of terms, or into stacks of draws × outputs × terms.

    A limit is never taken in the `categorical` factors.
    """

    scale: np.ndarray
    draws: np.ndarray
    predictor: MeanFunction
    response: str = field(metadata={"static": True})
    categorical: tuple[int, ...] = field(default=(), metadata={"static": True})

    def __call__(self, rows: jax.Array) -> jax.Array:
        def one(run: jax.Array, draw: jax.Array) -> jax.Array:
            response = RESPONSES[self.response]
            return jax.numpy.column_stack(
                weighted_slopes(lambda at: self.predictor(run, at), draw, response)
            )

        # The model's shape is asked for first, which must not trace it twice.
        every = traced_once(jax.vmap(jax.vmap(one, (None, 0)), (0, None)))
        terms = with_limits(every, self.categorical, rows, jax.numpy.asarray(self.draws))[..., :-1]
        return (terms[:, 0, 0] if terms.shape[1:3] == (1, 1) else terms) / self.scale


def differentiates_twice(terms: Any, factors: int) -> bool:
    """Whether autodiff gives the terms' slopes in the factors. Through an ODE solver it cannot."""
    if not isinstance(terms, Jacobian):
        return True
    return _traces_twice(terms.predictor, factors, terms.draws.shape[1])


@lru_cache(maxsize=64)
def _traces_twice(predictor: MeanFunction, factors: int, parameters: int) -> bool:
    def total(run: jax.Array, at: jax.Array) -> jax.Array:
        return linearise(lambda at: predictor(run, at), at).sum()

    try:
        jax.eval_shape(jax.grad(total), np.ones(factors), np.ones(parameters))
    except (TypeError, ValueError):
        return False
    return True
