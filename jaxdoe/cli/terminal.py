"""The user at the terminal: notes and progress on standard error, and Ctrl-C."""

import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from jaxdoe.files.notes import LOGGER

_SECONDS_BEFORE_BAR = 2
_SECONDS_BETWEEN_LINES = 10


def say(text: object) -> None:
    """Tell the user, and keep standard output for results."""
    print(text, file=sys.stderr)


@contextmanager
def saying_notes() -> Iterator[None]:
    """Show the readers' notes, however another library has set up logging."""
    handler = logging.StreamHandler(sys.stderr)
    LOGGER.addHandler(handler)
    LOGGER.propagate = False
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.propagate = True


@contextmanager
def on_interrupt(handler: Any) -> Iterator[None]:
    """Give Ctrl-C to `handler` for a while, unless the program was started to ignore it."""
    before = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, before if before == signal.SIG_IGN else handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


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
            bar.console.show_cursor()  # Ctrl-C leaves no time to bring it back.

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
