"""The expected utility ∫∫ U(d, θ, y) p(y | θ, d) p(θ) dθ dy of a design d, by Monte Carlo.

The built-in utilities need the posterior for each simulated y. Draws from the prior alone would
miss it once the runs are informative, so it is importance-sampled, mostly from its Laplace
approximation. That is exact for a linear Gaussian model; a share of prior draws covers other modes.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import logsumexp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxdoe.core.information import factor_of, information
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.responses import RESPONSES, Response, linearise

_LEAST_NODES = 48


class Experiment(NamedTuple):
    """θ = mean + factor · N(0, I), and the predictor of a run is `predict(run, θ)`.

    A normal response has the standard deviation `noise`; for others leave it at 1. If `predict`
    cannot be differentiated twice, as through an ODE solver, turn `second_order` off: the gradient
    then takes the Laplace approximation as fixed, and is noisier.
    """

    predict: Callable[[Array, Array], Array]
    mean: Float[Array, " parameters"]
    factor: Float[Array, "parameters parameters"]
    noise: ArrayLike = 1.0
    response: Response = RESPONSES["normal"]
    second_order: bool = True


class WeightedDraws(NamedTuple):
    """Weighted draws of θ given y, with each one's log of posterior over prior density."""

    parameters: Float[Array, "nodes parameters"]
    weights: Float[Array, " nodes"]
    log_ratio: Float[Array, " nodes"]


Utility = Callable[[Array, Array, Array, WeightedDraws], Array]
"""U(runs, θ, y, posterior). A posterior that is not read costs nothing under `jit`."""


def information_gain(runs: Array, parameters: Array, y: Array, posterior: WeightedDraws) -> Array:
    """The posterior's Kullback-Leibler divergence from the prior, in nats."""
    return matmul(posterior.weights, jnp.where(posterior.weights > 0, posterior.log_ratio, 0))


def quadratic_loss(runs: Array, parameters: Array, y: Array, posterior: WeightedDraws) -> Array:
    """Minus the posterior mean's squared error, averaged over the posterior."""
    centre = matmul(posterior.weights, posterior.parameters)
    return -matmul(posterior.weights, squared_norms(posterior.parameters - centre))


def utilities(
    key: Array,
    runs: Float[Array, "runs factors"],
    experiment: Experiment,
    utility: Utility = information_gain,
    draws: int = 256,
) -> Float[Array, " draws"]:
    """The utility of each of `draws` simulated experiments.

    Their mean estimates the expected utility, and its gradient in `runs` estimates that one's.
    """
    predict, mean, factor, noise, response, second_order = experiment
    held: Callable[[Array], Array] = (lambda value: value) if second_order else lax.stop_gradient

    def predictors(standard: Array, runs: Array) -> Array:
        parameters = mean + matmul(factor, standard)
        return jax.vmap(lambda run: jnp.asarray(predict(run, parameters)))(runs) / noise

    def log_likelihood(standard: Array, runs: Array, y: Array) -> Array:
        return response.log_likelihood(predictors(standard, runs), y).sum()

    def simulate(key: Array) -> tuple[Array, Array]:
        truth_key, noise_key, node_key = jax.random.split(key, 3)
        truth = jax.random.normal(truth_key, mean.shape, mean.dtype)
        eta = predictors(truth, runs)
        y = response.sample(noise_key, eta)
        y = y if response.is_continuous else lax.stop_gradient(y)

        fisher = information(linearise(lambda at: predictors(at, held(runs)), truth, response))
        score = jax.grad(log_likelihood)(truth, held(runs), held(y))
        posterior = _posterior(
            node_key, lambda at: log_likelihood(at, runs, y), truth, score, fisher
        )
        posterior = posterior._replace(parameters=mean + matmul(posterior.parameters, factor.T))
        value = utility(runs, mean + matmul(factor, truth), y * noise, posterior)
        return jnp.asarray(value, mean.dtype), response.log_likelihood(eta, y).sum()

    values, log_chances = jax.vmap(simulate)(jax.random.split(key, draws))
    if response.is_continuous:
        return values
    # A discrete y has no gradient, but its chance has. The term is zero in value.
    advantage = lax.stop_gradient(values - values.mean()) * draws / max(draws - 1, 1)
    return values + advantage * (log_chances - lax.stop_gradient(log_chances))


def _posterior(
    key: Array, log_likelihood: Callable[[Array], Array], start: Array, score: Array, fisher: Array
) -> WeightedDraws:
    """In coordinates where the prior is N(0, I). One scoring step from `start` finds the mode."""
    size, near_key, far_key = len(start), *jax.random.split(key)
    spread = factor_of(jnp.eye(size, dtype=start.dtype) + fisher)
    mode = start + matmul(spread, matmul(score - start, spread))
    near = _balanced_normals(near_key, max(_LEAST_NODES, 6 * size), start)
    far = _balanced_normals(far_key, len(near) // 3, start)
    nodes = jnp.concatenate([mode + matmul(near, spread.T), far])

    log_prior = -squared_norms(nodes) / 2
    standard = solve_triangular(spread, (nodes - mode).T).T
    log_laplace = -squared_norms(standard) / 2 - jnp.log(jnp.diagonal(spread)).sum()
    log_proposal = jnp.logaddexp(log_laplace + jnp.log(len(near)), log_prior + jnp.log(len(far)))
    fits = jax.vmap(log_likelihood)(nodes)
    log_weights = fits + log_prior - log_proposal
    log_evidence = logsumexp(log_weights)
    return WeightedDraws(nodes, jnp.exp(log_weights - log_evidence), fits - log_evidence)


def _balanced_normals(key: Array, count: int, like: Array) -> Array:
    """Normal draws in opposite pairs, with exactly unit covariance."""
    half = jax.random.normal(key, (count // 2, len(like)), like.dtype)
    half = jnp.linalg.qr(half)[0] * (count // 2) ** 0.5
    return jnp.concatenate([half, -half])
