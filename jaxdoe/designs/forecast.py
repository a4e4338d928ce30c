"""How much error further runs are expected to leave, and so when to stop."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.data.checks import listing, positive_number, whole_number
from jaxdoe.data.responses import naming
from jaxdoe.data.types import Responses, SeveralResponses, TableLike
from jaxdoe.designs.robust import RiskRequest
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.model import ModelLike
from jaxdoe.plots.canvas import panels
from jaxdoe.plots.curves import forecast_curve
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.estimability import missing_directions
from jaxdoe.problem.model_error import KernelLike
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.reading import GivenResponse
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, portion, silent
from jaxdoe.space import Space

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Forecast(Summarised):
    """The error to expect of predictions, against new responses and so with their noise.

    Attributes:
        table: A row for each number `n` of further runs, with the `rmse`. It is NaN where the model
            could not yet be fitted. Several responses each have a column of their own name instead.
    """

    table: "pandas.DataFrame"
    title: str
    summary: Mapping[str, str]
    _labels: tuple[str, ...]
    _responses: tuple[str, ...]

    def runs_needed(self, rmse: float | Mapping[str, float]) -> int | None:
        """The least of the sizes that is expected to reach this RMSE; None if none is.

        For several responses, a dict gives the RMSE of each that has a goal.
        """
        goals = goals_by_name(rmse, self._responses) or {"rmse": positive_number(rmse, "rmse")}
        enough = self.table.n[(self.table[list(goals)] <= list(goals.values())).all(axis=1)]
        return int(enough.min()) if len(enough) else None

    def plot(self, *, ax: "Axes | Sequence[Axes] | None" = None) -> "Axes | list[Axes]":
        """Draw the expected RMSE against the number of further runs, a panel for each response."""
        columns = zip(self.table.columns[1:], self._labels, strict=True)
        drawn = [
            forecast_curve(self.table.assign(rmse=self.table[column]), label, own)
            for (column, label), own in zip(columns, panels(ax, len(self._labels)), strict=True)
        ]
        return drawn if self._responses else drawn[0]

    def _rows(self) -> list[list[str]]:
        shown = self.table.iloc[
            np.unique(np.linspace(0, len(self.table) - 1, 12).round().astype(int))
        ]
        return [
            ["further runs", *(self._responses or ["RMSE"])],
            *([str(n), *(f"{x:.4g}" for x in row)] for n, *row in shown.itertuples(False, None)),
        ]


def goals_by_name(rmse: object, responses: Collection[str]) -> dict[str, float]:
    """The RMSE that some of several `responses` are to reach. It is empty for one response."""
    if not responses:
        return {}
    if not isinstance(rmse, Mapping) or not rmse or not set(rmse) <= set(responses):
        raise ValueError(
            f"rmse must be a dict with goals for some of the responses {listing(responses)}, not "
            f"{rmse!r}."
        )
    return {name: positive_number(goal, f"rmse[{name!r}]") for name, goal in rmse.items()}


def forecast(
    candidates: TableLike | Space,
    sizes: int | Iterable[int],
    *,
    model: ModelLike = None,
    prior: Prior | Mapping[str, Prior] | None = None,
    existing: TableLike | None = None,
    y: Responses | SeveralResponses | None = None,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    estimator: str | None = None,
    replicates: bool | None = None,
    region: TableLike | Space | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Forecast:
    """The RMSE to expect after each number of further runs, if `robust` chooses them.

    `sizes` are those numbers, and 0 stands for now. The other arguments are those of `robust`.
    Something must tell how large the errors are: a prior, a kernel, or responses.

    >>> from jaxdoe import RBF
    >>> outlook = forecast(np.linspace(-1, 1, 9), [2, 8], kernel=RBF(1, 0.5), noise_variance=0.01)
    >>> outlook.table.rmse.round(1).tolist()
    [0.6, 0.5]
    """
    import pandas

    counts = sorted(
        {whole_number(n, "Each of sizes", 0) for n in (sizes if np.iterable(sizes) else [sizes])}
    )
    if not counts:
        raise ValueError("sizes is empty. Give the numbers of further runs, such as [0, 10, 20].")
    request = RiskRequest(
        candidates, model, prior, existing, y, kernel, noise_variance, estimator, region, seed
    )
    with guarded(progress) as progress:
        if "n" in request.names:
            raise ValueError("A forecast's column n is the number of runs. Rename that response.")
        problems = request.problems(max(counts[-1], 1), replicates)
        _, outlooks = request.search(problems, portion(progress, 0, 1 / len(counts)))
        for each, outlook in zip(request.responses, outlooks, strict=True):
            with naming(each.name):
                if np.isnan(outlook.noise):
                    raise ValueError(
                        "Nothing tells yet how large the errors are. Give existing runs with their "
                        "responses, a prior, or a kernel."
                    )
        for done, n in enumerate(n for n in counts if n not in outlooks[0].risks):
            smaller = [replace(problem, blocking=Blocking.none(n)) for problem in problems]
            report = portion(progress, (done + 1) / len(counts), (done + 2) / len(counts))
            is_enough = n >= missing_directions(problems[0]).shape[1]
            found = request.search(smaller, report)[1] if is_enough else None
            for k, outlook in enumerate(outlooks):
                outlook.risks[n] = found[k].risks[n] if found else np.nan
    names = list(map(_name, request.responses, problems))
    columns = zip(request.names or ["rmse"], outlooks, strict=True)
    table = {"n": counts} | {name: list(map(each.rmse, counts)) for name, each in columns}
    summary = request.summary(problems, [each.summary for each in outlooks])
    title, labels = f"Forecast: {_label(', '.join(names))}", tuple(map(_label, names))
    return Forecast(pandas.DataFrame(table), title, summary, labels, tuple(request.names))


def _name(response: GivenResponse, problem: Problem) -> str:
    """On the model's scale; empty if it is not known."""
    if left := problem.candidates.model.left_side:
        return str(left.node)
    known = getattr(response.prior, "response", None)
    return response.name or problem.existing.response or known or ""


def _label(name: str) -> str:
    return "expected RMSE" + f" of {name}" * bool(name)
