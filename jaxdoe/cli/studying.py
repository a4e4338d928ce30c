"""The command that compares designs on measured data. Its docstring is its `--help`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import jaxdoe as doe
from jaxdoe.cli.options import (
    LEARNT,
    NO_DATA,
    PRINTED,
    ColumnOptions,
    Data,
    Model,
    ReadingOptions,
    Results,
    Rmse,
    Seed,
    Sizes,
    listed,
    read_sizes,
)
from jaxdoe.cli.terminal import say
from jaxdoe.files.options import ALL_COLUMNS, DETECTED


def study(
    table: Path,
    /,
    *,
    sizes: Sizes,
    designs: str = "random,kennard-stone,optimal,robust",
    estimators: str | None = None,
    model: Model = None,
    draws: int | None = None,
    test: float = 0.4,
    splits: int = 1,
    rmse: Rmse = (),
    seed: Seed = 0,
    scheduler: str | None = None,
    data: Data = NO_DATA,
    results: Results = PRINTED,
    columns: ColumnOptions = ALL_COLUMNS,
    reading: ReadingOptions = DETECTED,
) -> None:
    """Compare designs on a table whose responses are all known: how many runs are enough?

    ```
    jaxdoe study data.csv --response NOX --sizes 10-50:5 --plot study.png
    jaxdoe study new.csv --response NOX --source old.csv --sizes 5,10,25 --rmse 6
    ```

    Args:
        table: The runs, which are split into candidates and test rows.
        designs: The ones to compare, between commas.
        estimators: Some of least-squares, transfer and gp, between commas. Default: the first,
            and with --source all three.
        draws: How many random designs to try for each size and split. Default: 1,000, or 100
            for gp.
        test: The share of the rows to test on, or their number.
        splits: How many times to repeat it all with another split.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
    """
    import numpy as np

    from jaxdoe.cli.job import Job

    if not data.response:
        raise ValueError("study needs --response, the name of the column to predict.")
    counts = read_sizes(sizes)
    error = LEARNT if estimators == "gp" else None
    job = Job(columns, reading, results, data, model, error=error, runs=table)
    (measured, name), sheets = job.tables.measured("runs"), job.tables.sheets["runs"]
    for each in [name] if isinstance(name, str) else name:
        if (blank := np.isnan(measured[each].to_numpy())).any():
            problem = (
                "needs a response, as every row of a study does. Fill it in, or delete the row."
            )
            raise sheets[0].fault(int(blank.argmax()), each, problem)
    goal = job.numbers("--rmse", rmse)
    if job.tables.blocks(sheets) is not None:
        raise ValueError("A study takes no blocks. Add --categorical block, or --ignore block.")
    if job.tables.whole_plots(sheets) is not None:
        raise ValueError("A study takes no whole plots. Add --ignore whole_plot.")
    with _cluster(scheduler) if scheduler else nullcontext() as executor:
        prior = job.prior()
        with job.running("Studying") as progress:
            result = doe.study(
                measured,
                name,
                sizes=counts,
                designs=listed(designs),
                estimators=None if estimators is None else listed(estimators),
                model=job.model,
                prior=prior,
                draws=draws,
                test=test,
                splits=splits,
                seed=seed,
                executor=executor,
                progress=progress,
            )
    summary, needed = repr(result), None
    if goal is not None:
        runs = result.runs_needed(goal).reset_index()
        needed = runs.astype(object).where(runs.notna(), None).to_dict("records")
        summary += f"\n\nRuns needed for an RMSE of {', '.join(rmse)}" + "".join(
            f"\n  {row['design']}, {row['estimator']}: {row['runs'] or f'more than {max(counts)}'}"
            for row in needed
        )
    scores, panels = job.delivery.columns(result.table), len(job.tables.responses)
    job.delivery.send(result, scores, summary, panels=panels, runs_needed=needed)


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    """A client of the scheduler. When the program ends, however it does, its tasks are dropped."""
    from concurrent.futures import CancelledError

    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError('--scheduler needs Dask. Install "jaxdoe[cluster]".') from None
    # It logs a lost connection as a traceback, and then raises the error that is reported below.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    say(f"Connecting to {address}.")
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"--scheduler: no Dask scheduler answers at {address}. {error}") from None
    with client:
        if not client.nthreads():
            say(f"The scheduler has no workers yet. Start some with: dask worker {address}")
        try:
            yield client
        except (CancelledError, KilledWorker) as error:
            raise ValueError(f"The cluster at {address} could not finish: {error}") from None
