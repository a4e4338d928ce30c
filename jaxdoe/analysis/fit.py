"""Fitting a model to the runs that were made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

import jax
import narwhals as nw
import numpy as np
from jax.typing import ArrayLike

from jaxdoe.analysis.by_response import ByResponse
from jaxdoe.analysis.fitted import FittedModel
from jaxdoe.analysis.fitted_prior import FittedPrior, prior_from
from jaxdoe.analysis.inference import anova_of, effects_of
from jaxdoe.analysis.nonlinear import solved_nonlinear
from jaxdoe.analysis.optimum import Goal, best_settings
from jaxdoe.analysis.predictor import Predictor, solved
from jaxdoe.analysis.process import ProcessPredictor
from jaxdoe.analysis.split_plot import SplitPlotPredictor
from jaxdoe.analysis.views import VIEWS
from jaxdoe.core.covariance import Kernel
from jaxdoe.data.checks import one_of, probability, shortened
from jaxdoe.data.responses import naming, require_names
from jaxdoe.data.table import collected, read_once
from jaxdoe.data.types import Labels, NamedResponses, Responses, SeveralResponses, TableLike
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.model import ModelLike
from jaxdoe.plots.canvas import literal, panels
from jaxdoe.problem.model_error import Discrepancy, KernelLike
from jaxdoe.problem.posterior import Estimator, Posterior, posterior_of, read_estimator
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.process import described_process, surrogate_of
from jaxdoe.problem.reading import GivenResponse, each_response, for_each, read_observations
from jaxdoe.problem.runs import PastRuns, Planned
from jaxdoe.problem.structure import plots_of
from jaxdoe.runtime.archive import Saveable
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.space import Space

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SHOWN_TERMS = 30


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Summarised, Saveable):
    """A model that has been fitted to runs. Its analysis is worked out when it is first read.

    Attributes:
        worth: How many runs a transferred prior counted for; else None.
    """

    worth: float | None
    title: str
    summary: Mapping[str, str]
    _fitted: FittedModel
    _error: Discrepancy | None
    _is_least_squares: bool

    @property
    def model(self) -> ModelLike:
        """The model, for other verbs. A `Nonlinear` one has the estimates as its guess."""
        return self._fitted.reader.model.given

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms, or a nonlinear model's parameters, by name. An averaged process has none."""
        return (
            () if self._fitted.predictor.coefficients is None else self._fitted.reader.model.names
        )

    @property
    def coefficients(self) -> np.ndarray:
        """One for each term, in the user's units."""
        return self._coefficients[0]

    @property
    def standard_errors(self) -> np.ndarray:
        """Those of the coefficients; under a prior, their posterior deviations."""
        return self._coefficients[1]

    @property
    def noise_variance(self) -> float:
        """That of a response about the prediction's own model; NaN if no run is spare for it."""
        return self._fitted.predictor.noise

    @property
    def plot_variance(self) -> float | None:
        """That of a whole plot's offset; NaN if no plot is spare for it, and None with no plots."""
        return self._fitted.predictor.plot_variance

    @property
    def kernel(self) -> Kernel | None:
        """For `"gp"` with one kernel, that kernel; else None."""
        return self._error.kernel if self._error else None

    @property
    def effects(self) -> "pd.DataFrame":
        """By term, with factors coded to [-1, 1]: estimate, standard_error, t and p.

        With whole plots, `df` has Satterthwaite's degrees of freedom.
        """
        return effects_of(self._fitted)

    @property
    def anova(self) -> "pd.DataFrame":
        """By written term, each given all the others: df, sum_of_squares, F and p.

        With whole plots, `denominator_df` has Satterthwaite's degrees of freedom.
        """
        return self._anova.copy()

    @property
    def r_squared(self) -> float:
        """The share of the variance about the mean that is explained, on the model's scale."""
        y, fitted = self._fitted.runs.y, self._fitted.expected(self._fitted.at_runs.fitted)
        return float(1 - np.mean((y - fitted) ** 2) / y.var()) if np.ptp(y) else np.nan

    @property
    def cv_rmse(self) -> float:
        """The leave-one-out RMSE, in the response's units; NaN if a run cannot be spared."""
        return float(np.sqrt(np.mean(self._held_out_errors**2)))

    @cached_property
    def posterior(self) -> Prior:
        """What is now known about the coefficients, as the prior of a later design or fit."""
        return prior_from(self._fitted, self._error)

    @property
    def function(self) -> Callable[[ArrayLike], jax.Array]:
        """`predict` for one run, an array of the factors, as a pure JAX function."""
        return self._fitted.function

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
        interval that one deviation either way gives on the model's scale. For a yes or no or a
        count, they are the chance or the mean count, and the same half width for that.
        """
        fitted = self._fitted
        mean, deviation = fitted.at(fitted.read(table), return_std)
        if not return_std:
            return fitted.in_units(mean)
        if fitted.is_in_units:
            return mean, deviation
        width = fitted.in_units(mean + deviation) - fitted.in_units(mean - deviation)
        return fitted.in_units(mean), np.abs(width) / 2

    def interval(self, table: TableLike, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The ends of an interval that holds a new observation with probability `level`.

        For a yes or no or a count, it holds the chance or the mean count.
        """
        level = probability(level, "level")
        return self._fitted.interval(self._fitted.read(table), level)

    def optimum(self, candidates: TableLike | Space, goal: Goal = "max") -> "pd.DataFrame":
        """The best settings and their `prediction`, as one row: pandas, or the table's own kind.

        Args:
            candidates: A table, whose best row comes back with all its columns, or a `Space`.
            goal: `"max"`, `"min"`, or a number to come close to.

        >>> hill = fit([0, 1, 2, 3], [0, 3, 4, 3], model="quadratic")
        >>> hill.optimum(Space({"x1": (0, 3)})).round(3)
            x1  prediction
        0  2.0         4.0
        """
        return compromise([self], candidates, [goal], [1.0], ["prediction"])

    def plot(self, kind: str = "predictions", *, ax: "Axes | None" = None) -> "Axes":
        """Draw leave-one-out `"predictions"`, `"residuals"`, `"effects"` or the `"profile"`."""
        return VIEWS[one_of(kind, VIEWS, "kind of plot")](self._fitted, ax)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        values, to_coded = self._fitted.estimates().values, self._fitted.reader.model.to_coded
        errors = self._fitted.predictor.errors_of(to_coded)
        (both := np.stack([to_coded @ values, errors])).setflags(write=False)
        return both

    @cached_property
    def _anova(self) -> "pd.DataFrame":
        if not self._is_least_squares:
            raise ValueError(
                "anova needs a least-squares fit: a normal response, no prior, and "
                'estimator="linear". Fit the runs that way, or read effects.'
            )
        return anova_of(self._fitted)

    @property
    def _held_out_errors(self) -> np.ndarray:
        return self._fitted.observed - self._fitted.in_units(self._fitted.at_runs.held_out)

    def _lines(self) -> Mapping[str, str]:
        error = f"{self.cv_rmse:.4g} (leave-one-out)"
        if alone := np.isnan(self._held_out_errors).sum():
            error = f"unknown, since the other runs cannot predict {alone:,} of them"
        return {**self.summary, "R²": f"{self.r_squared:.4f}", "RMSE": error}

    def _rows(self) -> list[list[str]]:
        if self._fitted.predictor.coefficients is None:
            return []
        header = ["term", "coefficient", "standard error", "t", "p"]
        effects, styles = self.effects, [".6g", ".3g", ".2f", ".2g"]
        if self.plot_variance is not None:
            header, styles = [*header, "df"], [*styles, ".3g"]
        if self._fitted.reader.model.is_cheap:
            header = ["term", "coded effect", *header[2:], "uncoded coefficient"]
            effects, styles = effects.assign(own=self.coefficients), [*styles, ".6g"]
        shown = [
            [term, *("" if np.isnan(x) else f"{x:{s}}" for x, s in zip(row, styles, strict=True))]
            for term, *row in effects.head(_SHOWN_TERMS).itertuples()
        ]
        more = [f"{len(effects) - _SHOWN_TERMS:,} more", *[""] * len(styles)]
        return [header, *shown, *[more] * (len(effects) > _SHOWN_TERMS)]


