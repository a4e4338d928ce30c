"""The commands that choose runs. Their docstrings are their `--help`.

Each imports `Job` only when it runs, so that `--help` does not wait for the file libraries.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import jaxdoe as doe
from jaxdoe.cli.options import (
    LEARNT,
    NO_DATA,
    PRINTED,
    ColumnOptions,
    Count,
    Covariates,
    Data,
    Existing,
    Model,
    ModelError,
    ReadingOptions,
    Region,
    Replicates,
    Responses,
    Results,
    Rmse,
    Seed,
    Sizes,
    VarianceRatio,
    read_sizes,
)
from jaxdoe.cli.terminal import say
from jaxdoe.files.options import ALL_COLUMNS, DETECTED

if TYPE_CHECKING:
    from jaxdoe.cli.job import Job


def kennard_stone(
    candidates: Path,
    /,
    *,
    n: Count,
    start: str = "pair",
    scale: bool | None = None,
    metric: Literal["euclidean", "mahalanobis", "cosine"] = "euclidean",
    components: int | None = None,
    groups: str | None = None,
    existing: Existing = (),
    response: Responses = (),
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Choose runs that spread evenly over the candidates, with no model.

    ```
    jaxdoe kennard-stone samples.csv -n 25 --ignore sample_id -o runs.csv
    jaxdoe kennard-stone spectra.csv -n 30 --no-scale --ignore fat,water
    jaxdoe kennard-stone samples.csv -n 5 --ignore sample_id --existing runs.csv
    ```

    Args:
        candidates: A table with a row for each possible run, or - for standard input.
        start: The farthest `pair`, the row nearest the `center`, or a row's number, from 1. The
            last two are much faster on a long, wide table.
        scale: Standardise each factor, so that units do not matter. Default: yes, except for the
            cosine distance. Spectra want --no-scale.
        metric: The distance between runs.
        components: How many principal components the Mahalanobis distance uses.
        groups: A column of labels. A pick takes its whole group, and -n counts groups.
    """
    from jaxdoe.cli.job import Job
    from jaxdoe.cli.tables import is_space

    if is_space(candidates):
        raise ValueError(
            "kennard-stone picks from a table. For a space, use jaxdoe optimal or space-filling."
        )
    if groups is not None:
        columns = replace(columns, ignore=(*columns.ignore, groups))
    data = Data(response=response)
    job = Job(columns, reading, results, data, candidates=candidates, existing=existing)
    labels = job.tables.labels("candidates", groups)
    last = len(job.tables["candidates"])
    if start not in ("pair", "center") and not (start.isdecimal() and 1 <= int(start) <= last):
        raise ValueError(f"--start must be pair, center or a row from 1 to {last}, not {start!r}.")
    with job.running("Picking") as progress:
        design = doe.kennard_stone(
            job.tables["candidates"],
            n,
            start=int(start) - 1 if start.isdecimal() else start,
            scale=scale,
            metric=metric,
            components=components,
            groups=labels,
            progress=progress,
            **job.tables.existing(),
        )
    job.send_design(design)


