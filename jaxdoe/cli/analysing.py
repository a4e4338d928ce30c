"""The commands that judge or fit runs. Their docstrings are their `--help`."""

from math import isnan, nan
from pathlib import Path

import jaxdoe as doe
from jaxdoe.cli.options import (
    LEARNT,
    NO_DATA,
    PRINTED,
    Blocks,
    ColumnOptions,
    Data,
    Model,
    ModelError,
    ReadingOptions,
    Region,
    Results,
)
from jaxdoe.files.options import ALL_COLUMNS, DETECTED


def evaluate(
    runs: Path,
    candidates: Path,
    /,
    *,
    model: Model = None,
    criterion: str = "D",
    region: Region = None,
    blocks: Blocks = None,
    alpha: float = 0.05,
    effect: float = 2.0,
    data: Data = NO_DATA,
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Judge anyone's design: criteria, prediction variance, aliasing and power.

    ```
    jaxdoe evaluate runs.csv candidates.csv --model quadratic
    jaxdoe evaluate runs.csv space.toml --blocks day --plot variance.png
    ```

    Args:
        runs: A table with the design. Columns that are no factors may hold anything.
        candidates: The main table, with a row for each possible run, or a .toml space.
        criterion: The one that the efficiency is by: D, A, E, G or I.
        alpha: The significance level of the tests whose power is reported.
        effect: The effect to detect, in standard deviations of the noise.
    """
    from jaxdoe.cli.delivery import print_bytes
    from jaxdoe.cli.job import Job

    job = Job(
        columns,
        reading,
        results,
        data,
        model,
        blocks,
        candidates=candidates,
        runs=runs,
        region=region,
    )
    labels, prior = job.tables.blocks(), job.prior()
    with job.running("Evaluating"):
        report = doe.evaluate(
            job.tables["runs"],
            job.tables["candidates"],
            model=job.model,
            criterion=criterion,
            prior=prior,
            region=job.tables["region"],
            blocks=labels,
            alpha=alpha,
            effect=effect,
        )
        summary = repr(report)
    if job.delivery.prints_table:
        print_bytes(f"{summary}\n".encode())
        job.delivery.draw(report)
        return
    terms = list(dict.fromkeys([*report.terms, *report.power]))
    table = {
        "term": terms,
        "vif": [report.vif.get(term, nan) for term in terms],
        "power": [report.power.get(term, nan) for term in terms],
    }
    job.delivery.send(
        report,
        job.delivery.columns(table),
        summary,
        criteria=report.criteria,
        efficiency=report.efficiency,
    )


def fit(
    *runs: Path,
    model: Model = None,
    blocks: Blocks = None,
    predict: Path | None = None,
    level: float = 0.95,
    data: Data = NO_DATA,
    error: ModelError = LEARNT,
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Fit a model to the responses, and predict with it.

    ```
    jaxdoe fit runs.csv --response yield --model quadratic
    jaxdoe fit first.xlsx second.xlsx --response NOX --source old.csv --predict new.csv
    ```

    Args:
        runs: One or more tables of runs with their responses, such as earlier outputs.
        predict: Write this table's rows with their predictions, instead of the coefficients.
        level: The chance that a new measurement lies between a prediction's low and high.
    """
    import numpy as np

    from jaxdoe.cli.job import Job

    if not runs or data.response is None:
        raise ValueError("fit needs a table of runs, and --response to name its responses.")
    job = Job(columns, reading, results, data, model, blocks, runs=runs, predict=predict)
    job.tables.require_certain_factors()
    y = job.tables.y("runs")
    if y is None or np.isnan(y).all():
        raise ValueError(f"The column {data.response!r} is still blank. Type the responses in.")
    prior, rows = job.prior(), job.tables["predict"]
    measured, name = job.tables.measured("runs")
    with job.running("Fitting") as progress:
        result = doe.fit(
            measured,
            name,
            model=job.model,
            prior=prior,
            blocks=job.tables.blocks(),
            progress=progress,
            **error.keywords(),
        )
        if rows is None:
            predictions = {}
        elif isnan(result.noise_variance):
            blank = np.full(len(rows), nan)
            predictions = {"prediction": result.predict(rows)}
            predictions |= dict.fromkeys(["deviation", "low", "high"], blank)
        else:
            ends = *result.predict(rows, return_std=True), *result.interval(rows, level)
            predictions = dict(zip(["prediction", "deviation", "low", "high"], ends, strict=True))

    summary = repr(result)
    if predictions:
        table = job.rows("predict", np.arange(len(rows)))
        table += job.added(predictions, table)
    else:
        table = job.delivery.columns(_estimates(result) if result.terms else _checks(result))
        summary = summary.partition("\n\n")[0] if job.delivery.prints_table else summary
    job.delivery.send(
        result,
        table,
        summary,
        coefficients=dict(zip(result.terms, result.coefficients, strict=True))
        if result.terms
        else None,
        noise_variance=result.noise_variance,
        worth=result.worth,
    )


def _estimates(result: "doe.Fit") -> dict[str, object]:
    return {
        "term": result.terms,
        "coefficient": result.coefficients,
        "standard_error": result.standard_errors,
    }


def _checks(result: "doe.Fit") -> dict[str, object]:
    """What stands for the coefficients of a fit that has none."""
    return {
        "r_squared": [result.r_squared],
        "cv_rmse": [result.cv_rmse],
        "noise_variance": [result.noise_variance],
    }
