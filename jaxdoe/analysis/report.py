"""The result of evaluating a design."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdoe.data.checks import suggestion
from jaxdoe.designs.summary import Proven
from jaxdoe.plots import diagnostics
from jaxdoe.plots.runs import PlotData

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_PLOTS = ("variance", "correlation", "runs")


@dataclass(frozen=True, repr=False, eq=False)
class Report(Proven):
    """How good a design is. Variances are in units of the noise variance σ².

    Attributes:
        criteria: With M = XᵀX + σ²Σ⁻¹: "D" is det(M/n)^(1/p), "A" is tr M⁻¹, "E" is M's smallest
            eigenvalue, and "G" and "I" are the largest and the mean fᵀM⁻¹f over the region.
        efficiency: A proven lower bound, by the chosen criterion, against the best design of this
            size. It is computed when first read or printed.
        terms: The model's terms, by name.
        variance: The prediction variance fᵀM⁻¹f at 0%, 1%, ..., 100% of the region.
        vif: Each term's variance inflation factor; infinite if the runs cannot estimate it.
        power: The chance of detecting each term; NaN if the runs allow no test.
        aliasing: How much of each omitted term (a column) goes into each estimate (a row).
        correlation: Between all those terms, over the runs.
    """

    title: str
    summary: Mapping[str, str]
    criteria: Mapping[str, float]
    terms: tuple[str, ...]
    variance: np.ndarray
    vif: Mapping[str, float]
    power: Mapping[str, float]
    aliasing: "pandas.DataFrame"
    correlation: "pandas.DataFrame"
    plot_data: PlotData = field(repr=False)
    proof: Any = None

    def plot(
        self, kind: str = "variance", *, ax: "Axes | None" = None, label: str | None = None
    ) -> "Axes":
        """Draw the `"variance"` (fraction of design space), the `"correlation"` or the `"runs"`.

        To compare designs, draw their variances on one `ax`, each with a `label`.
        """
        if kind not in _PLOTS:
            raise ValueError(f"There is no plot {kind!r}. {suggestion(kind, _PLOTS)}")
        if kind == "runs":
            return self.plot_data.draw(0, 1 if len(self.plot_data.names) > 1 else None, ax)
        if kind == "correlation":
            names = list(self.correlation.columns)
            return diagnostics.correlation_map(
                self.correlation.to_numpy(), names, len(self.vif), ax
            )
        if not np.isfinite(self.variance).all():
            raise ValueError("The design is singular, so its prediction variance is infinite.")
        return diagnostics.fraction_of_space(self.variance, label, ax)

    def _rows(self) -> list[list[str]]:
        rows = [["term", "VIF", "power", "largest alias"]]
        for term in dict.fromkeys([*self.terms, *self.power]):
            aliases = self.aliasing.reindex([term]).iloc[0].dropna()
            worst = aliases.abs().idxmax() if aliases.any() else None
            rows.append(
                [
                    term,
                    f"{self.vif[term]:.2f}" if term in self.vif else "",
                    f"{self.power[term]:.3f}".replace("nan", "no test")
                    if term in self.power
                    else "",
                    "" if worst is None else f"{aliases[worst]:+.2f} {worst}",
                ]
            )
        return rows
