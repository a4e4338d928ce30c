"""Whether the candidates can estimate the model at all, and if not, which term is to blame."""

from typing import Any

import jax
import numpy as np

from jaxdoe.core.numerics import matmul, squared_norms
from jaxdoe.problem.blocks import scattered
from jaxdoe.problem.checks import listing
from jaxdoe.problem.regression import Regression, square_root

_SAMPLE = 128


def spanning_rows(problem: Regression) -> np.ndarray:
    """A sample of candidates that, with the base, makes every term estimable.

    A scattered sample nearly always does. Otherwise a pass over all candidates adds those that
    reach farthest into the directions that it misses; if none does, a term is aliased.
    """
    terms = len(problem.model.names)
    rows = scattered(len(problem.table), _SAMPLE + 2 * terms)
    if problem.has_prior:
        return rows
    floor, rank = _negligible(problem), -1
    while True:
        root = square_root(problem.base, problem.terms_of(rows))
        _, singular, axes = np.linalg.svd(root)
        # Weak directions are looked for too: a rare level may be all that is missing from them.
        missing = singular <= floor * max(singular[0], 1)
        if not missing.any():
            return rows
        if rank == (rank := terms - missing.sum()):
            raise ValueError(_aliasing(problem, root, floor))
        probes = axes[missing].T @ np.random.default_rng(0).normal(size=(missing.sum(), terms))
        blocks = problem.blocks_for(terms)
        reach = blocks.map(_reach, problem.model.terms, probes)
        reaching = np.flatnonzero(reach > 1e-6 * reach.max())
        more = reaching[scattered(len(reaching), 4 * missing.sum())]
        rows = np.union1d(rows, [reach.argmax(), *more])


def require_enough_runs(problem: Regression, n: int) -> None:
    """Refuse an `n` too small for the terms that the base leaves open."""
    if problem.has_prior:
        return
    terms = len(problem.model.names)
    singular = np.linalg.svd(problem.base, compute_uv=False)
    known = int(np.sum(singular > _negligible(problem) * max(singular[0], 1)))
    if n < terms - known:
        covered = f", of which the existing runs cover {known}" if known else ""
        raise ValueError(
            f"The {problem.model.label} model has {terms} terms{covered}, but n is only {n}. "
            f"Make at least {terms - known} runs, choose a smaller model, or give a prior."
        )


def _negligible(problem: Regression) -> float:
    return float(np.clip(16 * problem.noise, 1e-11, 1e-4))


@jax.jit
def _reach(rows: jax.Array, terms: Any, directions: jax.Array) -> jax.Array:
    return squared_norms(matmul(terms(rows), directions))


def _aliasing(problem: Regression, root: np.ndarray, floor: float) -> str:
    """Name the first term that earlier ones already account for."""
    names = problem.model.names
    residuals = np.abs(np.diag(root))
    term = int(np.argmax(residuals <= max(floor * np.linalg.norm(root), residuals.min())))
    weights = np.abs(np.linalg.lstsq(root[:term, :term], root[:term, term])[0])
    partners = [names[k] for k in np.flatnonzero(weights > max(1e-6, 100 * floor))]
    if not partners or partners == ["Intercept"]:
        cause = "it is constant over the candidates (a square is, for a factor with two levels)"
    else:
        cause = f"over the candidates it is a linear combination of {listing(partners)}"
    rows = len(problem.table)
    scarce = f" There are only {rows} candidates for {len(names)} terms." * (rows < len(names))
    return (
        f"The term {names[term]!r} is aliased: {cause}, so no design can estimate it.{scarce} "
        "Leave it out, add candidates that separate it, or give a prior."
    )