def space_filling(
    candidates: Path,
    /,
    *,
    n: Count,
    criterion: Literal["maxpro", "maximin", "energy"] | None = None,
    scale: bool = True,
    existing: Existing = (),
    seed: Seed = 0,
    response: Responses = (),
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Choose runs that fill a space, or that represent a table, with no model.

    ```
    jaxdoe space-filling space.toml -n 40 --response drag -o runs.csv
    jaxdoe space-filling embeddings.npy -n 500 --no-scale
    ```

    Args:
        candidates: A .toml space, or a table with a row for each possible run.
        criterion: In a space, maxpro (the default) or maximin. On a table, energy.
        scale: Measure each factor by its spread, so that units do not matter.
    """
    from jaxdoe.cli.job import Job

    data = Data(response=response)
    job = Job(columns, reading, results, data, candidates=candidates, existing=existing)
    with job.running("Searching") as progress:
        design = doe.space_filling(
            job.tables["candidates"],
            n,
            criterion=criterion,
            scale=scale,
            seed=seed,
            progress=progress,
            **job.tables.existing(),
        )
    job.send_design(design)


def standard(
    space: Path,
    kind: str,
    /,
    *,
    n: Annotated[int | None, Parameter(name="-n")] = None,
    seed: Seed = 0,
    response: Responses = (),
    results: Results = PRINTED,
) -> None:
    """Write a classical design, in your units and in a random order.

    ```
    jaxdoe standard space.toml box-behnken --response yield -o runs.xlsx
    jaxdoe standard space.toml fractional -n 16
    ```

    Args:
        space: A .toml space.
        kind: factorial, fractional, plackett-burman, orthogonal-array, definitive, box-behnken or
            central-composite.
        n: The number of runs. Default: the usual one for that kind.
    """
    from jaxdoe.cli.job import Job
    from jaxdoe.cli.tables import is_space

    if not is_space(space):
        raise ValueError("standard needs a .toml space. To pick from a table, use jaxdoe optimal.")
    job = Job(ALL_COLUMNS, DETECTED, results, Data(response=response), candidates=space)
    with job.running("Building"):
        design = doe.standard(job.tables["candidates"], kind, n, seed)
    job.send_design(design, None if design.model == "linear" else str(design.model))


def optimal(
    candidates: Path,
    /,
    *,
    n: Count,
    model: Model = None,
    criterion: str = "D",
    existing: Existing = (),
    replicates: Replicates = None,
    region: Region = None,
    blocks: str | None = None,
    hard: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    whole_plots: str | None = None,
    variance_ratio: VarianceRatio = None,
    covariates: Covariates = None,
    center_points: int = 0,
    repeats: int = 0,
    effort: int = 1,
    seed: Seed = 0,
    data: Data = NO_DATA,
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Choose the runs that are best for fitting a model.

    ```
    jaxdoe optimal candidates.csv -n 25 --model quadratic -o runs.csv
    jaxdoe optimal candidates.csv -n 5 --model quadratic --existing runs.csv
    jaxdoe optimal new.xlsx -n 8 --source old.xlsx --response yield
    jaxdoe optimal space.toml -n 24 --model 'a + b + a:b' --blocks 3
    jaxdoe optimal space.toml -n 28 --model quadratic --hard oven --whole-plots 7
    ```

    Args:
        candidates: A table with a row for each possible run (- for standard input), or a .toml
            space.
        criterion: D, A and E serve the coefficients; G and I the worst and the mean prediction.
        blocks: A number of batches, such as 3, or their sizes, such as 8,8,6.
        hard: A factor that is hard to change, and keeps one setting in each whole plot. Repeat it
            for more, or write `a,b`.
        whole_plots: A number of whole plots, or their sizes. With no --hard, random blocks.
        center_points: How many of the runs are at the centre.
        repeats: How many of the runs repeat another, for pure error.
        effort: How long to search. More never gives a worse design.
    """
    from jaxdoe.cli.job import Job

    batches, plots = _group_sizes("--blocks", blocks), _group_sizes("--whole-plots", whole_plots)
    job = Job(
        columns,
        reading,
        results,
        data,
        model,
        candidates=candidates,
        existing=existing,
        region=region,
        covariates=covariates,
    )
    made, prior = job.tables.sheets.get("existing", []), job.prior(is_shared=True)
    with job.running("Searching") as progress:
        design = doe.optimal(
            job.tables["candidates"],
            n,
            model=job.model,
            criterion=criterion,
            prior=prior,
            replicates=replicates,
            region=job.tables["region"],
            blocks=batches,
            hard=job.tables.factors_named(hard) or None,
            whole_plots=plots,
            variance_ratio=job.tables.variance_ratio(variance_ratio, made if plots else ()),
            existing_plots=job.tables.whole_plots(made),
            covariates=job.tables["covariates"],
            center_points=center_points,
            repeats=repeats,
            effort=effort,
            seed=seed,
            progress=progress,
            **job.tables.existing(),
        )
    job.send_design(design)


def robust(
    candidates: Path,
    /,
    *,
    n: Count,
    model: Model = None,
    existing: Existing = (),
    replicates: Replicates = None,
    region: Region = None,
    seed: Seed = 0,
    data: Data = NO_DATA,
    error: ModelError = LEARNT,
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Choose the runs that predict best, although the model is not quite right.

    ```
    jaxdoe robust new.csv -n 10 --source old.csv --response NOX -o first.xlsx
    jaxdoe robust new.csv -n 5 --source old.csv --response NOX --existing first.xlsx
    jaxdoe robust space.toml -n 12 --model quadratic --response yield
    ```

    Args:
        candidates: A table with a row for each possible run (- for standard input), or a .toml
            space.
    """
    from jaxdoe.cli.job import Job

    job = Job(
        columns,
        reading,
        results,
        data,
        model,
        error=error,
        candidates=candidates,
        existing=existing,
        region=region,
    )
    keywords = _risk_keywords(job, replicates, seed)
    with job.running("Searching") as progress:
        design = doe.robust(job.tables["candidates"], n, progress=progress, **keywords)
    job.send_design(design)


def forecast(
    candidates: Path,
    /,
    *,
    sizes: Sizes,
    rmse: Rmse = (),
    model: Model = None,
    existing: Existing = (),
    replicates: Replicates = None,
    region: Region = None,
    seed: Seed = 0,
    data: Data = NO_DATA,
    error: ModelError = LEARNT,
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Say what error to expect after further runs that `robust` chooses, and so when to stop.

    ```
    jaxdoe forecast new.csv --sizes 0-40:5 --rmse 6 --response NOX --existing first.xlsx
    ```

    Args:
        candidates: A table with a row for each possible run, or a .toml space.
    """
    from jaxdoe.cli.job import Job

    counts = read_sizes(sizes)
    job = Job(
        columns,
        reading,
        results,
        data,
        model,
        error=error,
        candidates=candidates,
        existing=existing,
        region=region,
    )
    goal = job.numbers("--rmse", rmse)
    keywords = _risk_keywords(job, replicates, seed)
    with job.running("Forecasting") as progress:
        result = doe.forecast(job.tables["candidates"], counts, progress=progress, **keywords)
        needed = None if goal is None else result.runs_needed(goal)
    summary = repr(result).partition("\n\n")[0] if job.delivery.prints_table else repr(result)
    if goal is not None:
        count = f"more than {counts[-1]}" if needed is None else needed
        summary += f"\n\nFurther runs needed for an RMSE of {', '.join(rmse)}: {count}"
    job.delivery.send(
        result,
        job.delivery.columns(result.table),
        summary,
        panels=len(result.table.columns) - 1,
        runs_needed=needed,
    )


def _risk_keywords(job: "Job", replicates: bool | None, seed: int) -> dict[str, Any]:
    """What `robust` and `forecast` share."""
    if job.tables["existing"] is not None and not job.tables.responses:
        job.tables.require_no_responses()
        say("No --response is named, so the existing runs count as not yet measured.")
    return {
        **job.tables.existing(with_responses=True),
        **job.estimator(),
        "prior": job.prior(),
        "replicates": replicates,
        "region": job.tables["region"],
        "seed": seed,
    }


def _group_sizes(option: str, text: str | None) -> int | list[int] | None:
    if text is None:
        return None
    if not re.fullmatch(r" *\d+ *(, *\d+ *)*", text):
        raise ValueError(
            f"{option} must be a count such as 3 or sizes such as 8,8,6, not {text!r}."
        )
    return [int(size) for size in text.split(",")] if "," in text else int(text)
