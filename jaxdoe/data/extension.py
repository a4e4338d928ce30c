"""The levels and the factors that a new table has beyond an older one's."""

from collections.abc import Collection
from typing import Any

import narwhals as nw
import numpy as np

from jaxdoe.data.factors import Layout
from jaxdoe.data.levels import MOST_LEVELS
from jaxdoe.data.table import numbers_in

_FEWEST_LABELS = 4


def with_new_levels(layout: Layout, frame: nw.DataFrame[Any]) -> Layout:
    """A level that differs from a known one only in its spelling is a slip, and is not added."""
    columns, levels = {str(column.name): column for column in frame.iter_columns()}, {}
    for k, known in layout.levels.items():
        found = _texts(columns[layout.names[k]]) if layout.names[k] in columns else []
        spellings = set(map(_plain, known))
        levels[k] = (*known, *(text for text in found if _plain(text) not in spellings))
    return Layout(
        layout.names,
        {k: own if len(own) <= MOST_LEVELS else layout.levels[k] for k, own in levels.items()},
    )


def with_new_factors(
    layout: Layout, frame: nw.DataFrame[Any], spared: Collection[str | None]
) -> Layout:
    """With each other column that varies and has no gaps, unless it only labels the rows."""
    names, levels, taken = list(layout.names), dict(layout.levels), {*layout.names, *spared}
    for column in (c for c in frame.iter_columns() if str(c.name) not in taken):
        is_text = column.dtype in (nw.String, nw.Categorical, nw.Enum)
        if column.null_count() or not (
            is_text or column.dtype.is_numeric() or column.dtype == nw.Boolean
        ):
            continue
        distinct = column.n_unique()
        if is_text:
            counts = distinct <= min(MOST_LEVELS, max(len(column) / 2, _FEWEST_LABELS - 1))
        else:
            values = numbers_in(column, "")
            is_label = (
                distinct == len(column) >= _FEWEST_LABELS and (values % 1 == 0).all()
                if np.isfinite(values).all()
                else True
            )
            counts = not is_label
        if counts and distinct > 1:
            levels |= {len(names): tuple(_texts(column))} if is_text else {}
            names.append(str(column.name))
    return Layout(tuple(names), levels)


def _texts(column: nw.Series[Any]) -> list[str]:
    return sorted(column.drop_nulls().cast(nw.String).unique().to_list())


def _plain(level: str) -> str | float:
    try:
        return float(level)
    except ValueError:
        return "".join(level.casefold().split())
