"""Categorical factors: text columns as codes, and codes as numbers that favour no level."""

from typing import Any

import narwhals as nw
import numpy as np

from jaxdoe.data.checks import listing
from jaxdoe.data.factors import Layout

MOST_LEVELS = 500


def contrasts(levels: int) -> np.ndarray:
    """Levels × (levels − 1) Helmert contrasts: column k sets level k + 1 against those before it.

    They are orthonormal over equally likely levels, which makes the levels the corners of a
    regular simplex. Renaming levels only rotates it, and that changes no criterion.

    >>> contrasts(2).ravel()
    array([-1.,  1.])
    """
    level, later = np.arange(levels)[:, None], np.arange(1, levels)
    return ((level == later) * later - (level < later)) * np.sqrt(levels / (later * (later + 1)))


def encode(
    column: nw.Series[Any], subject: str, known: tuple[str, ...] | None, owner: str, declared: bool
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's position among the levels, NaN where it has none, and the levels' names.

    The levels are `known` from `owner`, or else those that occur, sorted, whatever the rows' order.
    With `declared`, those that the column's type lists count as occurring.
    """
    present = ~column.is_null().to_numpy()
    text = column.drop_nulls().cast(nw.String)
    found = sorted(text.unique().to_list())
    if known is None:
        _require_levels(found, subject, declared=column.dtype != nw.String)
        known = _declared_levels(column) if declared else None
    levels = known or tuple(found)
    # A level that is a number is the same level however it is written.
    by_value = {float(level): k for k, level in enumerate(levels) if _is_number(level)}
    codes_of = {level: by_value.get(float(level)) for level in found if _is_number(level)}
    codes_of |= {level: k for k, level in enumerate(levels)}
    if unseen := [level for level in found if codes_of.get(level) is None]:
        raise ValueError(
            f"{subject} has the level {listing(unseen)}, which is not in {owner}. "
            f"The levels are {listing(levels)}."
        )
    codes = np.full(len(column), np.nan)
    if found:
        positions = [codes_of[level] for level in found]
        codes[present] = text.replace_strict(found, positions, return_dtype=nw.Int32).to_numpy()
    return codes, levels


def _declared_levels(column: nw.Series[Any]) -> tuple[str, ...] | None:
    """The levels that a column's type lists, whether or not they occur."""
    if isinstance(column.dtype, nw.Enum):
        return tuple(sorted(map(str, column.dtype.categories)))
    if column.dtype == nw.Categorical and column.implementation.is_pandas_like():
        return tuple(sorted(map(str, column.to_native().cat.categories)))
    return None


def _require_levels(found: list[str], subject: str, declared: bool) -> None:
    """Refuse text that is no factor: numbers with a stray cell, or labels by the thousand."""
    words = [level for level in found[: 2 * MOST_LEVELS] if not _is_number(level)]
    if not declared and 0 < 2 * len(words) < min(len(found), 2 * MOST_LEVELS):
        raise ValueError(
            f"{subject} holds numbers, but also {listing(words)}. Correct those cells, or give "
            "the column a categorical type if its values are levels."
        )
    if len(found) > MOST_LEVELS:
        raise ValueError(
            f"{subject} is text with {len(found):,} different values, and a categorical factor "
            f"may have {MOST_LEVELS}. Leave it out, or convert it to numbers."
        )


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def indicator_layout(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """For `indicators`: each column's factor, and its level, which is -1 for a number."""
    factors = range(len(layout.names))
    codes = [range(len(layout.levels[k])) if k in layout.levels else [-1] for k in factors]
    return np.repeat(factors, list(map(len, codes))), np.concatenate(codes)


def indicators(rows: Any, sources: Any, levels: Any) -> Any:
    """Columns `sources` of the rows; where `levels` is not -1, whether they hold that level.

    Indicators are scaled so that two different levels are one unit apart.
    """
    values = rows[:, sources]
    return values * (levels < 0) + ((values == levels) & (levels >= 0)) * 0.5**0.5
