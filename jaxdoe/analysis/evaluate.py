"""Judging anyone's design."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.analysis.diagnostics import (
    Estimates,
    alias_matrix,
    correlations,
    freedoms,
    inflation,
    omitted_terms,
    power,
    standard_errors,
)
from jaxdoe.data.checks import listing, one_of, positive_number, probability
from jaxdoe.data.copies import first_copies
from jaxdoe.data.types import Labels, TableLike
from jaxdoe.designs.design import Design, plot_data_of
from jaxdoe.designs.summary import Proven
from jaxdoe.model.model import ModelLike
from jaxdoe.plots import diagnostics
from jaxdoe.plots.runs import PlotData
from jaxdoe.problem.blocks import Blocking, whitened
from jaxdoe.problem.covariates import Units, has_covariates
from jaxdoe.problem.criteria import CRITERIA, Objective, criterion_name
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.reading import read_problem
from jaxdoe.problem.runs import PastRuns
from jaxdoe.problem.specification import Specification
from jaxdoe.problem.structure import plot_ratio, plots_of
from jaxdoe.runtime.guard import guarded
from jaxdoe.search.weights.bound import Proof
from jaxdoe.space import Space

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_PLOTS = ("variance", "correlation", "runs")


@dataclass(frozen=True, repr=False, eq=False)
class Report(Proven):
    """How good a design is. Variances are in units of the noise variance σ².

    Attributes:
        criteria: With M = XᵀX + σ²Σ⁻¹: "D" is det(M/n)^(1/p), "A" is tr M⁻¹, "E" is M's smallest
            eigenvalue, and "G" and "I" are the largest and the mean fᵀM⁻¹f over the region.
        efficiency: A proven lower bound, by the chosen criterion, against the best design of this
            size. It is computed when first read or printed.
        terms: The model's terms, by name.
        variance: The prediction variance fᵀM⁻¹f at 0%, 1%, ..., 100% of the region.
        vif: Each term's variance inflation factor; infinite if the runs cannot estimate it.
        standard_error: What to expect for each coefficient, in units of σ. Those of a polynomial
            are for factors coded to [-1, 1].
        power: The chance of detecting each term; NaN if the runs allow no test.
        freedom: The error degrees of freedom of that test; in whole plots, Satterthwaite's.
        aliasing: How much of each omitted term (a column) goes into each estimate (a row).
        correlation: Between all those terms, over the runs.
    """

    title: str
    summary: Mapping[str, str]
    criteria: Mapping[str, float]
    terms: tuple[str, ...]
    variance: np.ndarray
    vif: Mapping[str, float]
    standard_error: Mapping[str, float]
    power: Mapping[str, float]
    freedom: Mapping[str, float]
    aliasing: "pandas.DataFrame"
    correlation: "pandas.DataFrame"
    plot_data: PlotData = field(repr=False)
    proof: Proof | tuple[float, str] | None = None

    def plot(
        self, kind: str = "variance", *, ax: "Axes | None" = None, label: str | None = None
    ) -> "Axes":
        """Draw the `"variance"` (fraction of design space), the `"correlation"` or the `"runs"`.

        To compare designs, draw their variances on one `ax`, each with a `label`.
        """
        if one_of(kind, _PLOTS, "plot") == "runs":
            return self.plot_data.draw(0, 1 if len(self.plot_data.names) > 1 else None, ax)
        if kind == "correlation":
            names = list(self.correlation.columns)
            return diagnostics.correlation_map(
                self.correlation.to_numpy(), names, len(self.vif), ax
            )
        if not np.isfinite(self.variance).all():
            raise ValueError("The design is singular, so its prediction variance is infinite.")
        return diagnostics.fraction_of_space(self.variance, label, ax)

    def _rows(self) -> list[list[str]]:
        rows = [["term", "VIF", "error", "power", "largest alias"]]
        for term in dict.fromkeys([*self.terms, *self.power]):
            aliases = self.aliasing.reindex([term]).iloc[0].dropna()
            worst = aliases.abs().idxmax() if aliases.any() else None
            rows.append(
                [
                    term,
                    f"{self.vif[term]:.2f}" if term in self.vif else "",
                    f"{self.standard_error[term]:.3g}" if term in self.standard_error else "",
                    f"{self.power[term]:.3f}".replace("nan", "no test")
                    if term in self.power
                    else "",
                    "" if worst is None else f"{aliases[worst]:+.2f} {worst}",
                ]
            )
        return rows


def evaluate(
    runs: TableLike,
    candidates: TableLike | Space,
    *,
    model: ModelLike = None,
    criterion: str = "D",
    prior: Prior | None = None,
    region: TableLike | Space | None = None,
    blocks: Labels | None = None,
    whole_plots: Labels | None = None,
    variance_ratio: float | None = None,
    covariates: TableLike | None = None,
    replicates: bool | None = None,
    alpha: float = 0.05,
    effect: float = 2.0,
) -> Report:
    """Measure a design by every criterion, and each term's inflation, aliasing and power.

    Args:
        runs: A table of runs from any source, or a `Design`, which brings its model, blocks,
            whole plots and covariates.
        candidates: A table or a `Space`. It sets the factors, their levels and their coding.
        model: As for `optimal`. Over parameter draws, criteria are geometric means, and the terms
            are judged at the draw nearest the mean.
        criterion: The one that the efficiency is by.
        prior: It counts in the criteria and the prediction variance. Inflation, aliasing and power
            are those of least squares on the runs alone.
        region: Where predictions matter; by default the candidates.
        blocks: Each run's block, or the name of a column of `runs` that holds it.
        whole_plots: The same for each run's whole plot, whose offset is random.
        variance_ratio: The variance of those offsets over σ²; by default the design's, else 1.
        covariates: The table of units that the runs were chosen from, as for `optimal`.
        replicates: Whether the designs that it is compared with may have them. By default yes in a
            `Space` or if `runs` has some.
        alpha: The level of the tests whose power is given.
        effect: The change in the response to detect, from a factor's lowest value to its highest,
            in standard deviations of the noise.

    >>> report = evaluate([-0.5, 0.5], np.linspace(-1, 1, 21))
    >>> round(report.criteria["G"], 6)
    2.5
    """
    import pandas

    alpha, effect = probability(alpha, "alpha"), positive_number(effect, "effect")
    if (name := criterion_name(criterion)) not in CRITERIA:
        raise ValueError(f"criterion must be one of {listing(CRITERIA)} here, not a function.")
    with guarded():
        if covariates is None and isinstance(runs, Design) and runs.covariates is not None:
            covariates = None if has_covariates(candidates, runs.covariates) else runs.covariates
        if covariates is not None:
            units = Units.of(covariates, candidates, Specification.of(model, prior, runs).model)
            candidates, region = units.crossed(), units.region(region)
        read = read_problem(
            candidates, 1, model, prior, runs, region=region, existing_blocks=blocks, role="runs"
        )
        pool, points, where = read.candidates, read.existing.rows, read.region
        if not len(points):
            raise ValueError("runs has no rows.")
        blocking = Blocking.of(read.existing.blocks)
        plots, hard = plots_of(runs, whole_plots, points, "whole_plots", "runs"), list[int]()
        ratio = plot_ratio(variance_ratio, runs, plots is not None)
        if plots is not None:
            if blocking.width:
                raise ValueError("The runs have blocks and whole_plots. Give only one of the two.")
            blocking = Blocking.random(plots, ratio)
            if blocking.count < len(points):
                hard = np.flatnonzero(
                    (points == points[first_copies(plots[:, None])]).all(0)
                ).tolist()
        problem = replace(
            read, existing=PastRuns.of(points[:0]), blocking=blocking, hard=tuple(hard)
        )
        plot_data = plot_data_of(pool.table, points[:0], points)
        matrix = blocking.attach(pool.model_matrix(points, "runs"), blocking.labels)
        if plots is None:
            estimates = plain = Estimates.of(pool.model.typical(matrix))
        else:
            plain = Estimates.of(matrix[:, : len(pool.model.names)])
            estimates = plain.in_plots(plots, ratio)
        regular = prior is not None or estimates.estimable.all()
        basis = problem.basis(matrix) if regular else None
        criteria = {k: 0.0 if kind.higher_is_better else np.inf for k, kind in CRITERIA.items()}
        variance = np.full(101, np.inf)
        if basis is not None:
            criteria = {k: Objective(k, problem).value(basis) for k in CRITERIA}
            variances = where.variances(where.uniform, basis)
            if pool.is_stacked:
                with np.errstate(divide="ignore"):
                    variances = np.exp(np.log(variances.max(2)).mean(1))
            variance = np.percentile(variances, range(101))
            variance[-1] = criteria["G"] = max(criteria["G"], float(variance[-1]))
        chances = power(estimates, pool, effect, alpha)
        omitted, others = omitted_terms(pool, points)

    names = pool.model.names
    vif = inflation(plain, pool.model)
    varying = [*vif, *omitted]
    columns = np.hstack([plain.matrix[:, [names.index(term) for term in vif]], others])
    others = others if plots is None else whitened(others, plots, ratio)
    summary = pool.summary() | ({} if plots is None else problem.grouping())
    if lost := [name for name, fine in zip(names, estimates.estimable, strict=False) if not fine]:
        summary["aliased"] = f"the runs alone cannot estimate {listing(lost)}"
    summary |= {name: f"{value:.6g}" for name, value in criteria.items()}
    summary["variance"] = "least {:.4g}, median {:.4g}, most {:.4g}".format(*variance[::50])
    freedom = f"{estimates.residual_freedom:,} residual" if plots is None else "Satterthwaite's"
    summary["power"] = (
        f"for an effect of {effect:g}σ at level {alpha:g}, with {freedom} degrees of freedom"
    )
    if replicates is None:
        repeats = len(np.unique(points, axis=0)) < len(points)
        replicates = pool.allows_replicates or repeats or len(points) > len(pool.table)
    if not replicates and pool.is_listed and len(points) > len(pool.table):
        raise ValueError("runs has more rows than the candidates, so it needs replicates=True.")
    return Report(
        f"Evaluation of {len(points):,} runs",
        summary,
        criteria,
        names,
        variance,
        vif,
        standard_errors(estimates, pool.model),
        chances,
        freedoms(estimates, pool.model),
        pandas.DataFrame(alias_matrix(estimates, others)[: len(names)], list(names), omitted),
        pandas.DataFrame(correlations(columns), varying, varying),
        plot_data,
        Proof(
            replace(problem.detached(), replicates=bool(replicates)), name, points, criteria[name]
        ),
    )
