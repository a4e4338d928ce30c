"""Awkward names and crowded figures stay readable."""

import numpy as np
from matplotlib.figure import Figure

from jaxdoe.plots.diagnostics import correlation_map, fraction_of_space
from jaxdoe.plots.runs import PlotData


def new_axes():
    return Figure(layout="constrained").subplots()


def test_every_curve_has_its_own_style_and_a_place_in_the_legend():
    ax = new_axes()
    for k in range(12):
        fraction_of_space(np.linspace(1, 2 + k, 5), f"_design {k}", ax)
    assert len(ax.get_legend().get_texts()) == 12
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 12


def test_long_names_leave_room_for_the_map_and_do_not_collide():
    names = [f"temperature at the reactor's inlet (°C):catalyst[batch {k}]" for k in range(70)]
    ax = correlation_map(np.eye(70), names, 10, new_axes())
    ax.figure.draw_without_rendering()
    assert min(ax.get_position().size) > 0.4
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_runs_too_close_to_tell_apart_are_counted_together():
    runs = np.array([[10, 0], [10.0003, 0], [40, 1], [70, 1]])
    plot_data = PlotData(("oil", "kind"), {1: ("a", "b")}, runs, runs[:0], runs)
    assert [text.get_text() for text in plot_data.draw(0, 1, new_axes()).texts] == ["×2"]