def compromise(
    fits: Sequence[Fit],
    candidates: TableLike | Space,
    goals: Sequence[Goal],
    weights: Sequence[float],
    columns: Sequence[str],
) -> Any:
    """The settings that best serve a goal for each fit, with the predictions in `columns`."""
    with guarded():
        return best_settings([each._fitted for each in fits], candidates, goals, weights, columns)


class Fits(ByResponse[Fit], Saveable):
    """A read-only mapping from each response's name to its `Fit`.

    Predictions are pandas frames with a column for each response, and the index of a pandas table.
    """

    @overload
    def predict(self, table: TableLike, return_std: Literal[False] = False) -> "pd.DataFrame": ...
    @overload
    def predict(
        self, table: TableLike, return_std: Literal[True]
    ) -> "tuple[pd.DataFrame, pd.DataFrame]": ...
    def predict(
        self, table: TableLike, return_std: bool = False
    ) -> "pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]":
        """As `Fit.predict`, for every response."""
        if return_std:
            mean, deviation = self._frames(table, lambda fit, rows: fit.predict(rows, True))
            return mean, deviation
        return self._frames(table, lambda fit, rows: [fit.predict(rows)])[0]

    def interval(
        self, table: TableLike, level: float = 0.95
    ) -> "tuple[pd.DataFrame, pd.DataFrame]":
        """As `Fit.interval`. The `level` holds for each response by itself."""
        low, high = self._frames(table, lambda fit, rows: fit.interval(rows, level))
        return low, high

    def optimum(
        self,
        candidates: TableLike | Space,
        goal: Goal | Mapping[str, Goal] = "max",
        weights: Mapping[str, float] | None = None,
    ) -> "pd.DataFrame":
        """The best compromise, as one row with a prediction named after each response.

        Args:
            candidates: As for `Fit.optimum`.
            goal: By response, `"max"`, `"min"` or a target; or one goal for them all.
            weights: By response, how much it matters. By default they are equal.
        """
        goals = goal if isinstance(goal, Mapping) else dict.fromkeys(self, goal)
        weights = dict.fromkeys(self, 1.0) if weights is None else weights
        if not isinstance(weights, Mapping):
            raise ValueError(f"weights must be a dict from response to weight, not {weights!r}.")
        require_names(goals, "goal", self)
        require_names(weights, "weights", self)
        aims, shares = [goals[k] for k in self], [weights[k] for k in self]
        return compromise(list(self.values()), candidates, aims, shares, list(self))

    def plot(
        self, kind: str = "predictions", *, ax: "Sequence[Axes] | None" = None
    ) -> "list[Axes]":
        """As `Fit.plot`, with a panel for each response."""
        one_of(kind, VIEWS, "kind of plot")
        drawn = panels(ax, len(self))
        for (name, each), own in zip(self.items(), drawn, strict=True):
            each.plot(kind, ax=own)
            if kind == "effects":
                own.set_title(literal(name))
        return drawn

    def _frames(
        self, table: TableLike, values: Callable[[Fit, TableLike], Sequence[np.ndarray]]
    ) -> "list[pd.DataFrame]":
        import pandas as pd

        table, found = read_once(table), []
        index = nw.maybe_get_index(table) if isinstance(table, nw.DataFrame) else None
        for name, each in self.items():
            with naming(name):
                found.append(values(each, table))
        parts = zip(*found, strict=True)
        return [pd.DataFrame(dict(zip(self, part, strict=True)), index) for part in parts]


