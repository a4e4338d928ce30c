"""A predictor with its factors and its runs, in the response's own units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jax.typing import ArrayLike

from jaxdoe.analysis.predictor import Coefficients, Predictor, RunPredictions
from jaxdoe.core.numerics import matmul
from jaxdoe.data.checks import listing
from jaxdoe.data.types import TableLike
from jaxdoe.model.response import LeftSide
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.guard import guarded

_Function = Callable[[jax.Array], jax.Array]

_KEPT_ROWS = 512
_MEANS = {"logistic": jax.nn.sigmoid, "probit": ndtr, "poisson": jnp.exp}


@dataclass(frozen=True, eq=False)
class FittedModel:
    """`reader` has the factors, the model and a few rows. `runs` are those with a response."""

    reader: Candidates
    runs: PastRuns
    predictor: Predictor

    @classmethod
    def of(cls, candidates: Candidates, made: PastRuns, predictor: Predictor) -> Self:
        table, seen = candidates.table, made.observed()
        # A memory-mapped file is the one table that reading does not copy.
        if isinstance(table.source, np.ndarray) and np.may_share_memory(seen.rows, table.source):
            seen = replace(seen, rows=np.array(seen.rows))
        kept = scattered(len(table), _KEPT_ROWS + 8 * len(candidates.model.names))
        return cls(candidates.on(candidates.chunks.take(kept)), seen, predictor)

    @property
    def name(self) -> str:
        return self.runs.response or "response"

    @property
    def is_in_units(self) -> bool:
        """Whether the model's scale is the response's own."""
        left = self.reader.model.left_side
        return (left is None or left.is_plain) and self.predictor.response == "normal"

    @property
    def observed(self) -> np.ndarray:
        """The responses in their own units."""
        return self.in_units(self.runs.y) if self.predictor.response == "normal" else self.runs.y

    @cached_property
    def at_runs(self) -> RunPredictions:
        with guarded():
            return self.predictor.leave_one_out(self.reader, self.runs)

    def estimates(self) -> Coefficients:
        if (estimates := self.predictor.coefficients) is None:
            raise ValueError(
                'This fit has no coefficients. Look at its plot("profile"), or fit the runs with '
                'estimator="linear".'
            )
        return estimates

    @property
    def knows_noise(self) -> bool:
        """Whether the runs tell a new observation's variance."""
        return not np.isnan(self.predictor.noise + (self.predictor.plot_variance or 0))

    def require_noise(self) -> None:
        if self.predictor.plot_variance is not None and not self.knows_noise:
            raise ValueError(
                "The model leaves nothing to tell the variance between whole plots from that "
                "within them. Add plots or runs, or choose a smaller model."
            )
        if np.isnan(self.predictor.noise) and self.predictor.coefficients is None:
            raise ValueError(
                "Responses that do not vary cannot tell the noise. Add a run, or give a prior."
            )
        if np.isnan(self.predictor.noise):
            raise ValueError(
                f"The fit has as many runs as terms ({len(self.reader.model.names)}), so none is "
                "left to tell the noise. Add a run, or give a prior."
            )

    def read(self, table: TableLike, role: str = "table") -> np.ndarray:
        with guarded():
            return self.reader.read(table, role, "the fit")

    def at(
        self, rows: np.ndarray, with_deviation: bool = False, role: str = "table"
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and perhaps the deviation, on the model's scale."""
        if with_deviation:
            self.require_noise()
        if not len(rows):
            return np.empty(0), np.empty(0)
        with guarded():
            chunks = self.predictor.chunks(rows)
            mean = chunks.map(self.predictor.mean)
            self.reader.model_matrix(rows[~np.isfinite(mean)], role)
            return mean, chunks.map(self.predictor.deviation) if with_deviation else mean[:0]

    def interval(self, rows: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        from scipy.special import stdtrit

        mean, deviation = self.at(rows, True)
        with guarded():
            degrees = self.predictor.degrees_at(rows)
        half = stdtrit(degrees, (1 + level) / 2) * deviation
        ends = self.in_units(mean - half), self.in_units(mean + half)
        return np.minimum(*ends), np.maximum(*ends)

    def expected(self, values: np.ndarray) -> np.ndarray:
        """Log odds, probits and log means as chances and counts. Other values stay as they are."""
        if self.predictor.response == "normal":
            return values
        with guarded():
            return np.array(_MEANS[self.predictor.response](values))

    def in_units(self, values: np.ndarray) -> np.ndarray:
        """From the model's scale."""
        if (left := self.reader.model.left_side) is None:
            return self.expected(values)
        with guarded():
            return left.undone(values)

    def function(self, run: ArrayLike) -> jax.Array:
        """One run's prediction. It is worked out in float64, whatever the caller's precision."""
        names, run = self.reader.factors.names, jnp.atleast_1d(jnp.asarray(run, float))
        if run.shape != (len(names),):
            raise ValueError(
                f"function takes one run, an array of the {len(names)} factors {listing(names)}, "
                f"not shape {run.shape}. For several runs use jax.vmap."
            )
        left = self.reader.model.left_side
        return _in_float64(lambda run: predicted(self.predictor, left, run[None])[0])(run)


def predicted(predictor: Predictor, left: LeftSide | None, rows: jax.Array) -> jax.Array:
    """Predictions in the response's units, as pure JAX."""
    values = predictor(rows)
    if left is None:
        return _MEANS.get(predictor.response, jnp.asarray)(values)
    with jax.ensure_compile_time_eval():
        return cast(_Traced, left.undone(cast(np.ndarray, _Traced(values)))).values


@dataclass(eq=False)
class _Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Lets code that is written for NumPy work on a JAX tracer."""

    values: jax.Array

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> "_Traced":
        return _Traced(getattr(jnp, ufunc.__name__)(*(getattr(x, "values", x) for x in inputs)))

    def clip(self, *ends: float) -> "_Traced":
        return _Traced(self.values.clip(*ends))


def _in_float64(function: _Function) -> _Function:
    """JAX takes a reverse pass outside any `with` block, so slopes need a block of their own."""

    wrapped = jax.custom_jvp(_batched_in_float64(function))

    @wrapped.defjvp
    def slopes(at: tuple[jax.Array], by: tuple[jax.Array]) -> tuple[jax.Array, jax.Array]:
        return wrapped(*at), matmul(_in_float64(jax.jacrev(function))(*at), *by)

    return wrapped


def _batched_in_float64(function: _Function) -> _Function:
    """So does a `vmap` of what has already been traced."""

    @jax.custom_batching.custom_vmap
    def wrapped(run: jax.Array) -> jax.Array:
        with jax.enable_x64(True), jax.numpy_rank_promotion("allow"):
            return function(jnp.asarray(run, jnp.float64)).astype(run.dtype)

    @wrapped.def_vmap
    def batched(size: int, is_batched: list[bool], runs: jax.Array) -> tuple[jax.Array, bool]:
        return _batched_in_float64(jax.vmap(function))(runs), True

    def call(run: jax.Array) -> jax.Array:
        with jax.enable_x64(True):
            return wrapped(run)

    return call
