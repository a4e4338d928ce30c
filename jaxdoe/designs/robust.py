"""Runs that predict well although the model is wrong, and the risk that one more run leaves."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.data.types import Responses, TableLike
from jaxdoe.designs.design import Design, design_for
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.estimability import missing_directions
from jaxdoe.problem.model_error import KernelLike
from jaxdoe.problem.posterior import Estimator, read_estimator
from jaxdoe.problem.prior import Prior, Source
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.process import described_process
from jaxdoe.problem.reading import read_problem, run_count
from jaxdoe.problem.runs import Planned
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.robust.averaged import AveragedRisk, averaged_search
from jaxdoe.search.robust.driver import robust_search
from jaxdoe.search.robust.objective import RiskObjective, read_risk, survey
from jaxdoe.space import Space

_MOST_RUNS = {Estimator.LINEAR: 2000, Estimator.KRIGING: 500, Estimator.AVERAGED: 2000}


# With more factors than this, a linear model is seldom meant, and its search takes minutes.
_WIDE = 128


class Outlook(NamedTuple):
    """The `risks` by number of further runs, and the `noise` of a new one; NaN if not known."""

    risks: dict[int, float]
    noise: float
    summary: dict[str, str]

    def rmse(self, n: int) -> float:
        """Against new responses, and so with their noise."""
        return float(np.sqrt(self.risks[n] + self.noise))


@dataclass(frozen=True)
class RiskRequest:
    """The arguments that `robust`, `risk` and `forecast` share."""

    candidates: TableLike | Space
    model: ModelLike
    prior: Prior | None
    existing: TableLike | None
    y: Responses | None
    kernel: KernelLike
    noise_variance: float | None
    given_estimator: str | None
    region: TableLike | Space | None
    seed: int

    @property
    def estimator(self) -> Estimator:
        shape, made = getattr(self.candidates, "shape", ()), self.existing
        is_wide = self.model is None and math.prod(shape[1:]) > _WIDE
        prefers = (
            made.estimator == "gp" if isinstance(made, Planned) and made.estimator else is_wide
        )
        return read_estimator(
            self.given_estimator, self.prior, self.kernel, self.noise_variance, 0, prefers
        )

    def problem(self, n: int, replicates: bool | None) -> Problem:
        whole_number(self.seed, "seed", 0)
        if n > (most := _MOST_RUNS[self.estimator]):
            raise ValueError(
                f'n is {n:,}, and with estimator="{self.estimator.argument}" the most is {most:,}. '
                "Choose in batches, with the earlier ones as existing."
            )
        return read_problem(
            self.candidates,
            n,
            self.model,
            self.prior,
            self.existing,
            y=self.y,
            region=self.region,
            replicates=replicates,
            is_averaged=self.estimator is Estimator.AVERAGED,
        )

    def search(self, problem: Problem, progress: Progress) -> tuple[Chosen, Outlook]:
        """The best runs. The outlook is for none and all of them, or for every number if it can."""
        if self.estimator is Estimator.AVERAGED:
            own = AveragedRisk.of(problem, self._source, self.seed)
            chosen, (risks,) = averaged_search(problem, [own], self.seed)
            lines, region = (
                {"model": described_process(problem.candidates)}
                | own.surrogate.summary(self._source),
                own.region,
            )
            values, noise = (
                dict(enumerate(risks.tolist())),
                own.noise if own.surrogate.has_scale else np.nan,
            )
        else:
            objective = self._objective(problem, random := np.random.default_rng(self.seed))
            chosen, value = robust_search(problem, objective, random, progress)
            lines, region = objective.posterior.summary(), objective.region
            is_fit = not missing_directions(problem).size
            values = {0: objective.value(chosen.points, 0) if is_fit else np.nan, problem.n: value}
            noise = objective.noise
        lines |= {"estimator": self.estimator.argument, "region": region.description}
        return chosen, Outlook(values, noise, lines)

    def survey(self, problem: Problem) -> np.ndarray:
        if self.estimator is Estimator.AVERAGED:
            return AveragedRisk.of(problem, self._source, self.seed).survey()
        return survey(self._objective(problem, np.random.default_rng(self.seed)), problem)

    @property
    def _source(self) -> Source | None:
        return self.prior.source if self.prior else None

    def _objective(self, problem: Problem, random: np.random.Generator) -> RiskObjective:
        return read_risk(problem, self.estimator.argument, self.kernel, self.noise_variance, random)


def robust(
    candidates: TableLike | Space,
    n: int,
    *,
    model: ModelLike = None,
    prior: Prior | None = None,
    existing: TableLike | None = None,
    y: Responses | None = None,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    estimator: str | None = None,
    replicates: bool | None = None,
    region: TableLike | Space | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Design:
    """Choose the `n` runs after which predictions are expected to be best.

    The truth is taken as the model plus a smooth error, a Gaussian process. The risk is the
    expected squared error of prediction, as a mean over the region. Runs are chosen greedily, then
    improved together: by exchange on a table, and also by gradient in a `Space`.

    Args:
        candidates: An array (rows × factors), a frame or a `Space`.
        n: How many new runs to choose.
        model: As for `optimal`. By default the prior's, or linear.
        prior: What is known about the coefficients; from `transfer`, also about the model's error.
        existing: Runs already made.
        y: Their responses, or the name of the column that holds them; NaN for one that is not
            known yet. The risk is conditioned on them.
        kernel: The error's covariance: `RBF`, `Matern32` or `Matern52` with its settings, or a JAX
            function k(X1, X2). By default the prior's, else learnt from the responses if they
            suffice, else one that suits a wide range. A bare class picks the family for those.
        noise_variance: The noise beside that error. By default it comes from where the kernel does.
        estimator: The one that `fit` will use: `"linear"` or `"gp"`. By default `"gp"` under a
            transferred prior or on over 128 factors, unless a `worth`, a `kernel` or the noise is
            given.
        replicates: Whether a candidate may be run twice. By default yes in a `Space`, else no.
        region: A table or `Space` where predictions matter; by default the candidates.
        seed: The random seed, for the samples that are taken of a long table and for restarts.
        progress: Called with the share of the work that is done.

    >>> from jaxdoe import RBF
    >>> grid = np.linspace(-1, 1, 9)
    >>> np.sort(robust(grid, 2, kernel=RBF(1, 0.5), noise_variance=0.01).runs).round(2)
    array([-0.75,  0.75])
    """
    request = RiskRequest(
        candidates, model, prior, existing, y, kernel, noise_variance, estimator, region, seed
    )
    with guarded(progress) as progress:
        problem = request.problem(run_count(n), replicates)
        chosen, outlook = request.search(problem, progress)
        lines = outlook.summary | {"risk": f"{outlook.risks[problem.n]:.6g}"}
        if np.isfinite(after := outlook.rmse(problem.n)):
            before = f"{outlook.rmse(0):.4g} now, " * bool(np.isfinite(outlook.rmse(0)))
            lines["expected RMSE"] = f"{before}{after:.4g} after these runs"
        return design_for(
            problem,
            "model-robust design",
            chosen,
            outlook.risks[problem.n],
            lines,
            estimator=request.estimator.argument,
        )


def risk(
    candidates: TableLike,
    *,
    existing: TableLike | None,
    model: ModelLike = None,
    prior: Prior | None = None,
    y: Responses | None = None,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    estimator: str | None = None,
    region: TableLike | Space | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> np.ndarray:
    """For every candidate in a table, the risk once it is added to the existing runs.

    The arguments are those of `robust`. The risk is infinite where the model could not be fitted.

    >>> from jaxdoe import RBF
    >>> risk([-1, 0, 1], existing=[-1, 0], kernel=RBF(1, 0.5), noise_variance=0.1).round(2)
    array([1.84, 1.79, 0.34])
    """
    if isinstance(candidates, Space):
        raise ValueError("risk needs a table. Give it space.grid(), and the space as the region.")
    request = RiskRequest(
        candidates, model, prior, existing, y, kernel, noise_variance, estimator, region, seed
    )
    with guarded(progress):
        return request.survey(request.problem(1, None))
