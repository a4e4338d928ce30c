"""How well a design's own runs estimate each term, and which terms they confuse."""

from dataclasses import dataclass, replace

import numpy as np

from jaxdoe.analysis.mixed import MixedModel, anticipated
from jaxdoe.model.model import Model, build_model
from jaxdoe.problem.blocks import whitened
from jaxdoe.problem.candidates import Candidates
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.rank import significant

_SAMPLE = 4000
_ZERO = 1e-9


@dataclass(frozen=True)
class Estimates:
    """Least squares on X, which holds the model's coded terms and then the block effects.

    `covariance` is the pseudo-inverse of XᵀX; it is a covariance for the `estimable` terms only.
    For runs in whole plots, `matrix` is V^(−1/2)X, and `mixed` is their model on the `axes` that
    can be estimated.
    """

    matrix: np.ndarray
    covariance: np.ndarray
    estimable: np.ndarray
    residual_freedom: int
    axes: np.ndarray
    mixed: MixedModel | None = None

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Estimates":
        _, singular, axes = np.linalg.svd(matrix, full_matrices=False)
        axes = axes[significant(singular)]
        covariance = axes.T / singular[: len(axes)] ** 2 @ axes
        return cls(matrix, covariance, (axes**2).sum(0) > 1 - _ZERO, len(matrix) - len(axes), axes)

    def in_plots(self, plots: np.ndarray, ratio: float) -> "Estimates":
        """Generalised least squares, for the same runs in these whole plots."""
        own = Estimates.of(whitened(self.matrix, plots, ratio))
        if not own.residual_freedom or not len(own.axes):
            return own
        return replace(own, mixed=anticipated(self.matrix @ own.axes.T, plots, ratio))

    def freedom(self, terms: np.ndarray) -> float:
        """The denominator's degrees of freedom in the test of these terms; NaN if it has none."""
        if not self.residual_freedom or not self.estimable[terms].all():
            return np.nan
        if self.mixed is None:
            return self.residual_freedom
        return self.mixed.joint_freedom(self.axes.T[terms])


def standard_errors(estimates: Estimates, model: Model) -> dict[str, float]:
    """In units of σ: of a polynomial's coded coefficients, else of those in the user's units."""
    count = len(model.names)
    variances = np.diag(estimates.covariance)[:count]
    if not model.is_polynomial:
        coding = model.to_coded
        if model.stack:
            coding = model.typical(np.broadcast_to(coding, (model.stack[0], count, count))[None])
        variances = np.diag(coding @ estimates.covariance[:count, :count] @ coding.T)
    errors = np.where(estimates.estimable[:count], np.sqrt(variances), np.inf)
    return dict(zip(model.names, errors.tolist(), strict=True))


def freedoms(estimates: Estimates, model: Model) -> dict[str, float]:
    """The denominator's degrees of freedom in the test of each written term."""
    effects = np.array(model.effects)
    return {
        name: estimates.freedom(np.flatnonzero(effects == name))
        for name in dict.fromkeys(model.effects)
    }


def inflation(estimates: Estimates, model: Model) -> dict[str, float]:
    """Each coefficient's variance over what it would be if its term were orthogonal to the rest."""
    names = model.names
    columns = estimates.matrix[:, : len(names)]
    if model.intercept is not None:
        columns = columns - columns.mean(0)
    factors = np.diag(estimates.covariance)[: len(names)] * (columns**2).sum(0)
    return {
        name: float(factors[k]) if estimates.estimable[k] else np.inf
        for k, name in enumerate(names)
        if k != model.intercept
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

    model = candidates.model
    units = np.ones(len(model.names))
    if not model.is_polynomial:
        spans = np.ptp(sample_terms(candidates), axis=0)
        units = np.where(spans > _ZERO, spans / 2, 1)
    chances = {}
    for name, freedom in freedoms(estimates, model).items():
        own = np.flatnonzero(np.array(model.effects) == name)
        if np.isnan(freedom):
            chances[name] = np.nan
            continue
        covariance = estimates.covariance[np.ix_(own, own)] * np.outer(units[own], units[own])
        shift = effect**2 / (2 * len(own) + 2) / np.linalg.eigvalsh(covariance)[-1]
        missed = ncfdtr(len(own), freedom, shift, fdtri(len(own), freedom, 1 - alpha))
        chances[name] = float(1 - np.nan_to_num(missed))
    return chances


def sample_terms(candidates: Candidates) -> np.ndarray:
    """The coded terms of a sample of the candidates, the same rows for any model."""
    return candidates.model.typical(candidates.terms_of(scattered(len(candidates.table), _SAMPLE)))


_MOST_FACTOR_COLUMNS = 30


def omitted_terms(candidates: Candidates, runs: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names, and values in `runs`, of the quadratic terms that the model cannot express.

    A nonlinear model is no polynomial that has been cut short, so it has none.
    """
    factors, stack = candidates.factors, candidates.model.stack
    if not candidates.model.is_linear:
        return [], np.empty((len(runs) * (stack[1] if stack else 1), 0))
    sizes = [len(factors.levels[k]) - 1 if k in factors.levels else 1 for k in range(runs.shape[1])]
    if sum(sizes) > _MOST_FACTOR_COLUMNS or not all(
        n or k in factors.fixed for k, n in enumerate(sizes)
    ):
        return [], runs[:, :0]
    quadratic = replace(
        candidates, inputs=candidates.chunks, model=build_model("quadratic", factors)
    )
    own, wider = sample_terms(candidates), sample_terms(quadratic)
    residuals = wider - own @ np.linalg.lstsq(own, wider)[0]
    beyond = np.flatnonzero(np.abs(residuals).max(0) > 1e-7)
    values = quadratic.model_matrix(runs, "runs")[:, beyond]
    return [quadratic.model.names[k] for k in beyond], values


def alias_matrix(estimates: Estimates, omitted: np.ndarray) -> np.ndarray:
    """How much of each omitted term's coefficient ends up in each estimate: (XᵀX)⁻¹XᵀX₂."""
    aliases = _tidy(estimates.covariance @ estimates.matrix.T @ omitted)
    return np.where(estimates.estimable[:, None], aliases, np.nan)


def correlations(columns: np.ndarray) -> np.ndarray:
    """Between columns over the runs. One that does not vary is correlated with no other."""
    centred = columns - columns.mean(0)
    lengths = np.linalg.norm(centred, axis=0)
    unit = centred / np.where(lengths > 1e-9, lengths, np.inf)
    matrix = _tidy(unit.T @ unit)
    np.fill_diagonal(matrix, 1)
    return matrix


def _tidy(values: np.ndarray) -> np.ndarray:
    return values.round(12) + 0.0
