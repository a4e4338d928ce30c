"""The `jaxdoe` program: its commands, and how it ends."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from cyclopts import App, CycloptsError, Parameter

from jaxdoe.cli.analysing import compare, evaluate
from jaxdoe.cli.choosing import forecast, kennard_stone, optimal, robust, space_filling, standard
from jaxdoe.cli.demo import demo
from jaxdoe.cli.fitting import fit, predict, transfer
from jaxdoe.cli.studying import study
from jaxdoe.cli.terminal import on_interrupt, say, saying_notes

_MISTAKE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141

_HELP = """Design of experiments: which few runs to make, from millions of candidates.

```
jaxdoe demo
jaxdoe kennard-stone spectra.csv -n 30 --no-scale --ignore fat,water
jaxdoe optimal candidates.csv -n 25 --model quadratic -o runs.csv
jaxdoe robust new.xlsx -n 10 --source old.xlsx --response yield -o next.xlsx
jaxdoe fit next.xlsx --source old.xlsx --response yield --predict new.xlsx
```
"""


def _version() -> str:
    try:
        return version("jaxdoe")
    except PackageNotFoundError:
        return "unknown (jaxdoe is not installed)"


app = App(
    name="jaxdoe",
    help=_HELP,
    help_format="markdown",
    version=_version,
    default_parameter=Parameter(negative_iterable=()),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
for command in (
    kennard_stone,
    space_filling,
    standard,
    optimal,
    robust,
    forecast,
    evaluate,
    compare,
    fit,
    predict,
    transfer,
    study,
    demo,
):
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        # A KeyboardInterrupt waits for compiled code, and some libraries' imports swallow it.
        with on_interrupt(signal.SIG_DFL), saying_notes():
            app(arguments, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output again as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else error
        say(f"jaxdoe: {cause}")
        return _MISTAKE
    except MemoryError:
        say("jaxdoe: There is not enough free memory. Use fewer rows, factors or terms.")
        return _MISTAKE
    except (CycloptsError, ValueError) as error:
        say(f"jaxdoe: {error}")
        return _MISTAKE
    return 0
