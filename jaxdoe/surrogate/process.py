"""A prior over the response, and its fit to runs."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxdoe.core.gp.features import Locator
from jaxdoe.core.gp.inference import (
    MOST_AVERAGED,
    MOST_LEARNT,
    Conditioned,
    Hypothesis,
    PlacedRuns,
    infer,
)
from jaxdoe.core.gp.kernel import SumKernel
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.surrogate.embedding import standardising

_STEPS = 12


class Changes(NamedTuple):
    """How a fit differs from its source over some rows, in the response's units.

    The fit's mean is `offset` above the source's, and its variation is `scale` times the
    source's, plus a new shape with the deviation `shape`. `trust` is the posterior probability
    that the response is a changed version of the source's, and not an unrelated one.
    """

    offset: float
    scale: float
    shape: float
    trust: float


class ProcessFit(NamedTuple):
    """A fit, in the response's units. `mean`, `variance` and `noise` are pure JAX.

    `doubt` multiplies variances. It is `unit`², unless nothing tells the response's spread: then
    it is infinite after one run, and 0 after several equal responses.
    """

    locator: Locator
    posterior: Conditioned
    centre: float
    unit: float
    doubt: float

    def mean(self, rows: Float[Array, "rows factors"]) -> Float[Array, " rows"]:
        """The prediction for each row."""
        return self.centre + self.unit * self.posterior.mean(self.locator(rows))

    def variance(self, rows: Float[Array, "rows factors"]) -> Float[Array, " rows"]:
        """The variance of the true response at each row. A new run also has `noise`."""
        return self.doubt * self.posterior.variance(self.locator(rows))

    def noise(self, rows: Float[Array, "rows factors"]) -> Float[Array, " rows"]:
        """The variance of a run's noise at each row."""
        return self.doubt * self.posterior.ensemble.kernel.noise(self.locator(rows))

    @property
    def freedom(self) -> float:
        """An interval is the mean ± √variance times a quantile of t with this many degrees.

        They are half of those of the overall scale, because the weights are estimated too.
        """
        return float(self.posterior.ensemble.freedom) / 2

    @property
    def kernel(self) -> SumKernel:
        """The covariance before the runs, with the weights learnt from them, on `locator(rows)`."""
        kernel = jax.tree.map(np.asarray, self.posterior.ensemble.kernel)
        return kernel.using(kernel.weights.scaled(self.unit**2))

    @guarded()
    def changes(self, rows: np.ndarray) -> Changes:
        """What the runs changed of the source's surface, over these rows."""
        places = places_of(self.locator, rows)
        old, new = places[:, 0], _chunked(places).map(_mean, self.posterior)
        scale = np.mean((old - old.mean()) * new) / old.var() if old.std() > 1e-9 else 1.0
        offset, shape = self.unit * np.mean(new - old), self.unit * np.std(new - scale * old)
        trust = np.asarray(self.posterior.ensemble.evidence)[0]
        return Changes(*map(float, (offset, scale, shape, trust)))


class ProcessPrior(NamedTuple):
    """A prior. `centre` and `unit` are the source's mean and deviation, or else 0 and 1."""

    locator: Locator
    kernel: SumKernel
    hypotheses: Hypothesis
    centre: float
    unit: float

    @guarded()
    def fit(self, rows: np.ndarray, y: np.ndarray) -> ProcessFit:
        """The posterior after these runs, of which there may be none."""
        centre, unit, doubt = self.scaling(y)
        runs = observed(places_of(self.locator, rows), (y - centre) / unit)
        hypotheses = self.hypotheses
        if len(y) < 2:
            # Nothing tells the second hypothesis's scale yet. It stays as a small hedge against a
            # source, and is otherwise left out, or its large variances would steer a design.
            odds = -np.inf if self.locator.source is None else -3.0
            hypotheses = hypotheses._replace(odds=np.array([0, odds]))
        posterior = _infer(self.kernel, hypotheses, runs, self.normals(len(runs.y)))
        return ProcessFit(self.locator, posterior, centre, unit, doubt)

    def scaling(self, y: np.ndarray) -> tuple[float, float, float]:
        """A fit's `centre`, `unit` and `doubt`."""
        if self.locator.source is not None or not len(y):
            return self.centre, self.unit, self.unit**2
        centre, scale = map(float, standardising(y))
        if not scale:
            return centre, 1.0, np.inf if len(y) == 1 else 0.0
        return centre, 1 / scale, scale**-2

    def normals(self, length: int) -> np.ndarray:
        """The fixed draws that `infer` needs for runs padded to this length, in opposite pairs.

        More runs move the weights further from the prior, and so take more steps.
        """
        steps, scores = _STEPS * (1 + (length > 64)), self.hypotheses.loadings.shape[-1]
        if length > MOST_AVERAGED:
            return np.zeros((steps, 1, scores))
        normals = np.random.default_rng(0).normal(size=(steps, 1, scores))
        normals[-1] = 0
        return np.concatenate([normals, -normals], axis=1)


@guarded()
def places_of(locator: Locator, rows: np.ndarray) -> np.ndarray:
    """The place of each row."""
    some = rows if len(rows) else np.zeros((1, rows.shape[1]))
    return _chunked(some).map(_locate, locator)[: len(rows)]


def padded_length(runs: int) -> int:
    """Runs are padded to one of a few lengths."""
    return bucket(runs, 32) if runs <= MOST_LEARNT else -(-runs // MOST_LEARNT) * MOST_LEARNT


def observed(places: np.ndarray, y: np.ndarray) -> PlacedRuns:
    """Runs, padded."""
    size = padded_length(len(y))
    return PlacedRuns(*(padded(field, size, 0) for field in (places, y, np.ones(len(y)))))


def _chunked(rows: np.ndarray) -> Chunks:
    # A CPU gets one size of chunk, and so one program.
    return Chunks.over(rows, 128 if jax.default_backend() == "cpu" else chunk_rows(len(rows), 2048))


_infer = compiled(infer)


@compiled
def _locate(rows: jax.Array, locator: Locator) -> jax.Array:
    return locator(rows)


@compiled
def _mean(places: jax.Array, posterior: Conditioned) -> jax.Array:
    return posterior.mean(places)
