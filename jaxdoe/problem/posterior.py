"""What a prior, earlier runs and the model's error tell, and the estimators that use it."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np

from jaxdoe.core.covariance import Runs, Stationary
from jaxdoe.core.regression import NOISE_DEGREES, Adaptive, trust
from jaxdoe.data.checks import one_of, positive_number
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.model_error import (
    NOISE_SHARE,
    Discrepancy,
    KernelLike,
    Origin,
    default_error,
    is_family,
    learnt_error,
    read_kernel,
    require_one_order,
    suffice,
)
from jaxdoe.problem.prior import CodedPrior, Prior
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.rank import condensed, eliminated, negligible, square_root

MOST_PROCESS_RUNS = 5000

_trust, _widening = compiled(trust), compiled(Adaptive.widening)
_covariance = compiled(Runs.covariance)


@dataclass(frozen=True)
class Posterior:
    """The runs that are `made`, beside a prior. `root` and `mean` are in coded terms.

    The prior is `mean` with information rootᵀroot / `variance`. Without one, `root` has no rows
    and `mean` is a least-squares fit, which only keeps the residuals small. `worth` is that of a
    transferred prior. `folded` is at most terms + 1 rows with the same XᵀX as the observed rows of
    [terms, y], once their blocks' effects are taken out.
    """

    candidates: Candidates
    prior: CodedPrior | None
    made: PastRuns
    folded: np.ndarray
    root: np.ndarray
    mean: np.ndarray
    variance: float
    worth: float | None
    error: Discrepancy | None = None

    @property
    def runs(self) -> np.ndarray:
        return self.made.rows

    @property
    def y(self) -> np.ndarray:
        return self.made.y

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.y)

    @cached_property
    def blocking(self) -> Blocking:
        """That of the observed runs."""
        return Blocking.of(self.made.observed().blocks)

    @property
    def count(self) -> int:
        """How many responses are left beside the blocks' effects."""
        return int(self.seen.sum()) - self.blocking.width

    @cached_property
    def terms(self) -> np.ndarray:
        return self.candidates.model_matrix(self.runs, "the runs")

    @cached_property
    def residuals(self) -> np.ndarray:
        parts = self.candidates.term_parts(self.runs, "the runs")
        return self.y - np.concatenate([terms @ self.mean for _, terms in parts])

    @property
    def is_adaptive(self) -> bool:
        """Whether responses decide the prior's worth."""
        return self.prior is not None and self.prior.adaptive is not None

    @property
    def degrees(self) -> float:
        """Of freedom, in the variances. They are infinite if the errors' size is given."""
        if self.prior is not None:
            return self.count + NOISE_DEGREES if self.is_adaptive else np.inf
        spare, error = self.count - len(self.mean), self.error
        if error is not None and error.origin is Origin.RESPONSES:
            return spare - len(error.names) - 2
        return np.inf if error and Origin.GIVEN in (error.origin, error.noise_origin) else spare

    @cached_property
    def whitening(self) -> np.ndarray:
        """Makes the observed runs' errors independent with variance 1, and removes their blocks."""
        from scipy.linalg import solve_triangular

        assert self.error is not None
        placed, count = self.error.placed(self.candidates.factors), int(self.seen.sum())
        places = padded(placed.places(self.runs[self.seen]), size := bucket(count, 64))
        runs = Runs(places, np.ones(size), np.empty((size, 0)), np.full(size, self.error.noise))
        factor = np.linalg.cholesky(np.asarray(_covariance(runs, placed.kernel))[:count, :count])
        inverse = solve_triangular(factor, np.eye(count), lower=True)
        effects = np.linalg.qr(inverse @ self.blocking.effects[self.blocking.labels])[0]
        return inverse - effects @ (effects.T @ inverse)

    def whitened(self, estimator: str) -> np.ndarray:
        """Observed rows of [terms, residual] whose errors the estimator takes as N(0, I)."""
        if estimator == "linear":
            terms, y = self.folded[:, :-1], self.folded[:, -1]
            return np.column_stack([terms, y - terms @ self.mean]) / np.sqrt(self.variance)
        return self.whitening @ np.column_stack([self.terms, self.residuals])[self.seen]

    def revised(self, estimator: str, keeps_scale: bool) -> "Posterior":
        """With a transferred prior's offset and worth, and the errors' size, as responses tell."""
        if not (self.prior and self.prior.adaptive and self.seen.any()):
            return self
        assert self.worth is not None
        rows = square_root(self.whitened(estimator))
        rows[:, :-1] = np.sqrt(self.variance) * np.linalg.solve(self.root.T, rows[:, :-1].T).T
        widening = np.asarray(_widening(self.prior.adaptive, rows.T @ rows))
        rows = rows @ widening
        ratio, scale = map(float, _trust(rows.T @ rows, self.count))
        scale = 1 if keeps_scale else scale
        return replace(
            self,
            root=np.linalg.solve(widening[:-1, :-1], self.root) * np.sqrt(ratio),
            mean=self.mean - np.sqrt(self.variance) * np.linalg.solve(self.root, widening[:-1, -1]),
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


def posterior_of(candidates: Candidates, prior: CodedPrior | None, made: PastRuns) -> Posterior:
    """The prior and the runs in coded terms, as yet with no model error."""
    model, seen = candidates.model, made.observed()
    if not model.is_linear and (len(seen) or not model.shifts_with_blocks):
        raise ValueError(
            "model must be linear in its coefficients here. A Nonlinear model, which a Design may "
            "bring, serves only without responses, with one guess and one normal response a run."
        )
    blocking = Blocking.of(seen.blocks)
    rows = condensed(
        np.column_stack([blocking.effects[seen.blocks[at]], terms, seen.y[at]])
        for at, terms in candidates.term_parts(seen.rows, "the runs")
    )
    count = len(seen) - blocking.width
    folded = square_root(eliminated(rows, blocking.width))[:count]
    known = candidates, prior, made, folded
    if prior is not None:
        return Posterior(*known, prior.root, prior.mean, prior.variance, prior.worth)
    mean, _, rank, _ = np.linalg.lstsq(folded[:, :-1], folded[:, -1], rcond=negligible())
    spare, squares = count - rank, np.sum((folded[:, -1] - folded[:, :-1] @ mean) ** 2)
    # An exact fit leaves rounding, or nothing at all, where a variance must be positive.
    rounding = (np.finfo(float).eps * (np.abs(seen.y).max(initial=0) or 1)) ** 2
    variance = max(squares / spare, rounding) if spare else 1.0
    return Posterior(*known, folded[:0, :-1], mean, float(variance), None)


def with_error(
    posterior: Posterior,
    estimator: str,
    kernel: KernelLike,
    noise: float | None,
    typical: np.ndarray,
) -> Posterior:
    """Add the model error: as given, else the prior's, else learnt, else a default.

    `typical` are rows that show the size of the region.
    """
    require_few_runs(posterior.made)
    require_one_order(kernel, posterior.candidates.table)
    factors, prior = posterior.candidates.factors, posterior.prior
    brought = prior and prior.error
    if noise is not None:
        noise = positive_number(noise, "noise_variance", or_zero=True)
    is_given = kernel is not None and not is_family(kernel)
    learns = suffice(posterior.count, len(posterior.mean) - len(posterior.root), factors)
    if is_given:
        checked, variance = read_kernel(kernel, factors.names, typical)
        usual = variance * NOISE_SHARE / (1 - NOISE_SHARE) or posterior.variance
        known = usual if prior is None else brought.noise if brought else prior.variance
        origin = Origin.DEFAULT if prior is None else Origin.PRIOR
        error = Discrepancy(checked, factors.names, variance, known, Origin.GIVEN, origin)
        learns = learns and isinstance(checked, Stationary) and noise is None and prior is None
    elif brought and kernel in (None, type(brought.kernel)):
        error, learns = replace(brought, origin=Origin.PRIOR, noise_origin=Origin.PRIOR), False
    else:
        total = noise / NOISE_SHARE if noise and not learns else posterior.variance
        error = default_error(kernel, factors, typical, total, learns)
    if noise is not None:
        error = replace(error, noise=noise, noise_origin=Origin.GIVEN)
    if learns:
        seen, blocking = posterior.seen, posterior.blocking
        terms = blocking.attach(posterior.terms[seen], blocking.labels)
        data = posterior.runs[seen], terms, posterior.residuals[seen]
        rows = blocking.widened(posterior.root / np.sqrt(posterior.variance))
        error = learnt_error(
            error, (not is_given, noise is None), factors, data, rows, Origin.RESPONSES
        )
    return replace(posterior, error=error).revised(estimator, is_given or noise is not None)


def require_few_runs(made: PastRuns) -> None:
    """Refuse more runs than a Gaussian process can take."""
    if len(made) > MOST_PROCESS_RUNS:
        raise ValueError(
            f"There are {len(made):,} runs, and a Gaussian process may have "
            f"{MOST_PROCESS_RUNS:,}. Make a prior of the older ones with transfer."
        )


class Estimator(Enum):
    """The model alone; with its error under one kernel; or a process averaged over kernels."""

    LINEAR = "linear"
    KRIGING = "gp"
    AVERAGED = "gp, averaged over kernels"

    @property
    def argument(self) -> str:
        return "linear" if self is Estimator.LINEAR else "gp"


def read_estimator(
    estimator: str | None,
    prior: Prior | None = None,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    runs: int = 0,
    prefers_process: bool = False,
) -> Estimator:
    """`"gp"` averages, unless the user has said what to take: a kernel, the noise or coefficients.

    It is the default under a transferred prior or if the caller `prefers_process`, for as many
    `runs` as a process can take.
    """
    has_surface = getattr(prior, "source", None) is not None
    is_open = kernel is None and noise_variance is None and (prior is None or has_surface)
    if estimator is None:
        is_default = is_open and (has_surface or prefers_process) and runs <= MOST_PROCESS_RUNS
        return Estimator.AVERAGED if is_default else Estimator.LINEAR
    if one_of(estimator, ("linear", "gp"), "estimator") == "linear":
        return Estimator.LINEAR
    return Estimator.AVERAGED if is_open else Estimator.KRIGING
