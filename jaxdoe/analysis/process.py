"""The averaged Gaussian process as a predictor."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.analysis.predictor import Predictor, RunPredictions
from jaxdoe.core.gp.inference import Conditioned
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.process import Inputs, Surrogate
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.compiling import compiled
from jaxdoe.surrogate.process import ProcessFit

# The numbers a row that the source's surface takes to work out.
_SOURCE_WIDTH = 1024


class ProcessPredictor(Predictor):
    """It has no coefficients. `noise` is the median over the runs, since it varies by row."""

    inputs: Inputs
    fit: ProcessFit

    @classmethod
    def of(cls, surrogate: Surrogate) -> Self:
        fit, count = jax.device_get(surrogate.fit), len(surrogate.rows)
        noises = np.asarray(_noises(fit.posterior))[:count]
        noise = float(fit.doubt * np.median(noises)) if surrogate.has_scale else np.nan
        return cls(noise, fit.freedom, surrogate.inputs, fit)

    @property
    def width(self) -> int:
        return self.fit.posterior.coefficients.size + _SOURCE_WIDTH * (
            self.fit.locator.source is not None
        )

    def __call__(self, rows: jax.Array) -> jax.Array:
        return self.fit.mean(self.inputs(rows))

    def variance(self, rows: jax.Array) -> jax.Array:
        inputs = self.inputs(rows)
        variance, (coding, source) = (
            self.fit.variance(inputs) + self.fit.noise(inputs),
            self.fit.locator,
        )
        # A factor that nothing has varied may matter as much as all the others together.
        is_moved = jnp.abs(inputs[:, coding.positions] - coding.centre) > 1e-9 * jnp.abs(
            coding.centre
        )
        is_unknown = (is_moved & (coding.scale == 0)).any(1) & (source is None)
        return variance + self.fit.doubt * is_unknown

    def leave_one_out(self, reader: Candidates, runs: PastRuns) -> RunPredictions:
        """With the kernel as it is. The errors are weights over the diagonal of the precision."""
        from scipy.linalg import cho_solve

        posterior, count = self.fit.posterior, len(runs)
        precision = cho_solve((np.asarray(posterior.root)[:count, :count], True), np.eye(count))
        share = np.dot(posterior.ensemble.probabilities, posterior.ensemble.shares)
        residuals = np.asarray(posterior.runs.y - share * posterior.runs.places[:, 0])[:count]
        # The mean is estimated too, so it is left to the other runs as well.
        sums = precision.sum(0)
        precision -= np.outer(sums, sums) / sums.sum()
        errors = precision @ residuals / np.diag(precision) if count > 1 else np.nan * residuals
        mean = self.chunks(runs.rows).map(self.mean)
        offsets = runs.y - mean - Blocking.of(runs.blocks).levelled(runs.y - mean)
        return RunPredictions(mean + offsets, runs.y - self.fit.unit * errors, offsets)


@compiled
def _noises(posterior: Conditioned) -> jax.Array:
    return posterior.ensemble.kernel.noise(posterior.runs.places)
