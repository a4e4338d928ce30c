"""The commands that judge designs. Their docstrings are their `--help`."""

from functools import partial
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import jaxdoe as doe
from jaxdoe.cli.options import (
    NO_DATA,
    PRINTED,
    RECORDED,
    Alpha,
    ColumnOptions,
    Covariates,
    Data,
    Effect,
    Grouping,
    Model,
    ReadingOptions,
    Region,
    Replicates,
    Results,
    VarianceRatio,
    listed,
)
from jaxdoe.files.options import ALL_COLUMNS, DETECTED

if TYPE_CHECKING:
    from jaxdoe.cli.job import Job


def evaluate(
    runs: Path,
    candidates: Path,
    /,
    *,
    model: Model = None,
    criterion: str = "D",
    region: Region = None,
    variance_ratio: VarianceRatio = None,
    covariates: Covariates = None,
    replicates: Replicates = None,
    alpha: Alpha = 0.05,
    effect: Effect = 2.0,
    power: float | None = None,
    terms: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    plot_kind: Literal["variance", "correlation", "runs"] | None = None,
    grouping: Grouping = RECORDED,
    data: Data = NO_DATA,
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Judge anyone's design: criteria, prediction variance, aliasing and power.

    ```
    jaxdoe evaluate runs.csv candidates.csv --model quadratic --power 0.8
    jaxdoe evaluate runs.csv space.toml --blocks day --plot variance.png
    ```

    Args:
        runs: A table with the design. Columns that are no factors may hold anything.
        candidates: The main table, with a row for each possible run, or a .toml space.
        criterion: The one that the efficiency is by: D, A, E, G or I.
        power: Say how many runs an optimal design needs for this power, such as 0.8.
        terms: The terms that need that power, between commas. Default: all.
        plot_kind: What --plot draws. Default: variance.
    """
    from jaxdoe.cli.delivery import print_bytes
    from jaxdoe.cli.job import Job

    if terms and power is None:
        raise ValueError("--terms names those that need a --power, so give that too.")
    job = Job(
        columns,
        reading,
        results,
        data,
        model,
        grouping,
        candidates=candidates,
        runs=runs,
        region=region,
        covariates=covariates,
    )
    job.delivery.require_plot(plot_kind)
    tables, sheets, prior = job.tables, job.tables.sheets["runs"], job.prior(is_shared=True)
    shared: dict[str, Any] = {
        "model": job.model,
        "criterion": criterion,
        "variance_ratio": tables.variance_ratio(variance_ratio, sheets),
        "replicates": replicates,
        "alpha": alpha,
        "effect": effect,
    }
    with job.running("Evaluating"):
        report = doe.evaluate(
            tables["runs"],
            tables["candidates"],
            prior=prior,
            region=tables["region"],
            blocks=tables.blocks(sheets),
            whole_plots=tables.whole_plots(sheets),
            covariates=tables["covariates"],
            **shared,
        )
        summary, needed = repr(report), None
        if power is not None:
            shared |= _split_plot(job) | {"terms": listed(*terms) or None}
            needed = doe.runs_for_power(tables["candidates"], power, **shared)
            summary += f"\n\nRuns that an optimal design needs for a power of {power:g}: {needed}"
    plot = partial(report.plot, plot_kind or "variance")
    if job.delivery.prints_table:
        print_bytes(f"{summary}\n".encode())
        job.delivery.draw(report, plot)
        return
    names = list(dict.fromkeys([*report.terms, *report.power]))
    table = {"term": names} | {
        column: [getattr(report, column).get(term, nan) for term in names]
        for column in ("vif", "power", "standard_error")
    }
    job.delivery.send(
        report,
        job.delivery.columns(table),
        summary,
        plot=plot,
        criteria=report.criteria,
        efficiency=report.efficiency,
        runs_needed=needed,
    )


def compare(
    *runs: Path,
    candidates: Path,
    model: Model = None,
    criterion: str = "D",
    region: Region = None,
    variance_ratio: VarianceRatio = None,
    covariates: Covariates = None,
    alpha: Alpha = 0.05,
    effect: Effect = 2.0,
    grouping: Grouping = RECORDED,
    data: Data = NO_DATA,
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Set several designs side by side.

    ```
    jaxdoe compare ours.xlsx theirs.csv --candidates space.toml --plot variance.png
    ```

    Args:
        runs: Two or more tables, with a design each.
        candidates: The main table, with a row for each possible run, or a .toml space.
        criterion: The one by which the best is named: D, A, E, G or I.
    """
    from jaxdoe.cli.delivery import print_bytes
    from jaxdoe.cli.job import Job

    job = Job(
        columns,
        reading,
        results,
        data,
        model,
        grouping,
        candidates=candidates,
        runs=runs,
        region=region,
        covariates=covariates,
    )
    tables, sheets = job.tables, job.tables.sheets.get("runs", [])
    if len(sheets) < 2:
        raise ValueError("compare needs two or more different designs. For one, use evaluate.")
    designs, start, prior = {}, 0, job.prior(is_shared=True)
    for sheet in sheets:
        designs[sheet.source], start = tables["runs"].slice(start, len(sheet)), start + len(sheet)
    plots: dict[str, Any] = {sheet.source: tables.whole_plots([sheet]) for sheet in sheets}
    ratio = tables.variance_ratio(variance_ratio, sheets)
    if any(labels is not None for labels in plots.values()):
        # Beside a split plot, a design with no plots sets everything anew for each run.
        plots = {k: range(len(designs[k])) if own is None else own for k, own in plots.items()}
    with job.running("Comparing"):
        result = doe.compare(
            designs,
            tables["candidates"],
            model=job.model,
            criterion=criterion,
            prior=prior,
            alpha=alpha,
            effect=effect,
            region=tables["region"],
            blocks={sheet.source: tables.blocks([sheet]) for sheet in sheets},
            whole_plots=plots,
            variance_ratio=ratio,
            covariates=tables["covariates"],
        )
    if job.delivery.prints_table:
        print_bytes(f"{result!r}\n".encode())
        job.delivery.draw(result)
    else:
        job.delivery.send(result, job.delivery.columns(result.table.reset_index()))


def _split_plot(job: "Job") -> dict[str, Any]:
    """The runs' hard factors and plot size, which a larger design of their kind would have too."""
    tables, sheets = job.tables, job.tables.sheets["runs"]
    if tables.blocks(sheets) is not None or tables["covariates"] is not None:
        raise ValueError("--power takes no blocks or covariates. Evaluate designs of some sizes.")
    if (labels := tables.whole_plots(sheets)) is None:
        return {}
    plots = tables["runs"].to_pandas().groupby(labels)
    if plots.size().nunique() > 1:
        raise ValueError("--power needs whole plots of one size. Evaluate designs of some sizes.")
    hard = [name for name, count in plots.nunique().max().items() if count == 1]
    return {"hard": hard or None, "plot_size": int(plots.size().max())}
