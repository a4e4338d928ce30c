"""Which candidate each finished run was, so that none is chosen again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from jaxdoe.data.copies import copies_before, first_copies
from jaxdoe.data.table import Table, as_frame
from jaxdoe.data.types import HoldsRuns
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.devices import Values, fetched, positions

# A spreadsheet or a float32 keeps at least six digits. A changed setting moves further.
_ROUNDING, _SHARE_OF_RANGE = 1e-5, 1e-3
# An index is taken for the candidates' own if most runs are this near the rows that it names.
_NEAR = 0.05
_SAMPLE = 2048


@dataclass(frozen=True)
class Identified(HoldsRuns):
    """Runs with their positions in the candidates, or -1 where that is not known."""

    runs: Any
    rows: np.ndarray


def spent_rows(table: Table, runs: np.ndarray, given: Any, known: np.ndarray | None) -> np.ndarray:
    """Each run's position in the table, or -1. `given` is the runs as they came, with any notes.

    A run is recognised by its `known` position, else by an identifier, else by its factors.
    """
    if not len(runs):
        return np.empty(0, int)
    spans = np.ptp(fetched(table.values, scattered(len(table), _SAMPLE)).astype(float), axis=0)
    spans[list(table.levels)] = 0
    ours, theirs = as_frame(table.source), as_frame(given)
    notes = {} if ours is None or theirs is None else dict(_shared_notes(ours, theirs, table))
    rows, hunches = _identified(table, runs, notes, spans) if known is None else (known.copy(), -1)
    if len(rest := np.flatnonzero(rows < 0)):
        hints = [(own, column[rest]) for own, column in notes.values()]
        rows[rest] = _equal_rows(table.values, runs[rest], spans, rows[rows >= 0], hints)
    return np.where(rows < 0, hunches, rows)


def _shared_notes(
    ours: nw.DataFrame[Any], theirs: nw.DataFrame[Any], table: Table
) -> Iterator[tuple[str, tuple[nw.Series[Any], nw.Series[Any]]]]:
    """The columns that both frames have and that are no factors. A pandas index counts as one."""
    own, other = (
        {column.name: column for column in frame.iter_columns()} for frame in (ours, theirs)
    )
    for frame, columns in (ours, own), (theirs, other):
        if (index := nw.maybe_get_index(frame)) is not None and index.nlevels == 1:
            columns[None] = column = nw.from_native(index.to_frame(False, 0))[:, 0]  # type: ignore[index]
            columns.setdefault(index.name, column)
    for label in own:
        if label in other and str(label) not in table.names:
            yield "index" if label is None else f"column {label!r}", (own[label], other[label])


def _identified(
    table: Table, runs: np.ndarray, notes: dict[str, tuple[Any, Any]], spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By the notes that name one candidate each, such as a sample's ID.

    The first rows are certain. The second come from numbers that may mean something else, and
    serve only for runs whose factors equal no candidate's.
    """
    (rows, hunches), sources = np.full((2, len(runs)), -1), list[str]()
    for name, (own, theirs) in notes.items():
        claimed = _claimed(own, cells := list(map(_key, theirs.to_list())))
        if not (named := claimed >= 0).any():
            continue
        is_near = named.copy()
        is_near[named] = (
            np.abs(fetched(table.values, claimed[named]) - runs[named]) <= _NEAR * spans
        ).all(1)
        if own.dtype.is_numeric():
            # Each table may number its rows in its own way.
            heads = cells, list(map(_key, own[:_SAMPLE].to_list()))
            counts = [_counts(keys, from_anywhere=name == "index") for keys in heads]
            if counts[0] or is_near[named].mean() <= 0.5:
                hunches = np.where(is_near if any(counts) else named, claimed, hunches)
                continue
        if (clash := named & (rows >= 0) & (rows != claimed)).any():
            raise ValueError(
                f"Row {clash.argmax()} of existing (counting from 0) is one candidate by its "
                f"{name}, and another by its {' and '.join(sources)}. Correct one, or drop it."
            )
        rows[named] = claimed[named]
        sources.append(name)
    return rows, hunches


