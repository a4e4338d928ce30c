"""Runs that are optimal for a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.data.types import Labels, TableLike
from jaxdoe.designs.design import Design, optimal_design
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.covariates import Units
from jaxdoe.problem.criteria import CriterionLike, Objective
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.reading import read_problem, run_count
from jaxdoe.problem.specification import Specification
from jaxdoe.problem.structure import Structure, plot_ratio, plots_of, with_whole_plots
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.exchange.driver import exchange_search
from jaxdoe.space import Space


def optimal(
    candidates: TableLike | Space,
    n: int,
    *,
    model: ModelLike = None,
    criterion: CriterionLike = "D",
    prior: Prior | None = None,
    existing: TableLike | None = None,
    replicates: bool | None = None,
    region: TableLike | Space | None = None,
    blocks: int | Sequence[int] | None = None,
    hard: Sequence[str] | None = None,
    whole_plots: int | Sequence[int] | None = None,
    variance_ratio: float | None = None,
    existing_plots: Labels | None = None,
    covariates: TableLike | None = None,
    center_points: int = 0,
    repeats: int = 0,
    effort: int = 1,
    seed: int = 0,
    progress: Progress = silent,
) -> Design:
    """Choose the `n` runs that tell the most about a model.

    The information is M = XᵀX + σ²Σ⁻¹, over the existing and the new runs. On a table the result
    is a local optimum: no swap of a run for any candidate improves it. In a `Space`, no single move
    on its lattice does, and ranges are then polished by gradient. The runs are in a random order.

    Args:
        candidates: An array (rows × factors), a frame or a `Space`.
        n: How many new runs to choose.
        model: `"linear"` (the default), `"interaction"`, `"quadratic"`, a Scheffé model, a formula
            such as `"a + b + a:b + log(c)"`, a JAX function from one run to its terms, or a
            `Nonlinear` model.
        criterion: `"D"`, `"A"`, `"E"`, `"G"`, `"I"`, or a JAX function of M. The better side of a
            function is the one that more information moves it to.
        prior: What is known about the coefficients. With it, even one run is a design.
        existing: Runs already made. A `Design` brings its model, blocks and whole plots.
        replicates: Whether a candidate may be run twice. By default yes in a `Space`, else no.
        region: A table or `Space` that G and I refer to; by default the candidates.
        blocks: A number of batches, or their sizes. Each gets an unknown offset.
        hard: The factors that are hard to change. They keep one setting in each whole plot.
        whole_plots: A number of whole plots, or their sizes. Each gets a random offset, so XᵀX
            becomes XᵀV⁻¹X. With no `hard` factors, they are random blocks.
        variance_ratio: The variance of those offsets over that of the noise. By default it is that
            of an `existing` design, else 1.
        existing_plots: The whole plot of each existing run, or the name of a column that holds it.
        covariates: A table of units, such as batches. Each is used at most once, and its columns
            are factors of the model.
        center_points: How many of the `n` runs are at the centre.
        repeats: How many of the `n` runs repeat another in the same block or whole plot.
        effort: How long to search, in multiples of the default. More is never worse.
        seed: The random seed, for the search and the run order.
        progress: Called with the share of the work that is done.

    >>> design = optimal(np.linspace(-1, 1, 21), 6, model="quadratic", replicates=True)
    >>> np.sort(design.runs)
    array([-1., -1.,  0.,  0.,  1.,  1.])
    """
    n, effort = run_count(n), whole_number(effort, "effort")
    seeds = np.random.SeedSequence(whole_number(seed, "seed", 0)).spawn(2)
    random, order = map(np.random.default_rng, seeds)
    if blocks is not None and whole_plots is not None:
        raise ValueError("Give blocks, whose effects are fixed, or whole_plots, but not both.")
    with guarded(progress) as progress:
        units = None
        if covariates is not None:
            _require_single_use(hard, replicates, center_points, repeats)
            if isinstance(candidates, Space):
                candidates.domain.refuse_spacing("A design with covariates")
            units = Units.of(covariates, candidates, Specification.of(model, prior, existing).model)
            candidates, region, replicates = units.crossed(), units.region(region), True
        problem = read_problem(
            candidates,
            n,
            model,
            prior,
            existing,
            region=region,
            replicates=replicates,
            blocks=blocks,
        )
        ratio = plot_ratio(variance_ratio, existing, whole_plots is not None)
        made = plots_of(
            existing, existing_plots, problem.existing.rows, "existing_plots", "existing"
        )
        problem = with_whole_plots(problem, hard, whole_plots, ratio, made)
        if units:
            left = units.left(existing)
            problem = replace(problem, units=units.stock(left, n))
        structure = Structure.of(problem, center_points, repeats)
        objective = Objective(criterion, structure.free)
        centres = structure.centres.points
        chosen, value = exchange_search(objective, effort, random, order, progress, centres=centres)
        chosen, labels = structure.assembled(chosen, order), problem.blocking.labels
        if structure.free is not problem:
            # The rivals that its efficiency is against may repeat runs too.
            objective = Objective(criterion, replace(problem, replicates=True))
            terms = problem.candidates.model_matrix(chosen.points, "runs")
            basis = problem.basis(problem.blocking.attach(terms, labels))
            assert basis is not None
            value = objective.value(basis)
        counts = {"centre points": center_points, "repeats": repeats}
        design = optimal_design(
            objective,
            chosen,
            value,
            None if blocks is None else labels,
            lines={name: str(count) for name, count in counts.items() if count},
            whole_plots=None if whole_plots is None else labels,
            variance_ratio=problem.blocking.ratio,
        )
        return _for_units(design, objective.title, units, left, order) if units else design


def _require_single_use(
    hard: Sequence[str] | None, replicates: bool | None, center_points: int, repeats: int
) -> None:
    """Refuse what cannot be done when each unit is used at most once."""
    if center_points or repeats:
        raise ValueError(
            "With covariates each unit is used at most once, so no run can be repeated. Leave out "
            "center_points and repeats."
        )
    if replicates is not None and not replicates:
        raise ValueError("With covariates, units may share their settings. Leave out replicates.")
    if hard is not None and np.size(hard):
        raise ValueError(
            "covariates cannot be combined with hard. Give candidates that have a row for each "
            "unit at its setting, or leave one of the two out."
        )


def _for_units(
    design: Design, title: str, units: Units, left: np.ndarray, random: np.random.Generator
) -> Design:
    """A design on the crossed table, as the user's own units and settings."""
    assert design.indices is not None
    positions, indices, runs = units.assigned(design.indices, left, random)
    return replace(
        design,
        indices=indices,
        runs=runs,
        title=f"{title[0].upper()}{title[1:]} design: {len(runs):,} runs on {left.sum():,} units",
        units=positions,
        covariates=units.table,
    )
