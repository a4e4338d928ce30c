"""A fitted model as a function of new rows: the interface, and the linear and kriging kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.covariance import variances
from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.core.pytree import Pytree
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.estimability import observed_root
from jaxdoe.problem.model_error import KernelLike, Placed
from jaxdoe.problem.posterior import Posterior, with_error
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.rank import square_root

# With a leverage this close to 1, the other runs say nothing of a run.
ALONE = 1e-9


class Coefficients(NamedTuple):
    """The coded terms' coefficients. Their covariance is the noise times factor · factorᵀ."""

    values: np.ndarray
    factor: np.ndarray


class RunPredictions(NamedTuple):
    """At each run, on the model's scale: the fit, and that of the other runs, or NaN if none.

    Both include the run's entry in `offsets`, which is its block's effect.
    """

    fitted: np.ndarray
    held_out: np.ndarray
    offsets: np.ndarray


class Predictor(Pytree, ABC):
    """On the model's scale. `noise` is a variance with `degrees` of freedom, or NaN if unknown."""

    noise: float
    degrees: float

    @property
    @abstractmethod
    def width(self) -> int:
        """How many numbers a kernel holds for each row."""

    @property
    def coefficients(self) -> Coefficients | None:
        return None

    @property
    def response(self) -> str:
        """Its distribution, as `Nonlinear` names it."""
        return "normal"

    @property
    def plot_variance(self) -> float | None:
        return None

    @abstractmethod
    def __call__(self, rows: jax.Array) -> jax.Array:
        """The mean, as pure JAX."""

    @abstractmethod
    def variance(self, rows: jax.Array) -> jax.Array:
        """That of a new observation, as pure JAX."""

    @abstractmethod
    def leave_one_out(self, reader: Candidates, runs: PastRuns) -> RunPredictions:
        """At the `runs` that it was fitted to, which are in the factors of `reader`."""

    def degrees_of(self, contrasts: np.ndarray) -> float:
        """The degrees of freedom for a test of these rows times the coefficients."""
        return self.degrees

    def degrees_at(self, rows: np.ndarray) -> float | np.ndarray:
        """The degrees of freedom of a new observation's variance."""
        return self.degrees

    def errors_of(self, contrasts: np.ndarray) -> np.ndarray:
        """The standard errors of these rows times the coefficients."""
        assert self.coefficients is not None
        return np.sqrt(self.noise) * np.linalg.norm(contrasts @ self.coefficients.factor, axis=1)

    @partial(compiled, style="thorough")
    def mean(self, rows: jax.Array) -> jax.Array:
        return self(rows)

    @partial(compiled, style="thorough")
    def deviation(self, rows: jax.Array) -> jax.Array:
        return jnp.sqrt(self.variance(rows))

    def chunks(self, rows: np.ndarray) -> Chunks:
        """Rows, cut to suit `mean` and `deviation`."""
        return Chunks.over(rows, chunk_rows(len(rows), self.width))


class LinearPredictor(Predictor):
    terms: Callable[[jax.Array], jax.Array]
    estimates: Coefficients

    @property
    def width(self) -> int:
        return len(self.estimates.values)

    @property
    def coefficients(self) -> Coefficients:
        return self.estimates

    def __call__(self, rows: jax.Array) -> jax.Array:
        return matmul(self.terms(rows), jnp.asarray(self.estimates.values))

    def variance(self, rows: jax.Array) -> jax.Array:
        return self._variance_of(self.terms(rows))

    def leave_one_out(self, reader: Candidates, runs: PastRuns) -> RunPredictions:
        mean, effects = self.chunks(runs.rows).map(self.mean), Blocking.of(runs.blocks).effects
        gram = effects.T * np.bincount(runs.blocks) @ effects
        shifts = np.linalg.solve(gram, effects.T @ np.bincount(runs.blocks, runs.y - mean))
        fitted = mean + (offsets := (effects @ shifts)[runs.blocks])
        pull = pulls(reader, runs, self.estimates.factor, np.ones(len(runs)))
        return RunPredictions(fitted, fitted - pull * (runs.y - fitted), offsets)

    def _variance_of(self, terms: jax.Array) -> jax.Array:
        return self.noise * (1 + squared_norms(matmul(terms, jnp.asarray(self.estimates.factor))))


