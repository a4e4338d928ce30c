"""What a first call spends on compiling, and what a repeated command takes on a small file."""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benches import data
from benches.timing import duration, outcome, print_header, print_row, python, seconds, warm

ROWS, FACTORS, MOST_COMPILING, MOST_IMPORTS = 1000, 4, 1.5, 2
CALLS = {
    "kennard_stone": lambda doe, table: doe.kennard_stone(table, 30),
    "optimal": lambda doe, table: doe.optimal(table, 30, model="quadratic"),
    "approximate": lambda doe, table: doe.approximate(table, model="quadratic"),
    "evaluate": lambda doe, table: doe.evaluate(table[:30], table, model="quadratic"),
    "robust": lambda doe, table: doe.robust(table, 30),
    "transfer": lambda doe, table: doe.transfer(table, np.sin(table).sum(1)),
    "study": lambda doe, table: doe.study(table, table.prod(1), sizes=[10, 30], designs="random"),
    "optimal, n from 5 to 50": lambda doe, table: [doe.optimal(table, n) for n in range(5, 51)],
}
COMMANDS = (
    "kennard-stone {table} -n 30",
    "optimal {table} -n 30 --model quadratic -o {runs}",
    "robust {table} -n 30",
    "evaluate {runs} {table} --model quadratic",
)


def measure(name):
    """The time of a first call, and that of each compilation in it."""
    import jax

    import jaxdoe

    def hear(event, seconds, **_):
        if event.endswith("backend_compile_duration"):
            compilations.append(seconds)

    compilations = []
    jax.monitoring.register_event_duration_secs_listener(hear)
    return seconds(partial(CALLS[name], jaxdoe, data.cloud(ROWS, FACTORS))), compilations


def report_calls():
    print_header("First call", "Time", "Programs", "Compiling", "Target")
    for name in CALLS:
        total, compilations = json.loads(python("-m", "benches.startup", name))
        met = sum(compilations) <= MOST_COMPILING or not name.isidentifier()
        target = f"{MOST_COMPILING} s {outcome(met)}" * name.isidentifier()
        print_row(
            name, duration(total), str(len(compilations)), duration(sum(compilations)), target
        )
        yield met


def report_commands(folder):
    files = {"table": Path(folder, "table.csv"), "runs": Path(folder, "runs.csv")}
    names = ",".join(f"x{k + 1}" for k in range(FACTORS))
    np.savetxt(files["table"], data.cloud(ROWS, FACTORS), "%.5f", ",", header=names, comments="")
    run = partial(python, XDG_CACHE_HOME=folder)
    imports = warm(partial(run, "-c", "import jax, pandas"), enough=5)
    print_header("Command", "First", "Repeated", "Over the imports", "Target")
    print_row("import jax, pandas", "", duration(imports), "", "")
    for command in COMMANDS:
        words = [word.format(**files) for word in command.split()]
        call = partial(run, "-m", "jaxdoe", *words)
        first, again = seconds(call), warm(call, enough=5)
        met = again <= MOST_IMPORTS * imports
        figures = duration(first), duration(again), f"{again / imports:.2f}×"
        print_row(words[0], *figures, f"{MOST_IMPORTS}× {outcome(met)}")
        yield met


def main():
    with TemporaryDirectory() as folder:
        return 0 if all([*report_calls(), *report_commands(folder)]) else 1


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1])))
    else:
        sys.exit(main())
