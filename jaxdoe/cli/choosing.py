"""The commands that choose runs. Their docstrings are their `--help`.

Each imports `Job` only when it runs, so that `--help` does not wait for the file libraries.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

import jaxdoe as doe
from jaxdoe.cli.options import (
    LEARNT,
    NO_DATA,
    PRINTED,
    ColumnOptions,
    Count,
    Data,
    Existing,
    Model,
    ModelError,
    ReadingOptions,
    Region,
    Replicates,
    Results,
    Seed,
)
from jaxdoe.cli.terminal import say
from jaxdoe.files.options import ALL_COLUMNS, DETECTED


def kennard_stone(
    candidates: Path,
    /,
    *,
    n: Count,
    scale: bool = True,
    metric: Literal["euclidean", "mahalanobis"] = "euclidean",
    components: int | None = None,
    groups: str | None = None,
    existing: Existing = (),
    response: str | None = None,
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
        scale: Standardise each factor, so that units do not matter. Spectra want --no-scale.
        metric: The distance between runs.
        components: How many principal components the Mahalanobis distance uses.
        groups: A column of labels. A pick takes its whole group, and -n counts groups.
        response: The column for the responses. It is no factor, and is added if it is missing.
    """
    from jaxdoe.cli.job import Job
    from jaxdoe.cli.tables import is_space

    if is_space(candidates):
        raise ValueError("kennard-stone picks from a table. For a space, use jaxdoe optimal.")
    if groups is not None:
        columns = replace(columns, ignore=(*columns.ignore, groups))
    data = Data(response=response)
    job = Job(columns, reading, results, data, candidates=candidates, existing=existing)
    labels = job.tables.labels("candidates", groups)
    with job.running("Picking") as progress:
        design = doe.kennard_stone(
            job.tables["candidates"],
            n,
            scale=scale,
            metric=metric,
            components=components,
            existing=job.tables["existing"],
            groups=labels,
            progress=progress,
        )
    job.send_design(design)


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
    ```

    Args:
        candidates: A table with a row for each possible run (- for standard input), or a .toml
            space.
        criterion: D, A and E serve the coefficients; G and I the worst and the mean prediction.
        blocks: A number of batches, such as 3, or their sizes, such as 8,8,6.
        effort: How long to search. More never gives a worse design.
    """
    from jaxdoe.cli.job import Job

    sizes = None if blocks is None else _block_sizes(blocks)
    job = Job(
        columns,
        reading,
        results,
        data,
        model,
        candidates=candidates,
        existing=existing,
        region=region,
    )
    prior = job.prior()
    with job.running("Searching") as progress:
        design = doe.optimal(
            job.tables["candidates"],
            n,
            model=model,
            criterion=criterion,
            prior=prior,
            existing=job.tables["existing"],
            replicates=replicates,
            region=job.tables["region"],
            blocks=sizes,
            effort=effort,
            seed=seed,
            progress=progress,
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
        candidates=candidates,
        existing=existing,
        region=region,
    )
    if existing and data.response is None:
        job.tables.require_no_responses()
        say("No --response is named, so the existing runs count as not yet measured.")
    y, prior = job.tables.y("existing"), job.prior()
    with job.running("Searching") as progress:
        design = doe.robust(
            job.tables["candidates"],
            n,
            model=model,
            prior=prior,
            existing=job.tables["existing"],
            y=y,
            replicates=replicates,
            region=job.tables["region"],
            seed=seed,
            progress=progress,
            **error.keywords(),
        )
    job.send_design(design)


def _block_sizes(text: str) -> int | list[int]:
    if not re.fullmatch(r" *\d+ *(, *\d+ *)*", text):
        raise ValueError(
            f"--blocks must be a count such as 3 or sizes such as 8,8,6, not {text!r}."
        )
    return [int(size) for size in text.split(",")] if "," in text else int(text)
