"""Which terms matter: a fit's effects, and its analysis of variance."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.analysis.fitted import FittedModel
from jaxdoe.analysis.split_plot import SplitPlotPredictor
from jaxdoe.data.copies import first_copies
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.rank import condensed, square_root

if TYPE_CHECKING:
    import pandas as pd

_ROUNDING = 1e-6


def effects_of(fitted: FittedModel) -> "pd.DataFrame":
    import pandas as pd
    from scipy.special import stdtr

    values, predictor = fitted.estimates().values, fitted.predictor
    change, degrees = effect_contrasts(fitted)
    estimate = change @ values
    error = predictor.errors_of(change)
    t = estimate / error
    table = {
        "estimate": estimate,
        "standard_error": error,
        "t": t,
        "p": 2 * stdtr(degrees, -abs(t)),
    }
    if predictor.plot_variance is not None:
        table["df"] = degrees
    return pd.DataFrame(table, pd.Index(fitted.reader.model.names, name="term"))


def effect_contrasts(fitted: FittedModel) -> tuple[np.ndarray, np.ndarray]:
    """The rows that make effects of the coded coefficients, and their degrees of freedom."""
    with guarded():
        change = fitted.reader.model.to_effects(fitted.runs.rows)
    return change, np.array([fitted.predictor.degrees_of(row[None]) for row in change])


def anova_of(fitted: FittedModel) -> "pd.DataFrame":
    """Of a least-squares fit. A nonlinear model's parameters have no rows."""
    import pandas as pd
    from scipy.special import fdtrc

    (values, factor), predictor, runs = fitted.estimates(), fitted.predictor, fitted.runs
    if isinstance(predictor, SplitPlotPredictor):
        return _split_plot_anova(fitted, predictor)
    residuals, noise = runs.y - fitted.at_runs.fitted, predictor.noise
    squares, spare = residuals @ residuals, int(predictor.degrees)
    # Each row has its name, df and sum of squares, then the mean square and df to test it against.
    rows: list[tuple[object, ...]] = []
    if fitted.reader.model.is_linear:
        for name, contrasts in _hypotheses(fitted):
            root = square_root((contrasts @ factor).T)
            explained = np.sum(np.linalg.solve(root.T, contrasts @ values) ** 2)
            rows.append((name, len(contrasts), explained, noise, predictor.degrees_of(contrasts)))
    if runs.block_count > 1:
        unblocked = _root_with(fitted, residuals + fitted.at_runs.offsets)[-1, -1] ** 2
        rows.append(("blocks", runs.block_count - 1, max(unblocked - squares, 0), noise, spare))

    groups = first_copies(np.column_stack([runs.rows, runs.blocks]))
    sizes = np.bincount(groups)
    means = np.bincount(groups, residuals)[groups] / sizes[groups]
    pure, repeats = np.sum((residuals - means) ** 2), len(runs) - np.count_nonzero(sizes)
    rows += [
        ("residual", spare, squares, np.nan, np.nan),
        ("lack of fit", spare - repeats, means @ means, pure / max(repeats, 1), repeats or np.nan),
        ("pure error", repeats, pure, np.nan, np.nan),
    ]
    names, df, sums, against, degrees = map(np.array, zip(*rows, strict=True))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where((df > 0) & (degrees > 0), sums / df / against, np.nan)
    table = {
        "df": df,
        "sum_of_squares": sums * (df > 0),
        "F": ratio,
        "p": fdtrc(df, degrees, ratio),
    }
    return pd.DataFrame(table, pd.Index(names.tolist(), name="term"))


def _split_plot_anova(fitted: FittedModel, predictor: SplitPlotPredictor) -> "pd.DataFrame":
    """Each term has an error of its own, so there is no row for the residual."""
    import pandas as pd

    mixed, rows = predictor.mixed, []
    named = [(name, predictor.widened(contrasts)) for name, contrasts in _hypotheses(fitted)]
    if (count := fitted.runs.block_count) > 1:
        named.append(("blocks", np.eye(count - 1, len(mixed.coefficients))))
    for _, contrasts in named:
        (ratio, freedom, p), df = mixed.test(contrasts), len(contrasts)
        rows.append((df, ratio * df * predictor.noise, ratio, p, freedom))
    index = pd.Index([name for name, _ in named], name="term")
    return pd.DataFrame(rows, index, ["df", "sum_of_squares", "F", "p", "denominator_df"])


def _hypotheses(fitted: FittedModel) -> Iterator[tuple[str, np.ndarray]]:
    """For each written term, contrasts of the coded coefficients that are 0 if it does nothing.

    Terms that add up to a constant, as a mixture's components do, then have equal effects.
    """
    from scipy.linalg import null_space

    model, change = fitted.reader.model, effect_contrasts(fitted)[0]
    constant = 1.0 * (np.arange(len(change)) == model.intercept)
    if model.intercept is None:
        root = _root_with(fitted, np.ones(len(fitted.runs)))
        if abs(root[-1, -1]) < _ROUNDING * np.sqrt(len(fitted.runs)):
            constant = change @ np.linalg.solve(root[:-1, :-1], root[:-1, -1])
            constant *= np.abs(constant) > _ROUNDING * np.abs(np.diag(change))
    written = np.array(model.effects, object)
    level = np.isin(written, written[constant != 0])
    written[level] = " + ".join(dict.fromkeys(written[level]))
    for name in dict.fromkeys(written):
        own = written == name
        contrasts = null_space(constant[None, own]).T @ change[own]
        if len(contrasts):
            yield name, contrasts


def _root_with(fitted: FittedModel, column: np.ndarray) -> np.ndarray:
    """The triangular root of the runs' terms, with one more column."""
    with guarded():
        parts = fitted.reader.term_parts(fitted.runs.rows, "the runs")
        return square_root(condensed(np.column_stack([x, column[at]]) for at, x in parts))
