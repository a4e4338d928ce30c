"""Every verb, interface and kind of input at three sizes, beside this machine's floor.

A cell is the warm time, and how many times the floor that is. The floor is the longer of reading
the table once and of one pass of arithmetic over it: a distance a row for Kennard-Stone, and a
variance a row for a model. The command line's time is the whole process's, with
its compilation cache filled.
"""

import argparse
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
import polars as pl

import jaxdoe as doe
from benches import data
from benches.timing import duration, print_header, print_row, python, warm
from jaxdoe.runtime.progress import silent

SIZES = (1000, 100_000, 1_000_000)
FACTORS = 12


class Job(NamedTuple):
    """`call` takes the candidates, and `command` is the same on the command line."""

    call: Callable
    has_model: bool = True
    command: str = ""


def evaluation(candidates):
    return doe.evaluate(candidates[:30], candidates)


@cache
def responses(rows):
    return np.sin(data.cloud(rows, FACTORS)).sum(1)


def measured(verb, **options):
    return lambda table: verb(table, responses(len(table)), **options)


def prediction(estimator):
    """A fit to 50 runs, and its mean and deviation at every row."""

    def predict(table):
        fitted = doe.fit(table[:50], responses(len(table))[:50], estimator=estimator)
        return fitted.predict(table, return_std=True)

    return predict


VERBS = {
    "kennard_stone": Job(partial(doe.kennard_stone, n=100), False, "kennard-stone {table} -n 100"),
    "optimal D": Job(partial(doe.optimal, n=30), command="optimal {table} -n 30"),
    "approximate D": Job(doe.approximate),
    "robust": Job(partial(doe.robust, n=30), command="robust {table} -n 30"),
    "transfer": Job(measured(doe.transfer)),
    "fit": Job(measured(doe.fit), command="fit {table} --response x0"),
    "evaluate": Job(evaluation, command="evaluate {runs} {table}"),
}
OPTIONS = {
    "kennard_stone mahalanobis": Job(
        partial(doe.kennard_stone, n=100, metric="mahalanobis"), False
    ),
    **{f"optimal {name}": Job(partial(doe.optimal, n=30, criterion=name)) for name in "AIEG"},
    **{f"approximate {name}": Job(partial(doe.approximate, criterion=name)) for name in "AI"},
    "robust gp": Job(partial(doe.robust, n=30, estimator="gp")),
    "risk": Job(lambda table: doe.risk(table, existing=table[:30])),
    "predict linear": Job(prediction("linear")),
    "predict gp": Job(prediction("gp")),
    "study": Job(measured(doe.study, sizes=range(15, 51), designs="random", progress=silent)),
}
SEARCHES = {name: VERBS[name] for name in ("kennard_stone", "optimal D")}
INPUTS = (
    data.box,
    data.clusters,
    data.heavy_tails,
    data.sorted_cloud,
    data.duplicates,
    data.ratings,
)


def bandwidth():
    """Bytes read in a second, from a table too large for any cache."""
    table = jax.numpy.ones((2**12, 2**14))
    return table.nbytes / warm(lambda: (table @ table[0]).block_until_ready())


def arithmetic_rate():
    """Float64 operations in a second, in a large matrix product."""
    with jax.enable_x64(True):
        matrix = jax.numpy.ones((2048, 2048))
        return 2 * 2048**3 / warm(lambda: (matrix @ matrix).block_until_ready())


@cache
def machine():
    return bandwidth(), arithmetic_rate()


def floor(job, rows, factors):
    operations = 2 * (factors + 1) ** 2 if job.has_model else 2 * factors
    return rows * max(8 * factors / machine()[0], operations / machine()[1])


def report(name, job, candidates, factors=FACTORS, sizes=SIZES):
    """Print a row for `candidates(rows, factors)` at these sizes, and return the times."""
    times = {rows: warm(partial(job.call, candidates(rows, factors))) for rows in sizes}
    cells = {k: f"{duration(t)} ({t / floor(job, k, factors):,.0f}×)" for k, t in times.items()}
    print_row(name, *(cells.get(rows, "") for rows in SIZES))
    return list(times.values())


def frames(library):
    def frame(rows, factors):
        return library.DataFrame({f"x{k}": x for k, x in enumerate(data.cloud(rows, factors).T)})

    return frame


def categorical(rows, factors):
    """Two of the factors have five levels."""
    levels = np.random.default_rng(0).choice(list("abcde"), (2, rows))
    return frames(pd)(rows, factors - 2).assign(supplier=levels[0], operator=levels[1])


def report_commands(folder):
    @cache
    def file(rows, factors):
        path = Path(folder, f"{rows}.csv")
        frames(pl)(rows, factors).write_csv(path, float_precision=5)
        return path

    def run(command, table):
        words = [word.format(table=table, runs=file(30, FACTORS)) for word in command.split()]
        python("-m", "jaxdoe", *words, XDG_CACHE_HOME=folder)

    for name, job in VERBS.items():
        if job.command:
            report(f"{name}, command line", job._replace(call=partial(run, job.command)), file)


def plot(times, path):
    from matplotlib.figure import Figure

    from jaxdoe.plots.canvas import COLOURS, GREY

    figure = Figure(figsize=(7.5, 4), layout="constrained")
    ax = figure.subplots()
    for (name, seconds), colour in zip(times.items(), COLOURS, strict=False):
        ax.loglog(SIZES, seconds, "o-", color=colour, label=name)
    reading = [floor(VERBS["kennard_stone"], rows, FACTORS) for rows in SIZES]
    ax.loglog(SIZES, reading, "--", color=GREY, label="reading the table once")
    ax.set(xlabel=f"candidates, of {FACTORS} factors", ylabel="warm time (s)")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.sweep", description=__doc__)
    parser.add_argument("--plot", default=Path(__file__).parents[1] / "docs" / "scaling.png")
    path = parser.parse_args().plot
    print(
        f"jax {jax.__version__} on {jax.devices()[0].device_kind}, {os.cpu_count()} cores: "
        f"{machine()[0] / 1e9:.1f} GB/s, {machine()[1] / 1e9:.0f} GFLOP/s in float64"
    )
    header = partial(print_header, "Case", *(f"{rows:,} rows" for rows in SIZES))

    header()
    plot({name: report(name, job, data.cloud) for name, job in VERBS.items()}, path)
    for name, job in OPTIONS.items():
        report(name, job, data.cloud)

    header()
    for library in (pd, pl):
        for name, job in VERBS.items():
            report(f"{name}, {library.__name__}", job, frames(library))
    with TemporaryDirectory() as folder:
        report_commands(folder)

    header()
    for name, job in SEARCHES.items():
        for maker in (*INPUTS, categorical):
            report(f"{name}, {maker.__name__.replace('_', ' ')}", job, maker)
        longer = job._replace(call=partial(job.call, n=2000))
        report(f"{name}, n=2000", longer, data.cloud, sizes=SIZES[1:])
        wider = job._replace(call=partial(job.call, n=120))
        report(f"{name}, 100 factors, n=120", wider, data.cloud, 100, SIZES[:2])


if __name__ == "__main__":
    main()
