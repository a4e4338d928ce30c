"""Fitting a model to the runs that were made."""

from typing import Any

import jax
import numpy as np

from jaxdoe.analysis.fitted import Fit
from jaxdoe.analysis.predictor import Predictor, Process
from jaxdoe.core.regression import NOISE_DEGREES
from jaxdoe.data.table import matching
from jaxdoe.designs.design import runs_of
from jaxdoe.designs.summary import described_factors, described_model
from jaxdoe.model.model import ModelArgument
from jaxdoe.plots.runs import MOST_POINTS
from jaxdoe.problem.candidates import read_candidates
from jaxdoe.problem.discrepancy import require_one_order
from jaxdoe.problem.estimability import observed_root
from jaxdoe.problem.posterior import LEARNT, Posterior, posterior_of, read_estimator, with_error
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.regression import square_root
from jaxdoe.problem.responses import read_responses, response_name
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.padding import bucket, padded


def fit(
    runs: Any,
    y: Any,
    *,
    model: ModelArgument = None,
    prior: Prior | None = None,
    estimator: str = "linear",
    kernel: Any = None,
    noise_variance: float | None = None,
) -> Fit:
    """Fit a model, to predict with it.

    Under a prior the coefficients are (XᵀX + σ²Σ⁻¹)⁻¹(Xᵀy + σ²Σ⁻¹μ). If `transfer` made the prior
    and its `worth` was not given, the responses first decide that worth and σ², so that a
    misleading source is outvoted.

    Args:
        runs: A table of the runs, or a `Design`.
        y: Their responses, or the name of the column that holds them. Blank ones are left out.
        model: As for `optimal`, and linear in its coefficients. By default the prior's, or linear.
        prior: What is known about the coefficients.
        estimator: `"linear"` for least squares, or the posterior under a prior. `"gp"` adds the
            model's error, as a Gaussian process.
        kernel: For `"gp"`, as for `robust`.
        noise_variance: For `"gp"`, as for `robust`.

    >>> line = fit([0, 1, 2, 3], [1.1, 2.9, 5.1, 6.9])
    >>> line.coefficients.round(2), line.predict([10]).round(2)
    (array([1.06, 1.96]), array([20.66]))
    """
    estimator = read_estimator(estimator)
    if estimator == "linear" and (kernel is not None or noise_variance is not None):
        raise ValueError('kernel and noise_variance apply only to estimator="gp".')
    runs = runs_of(runs)
    response = response_name(y, runs, model, prior)
    with jax.enable_x64(True):
        if isinstance(prior, Prior) and prior.source is not None:
            prior.source.require_model(model)
            data = prior.source.anchors
            rows = matching(runs, data.factors, "runs", "the prior's source")
        else:
            data = read_candidates(runs, model, prior, "runs", response)
            rows = np.asarray(data.table.values)
        require_one_order(kernel, runs, data.factors.names)
        posterior = posterior_of(data, prior, rows, read_responses(y, runs, len(rows), "runs"))
    return fitted(
        posterior, estimator, kernel, noise_variance, response or getattr(y, "name", None)
    )


def fitted(
    posterior: Posterior,
    estimator: str,
    kernel: Any = None,
    noise_variance: float | None = None,
    response: str | None = None,
) -> Fit:
    """`fit`, on runs that have been read and coded."""
    data, prior, rows = posterior.candidates, posterior.prior, posterior.runs
    with jax.enable_x64(True):
        seen = np.flatnonzero(posterior.seen)
        if not len(seen):
            raise ValueError("y has no responses yet, so there is nothing to fit.")
        if prior is None:
            observed_root(data, posterior.folded[:, :-1], "runs")
        if estimator == "gp":
            posterior = with_error(posterior, estimator, kernel, noise_variance, rows)
        else:
            posterior = posterior.revised(estimator, False)
        predictor, degrees = _solved(posterior, estimator)
        shown = seen[scattered(len(seen), MOST_POINTS)]
        kept = data.on(rows[shown])

    kind = "Least-squares" if prior is None else "Bayesian"
    blank = f", leaving out {len(rows) - len(seen):,} with no response" * (len(seen) < len(rows))
    summary = {"factors": described_factors(data.factors), "model": described_model(data.model)}
    summary |= posterior.summary()
    summary.setdefault("noise", f"variance {predictor.noise:.4g}" if degrees else "unknown")
    return Fit(
        data.model.to_coded @ predictor.coefficients,
        np.linalg.norm(data.model.to_coded @ predictor.factor, axis=1),
        data.model.names,
        predictor.noise,
        posterior.worth,
        posterior.error and posterior.error.kernel,
        f"{'Gaussian-process' if posterior.error else kind} fit to {len(seen):,} runs{blank}",
        summary,
        kept,
        posterior.y[shown],
        str(response or "response"),
        predictor,
        degrees,
    )


def _solved(posterior: Posterior, estimator: str) -> tuple[Predictor, float]:
    """The posterior, and the degrees of freedom that its variances have."""
    whitened, cholesky = posterior.whitened(estimator)
    known = np.pad(posterior.root / np.sqrt(posterior.variance), ((0, 0), (0, 1)))
    folded = square_root(whitened, known)
    factor = np.linalg.inv(folded[:-1, :-1])
    shift, count = factor @ folded[:-1, -1], len(whitened)
    degrees = _degrees(posterior)
    unknown = 1 if degrees else np.nan
    if posterior.error is None or cholesky is None:
        noise = posterior.variance * unknown
        return Predictor(posterior.mean + shift, factor * unknown, noise, None), degrees
    placed, size = posterior.error.placed(posterior.candidates.factors), bucket(count, 64)
    whitening = np.pad(np.linalg.inv(cholesky), (0, size - count))
    process = Process(
        placed,
        padded(placed.places(posterior.runs[posterior.seen]), size),
        whitening,
        padded(whitened[:, :-1], size, 0),
        (whitened[:, -1] - whitened[:, :-1] @ shift) @ whitening[:count],
    )
    noise = posterior.error.noise * unknown
    return Predictor(posterior.mean + shift, factor * unknown, noise, process), degrees


def _degrees(posterior: Posterior) -> float:
    """Infinite if the errors' size is given. A kernel that is learnt uses some up."""
    count, error = int(posterior.seen.sum()), posterior.error
    if posterior.prior is not None:
        return count + NOISE_DEGREES if posterior.is_adaptive else np.inf
    spare = count - len(posterior.mean)
    if error is not None and error.origin == LEARNT:
        return spare - len(error.names) - 2
    is_given = error is not None and "as given" in (error.origin, error.noise_origin)
    return np.inf if is_given else spare
