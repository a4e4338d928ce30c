"""Many small designs at once: drawing them, and the test error of a fit to each first n runs.

A data row is [terms, response]. A test set is a root T with TᵀT = its mean of [f, y][f, y]ᵀ, so
that the mean squared error of coefficients β is ‖T·[β, −1]‖².
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxdoe.core.information import inverse
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.regression import Adaptive, posterior_mean


def random_design(key: Array, count: ArrayLike, n: int) -> Int[Array, " n"]:
    """`n` different rows of `count`, in time that does not depend on `count`.

    A smaller `n` gives the start of the same design.
    """
    turns = jnp.arange(n, dtype=jnp.int32)
    left = (count - turns).astype(jnp.uint32)
    # Pick k is a rank among the rows left. Putting earlier picks back turns ranks into rows.
    ranks = (jax.random.bits(key, (n,), jnp.uint32) % left).astype(jnp.int32)

    def put_back(step: Array, rows: Array) -> Array:
        turn = n - 2 - step
        return rows + ((turns > turn) & (rows >= ranks[turn]))

    return lax.fori_loop(0, n - 1, put_back, ranks)


class Bowl(NamedTuple):
    """A test error, ‖scales·β − centre‖² + floor, for terms along the test set's principal axes."""

    scales: Float[Any, " terms"]
    centre: Float[Any, " terms"]
    floor: Float[Any, ""]

    def __call__(self, coefficients: Float[Any, "terms designs"]) -> Float[Any, " designs"]:
        misses = self.scales[:, None] * coefficients - self.centre[:, None]
        return self.floor + (misses**2).sum(0)


def nested_errors(
    runs: Float[Array, "n terms+1 designs"],
    prior: Float[Array, "terms terms"],
    test: Bowl,
    plain: bool,
    accuracy: float = 1e-4,
) -> Float[Array, "fits n designs"]:
    """The mean squared error after 1, ..., n runs under a prior; if `plain`, also without it.

    `prior` is a well-conditioned root of the prior's information, and its mean is zero. Runs are
    added by rank-one updates. The prior and then the runs are taken out again in the same way, so
    least squares never starts from a nearly singular fit. It is NaN from where a fit is so
    nearly singular that its relative error may be above `accuracy`.
    """
    n, width, designs = runs.shape
    terms = width - 1
    known = jnp.broadcast_to(jnp.pad(prior, ((0, 0), (0, 1)))[..., None], (terms, width, designs))
    rows, order = jnp.concatenate([runs, known]), [*range(n)]
    if plain and n >= terms:
        order += [*range(n, n + terms), *range(n - 1, terms - 1, -1)]

    def update(carry: tuple[Array, ...], step: tuple[Array, Array]) -> tuple[tuple, Array]:
        # The state is V beside the coefficients, so one product gives Vf and the prediction.
        (state, smallest, lost), row, sign = carry, rows[step[0]], step[1]
        gain = jnp.sum(state * row[:terms, None], axis=0)
        divisor = 1 + sign * jnp.sum(gain[:terms] * row[:terms], axis=0)
        last = jnp.arange(width)[:, None] == terms
        # A compiler leaves a division out of the loop over the state, which then vectorises.
        state -= gain[:terms, None] * ((gain - jnp.where(last, row, 0)) / (sign * divisor))
        # A small divisor magnifies the rounding in all later ones.
        lost |= ~(divisor * smallest > jnp.finfo(runs.dtype).eps / accuracy)
        errors = test(state[:, terms])
        return (state, jnp.minimum(smallest, divisor), lost), jnp.where(lost, jnp.nan, errors)

    start = jnp.pad(inverse(matmul(prior.T, prior)), ((0, 0), (0, 1)))
    state = jnp.broadcast_to(start[..., None], (terms, width, designs))
    carry: tuple[Array, ...] = state, jnp.ones(designs, runs.dtype), jnp.zeros(designs, bool)
    signs = jnp.where(jnp.arange(len(order)) < n, 1, -1).astype(runs.dtype)
    errors = lax.scan(update, carry, (jnp.array(order), signs))[1]
    if not plain:
        return errors[None]
    without = jnp.full_like(errors[:n], jnp.nan).at[terms - 1 :].set(errors[n + terms - 1 :][::-1])
    return jnp.stack([errors[:n], without])


def posterior_errors(
    runs: Float[Array, "n terms+1"],
    sizes: Int[Array, " sizes"],
    test: Float[Array, "terms+1 terms+1"],
    ratio: ArrayLike | Adaptive,
) -> Float[Array, " sizes"]:
    """The mean squared error after each number of runs. The rest is as for `posterior_mean`."""
    coefficients = _first_fits(runs, sizes, ratio)
    return squared_norms(matmul(coefficients, test[:, :-1].T) - test[:, -1])


def process_errors(
    runs: Float[Array, "n terms+1"],
    sizes: Int[Array, " sizes"],
    test: Float[Array, "rows terms+1"],
    ratio: ArrayLike | Adaptive,
    covariance: Float[Array, "n n"],
    shared: Float[Array, "n rows"],
    weights: Float[Array, " rows"],
) -> Float[Array, " sizes"]:
    """The same for a Gaussian process, on weighted test rows.

    `covariance` is that of the runs' errors, and `shared` theirs with the test rows'. The leading
    part of a Cholesky factor is that of the first runs, so one serves every size.
    """
    root = jnp.linalg.cholesky(covariance)
    whitened = solve_triangular(root, runs, lower=True)
    coefficients = jnp.pad(
        _first_fits(whitened, sizes, ratio), ((0, 0), (0, 1)), constant_values=-1
    )
    left = matmul(whitened, coefficients.T) * (jnp.arange(len(runs))[:, None] < sizes)
    kriged = matmul(solve_triangular(root, left, trans=1, lower=True).T, shared)
    return matmul((matmul(coefficients, test.T) - kriged) ** 2, weights)


def _first_fits(
    runs: Array, sizes: Array, ratio: ArrayLike | Adaptive
) -> Float[Array, "sizes terms"]:
    def fitted(size: Array) -> Array:
        first = jnp.where(jnp.arange(len(runs))[:, None] < size, runs, 0)
        return posterior_mean(matmul(first.T, runs), size, ratio)

    return jax.vmap(fitted)(sizes)
