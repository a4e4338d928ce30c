"""Fitting a `Nonlinear` model, by maximum likelihood or to the posterior's mode."""

from dataclasses import dataclass, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.analysis.predictor import Coefficients, LinearPredictor, RunPredictions, pooled, pulls
from jaxdoe.core.responses import RESPONSES
from jaxdoe.data.checks import listing
from jaxdoe.model.edges import with_limits
from jaxdoe.model.model import NonlinearModel
from jaxdoe.model.nonlinear import Jacobian
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.chunks import Chunks, chunk_rows, scattered
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.rank import significant, square_root
from jaxdoe.search.marquardt import Minimum, minimise

_MOST_STARTS = 8
# A fit has converged if what is left to go is below this share of a standard error.
_SETTLED = 0.01


class NonlinearPredictor(LinearPredictor):
    """`terms` are the unweighted slopes at the estimates, and `offsets` the blocks' effects."""

    terms: Jacobian
    weighted: Jacobian
    offsets: np.ndarray

    @property
    def response(self) -> str:
        return self.weighted.response

    def __call__(self, rows: jax.Array) -> jax.Array:
        return _predictors(self.terms, rows, jnp.asarray(self.terms.draws)).ravel()

    @partial(compiled, style="thorough")
    def mean(self, rows: jax.Array) -> jax.Array:
        return _limits(rows, self.terms)

    def variance(self, rows: jax.Array) -> jax.Array:
        """For a yes or no or a count, that of the predictor alone."""
        return super().variance(rows) - (self.response != "normal")

    def leave_one_out(self, reader: Candidates, runs: PastRuns) -> RunPredictions:
        """By one scoring step from the whole fit."""
        fitted = self.chunks(runs.rows).map(self.mean) + (offsets := self.offsets[runs.blocks])
        _, roots, residuals = _scored(fitted, runs.y, self.response)
        change = pulls(reader, runs, self.estimates.factor, roots) * residuals
        return RunPredictions(fitted, fitted - change / np.where(roots > 0, roots, 1), offsets)


@dataclass(frozen=True)
class _Misfit:
    """Minus twice the log posterior, in units of the noise, of the parameters and block effects.

    The prior adds ‖root · (parameters − centre)‖².
    """

    terms: Jacobian
    response: str
    chunks: Chunks
    y: np.ndarray
    effects: np.ndarray
    root: np.ndarray
    centre: np.ndarray

    def cost(self, at: np.ndarray) -> float:
        try:
            costs = _scored(self._predictors(at), self.y, self.response)[0]
        except (jax.errors.JaxRuntimeError, ValueError):
            # An ODE solver raises where it cannot solve.
            return np.inf
        return float(costs.sum() + np.sum(self._prior_residuals(at) ** 2))

    def linearised(self, at: np.ndarray) -> np.ndarray:
        _, roots, residuals = _scored(self._predictors(at), self.y, self.response)
        slopes = np.hstack([self.chunks.map(_slopes, self._terms(at)), self.effects])
        known = np.pad(self.root, ((0, 0), (0, self.effects.shape[1])))
        return square_root(
            np.column_stack([slopes * roots[:, None], residuals]),
            np.column_stack([known, self._prior_residuals(at)]),
        )

    def _terms(self, at: np.ndarray) -> Jacobian:
        return replace(self.terms, draws=at[None, : len(self.centre)])

    def _predictors(self, at: np.ndarray) -> np.ndarray:
        return self.chunks.map(_means, self._terms(at)) + self.effects @ at[len(self.centre) :]

    def _prior_residuals(self, at: np.ndarray) -> np.ndarray:
        return self.root @ (self.centre - at[: len(self.centre)])


def solved_nonlinear(
    problem: Problem, prior: Prior | None, prior_degrees: float
) -> tuple[NonlinearModel, NonlinearPredictor]:
    """The model at its estimates, and its predictor. The prior's noise has `prior_degrees`."""
    model, runs = problem.candidates.model, problem.existing.observed()
    assert isinstance(model, NonlinearModel)
    response, draws, count = model.terms.response, model.terms.draws, len(model.names)
    blocking, is_normal = Blocking.of(runs.blocks), response == "normal"
    spare = len(runs) - blocking.width - (0 if prior else count)
    _require_responses(model, problem.existing.y, spare)
    root, centre = (prior.root, prior.mean) if prior else (np.empty((0, count)), draws.mean(0))
    root = root / np.sqrt(prior.noise_variance if prior and not is_normal else 1)
    terms = replace(model.at(centre).terms, response="normal")
    chunks = Chunks.over(runs.rows, chunk_rows(len(runs), count, 32))
    misfit = _Misfit(terms, response, chunks, runs.y, blocking.effects[runs.blocks], root, centre)
    starts = np.vstack([centre, draws[scattered(len(draws), _MOST_STARTS)]])
    # An exact fit leaves only the error in working out the model.
    rounding = (1e-6 * np.ptp(runs.y) + 1e-11 * np.abs(runs.y).max()) ** 2

    def noise_at(found: Minimum) -> tuple[float, float]:
        if not is_normal:
            return 1.0, np.inf
        if prior:
            return pooled(prior.noise_variance, prior_degrees, found.cost, spare)
        return max(found.cost / spare, np.finfo(float).tiny) if spare else np.nan, float(spare)

    def fault(found: Minimum) -> str | None:
        deviation = np.sqrt(np.fmax(noise_at(found)[0], rounding * is_normal))
        return _fault(found, deviation, [*model.names, *["blocks"] * blocking.width], not is_normal)

    minima = []
    for start in blocking.widened(np.unique(starts, axis=0)):
        for is_relative in False, True:
            minima.append(minimise(misfit.cost, misfit.linearised, start, is_relative))
            if not fault(minima[-1]):
                break
    least = min(found.cost for found in minima)
    near = least + 1e-6 * abs(least) + rounding * is_normal
    best = min((found for found in minima if found.cost <= near), key=lambda x: bool(fault(x)))
    values = best.at[:count]
    if cause := fault(best):
        raise ValueError(_failure(model, values, cause))
    factor = square_root(np.linalg.inv(best.root[:-1, :-1])[:count].T).T
    model, offsets = model.at(values), blocking.effects @ best.at[count:]
    terms, estimates = replace(terms, draws=values[None]), Coefficients(values, factor)
    return model, NonlinearPredictor(*noise_at(best), terms, estimates, model.terms, offsets)


