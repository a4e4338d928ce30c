"""Runs that predict well although the model is wrong, and the risk that one more run leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from jaxdoe.data.checks import shortened, whole_number
from jaxdoe.data.responses import naming
from jaxdoe.data.table import collected
from jaxdoe.data.types import Responses, SeveralResponses, TableLike
from jaxdoe.designs.design import Design, design_for, refuse_whole_plots
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.estimability import missing_directions
from jaxdoe.problem.model_error import KernelLike
from jaxdoe.problem.posterior import Estimator, read_estimator
from jaxdoe.problem.prior import Prior, Source
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.process import described_process
from jaxdoe.problem.reading import GivenResponse, each_response, read_problem, run_count
from jaxdoe.problem.region import Quadrature
from jaxdoe.problem.runs import Planned
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.robust.averaged import AveragedRisk, averaged_search
from jaxdoe.search.robust.driver import robust_search
from jaxdoe.search.robust.joint import JointObjective
from jaxdoe.search.robust.objective import RiskObjective, read_risk, survey
from jaxdoe.search.spacing import keeping_apart
from jaxdoe.space import Space

_MOST_RUNS = {Estimator.LINEAR: 2000, Estimator.KRIGING: 500, Estimator.AVERAGED: 2000}


# With more factors than this, a linear model is seldom meant, and its search takes minutes.
_WIDE = 128


class Outlook(NamedTuple):
    """The `risks` by number of further runs, and the `noise` of a new one; NaN if not known.

    Among several responses, a risk counts in units of its `spread`.
    """

    risks: dict[int, float]
    noise: float
    spread: float
    summary: dict[str, str]

    def rmse(self, n: int) -> float:
        """Against new responses, and so with their noise."""
        return float(np.sqrt(self.risks[n] + self.noise))


@dataclass(frozen=True)
class RiskRequest:
    """The arguments that `robust`, `risk` and `forecast` share. Lists have one entry a response."""

    candidates: TableLike | Space
    model: ModelLike
    prior: Prior | Mapping[str, Prior] | None
    existing: TableLike | None
    y: Responses | SeveralResponses | None
    kernel: KernelLike
    noise_variance: float | None
    given_estimator: str | None
    region: TableLike | Space | None
    seed: int

    @cached_property
    def responses(self) -> list[GivenResponse]:
        return each_response(self.y, self.prior, self._made, "existing")

    @property
    def names(self) -> list[str]:
        """Those of several responses; empty for one."""
        return [each.name for each in self.responses if each.name is not None]

    @cached_property
    def estimator(self) -> Estimator:
        shape, made = list(getattr(self.candidates, "shape", ())), self.existing
        is_wide = self.model is None and len(shape) == 2 and shape[1] > _WIDE
        prefers = (
            made.estimator == "gp" if isinstance(made, Planned) and made.estimator else is_wide
        )
        told = self.kernel, self.noise_variance, 0, prefers
        ways = {read_estimator(self.given_estimator, each.prior, *told) for each in self.responses}
        if len(ways) > 1:
            raise ValueError(
                "Only some of the priors keep their source's surface, and one design has one "
                'estimator. Give estimator="linear", or make all the priors in the same way.'
            )
        return ways.pop()

    def problems(self, n: int, replicates: bool | None) -> list[Problem]:
        whole_number(self.seed, "seed", 0)
        refuse_whole_plots(self.existing, "existing")
        if n > (most := _MOST_RUNS[self.estimator]):
            raise ValueError(
                f'n is {n:,}, and with estimator="{self.estimator.argument}" the most is {most:,}. '
                "Choose in batches, with the earlier ones as existing."
            )
        candidates, region = (
            x if isinstance(x, Space) else collected(x)[0] for x in (self.candidates, self.region)
        )
        problems: list[Problem] = []
        for each in self.responses:
            with naming(each.name):
                problem = read_problem(
                    candidates,
                    n,
                    self.model,
                    each.prior,
                    self._made,
                    y=each.y,
                    region=region,
                    replicates=replicates,
                    is_averaged=self.estimator is Estimator.AVERAGED,
                    others=each.others,
                    beside=problems[0] if problems else None,
                )
            problems.append(problem)
        return problems

    def search(self, problems: list[Problem], progress: Progress) -> tuple[Chosen, list[Outlook]]:
        """The best runs. An outlook is for none and all of them, or for every number if it can."""

        def loss(outlooks: list[Outlook]) -> float:
            return float(self.combined([(o.risks[problems[0].n], o.spread) for o in outlooks]))

        return keeping_apart(problems[0], partial(self._search, problems), loss, progress)

    def _search(
        self, problems: list[Problem], first: Problem, progress: Progress
    ) -> tuple[Chosen, list[Outlook]]:
        """Among the candidates of `first`."""
        outlooks = []
        if self.estimator is Estimator.AVERAGED:
            processes = self._processes(problems)
            chosen, risks = averaged_search(first, processes, self.seed)
            for own, values, source in zip(processes, risks, self._sources, strict=True):
                lines = {"model": described_process(own.surrogate.candidates)}
                lines |= own.surrogate.summary(source) | self._lines(own.region)
                noise = own.noise if own.surrogate.has_scale else np.nan
                outlooks.append(Outlook(dict(enumerate(values.tolist())), noise, own.spread, lines))
            return chosen, outlooks
        parts, random = self._objectives(problems)
        whole = JointObjective(parts) if len(parts) > 1 else parts[0]
        chosen = robust_search(first, whole, random, progress)
        for part, problem in zip(parts, problems, strict=True):
            now = np.nan if missing_directions(problem).size else part.value(chosen.points, 0)
            lines = part.posterior.summary() | self._lines(part.region)
            ends = {0: now, problem.n: part.value(chosen.points)}
            outlooks.append(Outlook(ends, part.noise, part.spread, lines))
        return chosen, outlooks

    def survey(self, problems: list[Problem]) -> np.ndarray:
        if self.estimator is Estimator.AVERAGED:
            return self.combined([(own.survey(), own.spread) for own in self._processes(problems)])
        pairs = zip(self._objectives(problems)[0], problems, strict=True)
        return self.combined([(survey(own, problem), own.spread) for own, problem in pairs])

    def combined(self, risks: Sequence[tuple[np.ndarray | float, float]]) -> np.ndarray:
        """One response's risk, or the mean of several, each over the spread that it comes with."""
        if not self.names:
            return np.asarray(risks[0][0])
        return np.mean([risk / spread for risk, spread in risks], axis=0)

    def summary(self, problems: list[Problem], found: list[dict[str, str]]) -> dict[str, str]:
        """The lines of all the responses. One in which they differ is given for each."""
        lines = [problem.summary() | own for problem, own in zip(problems, found, strict=True)]
        if not self.names:
            return lines[0]
        merged = {"responses": shortened(self.names)}
        for key in dict.fromkeys(key for own in lines for key in own):
            pairs = zip(self.names, lines, strict=True)
            if len({own.get(key) for own in lines}) == 1:
                merged[key] = lines[0][key]
            else:
                merged |= {f"{key} ({name})": own[key] for name, own in pairs if key in own}
        return merged

    @cached_property
    def _made(self) -> TableLike | None:
        return cast(TableLike | None, collected(self.existing)[0])

    @property
    def _sources(self) -> list[Source | None]:
        return [getattr(each.prior, "source", None) for each in self.responses]

    def _lines(self, region: Quadrature) -> dict[str, str]:
        return {"estimator": self.estimator.argument, "region": region.description}

    def _processes(self, problems: list[Problem]) -> list[AveragedRisk]:
        pairs = zip(problems, self._sources, strict=True)
        return [AveragedRisk.of(problem, source, self.seed) for problem, source in pairs]

    def _objectives(
        self, problems: list[Problem]
    ) -> tuple[list[RiskObjective], np.random.Generator]:
        """All on the same sample of the region, and the generator once that is drawn."""
        parts, told = [], (self.estimator.argument, self.kernel, self.noise_variance)
        for each, problem in zip(self.responses, problems, strict=True):
            with naming(each.name):
                parts.append(read_risk(problem, *told, random := np.random.default_rng(self.seed)))
        return parts, random


