"""All that is known before the next run: a prior, earlier runs, and the model's error."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxdoe.core.covariance import Runs, Stationary
from jaxdoe.core.regression import trust
from jaxdoe.data.checks import positive_number, suggestion
from jaxdoe.model.nonlinear import Jacobian
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.discrepancy import Discrepancy, is_family, read_kernel
from jaxdoe.problem.learning import (
    NOISE_SHARE,
    default_error,
    learnt_error,
    suffice,
)
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.regression import coded_prior, square_root
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded

ESTIMATORS = ("linear", "gp")
MOST_PROCESS_RUNS = 5000
LEARNT = "learnt from the responses"

_trust = compiled(trust)
_covariance = compiled(Runs.covariance)


@dataclass(frozen=True)
class Posterior:
    """`y` is NaN for a run that is made but not observed. `terms`, `root` and `mean` are coded.

    The prior is `mean` with information rootᵀroot / `variance`. Without one, `root` has no rows
    and `mean` is a least-squares fit, which only keeps the residuals small. `worth` is that of a
    transferred prior. `folded` is at most terms + 1 rows with the same XᵀX as the observed rows of
    [terms, y].
    """

    candidates: Candidates
    prior: Prior | None
    runs: np.ndarray
    terms: np.ndarray
    y: np.ndarray
    folded: np.ndarray
    root: np.ndarray
    mean: np.ndarray
    variance: float
    worth: float | None
    error: Discrepancy | None = None

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.y)

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.y - self.terms @ self.mean

    @property
    def is_adaptive(self) -> bool:
        """Whether responses decide the prior's worth."""
        source = self.prior.source if self.prior else None
        return source is not None and not source.is_fixed

    def whitened(self, estimator: str) -> tuple[np.ndarray, np.ndarray | None]:
        """Observed rows of [terms, residual] whose errors the estimator takes as N(0, I).

        For "linear" they are folded. For "gp", also the Cholesky factor that they were divided by.
        """
        if estimator == "linear":
            terms, y = self.folded[:, :-1], self.folded[:, -1]
            return np.column_stack([terms, y - terms @ self.mean]) / np.sqrt(self.variance), None
        rows = np.column_stack([self.terms, self.residuals])[self.seen]
        from scipy.linalg import solve_triangular

        assert self.error is not None
        placed, count = self.error.placed(self.candidates.factors), len(rows)
        places = padded(placed.places(self.runs[self.seen]), size := bucket(count, 64))
        runs = Runs(places, np.ones(size), np.empty((size, 0)), np.full(size, self.error.noise))
        factor = np.linalg.cholesky(np.asarray(_covariance(runs, placed.kernel))[:count, :count])
        return solve_triangular(factor, rows, lower=True), factor

    def revised(self, estimator: str, keeps_scale: bool) -> "Posterior":
        """With the worth of a transferred prior, and the size of the errors, as responses tell."""
        if not (self.is_adaptive and self.seen.any()):
            return self
        assert self.worth is not None
        rows = square_root(self.whitened(estimator)[0])
        rows[:, :-1] = np.sqrt(self.variance) * np.linalg.solve(self.root.T, rows[:, :-1].T).T
        ratio, scale = map(float, _trust(rows.T @ rows, self.seen.sum()))
        scale = 1 if keeps_scale else scale
        return replace(
            self,
            root=self.root * np.sqrt(ratio),
            variance=self.variance * scale,
            worth=self.worth * ratio,
            error=self.error and self.error.scaled(scale),
        )

    def summary(self) -> dict[str, str]:
        lines = {}
        if self.worth is not None:
            how = "the default" if self.is_adaptive else "as given"
            how = "from the responses" if self.is_adaptive and self.seen.any() else how
            lines["prior"] = f"transferred, worth {self.worth:.3g} runs ({how})"
        elif self.prior is not None:
            lines["prior"] = "as given"
        return lines | (self.error.summary() if self.error else {})


