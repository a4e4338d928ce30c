"""A design over its candidates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdoe.plots.canvas import COLOURS, GREY, axes, legend_above, literal, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 5000
# Runs closer than this share of an axis are drawn as one.
_RESOLUTION = 1e-3


@dataclass(frozen=True)
class PlotData:
    """Rows of factors to draw. A categorical factor holds positions among its `levels`."""

    names: tuple[str, ...]
    levels: dict[int, tuple[str, ...]]
    candidates: np.ndarray
    existing: np.ndarray
    runs: np.ndarray

    def draw(self, x: int, y: int | None, ax: "Axes | None") -> "Axes":
        """Factor `y` against factor `x`, or `x` alone. A number counts runs that coincide."""
        from matplotlib.ticker import ScalarFormatter

        ax = axes(ax)

        def flat(rows: np.ndarray) -> np.ndarray:
            return np.column_stack([rows[:, x], np.zeros(len(rows)) if y is None else rows[:, y]])

        def dots(places: np.ndarray, **style: Any) -> None:
            ax.scatter(places[:, 0], places[:, 1], **style)

        dots(flat(self.candidates), s=8, color=GREY, linewidths=0, label="candidates")
        if len(self.existing):
            dots(flat(self.existing), marker="s", color=COLOURS[1], label="existing runs")
        places = flat(self.runs)
        cell = _RESOLUTION * np.ptp(np.vstack([flat(self.candidates), places]), axis=0)
        cells = np.round((places - places.min(0)) / np.where(cell > 0, cell, 1))
        _, first, counts = np.unique(cells, axis=0, return_index=True, return_counts=True)
        places = places[first]
        dots(places, s=55, color=COLOURS[0], edgecolors="white", label="runs")
        for place, count in zip(places[counts > 1], counts[counts > 1], strict=True):
            ax.annotate(f"×{count}", place, xytext=(5, 4), textcoords="offset points")

        for axis, factor in ((ax.xaxis, x), (ax.yaxis, y)):
            if factor is None:
                axis.set_ticks([])
                continue
            axis.set_label_text(literal(self.names[factor]))
            if levels := self.levels.get(factor):
                name_ticks(axis, levels)
            elif isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
                formatter.set_useOffset(False)
        ax.margins(0.08)
        legend_above(ax)
        return ax
