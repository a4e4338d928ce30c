"""Whether the candidates can estimate the model at all, and if not, which term is to blame."""

import numpy as np

from jaxdoe.data.checks import listing
from jaxdoe.model.model import ProductModel
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.problem import Problem
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.rank import has_full_rank, negligible, significant, square_root

_SAMPLE = 128


class TooFewError(ValueError):
    """The runs, or their whole plots, are too few for the model."""


def spanning_rows(problem: Problem) -> np.ndarray:
    """A sample of candidates that, with the base, makes every term estimable.

    A scattered sample nearly always does. Otherwise a pass over all candidates adds those that
    reach farthest into the directions that it misses; if none does, a term is aliased.
    """
    candidates = problem.candidates
    terms = len(candidates.model.names)
    rows = scattered(len(candidates.table), _SAMPLE + 2 * terms)
    if problem.has_prior:
        return rows
    tried = set()
    while True:
        roots = square_root(problem.base[..., :terms], candidates.terms_of(rows))
        # Of several parameter draws, the one that is worst off is dealt with first.
        roots = roots.reshape(-1, terms, terms)
        spectra = np.linalg.svd(roots, compute_uv=False)
        draw = int((spectra[:, -1] / spectra[:, 0].clip(1)).argmin())
        root, singular = roots[draw], spectra[draw]
        missing = int(np.sum(~significant(singular, candidates.noise)))
        if not missing:
            return rows
        if (draw, missing) in tried:
            raise ValueError(_no_design(candidates, root))
        tried.add((draw, missing))
        directions = np.linalg.svd(root)[2].T * (np.arange(terms) >= terms - missing)
        reach = candidates.squared_lengths(candidates.for_width(candidates.inputs, 0), directions)
        reach = reach[:, draw].sum(1) if candidates.is_stacked else reach
        reaching = np.flatnonzero(reach >= 1e-6 * reach.max())
        rows = np.union1d(rows, [reach.argmax(), *reaching[scattered(len(reaching), 4 * missing)]])


def _known(problem: Problem) -> int:
    singular = np.linalg.svd(problem.base, compute_uv=False)
    return int(significant(singular, problem.candidates.noise).sum(-1).min())


