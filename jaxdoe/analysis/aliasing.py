"""How a design confuses the model's terms with each other, and with terms that it leaves out."""

from dataclasses import replace

import numpy as np

from jaxdoe.analysis.terms import Estimates, sample_terms
from jaxdoe.model.model import build_model
from jaxdoe.model.nonlinear import Jacobian
from jaxdoe.problem.candidates import Candidates

_MOST_FACTOR_COLUMNS = 30


def omitted_terms(candidates: Candidates, runs: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names, and values in `runs`, of the quadratic terms that the model cannot express.

    A nonlinear model is no polynomial that has been cut short, so it has none.
    """
    factors, stack = candidates.factors, candidates.model.stack
    if isinstance(candidates.model.terms, Jacobian):
        return [], np.empty((len(runs) * (stack[1] if stack else 1), 0))
    sizes = [len(factors.levels[k]) - 1 if k in factors.levels else 1 for k in range(runs.shape[1])]
    if sum(sizes) > _MOST_FACTOR_COLUMNS or not all(sizes):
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
