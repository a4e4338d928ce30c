"""Any search, made to keep a space's spacing, which is a rule about the runs together."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from jaxdoe.problem.candidates import Chosen, SpaceCandidates
from jaxdoe.problem.problem import Problem
from jaxdoe.runtime.progress import Progress, portion

_SCATTER = 1024

Score = TypeVar("Score", float, tuple[float, float])


def keeping_apart(
    problem: Problem,
    search: Callable[[Problem, Progress], tuple[Chosen, Score]],
    progress: Progress,
) -> tuple[Chosen, Score]:
    """What `search` finds, if that keeps the spacing. Else the better of two searches that must.

    Those are among settings that are far enough apart: around the ones found, and evenly spread.
    A lower score is better.
    """
    domain, made = problem.candidates.domain, problem.existing.rows
    if domain is None or not domain.spacing:
        return search(problem, progress)
    free = search(problem, portion(progress, 0, 1 / 3))
    if not domain.broken_by(free[0].points, made):
        return free
    found, refusal = [], ""
    for turn, wanted in enumerate((free[0].points, made[:0]), 1):
        try:
            report = portion(progress, turn / 3, (turn + 1) / 3)
            found.append(search(spaced(problem, wanted), report))
        except ValueError as error:
            refusal = str(error)
    if not found:
        raise ValueError(
            f"No design was found that keeps {' and '.join(domain.spacing)}. Lower the spacing, "
            f"or mend what it led to: {refusal}"
        )
    return min(found, key=lambda result: result[1])


def spaced(problem: Problem, wanted: np.ndarray) -> Problem:
    """The problem on settings that keep the spacing, with those of the `wanted` runs that can."""
    candidates = problem.candidates
    if not isinstance(candidates, SpaceCandidates) or not candidates.space.spacing:
        return problem
    domain = candidates.space.spaced(problem.existing.rows, wanted)
    random = np.random.default_rng(0)
    sample = candidates.on(
        np.vstack([domain.scatter(_SCATTER, random), domain.probe(_SCATTER, random)])
    )
    table, chunks, inputs = sample.table, sample.chunks, sample.inputs
    return problem.among(
        replace(candidates, table=table, chunks=chunks, inputs=inputs, space=domain)
    )
