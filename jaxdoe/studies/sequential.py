"""Comparing ways to add runs one at a time, on a truth that is known."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from jaxdoe.core.numerics import LEVEL
from jaxdoe.data.checks import one_of, whole_number
from jaxdoe.data.table import read_once
from jaxdoe.data.types import Numbers, TableLike
from jaxdoe.designs.design import refuse_whole_plots
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.model import ModelLike
from jaxdoe.plots.curves import error_curves, error_histograms
from jaxdoe.problem.estimability import observed_root
from jaxdoe.problem.model_error import KernelLike
from jaxdoe.problem.posterior import Posterior, posterior_of, with_error
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.reading import read_problem
from jaxdoe.problem.region import Quadrature
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.compiling import platform
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.limits import require_memory
from jaxdoe.runtime.progress import Progress, shown
from jaxdoe.search.robust.objective import risk_objective, survey
from jaxdoe.space import Space
from jaxdoe.studies.quantiles import FIELDS, shown_sizes, spread_of
from jaxdoe.studies.rehearsal import Plan, Rehearsal, campaign_errors, rehearsal
from jaxdoe.studies.scheduling import portions, results
from jaxdoe.studies.trial import ExecutorLike, Strategies, checked_picks, read_strategies

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_PLOTS = ("curves", "histogram")


@dataclass(frozen=True, repr=False, eq=False)
class Campaigns(Summarised):
    """The IQE of simulated campaigns, as means over the region.

    Attributes:
        table: A row for each `strategy` and number of runs `added`: the mean `iqe`, its
            `standard_error`, and the `best`, `q05`, `median` and `q95` of the replicates.
        iqe: For each strategy, every replicate's IQE: (steps + 1) × draws.
    """

    table: "pandas.DataFrame"
    iqe: Mapping[str, np.ndarray]
    title: str
    summary: Mapping[str, str]
    _rehearsal: Rehearsal
    _plans: Mapping[str, Plan]

    def campaign(self, strategy: str, draw: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """One replicate's added runs, as positions in the candidates, and all its runs' noise."""
        one_of(strategy, self._plans, "strategy")
        tile, lane = divmod(whole_number(draw, "draw", 0), self._rehearsal.tile)
        with guarded():
            noise, random = self._rehearsal.chances(tile * self._rehearsal.tile)
            picks = self._rehearsal.picks(self._plans[strategy], noise, random)[-1]
        return np.asarray(picks)[lane], np.asarray(noise)[lane]

    def plot(
        self, kind: str = "curves", *, added: int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the mean IQE as `"curves"`, or its `"histogram"` after `added` runs, or all."""
        if one_of(kind, _PLOTS, "plot") == "curves":
            return error_curves(self.table, ax)
        steps = self._rehearsal.steps
        added = steps if added is None else whole_number(added, "added", 0)
        if added > steps:
            raise ValueError(f"added is {added}, but the campaigns have only {steps} steps.")
        return error_histograms({name: iqe[added] for name, iqe in self.iqe.items()}, added, ax)

    def _rows(self) -> list[list[str]]:
        sizes = shown_sizes(np.arange(self._rehearsal.steps + 1))
        means = {name: iqe[sizes].mean(1) for name, iqe in self.iqe.items()}
        rows = [[name, *(f"{mean:.4g}" for mean in row)] for name, row in means.items()]
        return [["strategy", *(f"+{added}" for added in sizes)], *rows]


def tabulated(
    rehearsal: Rehearsal,
    posterior: Posterior,
    plans: Mapping[str, Plan],
    errors: np.ndarray,
    region: str,
) -> Campaigns:
    import pandas

    count, sizes, draws = errors.shape
    columns = {"strategy": np.repeat(list(plans), sizes), "added": np.tile(range(sizes), count)}
    columns |= dict(zip(["iqe", *FIELDS[1:]], spread_of(errors.reshape(-1, draws)).T, strict=True))
    del columns["estimable"]
    errors.setflags(write=False)
    summary = posterior.candidates.summary() | posterior.summary()
    summary |= {"estimator": "linear" if rehearsal.process is None else "gp", "region": region}
    return Campaigns(
        pandas.DataFrame(columns),
        dict(zip(plans, errors, strict=True)),
        f"Sequential study: mean IQE of {draws:,} campaigns from {len(posterior.runs):,} runs",
        summary | {"device": platform()},
        rehearsal,
        dict(plans),
    )


STRATEGIES = ("random", "evenly-spaced", "unconditioned", "conditioned")


