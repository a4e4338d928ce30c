"""Several designs side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdoe.analysis.evaluate import Report, evaluate
from jaxdoe.data.checks import listing, suggestion
from jaxdoe.data.types import TableLike
from jaxdoe.designs.design import Design
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.model import ModelLike
from jaxdoe.plots.comparison import variance_curves
from jaxdoe.problem.criteria import CRITERIA, criterion_name
from jaxdoe.problem.prior import Prior
from jaxdoe.space import Space

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_OF_EACH_RUN = ("blocks", "whole_plots")
_ALIAS, _POWER = "worst_alias", "least_power"


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Summarised):
    """Designs that were judged in one way.

    Attributes:
        reports: What `evaluate` gives for each.
    """

    title: str
    summary: Mapping[str, str]
    reports: Mapping[str, Report]

    @property
    def table(self) -> "pandas.DataFrame":
        """A row for each design: its runs, criteria, efficiencies, worst alias and least power.

        An efficiency is per run, against the best of these designs. The intercept does not count
        in the last two columns.
        """
        return _table(self.reports)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each design's prediction variance against the fraction of the region."""
        if not any(np.isfinite(report.variance).all() for report in self.reports.values()):
            raise ValueError("Every design is singular, so its prediction variance is infinite.")
        curves = {f"{name} ({_runs(r):,} runs)": r.variance for name, r in self.reports.items()}
        return variance_curves(curves, ax)

    def _rows(self) -> list[list[str]]:
        table = self.table
        styles = {"runs": ",", **dict.fromkeys(CRITERIA, ".4g"), _ALIAS: ".2f", _POWER: ".3f"}
        rows = [["", *self.reports]]
        for column, values in table.items():
            blank = "no test" if column == _POWER else "-"
            cells = [blank if np.isnan(x) else format(x, styles.get(column, ".1%")) for x in values]
            rows.append([column.replace("_", " "), *cells])
        return rows


def compare(
    designs: Mapping[str, TableLike],
    candidates: TableLike | Space,
    *,
    model: ModelLike = None,
    criterion: str = "D",
    prior: Prior | None = None,
    alpha: float = 0.05,
    effect: float = 2.0,
    **options: object,
) -> Comparison:
    """Evaluate several designs for one model, and set them side by side.

    Args:
        designs: For each name, a table of runs or a `Design`.
        candidates: A table or a `Space`, as for `evaluate`.
        model: By default the prior's, else the one that the designs bring, else linear.
        criterion: The one by which the summary names the best design.
        prior: As for `evaluate`, and so are `alpha` and `effect`.
        **options: The other keywords of `evaluate`. `blocks` and `whole_plots` may also be a dict
            with an entry for each design that has them.

    >>> both = {"ends": [-1, -1, 1, 1], "even": [-1, -1 / 3, 1 / 3, 1]}
    >>> compare(both, np.linspace(-1, 1, 7)).table["D_efficiency"].round(3).to_dict()
    {'ends': 1.0, 'even': 0.745}
    """
    if not isinstance(designs, Mapping) or len(designs) < 2:
        raise ValueError(
            'designs must be a dict of two or more, such as {"ours": a, "theirs": b}. For one '
            "design, use evaluate."
        )
    if wrong := [name for name in designs if not isinstance(name, str) or not name]:
        raise ValueError(f"A design's name must be text, not {wrong[0]!r}.")
    if model is None and getattr(prior, "anchors", None) is None:
        model = _shared_model(designs)
    reports, options = {}, options | {"alpha": alpha, "effect": effect}
    for name, runs in designs.items():
        own = _options_of(name, designs, options)
        try:
            reports[name] = evaluate(
                runs, candidates, model=model, criterion=criterion, prior=prior, **own
            )
        except ValueError as error:
            raise ValueError(f"Cannot evaluate {name!r}: {error}") from error
    (first, report), *others = reports.items()
    for name, other in others:
        if odd := set(other.terms) ^ set(report.terms):
            raise ValueError(
                f"The model has {listing(sorted(odd))} for only one of {first!r} and {name!r}, "
                "since their levels differ. Give model as a formula."
            )

    letter = criterion_name(criterion)
    efficiency = _table(reports)[f"{letter}_efficiency"]
    summary = {key: report.summary[key] for key in ("factors", "model")}
    summary["efficiency"] = "per run, against the best of these designs"
    summary["power"] = f"for an effect of {effect:g}σ at level {alpha:g}"
    summary[f"best by {letter}"] = ", ".join(efficiency.index[efficiency > 1 - 1e-9]) or "none"
    return Comparison(f"Comparison of {len(reports)} designs", summary, reports)


def _shared_model(designs: Mapping[str, TableLike]) -> ModelLike:
    """The model of those designs that have one. Formulas are the same if their terms are."""
    planned = [(k, d) for k, d in designs.items() if isinstance(d, Design) and d.terms]
    if not planned:
        return None
    (first, design), *others = planned
    for name, other in others:
        if isinstance(design.model, str | None) and isinstance(other.model, str | None):
            is_same = design.model == other.model or set(design.terms) == set(other.terms)
        else:
            is_same = design.model is other.model
        if not is_same:
            raise ValueError(
                f"{first!r} and {name!r} were made for different models ({design.summary['model']}"
                f", and {other.summary['model']}). Give the model to compare them for."
            )
    return design.model


def _options_of(
    name: str, designs: Mapping[str, TableLike], options: Mapping[str, object]
) -> dict[str, Any]:
    own = dict(options)
    for key in _OF_EACH_RUN:
        if isinstance(labels := own.get(key), Mapping):
            for unknown in labels.keys() - designs.keys():
                advice = suggestion(unknown, designs)
                raise ValueError(f"{key} names {unknown!r}, which is no design. {advice}")
            own[key] = labels.get(name)
    return own


def _runs(report: Report) -> int:
    return len(report.plot_data.runs)


def _table(reports: Mapping[str, Report]) -> "pandas.DataFrame":
    import pandas

    rows = [{"runs": _runs(report), **report.criteria} for report in reports.values()]
    table = pandas.DataFrame(rows, pandas.Index(list(reports), name="design"))
    for name, kind in CRITERIA.items():
        merit = table[name] if kind.higher_is_better else 1 / table[name]
        # D is per run already.
        merit = merit if name == "D" else merit / table["runs"]
        table[f"{name}_efficiency"] = merit / (merit.max() or 1)
    for name, report in reports.items():
        intercept = set(report.terms) - set(report.vif)
        aliases = report.aliasing.drop(index=list(intercept)).abs().to_numpy()
        powers = [chance for term, chance in report.power.items() if term not in intercept]
        table.loc[name, _ALIAS] = aliases.max() if aliases.size else np.nan
        table.loc[name, _POWER] = np.min(powers) if powers else np.nan
    return table
