"""How well a design predicts, and which terms it confuses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.plots.canvas import axes, line_style, literal, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def fraction_of_space(quantiles: np.ndarray, label: str | None, ax: "Axes | None") -> "Axes":
    """The prediction variance that each share of the region stays below."""
    ax = axes(ax)
    shares = np.linspace(0, 1, len(quantiles))
    ax.plot(shares, quantiles, label=label and literal(label), **line_style(len(ax.lines)))
    ax.set(xlabel="Fraction of the region", ylabel="Prediction variance / σ²", xlim=(0, 1))
    ax.set_ylim(0, 1.05 * max(np.max(line.get_ydata()) for line in ax.lines))
    if label:
        ax.legend(frameon=False)
    return ax


def correlation_map(
    correlation: np.ndarray, names: Sequence[str], in_model: int, ax: "Axes | None"
) -> "Axes":
    """Absolute correlations; lines set the first `in_model` terms off from those left out."""
    ax = axes(ax)
    image = ax.imshow(np.abs(correlation), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Absolute correlation")
    name_ticks(ax.xaxis, names)
    name_ticks(ax.yaxis, names)
    ax.set(xlabel="Term", ylabel="Term")
    if in_model < len(names):
        ax.axhline(in_model - 0.5, color="black", linewidth=0.8)
        ax.axvline(in_model - 0.5, color="black", linewidth=0.8)
        ax.set_xlabel("Terms in the model, then terms left out")
    return ax