def sequential_study(
    target: Callable[[np.ndarray], Numbers],
    candidates: TableLike,
    *,
    existing: TableLike,
    steps: int,
    kernel: KernelLike,
    noise_variance: float,
    model: ModelLike = None,
    strategies: Strategies | None = None,
    estimator: str = "linear",
    region: TableLike | Space | None = None,
    draws: int = 1000,
    seed: int = 0,
    executor: ExecutorLike | None = None,
    chunk: int | None = None,
    progress: Progress | None = None,
) -> Campaigns:
    """Simulate campaigns that add one run at a time, as El Abiad et al. do.

    The score is the IQE: the squared error of the fit against the target, as a mean over the
    region. In a replicate, every strategy meets the same noise. Candidates may be run again.

    Args:
        target: The truth, as any function of one run, a 1-D array of its factors.
        candidates: A table.
        existing: The runs that every campaign starts with. They must be able to fit the model.
        steps: How many runs to add.
        kernel: The model error that the risk assumes, as for `robust`.
        noise_variance: That of the simulated responses, which the risk assumes too.
        model: As for `fit`.
        strategies: Some of `"random"`, `"evenly-spaced"` (for one factor), `"unconditioned"` and
            `"conditioned"` (the least `risk` without and with the responses), and functions
            f(candidates, n) that return a `Design` or positions. By default all that apply.
        estimator: `"linear"` or `"gp"`, for the fit that is scored. The runs are chosen for
            least squares in either case.
        region: A table or `Space` to take the mean over; by default the candidates.
        draws: How many replicates to simulate.
        seed: Decides the noise and the random runs.
        executor: As for `study`.
        chunk: As for `study`.
        progress: As for `study`.
    """
    steps, draws = whole_number(steps, "steps"), whole_number(draws, "draws")
    estimator, seed = (
        one_of(estimator, ("linear", "gp"), "estimator"),
        whole_number(seed, "seed", 0),
    )
    if isinstance(candidates, Space):
        raise ValueError("candidates must be a table. Give space.grid(), and the space as region.")
    if kernel is None or isinstance(kernel, type) or noise_variance is None:
        raise ValueError("A sequential study needs a kernel with its settings, and noise_variance.")
    refuse_whole_plots(existing, "existing")
    with guarded():
        table = read_once(candidates)
        problem = read_problem(table, 1, model, None, existing, region=region, all_columns=True)
        pool, left = problem.candidates, problem.candidates.model.left_side
        if (
            not pool.model.is_linear
            or problem.existing.block_count > 1
            or (left and not left.is_plain)
        ):
            raise ValueError(
                "A sequential study needs a model that is linear in its coefficients, with no "
                "transformed response, and existing runs with no blocks."
            )
        posterior = posterior_of(pool, None, problem.existing)
        observed_root(pool, posterior.terms, "existing runs")
        nodes = problem.region.quadrature(np.random.default_rng(seed))
        posterior = with_error(posterior, estimator, kernel, noise_variance, nodes.points)
        shared = rehearsal(target, posterior, nodes, estimator, steps, seed)

    rows = np.asarray(pool.table.values)
    usual = [name for name in STRATEGIES if name != "evenly-spaced" or rows.shape[1] == 1]
    chosen = read_strategies(usual if strategies is None else strategies, STRATEGIES, "strategies")
    require_memory(
        f"The errors of {draws:,} campaigns",
        8 * draws * (steps + 1) * len(chosen),
        "Use fewer draws.",
    )

    def plan(strategy: Any) -> Plan:
        if callable(strategy):
            return [
                checked_picks(strategy(nw.to_native(table, pass_through=True), n), n, len(rows))
                for n in range(1, steps + 1)
            ]
        if strategy == "evenly-spaced":
            return [_evenly_spaced(rows, n) for n in range(1, steps + 1)]
        return (
            [_unconditioned(problem, posterior, nodes, steps)]
            if strategy == "unconditioned"
            else strategy
        )

    plans = {label: plan(strategy) for label, strategy in chosen.items()}
    parts = portions(draws, shared.tile, chunk)
    tasks = [(campaign_errors, each, part) for each in plans.values() for part in parts]
    errors = np.empty((len(plans), steps + 1, draws))
    with shown("Simulating", progress) as report:
        for done, values in enumerate(results(shared, tasks, executor, True)):
            strategy, start = done // len(parts), parts[done % len(parts)][0]
            errors[strategy, :, start : start + values.shape[1]] = values[:, : draws - start]
            report((done + 1) / len(tasks))
    return tabulated(shared, posterior, plans, errors, nodes.description)


def _unconditioned(
    problem: Problem, posterior: Posterior, nodes: Quadrature, steps: int
) -> np.ndarray:
    """Each run is the candidate of least `risk` without the responses."""
    pool, made, picks = posterior.candidates, posterior.runs, []
    with guarded():
        for _ in range(steps):
            problem = replace(problem, existing=PastRuns.of(made))
            now = replace(posterior_of(pool, None, problem.existing), error=posterior.error)
            risks = survey(risk_objective(now, "linear", nodes, nodes.points, made, 1), problem)
            picks.append(np.argmax(risks <= risks.min() * (1 + LEVEL)))
            made = np.vstack([made, pool.chunks.take(np.array(picks[-1:]))])
    return np.array(picks)


def _evenly_spaced(rows: np.ndarray, n: int) -> np.ndarray:
    """The candidates nearest to `n` points from end to end, or to the middle."""
    if rows.shape[1] > 1:
        raise ValueError('"evenly-spaced" is for one factor. Try kennard_stone as a strategy.')
    shares = np.linspace(0, 1, n) if n > 1 else np.array([0.5])
    return np.abs(rows - (rows.min() + np.ptp(rows) * shares)).argmin(0)
