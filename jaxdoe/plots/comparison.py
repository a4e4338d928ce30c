"""Several designs in one figure."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.plots.canvas import axes, literal
from jaxdoe.plots.diagnostics import fraction_of_space

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def variance_curves(quantiles: Mapping[str, np.ndarray], ax: "Axes | None") -> "Axes":
    """Each design's fraction of design space. A singular one has no curve, as the legend says."""
    ax = axes(ax)
    singular = [label for label, curve in quantiles.items() if not np.isfinite(curve).all()]
    for label, curve in quantiles.items():
        if label not in singular:
            fraction_of_space(curve, label, ax)
    for label in singular:
        ax.plot([0], [0], linestyle="none", label=literal(f"{label}: singular"))
    ax.legend(loc="upper left", frameon=False)
    return ax
