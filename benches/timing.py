"""Clocks, processes and tables, as every benchmark uses them."""

import os
import resource
import subprocess
import sys
import time
from statistics import median


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def warm(call, enough=0.5, most=9):
    """The median time of the calls after a first one, made until `enough` seconds have gone."""
    call()
    times = []
    while len(times) < most and sum(times) < enough:
        times.append(seconds(call))
    return median(times)


def peak_memory(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def environment(**settings):
    """Without what would handicap a process: a slow BLAS kernel, or no cached bytecode."""
    unwanted = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
    return {key: value for key, value in os.environ.items() if key not in unwanted} | settings


def python(*arguments, **settings):
    """The output of a fresh interpreter."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment(**settings), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def outcome(met):
    return "met" if met else "MISSED"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(first, *others):
    print()
    print_row(first, *others)
    print("|---|" + "--:|" * len(others))
