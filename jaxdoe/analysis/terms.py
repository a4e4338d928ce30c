"""How well a design's own runs, with no prior, estimate each term."""

from dataclasses import dataclass

import numpy as np

from jaxdoe.core.information import by_draw
from jaxdoe.model.nonlinear import Jacobian
from jaxdoe.problem.candidates import Candidates
from jaxdoe.runtime.chunks import scattered

_SAMPLE = 4000
_ZERO = 1e-9


@dataclass(frozen=True)
class Estimates:
    """Least squares on X, which holds the model's coded terms and then the block effects.

    `covariance` is the pseudo-inverse of XᵀX; it is a covariance for the `estimable` terms only.
    """

    matrix: np.ndarray
    covariance: np.ndarray
    estimable: np.ndarray
    residual_freedom: int

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Estimates":
        _, singular, axes = np.linalg.svd(matrix, full_matrices=False)
        axes = axes[singular > 1e-11 * singular[0]]
        covariance = axes.T / singular[: len(axes)] ** 2 @ axes
        return cls(matrix, covariance, (axes**2).sum(0) > 1 - _ZERO, len(matrix) - len(axes))


def inflation(estimates: Estimates, names: tuple[str, ...]) -> dict[str, float]:
    """Each coefficient's variance over what it would be if its term were orthogonal to the rest."""
    columns = estimates.matrix[:, : len(names)]
    if "Intercept" in names:
        columns = columns - columns.mean(0)
    factors = np.diag(estimates.covariance)[: len(names)] * (columns**2).sum(0)
    return {
        name: float(factors[k]) if estimates.estimable[k] else np.inf
        for k, name in enumerate(names)
        if name != "Intercept"
    }


def power(
    estimates: Estimates, candidates: Candidates, effect: float, alpha: float
) -> dict[str, float]:
    """The chance that an F test at level `alpha` finds each written term; NaN if none can be made.

    A term of one column has the coefficient effect/2. A categorical term with k columns has
    coefficients of length effect/√(2k + 2), which two levels `effect` apart give, in the direction
    that is hardest to detect.
    """
    from scipy.special import fdtri, ncfdtr

    model, freedom = candidates.model, estimates.residual_freedom
    units = np.ones(len(model.names))
    if not model.is_polynomial:
        spans = np.ptp(sample_terms(candidates), axis=0)
        units = np.where(spans > _ZERO, spans / 2, 1)
    chances = {}
    for name in dict.fromkeys(model.effects):
        own = np.flatnonzero(np.array(model.effects) == name)
        if not freedom or not estimates.estimable[own].all():
            chances[name] = np.nan
            continue
        covariance = estimates.covariance[np.ix_(own, own)] * np.outer(units[own], units[own])
        shift = effect**2 / (2 * len(own) + 2) / np.linalg.eigvalsh(covariance)[-1]
        missed = ncfdtr(len(own), freedom, shift, fdtri(len(own), freedom, 1 - alpha))
        chances[name] = float(1 - np.nan_to_num(missed))
    return chances


def sample_terms(candidates: Candidates) -> np.ndarray:
    """The coded terms of a sample of the candidates, the same rows for any model."""
    return typical_rows(candidates, candidates.terms_of(scattered(len(candidates.table), _SAMPLE)))


def typical_rows(candidates: Candidates, runs: np.ndarray) -> np.ndarray:
    """Stacked runs as a row for each output, at the parameter draw nearest the mean."""
    if not candidates.is_stacked:
        return runs
    assert isinstance(candidates.model.terms, Jacobian)
    draws = candidates.model.terms.draws
    spread = draws.std(0)
    distances = (((draws - draws.mean(0)) / np.where(spread > 0, spread, 1)) ** 2).sum(1)
    return by_draw(runs)[distances.argmin()]
