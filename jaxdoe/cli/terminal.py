"""The user at the terminal: notes on standard error, and Ctrl-C."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jaxdoe.files.notes import LOGGER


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
