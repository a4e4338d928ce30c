"""The commands that learn from responses and predict. Their docstrings are their `--help`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import jaxdoe as doe
from jaxdoe.cli.options import (
    LEARNT,
    NO_DATA,
    PRINTED,
    RECORDED,
    ROW_BY_ROW,
    ColumnOptions,
    Data,
    Flag,
    Grouping,
    Model,
    ModelError,
    Predicting,
    ReadingOptions,
    Responses,
    Results,
)
from jaxdoe.files.options import ALL_COLUMNS, DETECTED


def fit(
    *runs: Path,
    model: Model = None,
    anova: Flag = False,
    predict: Path | None = None,
    optimum: Path | None = None,
    save: Path | None = None,
    plot_kind: Literal["predictions", "residuals", "effects", "profile"] | None = None,
    predicting: Predicting = ROW_BY_ROW,
    grouping: Grouping = RECORDED,
    data: Data = NO_DATA,
    error: ModelError = LEARNT,
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Fit a model to the responses: its effects, its predictions or the best settings.

    ```
    jaxdoe fit runs.csv --response yield --model quadratic --anova
    jaxdoe fit runs.csv --response yield --optimum space.toml --goal max
    jaxdoe fit first.xlsx second.xlsx --response CO,NOX --source old.csv --save model.jaxdoe
    ```

    Args:
        runs: One or more tables of runs with their responses, such as earlier outputs.
        anova: Write the analysis of variance, instead of the coefficients.
        predict: Write this table's rows, or this .toml space's grid, with their predictions.
        optimum: Write the row of this table, or the settings in this space, that best meet --goal.
        save: Keep the fit in this file, for `jaxdoe predict`.
        plot_kind: What --plot draws. Default: predictions, each from the other runs.
    """
    import numpy as np

    from jaxdoe.cli import answers
    from jaxdoe.cli.job import Job

    if not runs or not data.response:
        raise ValueError("fit needs a table of runs, and --response to name its responses.")
    if anova + (predict is not None) + (optimum is not None) > 1:
        raise ValueError("--anova, --predict and --optimum each write a table. Give one of them.")
    if (
        not (rows := predict or optimum)
        and replace(predicting, level=ROW_BY_ROW.level) != ROW_BY_ROW
    ):
        raise ValueError("--goal, --weights and --grid need --predict or --optimum.")
    job = Job(
        columns, reading, results, data, model, grouping, error, save, runs=runs, predict=rows
    )
    job.delivery.require_plot(plot_kind)
    tables, sheets = job.tables, job.tables.sheets["runs"]
    tables.require_certain_factors()
    if optimum and not predicting.goal:
        if len(tables.responses) > 1:
            raise ValueError("--optimum needs a --goal for each response, as in CO=min,NOX=60.")
        predicting = replace(predicting, goal=("max",))
    request = answers.Request.of(job, predicting)
    measured, names = tables.measured("runs")
    for name in [names] if isinstance(names, str) else names:
        if np.isnan(measured[name].to_numpy()).all():
            raise ValueError(f"The column {name!r} is still blank. Type the responses in.")
    keywords = job.estimator()
    keywords |= {"prior": job.prior(), "blocks": tables.blocks(sheets)}
    keywords["whole_plots"] = tables.whole_plots(sheets)
    with job.running("Fitting") as progress:
        result: Any = doe.fit(measured, names, progress=progress, **keywords)
        if plot_kind == "effects":
            answers.require_effects(result)
        if rows:
            table = request.predictions(result)
        else:
            table = job.delivery.columns(
                answers.stacked(result, answers.anova if anova else answers.estimates)
            )
        summary = repr(result)
    if job.delivery.prints_table and not (rows or anova or isinstance(result, Mapping)):
        summary = summary.partition("\n\n")[0]
    job.delivery.send(
        result,
        table,
        summary,
        plot=partial(result.plot, plot_kind or "predictions"),
        panels=len(tables.responses),
        **answers.fields(result),
    )


def predict(
    file: Path,
    table: Path,
    /,
    *,
    plot_kind: Literal["predictions", "residuals", "effects", "profile"] | None = None,
    predicting: Predicting = ROW_BY_ROW,
    results: Results = PRINTED,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Predict with a saved fit, or find its best settings.

    ```
    jaxdoe predict model.jaxdoe new.xlsx -o predicted.xlsx
    jaxdoe predict model.jaxdoe space.toml --goal CO=min,NOX=60
    ```

    Args:
        file: What `jaxdoe fit --save` wrote.
        table: The rows to predict, or a .toml space. Columns that are no factors may hold anything.
        plot_kind: What --plot draws of the fit. Default: predictions, each from the other runs.
    """
    from jaxdoe.cli import answers
    from jaxdoe.cli.job import Job

    job = Job(ALL_COLUMNS, reading, results, predict=table, fit=file)
    job.delivery.require_plot(plot_kind)
    assert job.saved is not None
    request, result = answers.Request.of(job, predicting), job.saved.result
    with job.running("Predicting"):
        columns = request.predictions(result)
    job.delivery.send(
        result,
        columns,
        result.title,
        plot=partial(result.plot, plot_kind or "predictions"),
        panels=len(job.tables.responses),
        **answers.fields(result) if results.json else {},
    )


def transfer(
    *source: Path,
    response: Responses,
    save: Path,
    model: Model = None,
    worth: float | None = None,
    json: Annotated[Flag, Parameter(show_default=False)] = False,
    force: Annotated[Flag, Parameter(show_default=False)] = False,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Learn a prior from older runs once, and save it for `--source`.

    ```
    jaxdoe transfer old.xlsx --response CO,NOX --save old.jaxdoe
    jaxdoe robust new.xlsx -n 10 --response CO,NOX --source old.jaxdoe -o first.xlsx
    ```

    Args:
        source: One or more tables of older runs with their responses.
        save: The file to keep the prior in.
        worth: How many new runs the whole source counts for. Default: what the responses bear out.
        json: Print one JSON object with the summary, for a script to read.
        force: Let --save replace a file that exists. An input is never replaced.
    """
    from jaxdoe.cli.job import Job

    if not source:
        raise ValueError("transfer needs a table of older runs.")
    results, data = Results(json=json, force=force), Data(response=response)
    job = Job(columns, reading, results, data, model, save=save, runs=source)
    job.tables.require_certain_factors()
    measured, names = job.tables.measured("runs")
    with job.running("Learning") as progress:
        prior = doe.transfer(measured, names, model=job.model, worth=worth, progress=progress)
    job.delivery.send(prior, [])
