"""What goes to standard error: notes, summaries and progress."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_SECONDS_BEFORE_BAR = 2
_SECONDS_BETWEEN_LINES = 10


def say(text: object) -> None:
    """Tell the user, and keep standard output for results."""
    print(text, file=sys.stderr)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """A callback for the share of the work that is done. Short work shows nothing."""
    if not sys.stderr.isatty():
        yield _lines(label)
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    task, due = bar.add_task(label, total=1), monotonic() + _SECONDS_BEFORE_BAR

    def report(share: float) -> None:
        bar.update(task, completed=share)
        if monotonic() >= due and share < 1:
            bar.start()

    try:
        yield report
    finally:
        bar.live.stop()


def _lines(label: str) -> Callable[[float], None]:
    last = monotonic()

    def report(share: float) -> None:
        nonlocal last
        if monotonic() - last >= _SECONDS_BETWEEN_LINES and share < 1:
            say(f"{label}: {share:.0%}")
            last = monotonic()

    return report
