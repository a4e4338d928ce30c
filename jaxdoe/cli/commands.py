"""The commands that work on a user's files. Their docstrings are their `--help`.

Each imports `Job` only when it runs, so that `--help` does not wait for the file libraries.
"""

import re
from pathlib import Path
from typing import Literal

import jaxdoe as doe
from jaxdoe.cli.options import (
    ALL_COLUMNS,
    DETECTED,
    STANDARD_STREAM,
    Columns,
    Count,
    Existing,
    Model,
    Output,
    Reading,
    Region,
)


def kennard_stone(
    candidates: Path,
    /,
    *,
    n: Count,
    scale: bool = True,
    metric: Literal["euclidean", "mahalanobis"] = "euclidean",
    components: int | None = None,
    groups: str | None = None,
    existing: Existing = None,
    output: Output = STANDARD_STREAM,
    columns: Columns = ALL_COLUMNS,
    reading: Reading = DETECTED,
) -> None:
    """Choose runs that spread evenly over the candidates, with no model.

    ```
    jaxdoe kennard-stone samples.csv -n 25 --ignore sample_id -o runs.csv
    jaxdoe kennard-stone spectra.csv -n 30 --no-scale --ignore fat
    jaxdoe kennard-stone samples.csv -n 5 --ignore sample_id --existing runs.csv
    ```

    Args:
        candidates: A CSV file with a row for each possible run, or - for standard input.
        scale: Standardise each factor, so that units do not matter. Spectra want --no-scale.
        metric: The distance between runs.
        components: How many principal components the Mahalanobis distance uses.
        groups: A column of labels. A pick takes its whole group, and -n counts groups.
    """
    from jaxdoe.cli.job import Job, is_space

    if is_space(candidates):
        raise ValueError("kennard-stone picks from a table. For a space, use jaxdoe optimal.")
    job = Job(candidates, columns, reading, groups=groups, output=output, existing=existing)
    with job.running("Picking") as progress:
        design = doe.kennard_stone(
            **job.inputs,
            n=n,
            scale=scale,
            metric=metric,
            components=components,
            groups=job.labels("candidates", groups),
            progress=progress,
        )
    job.write(design)


def optimal(
    candidates: Path,
    /,
    *,
    n: Count,
    model: Model = "linear",
    criterion: Literal["D", "A", "E", "G", "I"] = "D",
    existing: Existing = None,
    replicates: bool | None = None,
    region: Region = None,
    blocks: str | None = None,
    effort: int = 1,
    seed: int = 0,
    output: Output = STANDARD_STREAM,
    columns: Columns = ALL_COLUMNS,
    reading: Reading = DETECTED,
) -> None:
    """Choose the runs that are best for fitting a model.

    ```
    jaxdoe optimal candidates.csv -n 25 --model quadratic -o runs.csv
    jaxdoe optimal candidates.csv -n 5 --model quadratic --existing runs.csv
    jaxdoe optimal space.toml -n 24 --model 'a + b + a:b' --blocks 3
    ```

    Args:
        candidates: A CSV file with a row for each possible run (- for standard input), or a
            .toml space.
        criterion: D, A and E serve the coefficients; G and I the worst and the mean prediction.
        replicates: Whether a run may be chosen twice. Default: no for a table, yes for a space.
        blocks: A number of batches, such as 3, or their sizes, such as 8,8,6.
        effort: How long to search. More never gives a worse design.
        seed: The same seed gives the same design.
    """
    from jaxdoe.cli.job import Job

    sizes = None if blocks is None else _block_sizes(blocks)
    job = Job(
        candidates, columns, reading, model=model, output=output, existing=existing, region=region
    )
    with job.running("Searching") as progress:
        design = doe.optimal(
            **job.inputs,
            n=n,
            model=model,
            criterion=criterion,
            replicates=replicates,
            blocks=sizes,
            effort=effort,
            seed=seed,
            progress=progress,
        )
    job.write(design)


def evaluate(
    runs: Path,
    candidates: Path,
    /,
    *,
    model: Model = "linear",
    criterion: Literal["D", "A", "E", "G", "I"] = "D",
    region: Region = None,
    blocks: str | None = None,
    alpha: float = 0.05,
    effect: float = 2.0,
    columns: Columns = ALL_COLUMNS,
    reading: Reading = DETECTED,
) -> None:
    """Judge anyone's design: criteria, prediction variance, aliasing and power.

    ```
    jaxdoe evaluate runs.csv candidates.csv --model quadratic
    jaxdoe evaluate runs.csv space.toml --blocks block
    ```

    Args:
        runs: A CSV file with the design. Columns that are no factors may hold anything.
        candidates: A CSV file with a row for each possible run, or a .toml space.
        criterion: The one that the efficiency is by.
        blocks: The column of the runs that names each one's block.
        alpha: The significance level of the tests whose power is reported.
        effect: The effect to detect, in standard deviations of the noise.
    """
    from jaxdoe.cli.files import write_standard_output
    from jaxdoe.cli.job import Job

    job = Job(candidates, columns, reading, model=model, runs=runs, region=region)
    with job.running("Evaluating"):
        labels = job.labels("runs", blocks)
        report = doe.evaluate(
            **job.inputs,
            model=model,
            criterion=criterion,
            blocks=labels,
            alpha=alpha,
            effect=effect,
        )
    write_standard_output(f"{report!r}\n")


def _block_sizes(text: str) -> int | list[int]:
    if not re.fullmatch(r" *\d+ *(, *\d+ *)*", text):
        raise ValueError(
            f"--blocks must be a count such as 3 or sizes such as 8,8,6, not {text!r}."
        )
    return [int(size) for size in text.split(",")] if "," in text else int(text)
