"""What each plot of a fit shows."""

from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.analysis.fitted import FittedModel
from jaxdoe.analysis.inference import effect_contrasts, effects_of
from jaxdoe.plots import fits
from jaxdoe.plots.runs import MOST_POINTS
from jaxdoe.runtime.chunks import scattered

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_EFFECTS, _MOST_TRACES, _POINTS = 24, 10, 101
_LEVEL = 0.95


def _predictions(fitted: FittedModel, ax: "Axes | None") -> "Axes":
    at, shown = fitted.at_runs, scattered(len(fitted.runs), MOST_POINTS)
    is_alone = np.isnan(at.held_out[shown])
    values = fitted.in_units(np.where(is_alone, at.fitted[shown], at.held_out[shown]))
    return fits.draw_predictions(values, fitted.observed[shown], is_alone, fitted.name, ax)


def _residuals(fitted: FittedModel, ax: "Axes | None") -> "Axes":
    shown, left = scattered(len(fitted.runs), MOST_POINTS), fitted.reader.model.left_side
    values = fitted.expected(fitted.at_runs.fitted[shown])
    name = str(left.node) if left else fitted.name
    return fits.draw_residuals(values, fitted.runs.y[shown] - values, name, ax)


def _effects(fitted: FittedModel, ax: "Axes | None") -> "Axes":
    from scipy.special import stdtrit

    model, table = fitted.reader.model, effects_of(fitted)
    values = table.estimate.to_numpy()
    half = stdtrit(effect_contrasts(fitted)[1], (1 + _LEVEL) / 2) * table.standard_error.to_numpy()
    order = [k for k in np.argsort(-np.abs(values)) if k != model.intercept or len(values) == 1]
    order, label = order[:_MOST_EFFECTS], "coded effect" if model.is_cheap else "coefficient"
    return fits.draw_effects([model.names[k] for k in order], values[order], half[order], label, ax)


def _profile(fitted: FittedModel, ax: "Axes | None") -> "Axes":
    factors, runs = fitted.reader.factors, fitted.runs.rows
    low, high = runs.min(0), runs.max(0)
    middle = (low + high) / 2
    for k in factors.levels:
        middle[k] = np.bincount(runs[:, k].astype(int)).argmax()
    for parts, _ in factors.mixtures:
        middle[list(parts)] = runs[:, list(parts)].mean(0)
    traces = []
    for k, name in enumerate(factors.names):
        levels = factors.levels.get(k, ())
        settings = np.arange(len(levels)) if levels else np.linspace(low[k], high[k], _POINTS)
        rows = np.tile(middle, (len(settings), 1))
        for parts, total in factors.mixtures:
            if k in parts and middle[k] < total:
                rows[:, list(parts)] *= ((total - settings) / (total - middle[k]))[:, None]
        rows[:, k] = settings
        held = levels[int(middle[k])] if levels else f"{middle[k]:.4g}"
        traces.append(
            fits.Profile(name, settings, fitted.in_units(fitted.at(rows)[0]), levels, held)
        )
    if len(traces) > 1 or factors.levels:
        traces.sort(key=lambda trace: -np.ptp(trace.values))
        return fits.draw_traces(traces[:_MOST_TRACES], fitted.name, ax)
    shown = scattered(len(runs), MOST_POINTS)
    band = fitted.interval(rows, _LEVEL) if fitted.knows_noise else None
    return fits.draw_curve(traces[0], band, runs[shown, 0], fitted.observed[shown], fitted.name, ax)


VIEWS = {
    "predictions": _predictions,
    "residuals": _residuals,
    "effects": _effects,
    "profile": _profile,
}
