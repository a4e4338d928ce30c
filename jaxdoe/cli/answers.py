"""What a fit says, as tables. A `result` is a fit, or a mapping of fits by response."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

import jaxdoe as doe
from jaxdoe.cli.job import Job
from jaxdoe.cli.options import Predicting
from jaxdoe.files.earlier import free_name
from jaxdoe.files.excerpt import Column

_Table = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """What to predict. It is read before the fit, so that a mistake costs no time."""

    job: Job
    options: Predicting
    keywords: Mapping[str, Any]
    """Those of `optimum`, if there is a goal."""

    @classmethod
    def of(cls, job: Job, options: Predicting) -> Self:
        goals, keywords = job.tables.by_response("--goal", options.goal), dict[str, Any]()
        if goals:
            aims = {name: _goal(text) for name, text in goals.items()}
            keywords["goal"] = aims if len(job.tables.responses) > 1 else aims.popitem()[1]
        if options.weights:
            if len(goals) < 2:
                raise ValueError("--weights needs a --goal for each of several responses.")
            keywords["weights"] = job.numbers("--weights", options.weights)
        if options.grid is not None and (goals or "predict" in job.tables.sheets):
            raise ValueError("--grid applies only to a .toml space, with no --goal.")
        return cls(job, options, keywords)

    def predictions(self, result: Any) -> list[Column]:
        """The rows, or only the best one, with their predictions."""
        job, rows, before = self.job, self.job.tables["predict"], _Table()
        if not isinstance(rows, pa.Table):
            names, grid = list(rows.domain.factors.names), self.options.grid
            if self.keywords:
                rows = result.optimum(rows, **self.keywords)[names]
            else:
                rows = rows.grid() if grid is None else rows.grid(grid)
            own = job.delivery.columns(rows)
        else:
            at = np.arange(len(rows))
            if self.keywords:
                column = free_name("row", rows.column_names)
                at = result.optimum(rows.append_column(column, [at]), **self.keywords)[column]
                rows, before = rows.take(at), {"row": at.to_numpy() + 1}
            own = job.rows("predict", np.asarray(at))
        after = {
            f"{name}_{kind}" if name else kind: values
            for name, fit in _members(result).items()
            for kind, values in _predicted(fit, rows, self.options.level).items()
        }
        return job.added(before, own) + own + job.added(after, own)


def estimates(fit: "doe.Fit") -> _Table:
    """The coefficients and the coded effects, or the checks of a fit that has none."""
    if not fit.terms:
        return {key: [getattr(fit, key)] for key in ("r_squared", "cv_rmse", "noise_variance")}
    names = {"estimate": "effect", "standard_error": "effect_standard_error"}
    own = {"coefficient": fit.coefficients, "standard_error": fit.standard_errors}
    return {"term": fit.terms, **own, **fit.effects.rename(columns=names)}


def require_effects(result: Any) -> None:
    """Refuse their plot before any other output is written."""
    if not all(fit.terms for fit in _members(result).values()):
        raise ValueError(
            "A Gaussian process has no effects to draw. Use --plot-kind profile, or --estimator "
            "linear."
        )


def anova(fit: "doe.Fit") -> _Table:
    table = fit.anova
    return {"term": table.index, **table}


def stacked(result: Any, table: Callable[["doe.Fit"], _Table]) -> _Table:
    """A fit's table, or those of several responses under each other."""
    if not isinstance(result, Mapping):
        return table(result)
    import pandas as pd

    parts = ({"response": name} | table(fit) for name, fit in result.items())
    frames = (pd.DataFrame({k: np.asarray(v)[()] for k, v in part.items()}) for part in parts)
    return dict(pd.concat(frames))


def fields(result: Any) -> _Table:
    """For JSON. With several responses, each field goes by response."""
    if isinstance(result, Mapping):
        each = {name: fields(fit) for name, fit in result.items()}
        return {key: {k: own[key] for k, own in each.items()} for key in next(iter(each.values()))}
    pairs = zip(result.terms, result.coefficients, strict=True) if result.terms else None
    checks = ("noise_variance", "plot_variance", "worth", "r_squared", "cv_rmse")
    return {"coefficients": pairs and dict(pairs)} | {key: getattr(result, key) for key in checks}


def _members(result: Any) -> Mapping[str, "doe.Fit"]:
    return result if isinstance(result, Mapping) else {"": result}


def _predicted(fit: "doe.Fit", rows: Any, level: float) -> dict[str, np.ndarray]:
    if math.isnan(fit.noise_variance + (fit.plot_variance or 0)):
        ends = fit.predict(rows), *[np.full(len(rows), np.nan)] * 3
    else:
        ends = *fit.predict(rows, return_std=True), *fit.interval(rows, level)
    return dict(zip(["prediction", "deviation", "low", "high"], ends, strict=True))


def _goal(text: str) -> str | float:
    try:
        return text if text in ("max", "min") else float(text)
    except ValueError:
        raise ValueError(f"--goal must be max, min or a number to aim at, not {text!r}.") from None
