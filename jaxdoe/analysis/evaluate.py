"""Judging anyone's design."""

from typing import Any

import numpy as np

from jaxdoe.analysis.aliasing import alias_matrix, correlations, omitted_terms
from jaxdoe.analysis.report import Report
from jaxdoe.analysis.terms import Estimates, inflation, power, typical_rows
from jaxdoe.data.checks import listing, positive_number, probability
from jaxdoe.data.labels import label_codes
from jaxdoe.data.table import matching
from jaxdoe.designs.design import Design, plot_data_of
from jaxdoe.designs.summary import described_factors, described_model
from jaxdoe.model.model import ModelArgument
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.candidates import read_candidates
from jaxdoe.problem.criteria import CRITERIA, Objective, criterion_name
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.region import Region
from jaxdoe.problem.regression import regression
from jaxdoe.runtime.guard import guarded
from jaxdoe.search.weights.bound import Proof


def evaluate(
    runs: Any,
    candidates: Any,
    *,
    model: ModelArgument = None,
    criterion: str = "D",
    prior: Prior | None = None,
    region: Any = None,
    blocks: Any = None,
    replicates: bool | None = None,
    alpha: float = 0.05,
    effect: float = 2.0,
) -> Report:
    """Measure a design by every criterion, and each term's inflation, aliasing and power.

    Args:
        runs: A table of runs from any source, or a `Design`.
        candidates: A table or a `Space`. It sets the factors, their levels and their coding.
        model: As for `optimal`. Over parameter draws, criteria are geometric means, and the terms
            are judged at the draw nearest the mean.
        criterion: The one that the efficiency is by.
        prior: It counts in the criteria and the prediction variance. Inflation, aliasing and power
            are those of least squares on the runs alone.
        region: Where predictions matter; by default the candidates.
        blocks: Each run's block, or the name of a column of `runs` that holds it.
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
    if isinstance(runs, Design):
        runs, blocks = runs.runs, runs.blocks if blocks is None else blocks

    with guarded():
        pool = read_candidates(candidates, model, prior)
        points = matching(runs, pool.factors, "runs")
        if not len(points):
            raise ValueError("runs has no rows.")
        labels = label_codes(runs, blocks, len(points), "blocks", "runs")
        blocking = Blocking.of(np.zeros(len(points), int) if labels is None else labels)
        problem, where = regression(pool, prior, points[:0], blocking), Region(region, pool)
        matrix = blocking.attach(pool.model_matrix(points, "runs"), blocking.labels)
        estimates = Estimates.of(typical_rows(pool, matrix))
        regular = prior is not None or estimates.estimable.all()
        basis = problem.basis(matrix) if regular else None
        criteria = {k: 0.0 if kind.higher_is_better else np.inf for k, kind in CRITERIA.items()}
        variance = np.full(101, np.inf)
        if basis is not None:
            criteria = {k: Objective(k, problem, where).value(basis, len(points)) for k in CRITERIA}
            variances = where.variances(where.uniform, basis)
            if pool.is_stacked:
                with np.errstate(divide="ignore"):
                    variances = np.exp(np.log(variances.max(2)).mean(1))
            variance = np.percentile(variances, range(101))
            variance[-1] = criteria["G"] = max(criteria["G"], float(variance[-1]))
        chances = power(estimates, pool, effect, alpha)
        omitted, others = omitted_terms(pool, points)

    names = pool.model.names
    vif = inflation(estimates, names)
    varying = [*vif, *omitted]
    columns = np.hstack([estimates.matrix[:, [names.index(term) for term in vif]], others])
    summary = {"factors": described_factors(pool.factors), "model": described_model(pool.model)}
    if lost := [name for name, fine in zip(names, estimates.estimable, strict=False) if not fine]:
        summary["aliased"] = f"the runs alone cannot estimate {listing(lost)}"
    summary |= {name: f"{value:.6g}" for name, value in criteria.items()}
    summary["variance"] = "least {:.4g}, median {:.4g}, most {:.4g}".format(*variance[::50])
    summary["power"] = (
        f"for an effect of {effect:g}σ at level {alpha:g}, with "
        f"{estimates.residual_freedom:,} residual degrees of freedom"
    )
    if replicates is None:
        repeats = len(np.unique(points, axis=0)) < len(points)
        replicates = pool.space is not None or repeats or len(points) > len(pool.table)
    if not replicates and pool.is_listed and len(points) > len(pool.table):
        raise ValueError("runs has more rows than the candidates, so it needs replicates=True.")
    return Report(
        f"Evaluation of {len(points):,} runs",
        summary,
        criteria,
        names,
        variance,
        vif,
        chances,
        pandas.DataFrame(alias_matrix(estimates, others)[: len(names)], list(names), omitted),
        pandas.DataFrame(correlations(columns), varying, varying),
        plot_data_of(pool.table, points[:0], points),
        Proof(pool, name, prior, points[:0], where, bool(replicates), points, criteria[name]),
    )
