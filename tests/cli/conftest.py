import os
from typing import NamedTuple

import jax  # noqa: F401  (Imported first, JAX ignores the settings that a command makes.)
import pytest

from jaxdoe.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    """An empty working folder, and an environment whose cache is not in the real home."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("JAX_", "XLA_"))}
    monkeypatch.setattr(os, "environ", environment | {"XDG_CACHE_HOME": str(tmp_path / "cache")})
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def jaxdoe(capsys):
    def run(command, *more):
        return Outcome(main([*command.split(), *more]), *capsys.readouterr())

    return run
