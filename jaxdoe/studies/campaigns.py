"""The result of a sequential study."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.data.checks import one_of, whole_number
from jaxdoe.designs.summary import Summarised
from jaxdoe.plots.curves import error_curves, error_histograms
from jaxdoe.problem.posterior import Posterior
from jaxdoe.runtime.compiling import platform
from jaxdoe.runtime.guard import guarded
from jaxdoe.studies.quantiles import FIELDS, shown_sizes, spread_of
from jaxdoe.studies.rehearsal import Plan, Rehearsal

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_PLOTS = ("curves", "histogram")


@dataclass(frozen=True, repr=False, eq=False)
class Campaigns(Summarised):
    """The IQE of simulated campaigns, as means over the region.

    Attributes:
        table: A row for each `strategy` and number of runs `added`: the mean `iqe`, its
            `standard_error`, and the `best`, `q05`, `median` and `q95` of the replicates.
        iqe: For each strategy, every replicate's IQE: (steps + 1) × draws.
    """

    table: "pandas.DataFrame"
    iqe: Mapping[str, np.ndarray]
    title: str
    summary: Mapping[str, str]
    _rehearsal: Rehearsal
    _plans: Mapping[str, Plan]

    def campaign(self, strategy: str, draw: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """One replicate's added runs, as positions in the candidates, and all its runs' noise."""
        one_of(strategy, self._plans, "strategy")
        tile, lane = divmod(whole_number(draw, "draw", 0), self._rehearsal.tile)
        with guarded():
            noise, random = self._rehearsal.chances(tile * self._rehearsal.tile)
            picks = self._rehearsal.picks(self._plans[strategy], noise, random)[-1]
        return np.asarray(picks)[lane], np.asarray(noise)[lane]

    def plot(
        self, kind: str = "curves", *, added: int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the mean IQE as `"curves"`, or its `"histogram"` after `added` runs, or all."""
        if one_of(kind, _PLOTS, "plot") == "curves":
            return error_curves(self.table, ax)
        steps = self._rehearsal.steps
        added = steps if added is None else whole_number(added, "added", 0)
        if added > steps:
            raise ValueError(f"added is {added}, but the campaigns have only {steps} steps.")
        return error_histograms({name: iqe[added] for name, iqe in self.iqe.items()}, added, ax)

    def _rows(self) -> list[list[str]]:
        sizes = shown_sizes(np.arange(self._rehearsal.steps + 1))
        means = {name: iqe[sizes].mean(1) for name, iqe in self.iqe.items()}
        rows = [[name, *(f"{mean:.4g}" for mean in row)] for name, row in means.items()]
        return [["strategy", *(f"+{added}" for added in sizes)], *rows]


def tabulated(
    rehearsal: Rehearsal,
    posterior: Posterior,
    plans: Mapping[str, Plan],
    errors: np.ndarray,
    region: str,
) -> Campaigns:
    import pandas

    count, sizes, draws = errors.shape
    columns = {"strategy": np.repeat(list(plans), sizes), "added": np.tile(range(sizes), count)}
    columns |= dict(zip(["iqe", *FIELDS[1:]], spread_of(errors.reshape(-1, draws)).T, strict=True))
    del columns["estimable"]
    errors.setflags(write=False)
    summary = posterior.candidates.summary() | posterior.summary()
    summary |= {"estimator": "linear" if rehearsal.process is None else "gp", "region": region}
    return Campaigns(
        pandas.DataFrame(columns),
        dict(zip(plans, errors, strict=True)),
        f"Sequential study: mean IQE of {draws:,} campaigns from {len(posterior.runs):,} runs",
        summary | {"device": platform()},
        rehearsal,
        dict(plans),
    )