class _FitOptions(TypedDict, total=False):
    model: ModelLike
    prior: Prior | Mapping[str, Prior] | None
    estimator: str | None
    kernel: KernelLike
    noise_variance: float | None
    blocks: Labels | None
    whole_plots: Labels | None
    progress: Progress


@overload
def fit(runs: TableLike, y: NamedResponses, **options: Unpack[_FitOptions]) -> Fits: ...
@overload
def fit(runs: TableLike, y: Responses, **options: Unpack[_FitOptions]) -> Fit: ...
def fit(
    runs: TableLike,
    y: Responses | SeveralResponses,
    *,
    model: ModelLike = None,
    prior: Prior | Mapping[str, Prior] | None = None,
    estimator: str | None = None,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    blocks: Labels | None = None,
    whole_plots: Labels | None = None,
    progress: Progress = silent,
) -> Fit | Fits:
    """Fit a model, to predict with it.

    Under a prior the linear estimator's coefficients are (XᵀX + σ²Σ⁻¹)⁻¹(Xᵀy + σ²Σ⁻¹μ). If
    `transfer` made the prior and its `worth` was not given, the responses decide how far to trust
    the source, so that a misleading one is outvoted.

    Args:
        runs: A table of the runs, or a `Design`, which brings its model, blocks and whole plots.
        y: Their responses, or the name of the column that holds them. Blank ones are left out.
            Several give `Fits`: a list of names, a dict, or a frame or an array of columns.
        model: As for `optimal`. By default the prior's, or linear. A `Nonlinear` model is fitted
            by maximum likelihood, or to the posterior's mode, starting from its parameters.
        prior: What is known about the coefficients. For several responses, a mapping by name.
        estimator: `"linear"` for least squares, or the posterior under a prior. `"gp"` for a
            Gaussian process, which needs no formula and takes any number of runs up to 5,000. It
            is the default under a transferred prior, unless its `worth` was given.
        kernel: For `"gp"`, as for `robust`.
        noise_variance: For `"gp"`, as for `robust`.
        blocks: Each run's block, or the name of the column that holds it. Each block gets an
            unknown offset, and the fit is that of the average block.
        whole_plots: The same for each run's whole plot, whose offset is random. The fit is then by
            REML, and needs the linear estimator with no prior.
        progress: Called with the share of the work that is done.

    >>> line = fit([0, 1, 2, 3], [1.1, 2.9, 5.1, 6.9])
    >>> line.coefficients.round(2), line.predict([10]).round(2)
    (array([1.06, 1.96]), array([20.66]))
    """
    runs = collected(runs)[0]
    responses = each_response(y, prior, runs, "runs")
    solve = partial(_fit, runs, model, estimator, kernel, noise_variance, blocks, whole_plots)
    if responses[0].name is None:
        return solve(responses[0], progress)
    fits = for_each(responses, solve, progress)
    return Fits(f"Fits of {shortened(list(fits))}", fits)


