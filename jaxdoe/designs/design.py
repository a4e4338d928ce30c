"""The result of choosing runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdoe.data.checks import suggestion
from jaxdoe.data.factors import Layout
from jaxdoe.data.table import Table
from jaxdoe.designs.summary import Proven
from jaxdoe.model.model import ModelLike
from jaxdoe.plots.runs import MOST_POINTS, PlotData
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.criteria import Objective
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.runs import PastRuns, Planned
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.compiling import platform
from jaxdoe.search.weights.bound import Proof

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Design(Proven, Planned):
    """The runs to make.

    Attributes:
        indices: Their 0-based positions in the candidate table; None on a `Space`.
        runs: Those rows, as the kind of table that the candidates were; pandas on a `Space`.
        terms: The model's terms by name; empty for a design that has no model.
        value: The criterion's value, for an optimal design.
        efficiency: For a built-in criterion, a proven lower bound against the best design of this
            size. It is computed when first read or printed, and is None for other designs.
        blocks: Each run's block, counting from 0, if blocks were asked for.
        whole_plots: Each run's whole plot, counting from 0, if whole plots were asked for.
        variance_ratio: The one that those were chosen for.
        units: Each run's 0-based position in `covariates`, if those were given.
        covariates: Those units, with the column that labels them.
        estimator: For a robust design, the one that it is for. `fit` then defaults to `"gp"`, if
            that is it.
        model: The model that it is for, if any. `fit` and `evaluate` default to it, and use the
            blocks and whole plots.
    """

    indices: np.ndarray | None
    runs: Any
    title: str
    summary: Mapping[str, str]
    plot_data: PlotData = field(repr=False)
    layout: Layout
    points: np.ndarray
    model: ModelLike = None
    estimator: str | None = None
    terms: tuple[str, ...] = ()
    value: float | None = None
    blocks: np.ndarray | None = None
    proof: Proof | tuple[float, str] | None = None
    whole_plots: np.ndarray | None = None
    variance_ratio: float | None = None
    units: np.ndarray | None = None
    covariates: "pandas.DataFrame | None" = None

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


def refuse_whole_plots(runs: object, role: str) -> None:
    """For the verbs that know no random effects."""
    if isinstance(runs, Design) and runs.whole_plots is not None:
        raise ValueError(f"{role} has whole plots, which this cannot use. Give its runs alone.")


def plot_data_of(candidates: Table, existing: np.ndarray, runs: Any) -> PlotData:
    """What a plot of the design needs, with a sample of a long table."""
    sample = np.asarray(candidates.values[scattered(len(candidates), MOST_POINTS)])
    return PlotData(candidates.names, candidates.levels, sample, existing, np.asarray(runs))


def build_design(
    kind: str,
    chosen: Chosen,
    table: Table,
    layout: Layout,
    existing: PastRuns,
    summary: dict[str, str],
    **fields: Any,
) -> Design:
    """The result of any verb that chooses runs. `table` is the candidates, or a sample of them."""
    indices, points, runs = chosen
    origin = "in a space" if indices is None else f"from {len(table):,} candidates"
    title = f"{kind[0].upper()}{kind[1:]}: {len(points):,} runs {origin}"
    plot_data = plot_data_of(table, existing.rows, points)
    return Design(
        indices, runs, title, summary | {"device": platform()}, plot_data, layout, points, **fields
    )


def design_for(
    problem: Problem, kind: str, chosen: Chosen, value: float, lines: dict[str, str], **fields: Any
) -> Design:
    """The same for a problem with a model. `lines` go at the end of its summary."""
    candidates, summary = problem.candidates, problem.summary() | lines
    fields |= {"model": candidates.model.given, "terms": candidates.model.names, "value": value}
    return build_design(
        kind, chosen, candidates.table, candidates.factors, problem.existing, summary, **fields
    )


def optimal_design(
    objective: Objective,
    chosen: Chosen,
    value: float,
    blocks: np.ndarray | None = None,
    prefix: str = "",
    lines: Mapping[str, str] | None = None,
    **fields: Any,
) -> Design:
    """The same for a criterion, with the proof of its efficiency if it is built in."""
    problem, name = objective.problem, objective.name
    proof = (
        None if callable(objective.given) else Proof(problem.detached(), name, chosen.points, value)
    )
    kind = f"{prefix}{objective.title} design"
    lines = {**(lines or {}), name: f"{value:.6g}"}
    return design_for(problem, kind, chosen, value, lines, blocks=blocks, proof=proof, **fields)
