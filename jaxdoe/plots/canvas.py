"""What all figures share."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#B0B0B0"

_LINES = ("-", "--", "-.", ":")
_MOST_TICKS, _LONGEST_TICK, _CHARACTERS_ACROSS = 24, 24, 40


def axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def panels(ax: "Axes | Sequence[Axes] | None", count: int) -> "list[Axes]":
    """Axes for each of `count` responses: the given ones, or new ones in rows of three."""
    if ax is not None:
        if len(given := list(ax) if isinstance(ax, Iterable) else [ax]) != count:
            raise ValueError(f"ax must be {count} axes, one for each response, not {len(given)}.")
        return given
    if count == 1:
        return [axes(None)]
    from matplotlib import pyplot

    rows, columns = -(-count // 3), min(count, 3)
    figure = pyplot.figure(figsize=(5 * columns, 4 * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def line_style(number: int) -> dict[str, Any]:
    """A colour and a kind of line. Neighbours differ in both, and 28 pairs are distinct."""
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": _LINES[number % len(_LINES)]}


def literal(name: str) -> str:
    """A user's name as a label.

    Matplotlib reads text between dollar signs as maths, and leaves out of a legend what starts
    with an underscore.
    """
    return "\N{ZERO WIDTH SPACE}" * name.startswith("_") + name.replace("$", r"\$")


def name_ticks(axis: "Axis", names: Sequence[str]) -> None:
    """Put names at 0, 1, 2, ..., thinned, cut short and slanted so that they do not collide."""
    ticks = range(0, len(names), -(-len(names) // _MOST_TICKS))
    labels = [names[k] for k in ticks]
    half = _LONGEST_TICK // 2
    labels = [t if len(t) <= _LONGEST_TICK else f"{t[:half]}…{t[1 - half :]}" for t in labels]
    style: dict[str, Any] = {"fontsize": "x-small"} if len(ticks) > _MOST_TICKS / 2 else {}
    is_crowded = len(ticks) * (max(map(len, labels)) + 1) > _CHARACTERS_ACROSS
    if is_crowded and axis is axis.axes.xaxis:
        style |= {"rotation": 60, "rotation_mode": "anchor", "horizontalalignment": "right"}
    axis.set_ticks(ticks, list(map(literal, labels)), **style)


def legend_above(ax: "Axes") -> None:
    """For scatters, in which a legend's dots would pass for data."""
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