def _fit(
    runs: TableLike,
    model: ModelLike,
    estimator: str | None,
    kernel: KernelLike,
    noise_variance: float | None,
    blocks: Labels | None,
    whole_plots: Labels | None,
    response: GivenResponse,
    progress: Progress,
) -> Fit:
    prior, count = response.prior, collected(runs)[1]
    source, is_told = (
        getattr(prior, "source", None),
        kernel is not None or noise_variance is not None,
    )
    estimator = "gp" if estimator is None and is_told and source else estimator
    way = read_estimator(
        estimator,
        prior,
        kernel,
        noise_variance,
        count,
        isinstance(runs, Planned) and runs.estimator == "gp",
    )
    if way is Estimator.LINEAR and is_told:
        raise ValueError('kernel and noise_variance apply only to estimator="gp".')
    degrees = prior.degrees if isinstance(prior, FittedPrior) else np.inf
    spared = (*response.others, whole_plots) if isinstance(whole_plots, str) else response.others
    with guarded(progress):
        problem = read_observations(
            runs,
            response.y,
            model,
            prior,
            "runs",
            blocks,
            way is Estimator.AVERAGED,
            spared,
        )
        if np.isnan(problem.existing.y).all():
            raise ValueError("y has no responses yet, so there is nothing to fit.")
        if (plots := _shared_plots(runs, whole_plots, problem.existing)) is not None:
            return _in_plots(problem, plots, way is Estimator.LINEAR and prior is None)
        if way is Estimator.AVERAGED:
            surrogate = surrogate_of(problem.candidates, source, problem.existing)
            return _result(problem, None, ProcessPredictor.of(surrogate), surrogate.summary(source))
        if problem.candidates.model.is_linear:
            posterior = posterior_of(problem.candidates, problem.prior, problem.existing)
            return _result(
                problem, *solved(posterior, way.argument, kernel, noise_variance, degrees)
            )
        if way is not Estimator.LINEAR:
            raise ValueError("A Nonlinear model has no model error to fit. Leave estimator out.")
        estimated, predictor = solved_nonlinear(problem, prior, degrees)
        problem = replace(problem, candidates=replace(problem.candidates, model=estimated))
        return _result(problem, None, predictor)


