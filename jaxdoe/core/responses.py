"""How an observation varies about its predictor η: normally, as a yes or no, or as a count."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln, log_ndtr
from jax.scipy.stats import norm
from jaxtyping import Array


class Response(NamedTuple):
    """Elementwise functions of η. `root_weight` squared is one observation's Fisher information.

    `sample(key, η)` is differentiable only if the response `is_continuous`.
    """

    log_likelihood: Callable[[Array, Array], Array]
    root_weight: Callable[[Array], Array]
    sample: Callable[[Array, Array], Array]
    is_continuous: bool = False


def _binary(
    log_chance: Callable[[Array], Array], log_density: Callable[[Array], Array]
) -> Response:
    """A yes has the chance F(η) for a symmetric F. Logs keep the far tails finite."""
    return Response(
        lambda eta, y: log_chance((2 * y - 1) * eta),
        lambda eta: jnp.exp(log_density(eta) - (log_chance(eta) + log_chance(-eta)) / 2),
        lambda key, eta: jax.random.bernoulli(key, jnp.exp(log_chance(eta))).astype(eta.dtype),
    )


RESPONSES = {
    "normal": Response(
        lambda eta, y: norm.logpdf(y, eta),
        jnp.ones_like,
        lambda key, eta: eta + jax.random.normal(key, eta.shape, eta.dtype),
        is_continuous=True,
    ),
    "logistic": _binary(
        jax.nn.log_sigmoid, lambda eta: jax.nn.log_sigmoid(eta) + jax.nn.log_sigmoid(-eta)
    ),
    "probit": _binary(log_ndtr, norm.logpdf),
    "poisson": Response(
        lambda eta, y: y * eta - jnp.exp(eta) - gammaln(y + 1),
        lambda eta: jnp.exp(eta / 2),
        lambda key, eta: jax.random.poisson(key, jnp.exp(eta)).astype(eta.dtype),
    ),
}
"""By name. The normal response has unit variance, so divide its predictor by σ."""


def linearise(
    predictor: Callable[[Array], Array], parameters: Array, response: Response = RESPONSES["normal"]
) -> Array:
    """The rows, outputs × parameters, whose XᵀX is the Fisher information of `predictor(θ)`.

    It differentiates in reverse, which is the mode that ODE solvers offer by default.

    >>> linearise(lambda theta: theta[0] * 3 / (theta[1] + 3), jnp.array([2.0, 1])).tolist()
    [[0.75, -0.375]]
    """
    return weighted_slopes(predictor, parameters, response)[0]


def weighted_slopes(
    predictor: Callable[[Array], Array], parameters: Array, response: Response
) -> tuple[Array, Array]:
    """The rows of `linearise`, and the predictor with the same weights."""

    def twice(parameters: Array) -> tuple[Array, Array]:
        eta = jnp.ravel(jnp.asarray(predictor(parameters), parameters.dtype))
        return eta, eta

    jacobian, eta = jax.jacrev(twice, has_aux=True)(parameters)
    # A NaN predictor can have a finite slope (log does), and must not pass for a run.
    weights = response.root_weight(eta)
    return jacobian * (weights + 0 * eta)[:, None], weights * eta