def runs_needed(problem: Problem) -> int:
    """The fewest runs that can estimate the terms that the base leaves open."""
    stack = problem.candidates.model.stack
    if problem.has_prior:
        return 0
    return -((_known(problem) - problem.base.shape[-1]) // (stack[1] if stack else 1))


def require_enough_runs(problem: Problem) -> None:
    model, effects, n = problem.candidates.model, problem.blocking.width, problem.n
    if n < (needed := runs_needed(problem)):
        known = _known(problem)
        if problem.blocking.ratio is not None:
            effects, known = 0, known - effects
        blocked = f" and {effects} more for the blocks" if effects else ""
        covered = f", of which the existing runs cover {known}" if known else ""
        raise TooFewError(
            f"The {model.label} model has {len(model.names)} terms{blocked}{covered}, but n is "
            f"only {n}. Make at least {needed} runs, choose a smaller model, or give a prior."
        )


def whole_plot_terms(problem: Problem) -> np.ndarray:
    """The positions of the terms that are sure to be constant within a whole plot."""
    model = problem.candidates.model
    if not isinstance(model, ProductModel):
        return np.empty(0, int)
    is_hard = [set(reads) <= set(problem.hard) for reads in model.coding.reads]
    return np.flatnonzero([all(is_hard[atom] for atom in term) for term in model.coding.monomials])


def too_few_plots(problem: Problem, terms: np.ndarray, settings: np.ndarray) -> ValueError:
    """Why no split-plot design was found, from candidates' `terms` and their hard `settings`."""
    names, count = problem.candidates.model.names, terms.shape[1]
    hard = listing(problem.candidates.factors.names[k] for k in problem.hard)
    within = terms - terms[np.unique(settings, return_index=True)[1][settings]]
    # What is known already, whatever the plots' effects are.
    known = problem.base[~problem.base[:, count:].any(1) | problem.base[:, :count].any(1), :count]
    _, singular, axes = np.linalg.svd(square_root(within, known))
    between = axes[~significant(singular, problem.candidates.noise)]
    if (plots := len(np.unique(problem.blocking.plots))) < len(between):
        blamed = listing(names[k] for k in np.flatnonzero(np.abs(between).max(0) > 1e-6))
        return TooFewError(
            f"With {hard} hard to change, only differences between whole plots can estimate "
            f"{blamed}. That takes at least {len(between)} whole plots, and whole_plots leaves "
            f"{plots}. Use more plots, choose a smaller model, or give a prior."
        )
    return TooFewError(
        f"No design was found that estimates the model with {hard} fixed in these whole plots. "
        "Use more or larger plots, choose a smaller model, or give a prior."
    )


def missing_directions(problem: Problem) -> np.ndarray:
    """As columns, the combinations of coefficients that the base leaves open."""
    _, singular, axes = np.linalg.svd(problem.base)
    return axes[~significant(singular, problem.candidates.noise) & (not problem.has_prior)].T


def observed_root(
    data: Candidates, terms: np.ndarray, role: str, is_blocked: bool = False
) -> np.ndarray:
    """R with RᵀR = XᵀX, for rows of the argument `role` that must estimate the model."""
    if len(terms) < terms.shape[1]:
        raise ValueError(
            f"The {data.model.label} model has {terms.shape[1]} terms, but there are only "
            f"{len(terms)} responses{' beyond the block effects' * is_blocked}. "
            'Add runs, choose a smaller model, give a prior, or give estimator="gp".'
        )
    root = square_root(terms)
    if not has_full_rank(root, data.noise):
        cause = _aliasing(data, root, role + " within each block" * is_blocked)
        raise ValueError(f"{cause}. Leave it out, or add other runs.")
    return root


def _aliasing(candidates: Candidates, root: np.ndarray, role: str) -> str:
    """Name the first term that earlier ones already account for."""
    names, floor = candidates.model.names, negligible(candidates.noise)
    residuals = np.abs(np.diag(root))
    term = int(np.argmax(residuals <= max(floor * np.linalg.norm(root), residuals.min())))
    weights = np.abs(np.linalg.lstsq(root[:term, :term], root[:term, term])[0])
    partners = np.flatnonzero(weights > max(1e-6, 100 * floor)).tolist()
    if set(partners) <= {intercept := candidates.model.intercept}:
        cause = f"it is {'zero' if intercept is None else 'constant'} over the {role}"
        cause += " (a square needs three levels)" * candidates.model.is_power(term)
    else:
        cause = (
            f"over the {role} it is a linear combination of {listing(names[k] for k in partners)}"
        )
    return f"The term {names[term]!r} is aliased: {cause}"


def _no_design(candidates: Candidates, root: np.ndarray) -> str:
    rows, terms = len(candidates.table), len(candidates.model.names)
    scarce = f" There are only {rows} candidates for {terms} terms." * (rows < terms)
    return (
        f"{_aliasing(candidates, root, 'candidates')}, so no design can estimate it.{scarce} "
        "Leave it out, add candidates that separate it, or give a prior."
    )


def typical_runs(problem: Problem, spanning: np.ndarray) -> np.ndarray:
    """Rows of X with the information of `n` average runs, from the `spanning` candidates."""
    sample, blocking = problem.candidates.terms_of(spanning), problem.blocking
    runs = [blocking.attach(sample, np.full(len(sample), b)) for b in range(blocking.count)]
    return np.concatenate(runs) * np.sqrt(problem.n / len(sample) / len(runs))


def singular_designs(problem: Problem) -> ValueError:
    """The error for when the terms can be estimated in theory, but no design does so."""
    if problem.units is not None:
        return ValueError(
            "No design that uses each unit at most once can estimate the model. Add units to "
            "covariates, or choose a smaller model."
        )
    if problem.blocking.width and problem.blocking.ratio is None:
        return ValueError("No design separates the model from these blocks. Use fewer blocks.")
    return ValueError(
        "Every design is singular to working precision: the terms are nearly aliased, or the prior "
        "is too vague to make up for the runs. Add runs, drop terms, or tighten the prior."
    )
