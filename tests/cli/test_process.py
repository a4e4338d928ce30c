"""How the program starts, reports and ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import jaxdoe
from jaxdoe.cli.runtime import configure_jax
from jaxdoe.runtime import progress

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX owners and pipes")


def python(*arguments, **streams):
    environment = os.environ | {"PYTHONPATH": str(Path(jaxdoe.__file__).parents[1])}
    return subprocess.run([sys.executable, *arguments], env=environment, text=True, **streams)


def test_help_has_examples_and_loads_no_heavy_library():
    done = python("-X", "importtime", "-m", "jaxdoe", "optimal", "--help", capture_output=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "jaxdoe optimal candidates.csv -n 25" in done.stdout
    assert "cyclopts" in loaded
    assert not loaded & {"jax", "numpy", "pandas", "pyarrow"}


def test_version(jaxdoe):
    status, out, _ = jaxdoe("--version")
    assert status == 0
    assert out[0].isdigit() or "not installed" in out


@posix
def test_a_closed_pipe_ends_quietly_and_the_cache_fills():
    Path("in.csv").write_text("x\n0\n1\n5\n")
    reader, writer = os.pipe()
    os.close(reader)
    command = ["-m", "jaxdoe", "optimal", "in.csv", "-n", "2"]
    done = python(*command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    # A busy machine takes long enough for a line of progress.
    said = [line for line in done.stderr.splitlines() if not line.startswith("Searching: ")]
    assert (done.returncode, said) == (141, [])
    cache = Path(os.environ["XDG_CACHE_HOME"], "jaxdoe")
    assert cache.stat().st_mode & 0o777 == 0o700
    assert any(cache.iterdir())


@posix
def test_ctrl_c_ends_quietly_even_where_a_library_swallows_exceptions():
    script = """
import contextlib, signal, jaxdoe.cli.app
signal.signal(signal.SIGINT, signal.default_int_handler)

@jaxdoe.cli.app.app.command
def work():
    with contextlib.suppress(BaseException):
        signal.raise_signal(signal.SIGINT)

jaxdoe.cli.main(["work"])
"""
    done = python("-c", script, capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


@posix
@pytest.mark.parametrize("flaw", ["shared", "link", "file", "foreign"])
def test_a_cache_folder_that_is_not_private_is_not_used(flaw, monkeypatch):
    cache = Path(os.environ["XDG_CACHE_HOME"], "jaxdoe")
    cache.parent.mkdir()
    if flaw == "shared":
        cache.mkdir()
        cache.chmod(0o777)
    elif flaw == "link":
        cache.symlink_to(Path.cwd())
    elif flaw == "file":
        cache.touch()
    else:
        monkeypatch.setattr(os, "getuid", lambda: -1)
    configure_jax()
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


def test_the_users_settings_win():
    own = {"XLA_PYTHON_CLIENT_PREALLOCATE": "true", "JAX_COMPILATION_CACHE_DIR": "mine"}
    os.environ.update(own)
    configure_jax()
    assert own.items() <= os.environ.items()


@pytest.mark.parametrize("on_terminal", [False, True])
def test_progress_shows_only_on_long_work(on_terminal, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    os.environ["TERM"] = "xterm"
    monkeypatch.setattr(progress, "monotonic", lambda: 0)
    with progress.shown("Searching") as report:
        report(0.1)
        assert capsys.readouterr() == ("", "")
        monkeypatch.setattr(progress, "monotonic", lambda: 60)
        report(0.5)
    out, err = capsys.readouterr()
    assert out == ""
    assert "Searching" in err
    assert "50%" in err
