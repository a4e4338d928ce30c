"""How a verb reports that it is getting on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from threading import Event, Lock, Thread
from time import monotonic

_SECONDS_BEFORE_BAR = 2
_SECONDS_BETWEEN_LINES = 4
_SECONDS_BETWEEN_PULSES = 1.0
_SECONDS_OF_SILENCE = 2.5
_NEARLY = 0.99

Progress = Callable[[float], None]
"""Called every few seconds with the share of the work that is done, which rises from 0 to 1."""


def silent(_: float) -> None:
    """The report that nobody asked for."""


class _Reporter:
    """Passes shares on to a callback, one call at a time, and repeats the last when none comes."""

    def __init__(self, callback: Progress) -> None:
        self.callback, self.share = callback, 0.0
        self.called, self.due = monotonic(), monotonic() + _SECONDS_BETWEEN_PULSES
        self.calling, self.ended = Lock(), Event()

    def __call__(self, share: float) -> None:
        with self.calling:
            self.share = max(self.share, min(float(share), _NEARLY))
            self.due = monotonic() + _SECONDS_BETWEEN_PULSES
            self._call()

    def watch(self) -> None:
        """Speak for the working thread while it is in one long step, such as a compilation.

        If the callback raises here, the working thread calls it next, where it can stop the work.
        So a callback that must stay on one thread, as a window's does, still works.
        """
        with suppress(BaseException):
            while not self.ended.wait(self.called + _SECONDS_OF_SILENCE - monotonic()):
                with self.calling:
                    if monotonic() >= self.called + _SECONDS_OF_SILENCE:
                        self._call()

    def _call(self) -> None:
        self.callback(self.share)
        self.called = monotonic()


_REPORTER: ContextVar[_Reporter | None] = ContextVar("reporter", default=None)
_REMARKS: ContextVar[list[str] | None] = ContextVar("remarks", default=None)


@contextmanager
def reporting(progress: Progress) -> Iterator[Progress]:
    """`progress`, called every few seconds with a share that never falls, and with 1 at the end."""
    if not callable(progress):
        raise ValueError(f"progress must be a function of the share done, not {progress!r}.")
    if progress is silent or isinstance(progress, _Reporter):
        yield progress
        return
    reporter = _Reporter(progress)
    watcher = Thread(target=reporter.watch, name="jaxdoe progress", daemon=True)
    watcher.start()
    outer = _REPORTER.set(reporter)
    try:
        yield reporter
    finally:
        reporter.ended.set()
        _REPORTER.reset(outer)
        watcher.join()
    progress(1.0)


def pulse() -> None:
    """Repeat the last report if one is due, unless it is the callback itself that is at work."""
    reporter = _REPORTER.get()
    if reporter and monotonic() >= reporter.due and not reporter.calling.locked():
        reporter(0)


def remark(text: str) -> None:
    """Have the display say what the work is doing, until the next remark. "" clears it."""
    if (remarks := _REMARKS.get()) is not None:
        remarks[0] = f" ({text})" if text else ""


def portion(progress: Progress, start: float, stop: float) -> Progress:
    """The report for a step that takes the work from the share `start` to `stop`."""
    return lambda share: progress(start + share * (stop - start))


@contextmanager
def shown(label: str, given: Progress | None = None) -> Iterator[Progress]:
    """The `given` callback, or one that reports on standard error. Short work shows nothing."""
    display = _bar if sys.stderr.isatty() else _lines
    # The watching thread has no context, so the display holds the list that remarks go into.
    outer = _REMARKS.set(remarks := [""])
    showing = display(label, remarks) if given is None else nullcontext(given)
    try:
        with showing as show, reporting(show) as report:
            yield report
    finally:
        _REMARKS.reset(outer)


@contextmanager
def _bar(label: str, remarks: list[str]) -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True)
    task, due = bar.add_task(label, total=1), monotonic() + _SECONDS_BEFORE_BAR

    def report(share: float) -> None:
        bar.update(task, completed=share, description=label + remarks[0])
        if monotonic() >= due and share < 1:
            bar.start()
            bar.console.show_cursor()  # Ctrl-C leaves no time to bring it back.

    try:
        yield report
    finally:
        bar.live.stop()


@contextmanager
def _lines(label: str, remarks: list[str]) -> Iterator[Progress]:
    last = monotonic()

    def report(share: float) -> None:
        nonlocal last
        if monotonic() - last >= _SECONDS_BETWEEN_LINES and share < 1:
            print(f"{label}: {share:.0%}{remarks[0]}", file=sys.stderr)
            last = monotonic()

    yield report
