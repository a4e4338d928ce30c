"""A fitted model as a function of new rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.covariance import variances
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.pytree import Pytree
from jaxdoe.problem.estimability import observed_root
from jaxdoe.problem.model_error import KernelLike, Placed
from jaxdoe.problem.posterior import Posterior, with_error
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.rank import square_root


class Kriging(NamedTuple):
    """The model error given the runs, whose errors have covariance LLᵀ.

    `whitening` is L⁻¹, less what blocks explain. `terms` is that times X, and `weights` is
    (LLᵀ)⁻¹ times the residuals.
    """

    placed: Placed
    places: Values
    whitening: Values
    terms: Values
    weights: Values


class Predictor(Pytree):
    """In coded terms. The coefficients' covariance is factor · factorᵀ."""

    terms: Callable[[jax.Array], jax.Array]
    coefficients: Values
    factor: Values
    noise: float
    process: Kriging | None

    @partial(compiled, style="thorough")
    def mean(self, rows: jax.Array) -> jax.Array:
        mean = matmul(self.terms(rows), self.coefficients)
        if self.process is None:
            return mean
        return mean + matmul(self._covariances(rows), self.process.weights)

    @partial(compiled, style="thorough")
    def deviation(self, rows: jax.Array) -> jax.Array:
        """That of a new observation."""
        unknown, error = self.terms(rows), jnp.zeros(len(rows))
        if self.process is not None:
            placed = self.process.placed
            whitened = matmul(self._covariances(rows), self.process.whitening.T)
            unknown -= matmul(whitened, self.process.terms)
            error = variances(placed.kernel, placed.places(rows)) - squared_norms(whitened)
        return jnp.sqrt(error.clip(0) + squared_norms(matmul(unknown, self.factor)) + self.noise)

    def chunks(self, rows: np.ndarray) -> Chunks:
        """Rows, cut to suit `mean` and `deviation`."""
        width = len(self.coefficients) + (len(self.process.places) if self.process else 0)
        return Chunks.over(rows, chunk_rows(len(rows), width))

    def _covariances(self, rows: jax.Array) -> jax.Array:
        assert self.process is not None
        return self.process.placed.kernel(self.process.placed.places(rows), self.process.places)


def solved(
    posterior: Posterior,
    estimator: str,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
) -> tuple[Posterior, Predictor]:
    """The posterior with all that the responses tell, and its predictor."""
    candidates = posterior.candidates
    if posterior.prior is None:
        observed_root(candidates, posterior.folded[:, :-1], "runs", posterior.blocking.width > 0)
    if estimator == "gp":
        posterior = with_error(posterior, estimator, kernel, noise_variance, posterior.runs)
    else:
        posterior = posterior.revised(estimator, False)
    whitened = posterior.whitened(estimator)
    known = np.pad(posterior.root / np.sqrt(posterior.variance), ((0, 0), (0, 1)))
    folded = square_root(whitened, known)
    factor = np.linalg.inv(folded[:-1, :-1])
    shift, unknown = factor @ folded[:-1, -1], 1 if posterior.degrees else np.nan
    linear = candidates.model.terms, posterior.mean + shift, factor * unknown
    if posterior.error is None:
        return posterior, Predictor(*linear, posterior.variance * unknown, None)
    placed, count = posterior.error.placed(candidates.factors), len(whitened)
    whitening = np.pad(posterior.whitening, (0, (size := bucket(count, 64)) - count))
    process = Kriging(
        placed,
        padded(placed.places(posterior.runs[posterior.seen]), size),
        whitening,
        padded(whitened[:, :-1], size, 0),
        (whitened[:, -1] - whitened[:, :-1] @ shift) @ whitening[:count],
    )
    return posterior, Predictor(*linear, posterior.error.noise * unknown, process)
