"""How much error further runs are expected to leave, and so when to stop."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.data.checks import positive_number, whole_number
from jaxdoe.data.types import Responses, TableLike
from jaxdoe.designs.robust import RiskRequest
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.model import ModelLike
from jaxdoe.plots.curves import forecast_curve
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.estimability import missing_directions
from jaxdoe.problem.model_error import KernelLike
from jaxdoe.problem.prior import Prior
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
            could not yet be fitted.
    """

    table: "pandas.DataFrame"
    title: str
    summary: Mapping[str, str]
    _label: str

    def runs_needed(self, rmse: float) -> int | None:
        """The least of the sizes that is expected to reach this RMSE; None if none is."""
        enough = self.table.n[self.table.rmse <= positive_number(rmse, "rmse")]
        return int(enough.min()) if len(enough) else None

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the expected RMSE against the number of further runs."""
        return forecast_curve(self.table, self._label, ax)

    def _rows(self) -> list[list[str]]:
        shown = self.table.iloc[
            np.unique(np.linspace(0, len(self.table) - 1, 12).round().astype(int))
        ]
        return [
            ["further runs", "RMSE"],
            *([str(n), f"{x:.4g}"] for n, x in zip(shown.n, shown.rmse, strict=True)),
        ]


def forecast(
    candidates: TableLike | Space,
    sizes: int | Iterable[int],
    *,
    model: ModelLike = None,
    prior: Prior | None = None,
    existing: TableLike | None = None,
    y: Responses | None = None,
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
        problem = request.problem(max(counts[-1], 1), replicates)
        _, outlook = request.search(problem, portion(progress, 0, 1 / len(counts)))
        if np.isnan(outlook.noise):
            raise ValueError(
                "Nothing tells yet how large the errors are. Give existing runs with their "
                "responses, a prior, or a kernel."
            )
        for done, n in enumerate(n for n in counts if n not in outlook.risks):
            smaller = replace(problem, blocking=Blocking.none(n))
            report = portion(progress, (done + 1) / len(counts), (done + 2) / len(counts))
            is_enough = n >= missing_directions(problem).shape[1]
            outlook.risks[n] = request.search(smaller, report)[1].risks[n] if is_enough else np.nan
    left = problem.candidates.model.left_side
    name = str(left.node) if left else problem.existing.response or getattr(prior, "response", None)
    label = "expected RMSE" + f" of {name}" * bool(name)
    table = pandas.DataFrame({"n": counts, "rmse": list(map(outlook.rmse, counts))})
    return Forecast(table, f"Forecast: {label}", problem.summary() | outlook.summary, label)