def _claimed(own: nw.Series[Any], cells: list[str | None]) -> np.ndarray:
    """The one row of `own` that holds each cell, or -1. All are -1 if `own` identifies nothing."""
    wanted: list[Any] = [cell for cell in cells if cell is not None]
    head, nothing = own[:_SAMPLE], np.full(len(cells), -1)
    if own.dtype.is_numeric():
        wanted = [int(cell) for cell in wanted if cell.isdecimal() and len(cell) < 16]
        hits = np.flatnonzero(np.isin(own.cast(nw.Float64).to_numpy(), wanted))
    elif own.dtype in (nw.String, nw.Categorical, nw.Enum):
        hits = np.flatnonzero(own.cast(nw.String).is_in(wanted).fill_null(False).to_numpy())
    else:
        return nothing
    found = dict(zip(map(_key, own[hits].to_list()), hits, strict=True))
    if len(found) < len(hits) or 2 * head.n_unique() < len(head):
        return nothing
    return np.array([found.get(cell, -1) for cell in cells])


def _key(cell: object) -> str | None:
    """Text as it is, and a whole number as its digits."""
    if isinstance(cell, int | float):
        return str(int(cell)) if float(cell).is_integer() else None
    return cell if isinstance(cell, str) else None


def _counts(keys: list[str | None], from_anywhere: bool) -> bool:
    """Whether these go up one by one, from 0 or 1, or else `from_anywhere` as in a slice."""
    first = keys[0] if from_anywhere and len(keys) > 2 else None
    starts = [int(first)] if first and first.isdecimal() else [0, 1]
    return any(keys == [str(start + k) for k in range(len(keys))] for start in starts)


def _equal_rows(
    values: Values, runs: np.ndarray, spans: np.ndarray, taken: np.ndarray, notes: list[Any]
) -> np.ndarray:
    """A row of its own for each run. Of equal rows, the first that agrees in most `notes`."""
    slack = np.minimum(_ROUNDING * np.abs(runs), _SHARE_OF_RANGE * spans) + 1e-15 * spans
    rows = positions(_is_near(values[:, 0], runs[:, 0], slack[:, 0]))
    for k in range(1, values.shape[1]):
        rows = rows[_is_near(fetched(values[:, k], rows), runs[:, k], slack[:, k])]
    found = np.full(len(runs), -1)
    if not len(rows):
        return found
    near, exact = fetched(values, rows).astype(float), runs.copy()
    for k, column in enumerate(np.sort(near.T)):
        above = column.searchsorted(runs[:, k]).clip(max=len(column) - 1)
        ends = column[[(above - 1).clip(0), above]]
        nearest = ends[np.abs(ends - runs[:, k]).argmin(0), np.arange(len(runs))]
        exact[:, k] = np.where(np.abs(nearest - runs[:, k]) <= slack[:, k], nearest, runs[:, k])
    kinds, made = np.split(first_copies(np.concatenate([near, exact])), [len(rows)])
    # A replicate has no row of its own left, and is the first that equals it.
    matched = made < len(rows)
    found[matched] = rows[made[matched]]
    free = np.flatnonzero(~np.isin(rows, taken) & np.isin(kinds, made))
    free = free[np.argsort(kinds[free], kind="stable")]
    starts, stops = (kinds[free].searchsorted(made, side) for side in ("left", "right"))
    if not notes or (stops - starts).max() < 2:
        own = starts + copies_before(made)
        found[own < stops] = rows[free[own[own < stops]]]
        return found
    texts = [[np.array(list(map(str, c.to_list()))) for c in (a[rows[free]], b)] for a, b in notes]
    left = np.ones(len(free), bool)
    for run, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        if len(equal := start + np.flatnonzero(left[start:stop])):
            best = equal[np.argmax(sum(ours[equal] == theirs[run] for ours, theirs in texts))]
            found[run], left[best] = rows[free[best]], False
    return found


def _is_near(column: Values, values: np.ndarray, slack: np.ndarray) -> Values:
    """Whether each entry is within the slack of one of the values."""
    order, xp = np.argsort(values), column.__array_namespace__()
    lows, highs = xp.asarray((values - slack)[order]), xp.asarray((values + slack)[order])
    return xp.searchsorted(lows, column, side="right") > xp.searchsorted(highs, column)
