"""The levels and the factors that a new table has beyond an older one's."""

import re
from collections.abc import Collection
from typing import Any

import narwhals as nw
import numpy as np

from jaxdoe.data.factors import Layout
from jaxdoe.data.levels import MOST_LEVELS
from jaxdoe.data.table import numbers_in

_TEXT = (nw.String, nw.Categorical, nw.Enum)
_LABEL = re.compile(r"(?i:(^|[\W_])(id|index|row|run|order|sample|name)$)|[a-z]I[Dd]$")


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


def with_new_factors(layout: Layout, frame: nw.DataFrame[Any], wanted: Collection[str]) -> Layout:
    """With these columns of the frame as factors too."""
    names, levels = list(layout.names), dict(layout.levels)
    for column in frame.iter_columns():
        if str(column.name) in wanted and str(column.name) not in layout.names:
            levels |= {len(names): tuple(_texts(column))} if column.dtype in _TEXT else {}
            names.append(str(column.name))
    return Layout(tuple(names), levels)


def is_factor_like(column: nw.Series[Any]) -> bool:
    """Whether a column varies, has no gaps, and does not only label the rows."""
    is_named_so, distinct = _LABEL.search(str(column.name)), column.n_unique()
    if column.null_count() or distinct < 2:
        return False
    if column.dtype in _TEXT:
        return not is_named_so and distinct <= min(MOST_LEVELS, len(column) / 2)
    if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
        return False
    if not np.isfinite(values := numbers_in(column, "")).all():
        return False
    counts = distinct == len(column) == np.ptp(values) + 1 > 2
    return not ((values % 1 == 0).all() and (is_named_so or counts))


def _texts(column: nw.Series[Any]) -> list[str]:
    return sorted(column.drop_nulls().cast(nw.String).unique().to_list())


def _plain(level: str) -> str | float:
    try:
        return float(level)
    except ValueError:
        return "".join(level.casefold().split())
