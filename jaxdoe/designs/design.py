"""The result of choosing runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdoe.data.checks import suggestion
from jaxdoe.data.table import Table
from jaxdoe.designs.summary import Proven
from jaxdoe.plots.runs import MOST_POINTS, PlotData
from jaxdoe.runtime.chunks import scattered

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Design(Proven):
    """The runs to make.

    Attributes:
        indices: Their 0-based positions in the candidate table; None on a `Space`.
        runs: Those rows, as the kind of table that the candidates were; pandas on a `Space`.
        terms: The model's terms by name; empty for a design that has no model.
        value: The criterion's value, for an optimal design.
        efficiency: For a built-in criterion, a proven lower bound against the best design of this
            size. It is computed when first read or printed, and is None for other designs.
        blocks: Each run's block, counting from 0, if blocks were asked for.
    """

    indices: np.ndarray | None
    runs: Any
    title: str
    summary: Mapping[str, str]
    plot_data: PlotData = field(repr=False)
    terms: tuple[str, ...] = ()
    value: float | None = None
    blocks: np.ndarray | None = None
    proof: Any = None

    def __len__(self) -> int:
        return len(self.runs)

    def plot(
        self, x: str | None = None, y: str | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the runs over the candidates, on factors `x` and `y`; by default the first two."""
        names = self.plot_data.names
        for name in (x, y):
            if name is not None and str(name) not in names:
                raise ValueError(f"There is no factor {name!r}. {suggestion(name, names)}")
        spare = (k for k, name in enumerate(names) if name not in (str(x), str(y)))
        across = next(spare, 0) if x is None else names.index(str(x))
        return self.plot_data.draw(
            across, next(spare, None) if y is None else names.index(str(y)), ax
        )


def plot_data_of(candidates: Table, existing: np.ndarray, runs: Any) -> PlotData:
    """What a plot of the design needs, with a sample of a long table."""
    sample = np.asarray(candidates.values[scattered(len(candidates), MOST_POINTS)])
    return PlotData(candidates.names, candidates.levels, sample, existing, np.asarray(runs))


def runs_of(runs: Any) -> Any:
    """A table of runs, for which a `Design` may stand."""
    return runs.runs if isinstance(runs, Design) else runs
