"""Any search, made to keep a space's spacing, which is a rule about the runs together."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from jaxdoe.problem.candidates import Chosen, SpaceCandidates
from jaxdoe.problem.problem import Problem
from jaxdoe.runtime.progress import Progress, portion

_SCATTER = 1024

Result = TypeVar("Result")


def keeping_apart(
    problem: Problem,
    search: Callable[[Problem, Progress], tuple[Chosen, Result]],
    loss: Callable[[Result], float],
    progress: Progress,
    settled: np.ndarray | None = None,
) -> tuple[Chosen, Result]:
    """The best that keeps the spacing, of what `search` finds freely and in two more tries.

    Those are among settings that are far enough apart: around the ones found, and evenly spread.
    The design also has the `settled` runs, which are not searched for.
    """
    domain, made = problem.candidates.domain, problem.existing.rows
    if domain is None or not domain.spacing:
        return search(problem, progress)
    if settled is not None and len(settled):
        if broken := domain.broken_by(settled, made):
            raise ValueError(f"center_points and the existing runs break {' and '.join(broken)}.")
        made = np.vstack([made, settled])
    free = search(problem, portion(progress, 0, 1 / 3))
    found, refusal = [] if domain.broken_by(free[0].points, made) else [free], ""
    # Without replicates, runs that polishing would have merged were left where they were.
    if found and problem.replicates:
        return free
    for turn, wanted in enumerate((free[0].points, made[:0]), 1):
        try:
            report = portion(progress, turn / 3, (turn + 1) / 3)
            found.append(search(spaced(problem, made, wanted), report))
        except ValueError as error:
            refusal = str(error)
    if not found:
        raise ValueError(
            f"No design was found that keeps {' and '.join(domain.spacing)}. Lower the spacing, "
            f"or mend what it led to: {refusal}"
        )
    return min(found, key=lambda pair: loss(pair[1]))


def spaced(problem: Problem, made: np.ndarray, wanted: np.ndarray) -> Problem:
    """The problem on settings that keep the spacing beside the runs `made`, `wanted` ones first."""
    candidates = problem.candidates
    if not isinstance(candidates, SpaceCandidates) or not candidates.space.spacing:
        return problem
    domain = candidates.space.spaced(made, wanted)
    random = np.random.default_rng(0)
    sample = candidates.on(
        np.vstack([domain.scatter(_SCATTER, random), domain.probe(_SCATTER, random)])
    )
    table, chunks, inputs = sample.table, sample.chunks, sample.inputs
    return problem.among(
        replace(candidates, table=table, chunks=chunks, inputs=inputs, space=domain)
    )