class KrigingPredictor(LinearPredictor):
    """With the model's error, given runs whose errors have covariance LLᵀ.

    `whitening` is L⁻¹, less what blocks explain. `whitened` is that times X, and `weights` is
    (LLᵀ)⁻¹ times the residuals.
    """

    placed: Placed
    places: Values
    whitening: Values
    whitened: Values
    weights: Values

    @property
    def width(self) -> int:
        return super().width + len(self.places)

    def __call__(self, rows: jax.Array) -> jax.Array:
        return super().__call__(rows) + matmul(self._covariances(rows), self.weights)

    def variance(self, rows: jax.Array) -> jax.Array:
        known = matmul(self._covariances(rows), self.whitening.T)
        error = variances(self.placed.kernel, self.placed.places(rows)) - squared_norms(known)
        return error.clip(0) + self._variance_of(self.terms(rows) - matmul(known, self.whitened))

    def leave_one_out(self, reader: Candidates, runs: PastRuns) -> RunPredictions:
        """With the kernel as it is. The errors are weights over the diagonal of the precision."""
        count, errors = len(runs), runs.y - self.chunks(runs.rows).map(self.mean)
        offsets = errors - Blocking.of(runs.blocks).levelled(errors)
        whitening = self.whitening[:, :count]
        whole = (whitening**2).sum(0)
        taken = ((whitening.T @ self.whitened @ self.estimates.factor) ** 2).sum(1)
        precision = whole - self.noise * taken
        precision[~(precision > ALONE * whole + ALONE**2 * whole.max())] = np.nan
        held_out = runs.y - self.weights[:count] / precision
        return RunPredictions(runs.y - errors + offsets, held_out, offsets)

    def _covariances(self, rows: jax.Array) -> jax.Array:
        return self.placed.kernel(self.placed.places(rows), self.places)


def pulls(reader: Candidates, runs: PastRuns, factor: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """h / (1 − h) for each run's leverage h. Its terms are weighted by its entry in `roots`."""
    effects, blocks = Blocking.of(runs.blocks).effects, runs.blocks
    gram = effects.T * np.bincount(blocks, roots**2) @ effects
    projection = effects @ np.linalg.solve(gram, effects.T)
    sums, leverage = np.zeros((len(effects), len(factor))), roots**2 * np.diag(projection)[blocks]
    if effects.size:
        for at, terms in reader.term_parts(runs.rows, "the runs"):
            np.add.at(sums, blocks[at], roots[at, None] * terms)
    explained = projection @ sums
    for at, terms in reader.term_parts(runs.rows, "the runs"):
        within = (terms - roots[at, None] * explained[blocks[at]]) @ factor
        leverage[at] += np.einsum("ij,ij->i", within, within)
    return leverage / np.where(leverage < 1 - ALONE, 1 - leverage, np.nan)


def pooled(variance: float, degrees: float, squares: float, count: int) -> tuple[float, float]:
    """A prior's noise variance and its degrees of freedom, after `count` runs with this misfit."""
    if np.isinf(degrees):
        return variance, degrees
    return float((degrees * variance + squares) / (degrees + count)), degrees + count


def solved(
    posterior: Posterior,
    estimator: str,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    prior_degrees: float = np.inf,
) -> tuple[Posterior, Predictor]:
    """The posterior with all that the responses tell, and its predictor.

    The prior's noise variance has `prior_degrees` of freedom.
    """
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
    shift, degrees = factor @ folded[:-1, -1], posterior.degrees
    noise = posterior.error.noise if posterior.error else posterior.variance
    linear = candidates.model.terms, Coefficients(posterior.mean + shift, factor / np.sqrt(noise))
    if np.isfinite(prior_degrees) and not posterior.error:
        noise, degrees = pooled(noise, prior_degrees, noise * folded[-1, -1] ** 2, posterior.count)
    noise = noise if degrees else np.nan
    if posterior.error is None:
        return posterior, LinearPredictor(noise, float(degrees), *linear)
    placed, count = posterior.error.placed(candidates.factors), len(whitened)
    whitening = np.pad(posterior.whitening, (0, (size := bucket(count, 64)) - count))
    return posterior, KrigingPredictor(
        noise,
        float(degrees),
        *linear,
        placed,
        padded(placed.places(posterior.runs[posterior.seen]), size),
        whitening,
        padded(whitened[:, :-1], size, 0),
        (whitened[:, -1] - whitened[:, :-1] @ shift) @ whitening[:count],
    )