def robust(
    candidates: TableLike | Space,
    n: int,
    *,
    model: ModelLike = None,
    prior: Prior | Mapping[str, Prior] | None = None,
    existing: TableLike | None = None,
    y: Responses | SeveralResponses | None = None,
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
            For several responses, a mapping from name to prior.
        existing: Runs already made.
        y: Their responses, or the name of the column that holds them; NaN for one that is not
            known yet. The risk is conditioned on them. For several, as in `fit`, the design lowers
            the mean of their risks, each over its own spread.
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
        problems = request.problems(n := run_count(n), replicates)
        chosen, outlooks = request.search(problems, progress)
        value = float(request.combined([(each.risks[n], each.spread) for each in outlooks]))
        lines = request.summary(problems, [_described(each, n) for each in outlooks])
        design = design_for(
            problems[0],
            "model-robust design",
            chosen,
            value,
            lines,
            estimator=request.estimator.argument,
        )
    if any(each.candidates.model.given != design.model for each in problems[1:]):
        design = replace(design, model=None, terms=())
    return replace(design, summary=lines | {"device": design.summary["device"]})


def _described(outlook: Outlook, n: int) -> dict[str, str]:
    lines = outlook.summary | {"risk": f"{outlook.risks[n]:.6g}"}
    if np.isfinite(after := outlook.rmse(n)):
        before = f"{outlook.rmse(0):.4g} now, " * bool(np.isfinite(outlook.rmse(0)))
        lines["expected RMSE"] = f"{before}{after:.4g} after these runs"
    return lines


def risk(
    candidates: TableLike,
    *,
    existing: TableLike | None,
    model: ModelLike = None,
    prior: Prior | Mapping[str, Prior] | None = None,
    y: Responses | SeveralResponses | None = None,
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
        return request.survey(request.problems(1, None))
