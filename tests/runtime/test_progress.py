import sys
from threading import Event, current_thread, main_thread

import jax.numpy as jnp
import numpy as np
import pytest
import truth

import jaxdoe as doe
from jaxdoe.runtime import progress

GRID = np.linspace(-1, 1, 21)


@pytest.fixture
def impatient(monkeypatch):
    for name in ("BEFORE_BAR", "BETWEEN_LINES", "BETWEEN_PULSES", "OF_SILENCE"):
        monkeypatch.setattr(progress, f"_SECONDS_{name}", 0.01)


def stalled_until(event):
    """A model that makes one step last until the event."""

    def model(run):
        assert event.wait(20)
        return jnp.append(1, run)

    return model


@pytest.mark.parametrize("verb", [doe.optimal, doe.robust])
def test_reports_come_during_one_long_step_and_rise_to_one(verb, impatient):
    shares, heard = [], Event()

    def report(share):
        shares.append(share)
        if len(shares) == 20:
            heard.set()

    verb(GRID, 2, model=stalled_until(heard), existing=[0], progress=report)
    assert shares == sorted(shares)
    assert shares.index(1) == len(shares) - 1


def test_a_long_design_makes_headway_from_the_start():
    shares = []
    doe.optimal(truth.cloud(2000, 2), 600, progress=shares.append)
    assert len({share for share in shares if 0 < share < 0.5}) > 1


def test_a_callback_that_works_on_one_thread_only_gets_there(impatient):
    shares, tried = [], Event()

    def report(share):
        if current_thread() is not main_thread():
            tried.set()
            raise RuntimeError("wrong thread")
        shares.append(share)

    doe.optimal(GRID, 2, model=stalled_until(tried), progress=report)
    assert shares[-1] == 1


def test_a_callback_that_raises_stops_the_work(impatient):
    tried = Event()

    def cancel(share):
        assert share == 0
        tried.set()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        doe.optimal(GRID, 2, model=stalled_until(tried), progress=cancel)


@pytest.mark.parametrize("on_terminal", [False, True])
def test_the_display_speaks_although_the_work_does_not(on_terminal, impatient, monkeypatch, capsys):
    def write(text):
        if "Fitting" in text:
            seen.set()

    seen = Event()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    monkeypatch.setattr(sys.stderr, "write", write)
    with progress.shown("Fitting"):
        assert seen.wait(20)


def test_progress_that_is_no_function_is_refused():
    with pytest.raises(ValueError, match="progress must be a function"):
        doe.optimal(GRID, 2, progress=True)
