"""How a search reports that it is getting on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_SECONDS_BEFORE_BAR = 2
_SECONDS_BETWEEN_LINES = 10

Progress = Callable[[float], None]
"""Called now and then with the share of the work that is done, from 0 to 1."""


def silent(_: float) -> None:
    """The report that nobody asked for."""


@contextmanager
def shown(label: str, given: Progress | None = None) -> Iterator[Progress]:
    """The `given` callback, or one that reports on standard error. Short work shows nothing."""
    if given is not None or not sys.stderr.isatty():
        yield given or _lines(label)
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True)
    task, due = bar.add_task(label, total=1), monotonic() + _SECONDS_BEFORE_BAR

    def report(share: float) -> None:
        bar.update(task, completed=share)
        if monotonic() >= due and share < 1:
            bar.start()
            bar.console.show_cursor()  # Ctrl-C leaves no time to bring it back.

    try:
        yield report
    finally:
        bar.live.stop()


def _lines(label: str) -> Progress:
    last = monotonic()

    def report(share: float) -> None:
        nonlocal last
        if monotonic() - last >= _SECONDS_BETWEEN_LINES and share < 1:
            print(f"{label}: {share:.0%}", file=sys.stderr)
            last = monotonic()

    return report
