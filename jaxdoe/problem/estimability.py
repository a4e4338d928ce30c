"""Whether the candidates can estimate the model at all, and if not, which term is to blame."""

from typing import Any

import numpy as np

from jaxdoe.data.checks import listing
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.regression import Regression, square_root
from jaxdoe.runtime.chunks import scattered

_SAMPLE = 128


def spanning_rows(problem: Regression) -> np.ndarray:
    """A sample of candidates that, with the base, makes every term estimable.

    A scattered sample nearly always does. Otherwise a pass over all candidates adds those that
    reach farthest into the directions that it misses; if none does, a term is aliased.
    """
    candidates = problem.candidates
    terms = len(candidates.model.names)
    rows = scattered(len(candidates.table), _SAMPLE + 2 * terms)
    if problem.has_prior:
        return rows
    floor, tried = negligible(problem.candidates), set()
    while True:
        roots = square_root(problem.base[..., :terms], candidates.terms_of(rows))
        # Of several parameter draws, the one that is worst off is dealt with first.
        roots = roots.reshape(-1, terms, terms)
        spectra = np.linalg.svd(roots, compute_uv=False)
        draw = int((spectra[:, -1] / spectra[:, 0].clip(1)).argmin())
        root, singular = roots[draw], spectra[draw]
        missing = int(np.sum(singular <= floor * max(singular[0], 1)))
        if not missing:
            return rows
        if (draw, missing) in tried:
            raise ValueError(_aliasing(candidates, root, "candidates"))
        tried.add((draw, missing))
        directions = np.linalg.svd(root)[2].T * (np.arange(terms) >= terms - missing)
        reach = candidates.squared_lengths(candidates.for_width(candidates.inputs, 0), directions)
        reach = reach[:, draw].sum(1) if candidates.is_stacked else reach
        reaching = np.flatnonzero(reach >= 1e-6 * reach.max())
        rows = np.union1d(rows, [reach.argmax(), *reaching[scattered(len(reaching), 4 * missing)]])


def require_enough_runs(problem: Regression, n: int) -> None:
    """Refuse an `n` too small for the terms that the base leaves open."""
    if problem.has_prior:
        return
    model, effects = problem.candidates.model, problem.blocking.effects.shape[1]
    singular = np.linalg.svd(problem.base, compute_uv=False)
    known = int(
        (singular > negligible(problem.candidates) * singular[..., :1].clip(1)).sum(-1).min()
    )
    outputs = model.stack[1] if model.stack else 1
    if n < (needed := -((known - problem.base.shape[-1]) // outputs)):
        blocked = f" and {effects} more for the blocks" if effects else ""
        covered = f", of which the existing runs cover {known}" if known else ""
        raise ValueError(
            f"The {model.label} model has {len(model.names)} terms{blocked}{covered}, but n is "
            f"only {n}. Make at least {needed} runs, choose a smaller model, or give a prior."
        )


def negligible(candidates: Candidates) -> float:
    """The share of the largest singular value below which one is only rounding."""
    return float(np.clip(16 * candidates.noise, 1e-11, 1e-4))


def missing_directions(problem: Regression) -> np.ndarray:
    """As columns, the combinations of coefficients that the base leaves open."""
    _, singular, axes = np.linalg.svd(problem.base)
    floor = 0 if problem.has_prior else negligible(problem.candidates) * max(singular[0], 1)
    return axes[singular < floor].T


def observed_root(data: Candidates, terms: np.ndarray, role: str) -> np.ndarray:
    """R with RᵀR = XᵀX, for rows of the argument `role` that must estimate the model."""
    if len(terms) < terms.shape[1]:
        raise ValueError(
            f"The {data.model.label} model has {terms.shape[1]} terms, but there are only "
            f"{len(terms)} responses. Add runs, choose a smaller model, or give a prior."
        )
    root = square_root(terms)
    if not is_estimable(data, root):
        raise ValueError(_aliasing(data, root, role))
    return root


def is_estimable(data: Candidates, terms: np.ndarray) -> Any:
    """Whether least squares can be fitted to these rows of the model matrix, or to each stack."""
    singular = np.linalg.svd(terms, compute_uv=False)
    is_regular = singular[..., -1] > negligible(data) * singular[..., 0].clip(1)
    return is_regular & (terms.shape[-2] >= terms.shape[-1])


def spanning_subset(terms: np.ndarray, root: np.ndarray) -> np.ndarray:
    """A few rows of a model matrix that span it well. `root` is its `observed_root`."""
    rows = scattered(len(terms), _SAMPLE + 2 * len(root))
    whitened = terms @ np.linalg.inv(root)
    while True:
        _, singular, axes = np.linalg.svd(whitened[rows], full_matrices=False)
        reaching = np.abs(whitened @ axes[singular < 1e-3 * singular[0]].T).argmax(0)
        if np.isin(reaching, rows).all():
            return rows
        rows = np.union1d(rows, reaching)


def _aliasing(candidates: Candidates, root: np.ndarray, role: str) -> str:
    """Name the first term that earlier ones already account for."""
    names, floor = candidates.model.names, negligible(candidates)
    residuals = np.abs(np.diag(root))
    term = int(np.argmax(residuals <= max(floor * np.linalg.norm(root), residuals.min())))
    weights = np.abs(np.linalg.lstsq(root[:term, :term], root[:term, term])[0])
    partners = [names[k] for k in np.flatnonzero(weights > max(1e-6, 100 * floor))]
    if not partners or partners == ["Intercept"]:
        cause = f"it is {'constant' if 'Intercept' in names else 'zero'} over the {role}"
        cause += " (a square needs three levels)" * names[term].endswith("^2")
    else:
        cause = f"over the {role} it is a linear combination of {listing(partners)}"
    if role != "candidates":
        return f"The term {names[term]!r} is aliased: {cause}. Leave it out, or add other runs."
    rows = len(candidates.table)
    scarce = f" There are only {rows} candidates for {len(names)} terms." * (rows < len(names))
    return (
        f"The term {names[term]!r} is aliased: {cause}, so no design can estimate it.{scarce} "
        "Leave it out, add candidates that separate it, or give a prior."
    )
