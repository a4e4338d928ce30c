"""Errors against the number of runs."""

from collections.abc import Collection, Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdoe.plots.canvas import COLOURS, axes, line_style, literal

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_LINES = {"least-squares": "--", "transfer": "-", "gp": ":"}
# One more than there are colours, so that the two pair up anew on each round.
_MARKERS = "os^Dv<>X"


def learning_curves(
    table: "pandas.DataFrame", random: Collection[str], label: str, ax: "Axes | None"
) -> "Axes":
    """A colour and a marker for each design, and a kind of line for each estimator."""
    ax, names = axes(ax), list(table.estimator.unique())
    curves = [(name, "rmse", name) for name in table.design.unique()]
    curves += [(name, "best", f"best {name}") for name in random]
    for (design, column, shown), style in zip(curves, _styles(), strict=False):
        for name in names:
            part = table[(table.design == design) & (table.estimator == name)]
            ax.plot(part.n, part[column], linestyle=_LINES[name], **style)
        ax.plot([], [], label=literal(shown), **style)
    for name in names:
        ax.plot([], [], color="0.4", linestyle=_LINES[name], label=name)
    # Least squares on barely enough runs is off the scale of everything else.
    low, usual = table.best.min(), table.rmse.median()
    if np.isfinite(low) and table.rmse.max() > (top := low + 4 * (usual - low)) > low:
        ax.set_ylim(low - 0.03 * (top - low), top)
    return _labelled(ax, "runs", label, loc="upper left", bbox_to_anchor=(1, 1))


def error_curves(table: "pandas.DataFrame", ax: "Axes | None") -> "Axes":
    """Each strategy's mean IQE, within a band of two standard errors."""
    ax = axes(ax)
    for (name, part), style in zip(table.groupby("strategy", sort=False), _styles(), strict=False):
        ax.plot(part.added, part.iqe, label=literal(name), **style)
        ends = part.iqe - 2 * part.standard_error, part.iqe + 2 * part.standard_error
        ax.fill_between(part.added, *ends, color=style["color"], alpha=0.2, linewidth=0)
    return _labelled(ax, "runs added", "mean IQE")


def forecast_curve(table: "pandas.DataFrame", label: str, ax: "Axes | None") -> "Axes":
    """The expected RMSE after each number of further runs."""
    ax = axes(ax)
    ax.plot(table.n, table.rmse, **next(_styles()))
    ax.set(xlabel="further runs", ylabel=literal(label), ylim=(0, None))
    ax.locator_params("x", integer=True)
    return ax


def error_histograms(errors: Mapping[str, np.ndarray], added: int, ax: "Axes | None") -> "Axes":
    """The last bin also holds the highest hundredth of the values."""
    ax = axes(ax)
    low, high = np.nanquantile(list(errors.values()), [0, 0.99])
    edges = np.linspace(low, high, 31)
    for number, (name, values) in enumerate(errors.items()):
        counts, _ = np.histogram(values.clip(max=edges[-1]), edges)
        ax.stairs(counts, edges, linewidth=1.5, label=literal(name), **line_style(number))
    across = f"IQE after {added} added runs (the last bin has all higher ones)"
    return _labelled(ax, across, "replicates", whole=False)


def _styles() -> Any:
    pairs = zip(cycle(COLOURS), cycle(_MARKERS))
    return ({"color": colour, "marker": marker, "markersize": 3.5} for colour, marker in pairs)


def _labelled(ax: "Axes", x: str, y: str, whole: bool = True, **legend: Any) -> "Axes":
    ax.set(xlabel=x, ylabel=literal(y))
    if whole:
        ax.locator_params("x", integer=True)
    ax.legend(frameon=False, **legend)
    return ax