def _shared_plots(runs: TableLike, labels: Labels | None, made: PastRuns) -> np.ndarray | None:
    """Those of the runs with a response. Runs that each have their own are simply independent."""
    if labels is None and not isinstance(runs, Planned):
        return None
    if (plots := plots_of(runs, labels, made.rows, "whole_plots", "runs")) is None:
        return None
    distinct, plots = np.unique(plots[~np.isnan(made.y)], return_inverse=True)
    return plots if len(distinct) < len(plots) else None


def _in_plots(problem: Problem, plots: np.ndarray, is_least_squares: bool) -> Fit:
    if not (is_least_squares and problem.candidates.model.is_linear):
        raise ValueError(
            'Whole plots are fitted only with estimator="linear", no prior and no Nonlinear model. '
            "To take the runs as independent, give a plain table of them and no whole_plots."
        )
    _, predictor = solved(posterior_of(problem.candidates, None, problem.existing), "linear")
    between = np.nan
    if predictor.degrees:
        predictor = SplitPlotPredictor.of(problem.candidates, problem.existing.observed(), plots)
        between = predictor.plot_variance
    variance = f"variance {between:.4g}" if np.isfinite(between) else "an unknown variance"
    return _result(
        problem, None, predictor, {"whole plots": f"{plots.max() + 1:,}, with {variance}"}
    )


def _result(
    problem: Problem,
    posterior: Posterior | None,
    predictor: Predictor,
    lines: dict[str, str] | None = None,
) -> Fit:
    """With no `posterior`, the `lines` describe the fit."""
    fitted = FittedModel.of(problem.candidates, problem.existing, predictor)
    error, worth = (posterior.error, posterior.worth) if posterior else (None, None)
    is_normal = predictor.response == "normal"
    summary = problem.candidates.summary() | ({"prior": "as given"} if problem.prior else {})
    summary |= posterior.summary() if posterior else lines or {}
    if is_process := predictor.coefficients is None:
        summary["model"] = described_process(problem.candidates)
    if (count := fitted.runs.block_count) > 1:
        summary["blocks"] = f"{count:,}, with an offset each; the fit is their average"
    if is_normal:
        noise = f"variance {predictor.noise:.4g}" if np.isfinite(predictor.noise) else "unknown"
        summary.setdefault("noise", noise)
    kind = "Least-squares" if is_normal else "Maximum-likelihood"
    kind = "Gaussian-process" if error or is_process else "Bayesian" if problem.prior else kind
    kind = kind if predictor.plot_variance is None else "REML"
    title = f"{kind} fit to {problem.existing.counted()}"
    return Fit(
        worth,
        title,
        summary,
        fitted,
        error,
        is_normal and not (error or is_process or problem.prior),
    )
