"""Fitting a model to the runs that were made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from jaxdoe.analysis.predictor import Predictor, solved
from jaxdoe.core.covariance import Kernel
from jaxdoe.data.checks import probability
from jaxdoe.data.types import Labels, Responses, TableLike
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.model import ModelLike
from jaxdoe.plots.diagnostics import draw_predictions
from jaxdoe.plots.runs import MOST_POINTS
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.model_error import KernelLike
from jaxdoe.problem.posterior import posterior_of, read_estimator
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.reading import read_observations
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_TERMS = 30


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Summarised):
    """A model that has been fitted to runs.

    Attributes:
        coefficients: One for each term, in the user's units.
        standard_errors: Theirs; under a prior, their posterior deviations.
        terms: The terms by name.
        noise_variance: That of a response about the prediction's own model. NaN if least squares
            has no run to spare for it.
        worth: How many runs a transferred prior counted for; else None.
        kernel: For `"gp"`, the model error's kernel; else None.
    """

    coefficients: np.ndarray
    standard_errors: np.ndarray
    terms: tuple[str, ...]
    noise_variance: float
    worth: float | None
    kernel: Kernel | None
    title: str
    summary: Mapping[str, str]
    _runs: Candidates
    _y: np.ndarray
    _response: str
    _predictor: Predictor
    _degrees: float

    @overload
    def predict(self, table: TableLike, return_std: Literal[False] = False) -> np.ndarray: ...
    @overload
    def predict(
        self, table: TableLike, return_std: Literal[True]
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def predict(
        self, table: TableLike, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The response at each row; with `return_std`, also a new observation's deviation.

        If the formula transforms the response, these are its median, and half the width of the
        interval that one deviation either way gives on the model's scale.
        """
        mean, deviation = self._at(table, return_std)
        if not return_std:
            return self._in_units(mean)
        if (left := self._runs.model.left_side) is None or left.is_plain:
            return mean, deviation
        return left.undone(mean), np.abs(
            left.undone(mean + deviation) - left.undone(mean - deviation)
        ) / 2

    def interval(self, table: TableLike, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The ends of an interval that holds a new observation with probability `level`."""
        from scipy.special import stdtrit

        level, (mean, deviation) = probability(level, "level"), self._at(table, True)
        half = stdtrit(self._degrees, (1 + level) / 2) * deviation
        ends = self._in_units(mean - half), self._in_units(mean + half)
        return np.minimum(*ends), np.maximum(*ends)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the runs' responses, less any block effects, against their fitted values."""
        with guarded():
            fitted = self._runs.chunks.map(self._predictor.mean)
        return draw_predictions(self._in_units(fitted), self._in_units(self._y), self._response, ax)

    def _in_units(self, values: np.ndarray) -> np.ndarray:
        if (left := self._runs.model.left_side) is None:
            return values
        return left.undone(values)

    def _at(self, table: TableLike, with_deviation: bool) -> tuple[np.ndarray, np.ndarray]:
        """On the model's scale."""
        if with_deviation and np.isnan(self.noise_variance):
            raise ValueError(
                f"The fit has as many runs as terms ({len(self.terms)}), so none is left to tell "
                "the noise. Add a run, or give a prior."
            )
        with guarded():
            if not len(rows := self._runs.read(table, "table", "the fit")):
                return np.empty(0), np.empty(0)
            chunks = self._predictor.chunks(rows)
            mean = chunks.map(self._predictor.mean)
            self._runs.model_matrix(rows[~np.isfinite(mean)], "table")
            return mean, chunks.map(self._predictor.deviation) if with_deviation else mean[:0]

    def _rows(self) -> list[list[str]]:
        rows = zip(self.terms, self.coefficients, self.standard_errors, strict=True)
        shown = [[term, f"{value:.6g}", f"{error:.3g}"] for term, value, error in rows]
        more = [[f"{len(shown) - _SHOWN_TERMS:,} more", "", ""]] * (len(shown) > _SHOWN_TERMS)
        return [["term", "coefficient", "standard error"], *shown[:_SHOWN_TERMS], *more]


def fit(
    runs: TableLike,
    y: Responses,
    *,
    model: ModelLike = None,
    prior: Prior | None = None,
    estimator: str = "linear",
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    blocks: Labels | None = None,
    progress: Progress = silent,
) -> Fit:
    """Fit a model, to predict with it.

    Under a prior the coefficients are (XᵀX + σ²Σ⁻¹)⁻¹(Xᵀy + σ²Σ⁻¹μ). If `transfer` made the prior
    and its `worth` was not given, the responses first decide that worth and σ², so that a
    misleading source is outvoted.

    Args:
        runs: A table of the runs, or a `Design`, which brings its model and blocks.
        y: Their responses, or the name of the column that holds them. Blank ones are left out.
        model: As for `optimal`, and linear in its coefficients. By default the prior's, or linear.
        prior: What is known about the coefficients.
        estimator: `"linear"` for least squares, or the posterior under a prior. `"gp"` adds the
            model's error, as a Gaussian process.
        kernel: For `"gp"`, as for `robust`.
        noise_variance: For `"gp"`, as for `robust`.
        blocks: Each run's block, or the name of the column that holds it. Each block gets an
            unknown offset, and the fit is that of the average block.
        progress: Called with the share of the work that is done.

    >>> line = fit([0, 1, 2, 3], [1.1, 2.9, 5.1, 6.9])
    >>> line.coefficients.round(2), line.predict([10]).round(2)
    (array([1.06, 1.96]), array([20.66]))
    """
    estimator = read_estimator(estimator)
    if estimator == "linear" and (kernel is not None or noise_variance is not None):
        raise ValueError('kernel and noise_variance apply only to estimator="gp".')
    with guarded(progress):
        problem = read_observations(runs, y, model, prior, "runs", blocks)
        candidates, made, seen = problem.candidates, problem.existing, problem.existing.observed()
        if not len(seen):
            raise ValueError("y has no responses yet, so there is nothing to fit.")
        posterior = posterior_of(candidates, problem.prior, made)
        posterior, predictor = solved(posterior, estimator, kernel, noise_variance)

        shown, observed = scattered(len(seen), MOST_POINTS), seen.y
        summary = candidates.summary() | posterior.summary()
        if posterior.blocking.width:
            fitted = predictor.chunks(seen.rows).map(predictor.mean)
            observed = fitted + posterior.blocking.levelled(seen.y - fitted)
            summary["blocks"] = (
                f"{seen.block_count:,}, with an offset each; the fit is their average"
            )
        kept = candidates.on(seen.rows[shown])
    summary.setdefault(
        "noise", f"variance {predictor.noise:.4g}" if posterior.degrees else "unknown"
    )
    kind = "Gaussian-process" if posterior.error else "Bayesian" if prior else "Least-squares"
    to_coded = candidates.model.to_coded
    return Fit(
        to_coded @ predictor.coefficients,
        np.linalg.norm(to_coded @ predictor.factor, axis=1),
        candidates.model.names,
        predictor.noise,
        posterior.worth,
        posterior.error.kernel if posterior.error else None,
        f"{kind} fit to {made.counted()}",
        summary,
        kept,
        observed[shown],
        made.response or "response",
        predictor,
        posterior.degrees,
    )
