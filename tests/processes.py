"""Checks that need a process of their own: other devices, more cores, or the risk of a hang."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import jaxdoe

# Before JAX starts, a child takes back the cores that the suite may have been kept from.
_SCRIPT = """
import os, runpy, sys
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, range(os.cpu_count()))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
runpy.run_path(sys.argv[1])[sys.argv[2]]()
"""


def run_apart(check, **environment):
    """Call a test module's function in a new process on two cores. A hang fails."""
    folders = Path(__file__).parent, Path(jaxdoe.__file__).parents[1]
    environment |= {
        "JAX_PLATFORMS": "cpu",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
    }
    command = [sys.executable, "-c", _SCRIPT, check.__code__.co_filename, check.__name__]
    with subprocess.Popen(command, env=os.environ | environment, start_new_session=True) as child:
        try:
            assert child.wait(timeout=240) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
