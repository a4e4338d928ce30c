"""A linear model that is fitted to runs in whole plots, by REML."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.analysis.mixed import MixedModel, reml
from jaxdoe.analysis.predictor import ALONE, Coefficients, LinearPredictor, RunPredictions
from jaxdoe.core.numerics import matmul
from jaxdoe.problem.blocks import Blocking, whitened
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.rank import square_root


class SplitPlotPredictor(LinearPredictor):
    """`noise` is the variance within a plot, and a new observation is in a new plot.

    The coefficients of `mixed` are those of any blocks, then the terms'. `plots` labels the runs.
    """

    mixed: MixedModel
    plots: np.ndarray

    @classmethod
    def of(cls, reader: Candidates, runs: PastRuns, plots: np.ndarray) -> Self:
        """For `runs` that all have a response."""
        matrix, count = _matrix(reader, runs), len(reader.model.names)
        mixed = reml(matrix, runs.y, plots)
        root = square_root(whitened(matrix, plots, mixed.ratio))[-count:, -count:]
        estimates = Coefficients(mixed.coefficients[-count:], np.linalg.inv(root))
        noise, doubt = mixed.noise_variance, mixed.uncertainty[0, 0]
        degrees = float(2 * noise**2 / doubt) if doubt else np.inf
        return cls(noise, degrees, reader.model.terms, estimates, mixed, plots)

    @property
    def plot_variance(self) -> float:
        return self.mixed.plot_variance

    def variance(self, rows: jax.Array) -> jax.Array:
        return super().variance(rows) + self.mixed.plot_variance

    def errors_of(self, contrasts: np.ndarray) -> np.ndarray:
        return np.sqrt(np.diag(self.mixed.covariance_of(self.widened(contrasts))))

    def degrees_of(self, contrasts: np.ndarray) -> float:
        return self.mixed.joint_freedom(self.widened(contrasts))

    def degrees_at(self, rows: np.ndarray) -> np.ndarray:
        return self.chunks(rows).map(_degrees, self) if len(rows) else np.empty(0)

    def widened(self, contrasts: np.ndarray) -> np.ndarray:
        """From the terms' coefficients to all those of `mixed`."""
        return np.pad(contrasts, ((0, 0), (len(self.mixed.coefficients) - self.width, 0)))

    def leave_one_out(self, reader: Candidates, runs: PastRuns) -> RunPredictions:
        """With the variances as they are. A run's offset includes its plot's predicted effect.

        For P = V⁻¹ − V⁻¹X(XᵀV⁻¹X)⁻¹XᵀV⁻¹, the residuals are Py and the errors Py / diag(P).
        """
        plots, ratio, matrix = self.plots, self.mixed.ratio, _matrix(reader, runs)
        left = whitened((runs.y - matrix @ self.mixed.coefficients)[:, None], plots, ratio)
        residuals = whitened(left, plots, ratio)[:, 0]
        taken = whitened(np.linalg.qr(whitened(matrix, plots, ratio))[0], plots, ratio)
        sizes = np.bincount(plots)[plots]
        whole = (1 + ratio * (sizes - 1)) / (1 + ratio * sizes)
        precision = whole - (taken**2).sum(1)
        precision[~(precision > ALONE * whole)] = np.nan
        fitted, mean = runs.y - residuals, matrix[:, -self.width :] @ self.estimates.values
        return RunPredictions(fitted, runs.y - residuals / precision, fitted - mean)


def _matrix(reader: Candidates, runs: PastRuns) -> np.ndarray:
    blocks = Blocking.of(runs.blocks).effects[runs.blocks]
    return np.hstack([blocks, reader.model_matrix(runs.rows, "the runs")])


@compiled
def _degrees(rows: jax.Array, predictor: SplitPlotPredictor) -> jax.Array:
    """Satterthwaite's, from the slopes of a new observation's variance in σ² and τ."""
    terms, mixed, count = predictor.terms(rows), predictor.mixed, predictor.width
    slopes = 1 + jnp.sum(matmul(terms, jnp.asarray(mixed.slopes)[:, -count:, -count:]) * terms, -1)
    spread = jnp.sum(matmul(jnp.asarray(mixed.uncertainty), slopes) * slopes, 0)
    return jnp.where(spread > 0, 2 * predictor.variance(rows) ** 2 / spread, jnp.inf)