def _require_responses(model: NonlinearModel, y: np.ndarray, spare: int) -> None:
    if model.stack[1:] > (1,):
        raise ValueError(
            f"The model has {model.stack[1]} outputs a run, and fit takes one. Give each "
            "measurement a row, with a factor that tells the function which output to return."
        )
    if spare < 0:
        raise ValueError(
            f"The model has {len(model.names)} parameters, and {-spare} too few responses for "
            "them. Add runs, or give a prior."
        )
    if (response := model.terms.response) == "normal":
        return
    most, kind = (np.inf, "a count") if response == "poisson" else (1, "0 or 1")
    if (bad := (y < 0) | (y > most) | (y % 1 > 0)).any():
        raise ValueError(
            f"A {response} response must be {kind}, but y is {y[bad.argmax()]:g} in row "
            f"{bad.argmax()} (counting from 0). Give each observation a row of its own."
        )


def _fault(found: Minimum, deviation: float, names: list[str], has_weights: bool) -> str | None:
    """Why this is no estimate, if it is not. `deviation` is that of the noise."""
    if not (np.isfinite(found.cost) and np.isfinite(found.root).all()):
        return "the model or its slopes are not finite"
    root, left = found.root[:-1, :-1], found.root[:-1, -1]
    lengths = np.linalg.norm(root, axis=0)
    _, singular, axes = np.linalg.svd(root / np.where(lengths > 0, lengths, 1))
    if not significant(singular).all():
        loose = np.abs(axes[~significant(singular)]).max(0) > 1e-3
        return f"the runs do not determine {listing(np.array(names)[loose].tolist())}"
    # On the way to infinity the steps stay long, although they gain nothing, until at last the
    # weights of yeses, noes or zero counts vanish.
    with np.errstate(all="ignore"):
        inverse, size = np.linalg.inv(root), np.abs(found.at) + deviation / found.steepest
        errors = deviation * np.linalg.norm(inverse, axis=1)
        runaway = (np.abs(inverse @ left) > 1e-4 * size) & (errors > 1e3 * size)
        runaway |= has_weights & ~(errors < 1e8 * size)
    if runaway.any():
        return f"there is no finite best value of {listing(np.array(names)[runaway].tolist())}"
    return "it was still improving" if np.linalg.norm(left) > _SETTLED * deviation else None


def _failure(model: NonlinearModel, values: np.ndarray, cause: str) -> str:
    where = ", ".join(f"{name} = {x:.4g}" for name, x in zip(model.names, values, strict=True))
    hint = {
        "normal": "",
        "poisson": " This happens if all the counts at some settings are 0.",
    }.get(model.terms.response, " This happens if the factors separate the yeses from the noes.")
    return (
        f"The fit did not converge: {cause}. It stopped at {where}.{hint} Start from other "
        "parameters, add runs, simplify the model, or give a prior."
    )


def _scored(predictors: np.ndarray, y: np.ndarray, response: str) -> np.ndarray:
    """For each run: its cost, the root of its weight, and its Pearson residual."""
    if response == "normal":
        return np.stack([(y - predictors) ** 2, np.ones(len(y)), y - predictors])
    pairs = Chunks.over(np.column_stack([predictors, y]), chunk_rows(len(y), 2))
    return pairs.map(_scores, response).T


@partial(compiled, static_argnums=1)
def _scores(pairs: jax.Array, response: str) -> jax.Array:
    kind, (predictors, y) = RESPONSES[response], pairs.T
    values, slopes = jax.vmap(jax.value_and_grad(kind.log_likelihood))(predictors, y)
    roots = kind.root_weight(predictors)
    return jnp.column_stack([-2 * values, roots, slopes / jnp.where(roots > 0, roots, 1)])


def _predictors(terms: Jacobian, rows: jax.Array, draws: jax.Array) -> jax.Array:
    values = jax.vmap(lambda run: jnp.asarray(terms.predictor(run, draws[0]), rows.dtype))(rows)
    return values.reshape(-1, 1, 1, 1)


def _limits(rows: jax.Array, terms: Jacobian) -> jax.Array:
    """The predictor, or its limit where it is 0/0."""
    evaluate = partial(_predictors, terms)
    return with_limits(evaluate, terms.categorical, rows, jnp.asarray(terms.draws)).ravel()


_means = compiled(_limits)


@compiled
def _slopes(rows: jax.Array, terms: Jacobian) -> jax.Array:
    return terms(rows)
