"""How well a model fits, and what it says about each factor."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxdoe.plots.canvas import COLOURS, GREY, axes, legend_above, line_style, literal, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Profile(NamedTuple):
    """The predicted `values` along one factor, which is `held` at a setting while others move."""

    name: str
    settings: np.ndarray
    values: np.ndarray
    levels: tuple[str, ...]
    held: str


def draw_predictions(
    values: np.ndarray, observed: np.ndarray, is_alone: np.ndarray, name: str, ax: "Axes | None"
) -> "Axes":
    """Responses against leave-one-out predictions, or fitted values where a run `is_alone`."""
    ax = axes(ax)
    ax.axline((observed[0], observed[0]), slope=1, color=GREY, label="perfect fit", zorder=0)
    for chosen, label, colour, marker in (
        (~is_alone, "runs, each left out", COLOURS[0], "o"),
        (is_alone, "cannot be left out", COLOURS[1], "x"),
    ):
        if chosen.any():
            ax.scatter(values[chosen], observed[chosen], 20, colour, marker=marker, label=label)
    ax.set(xlabel=f"predicted {literal(name)}", ylabel=f"observed {literal(name)}")
    legend_above(ax)
    return ax


def draw_residuals(
    fitted: np.ndarray, residuals: np.ndarray, name: str, ax: "Axes | None"
) -> "Axes":
    ax = axes(ax)
    ax.axhline(0, color=GREY, zorder=0)
    ax.scatter(fitted, residuals, s=20, color=COLOURS[0])
    ax.set(xlabel=f"fitted {literal(name)}", ylabel="residual")
    return ax


def draw_effects(
    names: Sequence[str], values: np.ndarray, half: np.ndarray, label: str, ax: "Axes | None"
) -> "Axes":
    """From the top down, each with an interval of ± `half` if that is known."""
    ax, is_known = axes(ax), np.isfinite(half).all()
    ax.axvline(0, color=GREY, zorder=0)
    places = np.arange(len(names))
    ax.errorbar(values, places, xerr=half if is_known else None, fmt="o", color=COLOURS[0])
    name_ticks(ax.yaxis, names)
    label += ", with its 95% interval" if is_known else ""
    ax.set(xlabel=label, ylabel="term", ylim=(len(names) - 0.5, -0.5))
    return ax


def draw_traces(traces: Sequence[Profile], name: str, ax: "Axes | None") -> "Axes":
    """Every factor from its low end to its high end, on one axis."""
    ax = axes(ax)
    for number, trace in enumerate(traces):
        coded, style = np.linspace(-1, 1, len(trace.values)), line_style(number)
        ends = "" if trace.levels else f" {trace.settings[0]:.4g} to {trace.settings[-1]:.4g}"
        style |= {"linestyle": "none", "marker": "o"} if trace.levels else {}
        label = literal(f"{trace.name}{ends} (else {trace.held})")
        ax.plot(coded, trace.values, label=label, **style)
        for level, x, y in zip(trace.levels, coded, trace.values, strict=False):
            ax.annotate(literal(level), (x, y), (4, 4), textcoords="offset points")
    ax.set(xlabel="coded factor", ylabel=f"predicted {literal(name)}")
    ax.margins(0.08)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small")
    return ax


def draw_curve(
    trace: Profile,
    band: tuple[np.ndarray, np.ndarray] | None,
    settings: np.ndarray,
    observed: np.ndarray,
    name: str,
    ax: "Axes | None",
) -> "Axes":
    """The fit along its only factor, with the runs."""
    ax = axes(ax)
    if band is not None:
        ax.fill_between(trace.settings, *band, color=GREY, alpha=0.4, lw=0, label="95% interval")
    ax.plot(trace.settings, trace.values, color=COLOURS[1], label="fit")
    ax.scatter(settings, observed, s=20, color=COLOURS[0], label="runs", zorder=3)
    ax.set(xlabel=literal(trace.name), ylabel=literal(name))
    legend_above(ax)
    return ax
