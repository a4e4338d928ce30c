"""Learning a model error from responses, by marginal likelihood."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxdoe.core.covariance import Runs, Stationary
from jaxdoe.core.information import inverse
from jaxdoe.core.numerics import matmul

_STEPS, _FIRST_RATE = 60, 0.25


class Settings(NamedTuple):
    """A kernel's variance and length scales, and the weights of the noise's parts."""

    variance: Float[Any, ""]
    lengthscale: Float[Any, " factors"]
    noise: Float[Any, " parts"]


def learn(
    family: type[Stationary],
    runs: Runs,
    y: Float[Array, " rows"],
    parts: Float[Array, "rows parts"],
    factors: Array,
    guess: Settings,
    doubt: Settings,
) -> Settings:
    """The most probable settings, if each one's log is normal about `guess` with deviation `doubt`.

    The coefficients are integrated out. A run's noise variance is `runs.noise` + `parts` · noise,
    and `factors` says which length scale each coordinate takes. A doubt of 0 fixes a setting.
    """
    import optax

    def settings(scores: Settings) -> Settings:
        return jax.tree.map(lambda at, s, by: at * jnp.exp(s * (by > 0)), guess, scores, doubt)

    def covariance(scores: Settings) -> Array:
        variance, lengthscale, noise = settings(scores)
        noisy = runs._replace(noise=runs.noise + matmul(parts, noise))
        return noisy.covariance(family(variance, lengthscale[factors]))

    optimizer = optax.adam(optax.cosine_decay_schedule(_FIRST_RATE, _STEPS), b1=0.7, b2=0.9)

    def step(carry: tuple[Settings, optax.OptState], _: None) -> tuple[tuple, None]:
        scores, state = carry
        matrix, back = jax.vjp(covariance, scores)
        # The slope of −log likelihood in the matrix is (P − Pyyᵀ P)/2, which spares differentiating
        # a Cholesky factorisation.
        precision = inverse(matrix)
        solved = matmul(precision, runs.terms)
        precision -= matmul(solved, matmul(inverse(matmul(runs.terms.T, solved)), solved.T))
        weights = matmul(precision, y)
        (slope,) = back((precision - jnp.outer(weights, weights)) / 2)
        slope = jax.tree.map(
            lambda g, s, by: jnp.nan_to_num(g) + s / jnp.where(by > 0, by, 1) ** 2,
            slope,
            scores,
            doubt,
        )
        change, state = optimizer.update(slope, state)
        return (optax.apply_updates(scores, change), state), None

    start = jax.tree.map(jnp.zeros_like, guess)
    return settings(lax.scan(step, (start, optimizer.init(start)), length=_STEPS)[0][0])
