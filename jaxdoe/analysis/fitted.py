"""The result of fitting a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxdoe.analysis.predictor import Predictor
from jaxdoe.data.checks import probability
from jaxdoe.data.mixture import require_total
from jaxdoe.data.table import matching
from jaxdoe.designs.summary import Summarised
from jaxdoe.plots.diagnostics import draw_predictions
from jaxdoe.problem.candidates import Candidates
from jaxdoe.runtime.chunks import Chunks, chunk_rows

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
    kernel: Any
    title: str
    summary: Mapping[str, str]
    _runs: Candidates
    _y: np.ndarray
    _response: str
    _predictor: Predictor
    _degrees: float

    def predict(self, table: Any, return_std: bool = False) -> Any:
        """The response at each row; with `return_std`, also a new observation's deviation."""
        rows = matching(table, self._runs.factors, "table", "the fit")
        require_total(rows, self._runs.factors, "table")
        return self._at(rows, return_std)

    def interval(self, table: Any, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The ends of an interval that holds a new observation with probability `level`."""
        from scipy.special import stdtrit

        level = probability(level, "level")
        mean, deviation = self.predict(table, return_std=True)
        half = stdtrit(self._degrees, (1 + level) / 2) * deviation
        return mean - half, mean + half

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the runs' responses against their fitted values."""
        fitted = self._at(np.asarray(self._runs.table.values), False)
        return draw_predictions(fitted, self._y, self._response, ax)

    def _at(self, rows: np.ndarray, return_std: bool) -> Any:
        if return_std and np.isnan(self.noise_variance):
            raise ValueError(
                f"The fit has as many runs as terms ({len(self.terms)}), so none is left to tell "
                "the noise. Add a run, or give a prior."
            )
        if not len(rows):
            return (np.empty(0), np.empty(0)) if return_std else np.empty(0)
        predictor, terms = self._predictor, self._runs.model.terms
        width = len(self.terms) + (len(predictor.process.places) if predictor.process else 0)
        with jax.enable_x64(True):
            chunks = Chunks.of(rows, chunk_rows(len(rows), width))
            mean = chunks.map(lambda chunk: predictor.mean(chunk, terms))
            self._runs.model_matrix(rows[~np.isfinite(mean)], "table")
            if not return_std:
                return mean
            return mean, chunks.map(lambda chunk: predictor.deviation(chunk, terms))

    def _rows(self) -> list[list[str]]:
        rows = zip(self.terms, self.coefficients, self.standard_errors, strict=True)
        shown = [[term, f"{value:.6g}", f"{error:.3g}"] for term, value, error in rows]
        more = [[f"{len(shown) - _SHOWN_TERMS:,} more", "", ""]] * (len(shown) > _SHOWN_TERMS)
        return [["term", "coefficient", "standard error"], *shown[:_SHOWN_TERMS], *more]