def read_estimator(estimator: Any) -> str:
    if estimator not in ESTIMATORS:
        raise ValueError(
            f"There is no estimator {estimator!r}. {suggestion(estimator, ESTIMATORS)}"
        )
    return estimator


def posterior_of(
    candidates: Candidates, prior: Prior | None, runs: np.ndarray, y: Any
) -> Posterior:
    """The prior and the runs in coded terms, as yet with no model error. `y` may be None."""
    model = candidates.model
    is_nonlinear = isinstance(model.terms, Jacobian)
    if is_nonlinear and (y is not None or not model.shifts_with_blocks):
        raise ValueError(
            "model must be linear in its coefficients here. A Nonlinear model serves only without "
            "responses, with one guess and one normal response a run."
        )
    y = np.full(len(runs), np.nan) if y is None else y
    terms, seen = candidates.model_matrix(runs, "the runs"), ~np.isnan(y)
    rows = np.column_stack([terms, y])
    folded = square_root(rows if seen.all() else rows[seen])[: seen.sum()]
    known = runs, terms, y, folded
    if prior is not None:
        root, mean = coded_prior(prior, candidates)
        worth = prior.source.worth if prior.source else None
        return Posterior(candidates, prior, *known, root, mean, prior.noise_variance, worth)
    mean, _, rank, _ = np.linalg.lstsq(folded[:, :-1], folded[:, -1], rcond=1e-11)
    spare, squares = seen.sum() - rank, np.sum((folded[:, -1] - folded[:, :-1] @ mean) ** 2)
    # An exact fit leaves rounding, or nothing at all, where a variance must be positive.
    rounding = (np.finfo(float).eps * (np.abs(y[seen]).max(initial=0) or 1)) ** 2
    variance = max(squares / spare, rounding) if spare else 1.0
    return Posterior(candidates, None, *known, folded[:0, :-1], mean, float(variance), None)


def with_error(
    posterior: Posterior, estimator: str, kernel: Any, noise: Any, typical: np.ndarray
) -> Posterior:
    """Add the model error: as given, else the prior's, else learnt, else a default.

    `typical` are rows that show the size of the region.
    """
    if len(posterior.runs) > MOST_PROCESS_RUNS:
        raise ValueError(
            f"There are {len(posterior.runs):,} runs, and a Gaussian process may have "
            f"{MOST_PROCESS_RUNS:,}. Make a prior of the older ones with transfer."
        )
    factors, prior = posterior.candidates.factors, posterior.prior
    source = prior.source if prior else None
    if noise is not None:
        noise = positive_number(noise, "noise_variance", or_zero=True)
    is_given = kernel is not None and not is_family(kernel)
    learns = suffice(posterior.seen.sum(), len(posterior.mean) - len(posterior.root), factors)
    if is_given:
        checked, variance = read_kernel(kernel, factors.names, typical)
        usual = variance * NOISE_SHARE / (1 - NOISE_SHARE) or posterior.variance
        known = usual if prior is None else source.error.noise if source else prior.noise_variance
        origin = "the default" if prior is None else "the prior's"
        error = Discrepancy(checked, factors.names, variance, known, "as given", origin)
        learns = learns and isinstance(checked, Stationary) and noise is None and prior is None
    elif source and kernel in (None, type(source.error.kernel)):
        error = replace(source.error, origin="the prior's", noise_origin="the prior's")
        learns = False
    else:
        total = noise / NOISE_SHARE if noise and not learns else posterior.variance
        error = default_error(kernel, factors, typical, total, learns)
    if noise is not None:
        error = replace(error, noise=noise, noise_origin="as given")
    if learns:
        data = (
            posterior.runs[posterior.seen],
            posterior.terms[posterior.seen],
            posterior.residuals[posterior.seen],
        )
        free, rows = (not is_given, noise is None), posterior.root / np.sqrt(posterior.variance)
        error = learnt_error(error, free, factors, data, rows, LEARNT)
    return replace(posterior, error=error).revised(estimator, is_given or noise is not None)
