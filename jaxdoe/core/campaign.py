"""A whole sequential campaign as one scan: choose by the conditioned risk, observe, refit.

Every run is observed, so the estimate is known and only the truth t is not. Its posterior is kept
at the candidates by rank-one updates, together with that of b, the region's mean of f·t.
"""

from functools import reduce
from operator import add
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxdoe.core.covariance import Kernel, Runs, variances
from jaxdoe.core.information import information, inverse
from jaxdoe.core.numerics import LEVEL, matmul
from jaxdoe.core.risk import Nodes
from jaxdoe.core.risk.linear import change, pulls

_FEW = 16


class Opening(NamedTuple):
    """The state after the first runs, as far as it does not depend on their responses.

    t has covariance k(x, y) − `weights`(x)·`features`(y), and `pull` is that with b. The `from_`
    matrices map the first responses to the mean of t − t̂, and to that of W·θ̂ − b.
    """

    kernel: Kernel
    places: Float[Array, "candidates factors"]
    terms: Float[Array, "terms candidates"]
    noise: Float[Array, ""]
    features: Float[Array, "candidates first+terms"]
    weights: Float[Array, "first+terms candidates"]
    variance: Float[Array, " candidates"]
    pull: Float[Array, "terms candidates"]
    moments: Float[Array, "terms terms"]
    inverse: Float[Array, "terms terms"]
    from_estimate: Float[Array, "terms first"]
    from_residual: Float[Array, "candidates first"]
    from_error: Float[Array, "terms first"]


def opening(kernel: Kernel, region: Nodes, first: Runs, places: Array, terms: Array) -> Opening:
    """For candidates at `places`, with the noise of the first runs, which must fit the model."""
    count, size = first.terms.shape
    system = jnp.block(
        [[first.covariance(kernel), first.terms], [first.terms.T, jnp.zeros((size, size))]]
    )
    features = jnp.hstack([first.against(kernel, places), terms])
    loads = region.terms.T * region.weights
    averaged = matmul(loads, jnp.hstack([first.against(kernel, region.places), region.terms]))
    weights, region_weights = jnp.split(
        jnp.linalg.solve(system, jnp.vstack([features, averaged]).T), [len(places)], axis=1
    )
    pull = pulls(kernel, places, region.places, loads.T)
    moments, variance = matmul(loads, region.terms), inverse(information(first.terms))
    estimate = matmul(variance, first.terms.T)
    return Opening(
        kernel,
        places,
        terms.T,
        first.noise[0],
        features,
        weights,
        variances(kernel, places) - jnp.sum(weights.T * features, axis=1),
        pull.T - matmul(averaged, weights),
        moments,
        variance,
        estimate,
        weights[:count].T - matmul(terms, estimate),
        matmul(moments, estimate) - region_weights[:count].T,
    )


def campaign(
    start: Opening,
    first: Float[Array, " first"],
    truth: Float[Array, " candidates"],
    noise: Float[Array, " steps"],
) -> Int[Array, " steps"]:
    """The candidates that are run after the `first` responses, if step k observes `noise[k]`."""
    terms, steps = start.terms, len(noise)

    def step(state: tuple[Array, ...], turn: Array) -> tuple[tuple[Array, ...], Array]:
        estimate, inverse, residual, error, variance, pull, history, last = state
        # Stored before it is read, and not after, the history is never copied.
        history = history.at[turn].set(last)
        gains = _combined(inverse, terms)
        total = variance + start.noise
        risks = change(
            reduce(add, gains * terms),
            reduce(add, gains * _combined(start.moments, gains)),
            total + residual**2,
            reduce(add, gains * (error[:, None] * residual - pull)),
        )
        row = jnp.argmax(risks <= risks.min() + LEVEL * jnp.abs(risks.min()))

        run, deviation = terms[:, row], jnp.sqrt(total[row])
        observed = truth[row] + noise[turn] - matmul(run, estimate)
        surprise = (observed - residual[row]) / deviation
        shared = start.kernel(start.places[row][None], start.places)[0]
        shared -= matmul(start.features[row], start.weights) + _combined(history[:, row], history)
        shared, pulled = shared / deviation, pull[:, row] / deviation
        gain = matmul(inverse, run)
        share = 1 / (1 + matmul(gain, run))
        moved = share * observed * gain
        state = (
            estimate + moved,
            inverse - share * jnp.outer(gain, gain),
            residual + surprise * shared - _combined(moved, terms),
            error + matmul(start.moments, moved) - surprise * pulled,
            variance - shared**2,
            pull - jnp.outer(pulled, shared),
            history,
            shared,
        )
        return state, row

    state: tuple[Array, ...] = (
        matmul(start.from_estimate, first),
        start.inverse,
        matmul(start.from_residual, first),
        matmul(start.from_error, first),
        start.variance,
        start.pull,
        jnp.zeros((steps, len(truth)), truth.dtype),
        jnp.zeros_like(truth),
    )
    return lax.scan(step, state, jnp.arange(steps))[1]


def _combined(weights: Array, rows: Array) -> Array:
    """weights · rows. Written out, a few rows fuse with the arithmetic around them under `vmap`."""
    if len(rows) > _FEW:
        return matmul(weights, rows)
    return reduce(add, (weights[..., k, None] * row for k, row in enumerate(rows)))
