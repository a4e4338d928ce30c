"""Which candidate each run on a run sheet is.

Three things can say so: its `row`, an identifier such as a sample's name, and its settings. Rows
go stale when the candidates are re-sorted, and settings get rounded or corrected.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdoe.files.cells import matches
from jaxdoe.files.earlier import free_name
from jaxdoe.files.sheet import Sheet

UNKNOWN = -1
_FLOAT32 = 2.0**-23
_SMALL_CORRECTION = 0.05
"""The share of a factor's range by which a setting may miss that of its candidate."""
# A spreadsheet saves as few as six digits. A setting that someone has changed moves further.
_ROUNDING, _SHARE_OF_RANGE = 1e-5, 1e-3
_DIGITS = r"^[^.,eE]*[.,]?(?P<decimals>\d*)[eE]?\+?(?P<exponent>-?\d*)$"


@dataclass(frozen=True)
class _Clue:
    """A column of both tables as numbers. A run's value is within `slack` of its candidate's.

    Text has codes for numbers, and no slack.
    """

    name: str
    candidates: np.ndarray
    runs: np.ndarray
    slack: np.ndarray

    def agrees(self, runs: int | np.ndarray, rows: int | np.ndarray) -> np.ndarray:
        return np.abs(self.candidates[rows] - self.runs[runs]) <= self.slack[runs]

    def gaps(self, run: int, rows: int | np.ndarray) -> np.ndarray:
        """How far these candidates are from a run, as a share of their range."""
        gaps = np.abs(self.candidates[rows] - self.runs[run])
        return gaps / self._range if self.slack[run] else gaps != 0

    @cached_property
    def _range(self) -> float:
        return np.ptp(self.candidates) or 1.0


def candidate_rows(
    sheet: Sheet,
    runs: pa.Table,
    source: Sheet,
    candidates: pa.Table,
    responses: Collection[str],
    numbered_by: str = "row",
) -> np.ndarray:
    """Each run's position among the candidates, or `UNKNOWN`. A doubt is an error.

    `runs` are the factors of `sheet`, and `candidates` those of `source`. The other columns that
    the two share are labels, except for the `responses`.
    """
    settings = [_setting(name, sheet, runs[name], candidates[name]) for name in runs.column_names]
    spared = {sheet.find(name) for name in (*runs.column_names, *responses) if name in sheet}
    shared = [
        name
        for name, written in zip(sheet.names, sheet.header, strict=True)
        if written.strip() and not name.startswith("Unnamed: ") and name not in spared
        if name in source and sheet.names.count(name) == source.names.count(source.find(name)) == 1
    ]
    column = free_name(numbered_by, source.names)
    given = sheet.numbers(column) if column in sheet else np.full(len(sheet), np.nan)
    claimed = np.where((given >= 1) & (given <= len(source)), given, 0).astype(int) - 1
    if not len(sheet):
        return claimed
    if (claimed >= 0).all():
        every, there = np.arange(len(sheet)), source.only(claimed)
        if all(clue.agrees(every, claimed).all() for clue in settings) and all(
            _label(name, sheet, there).agrees(every, every).all() for name in shared
        ):
            return claimed
    labels = [_label(name, sheet, source) for name in shared]
    names = [clue for clue in labels if _is_identifier(source, clue.name)]
    return _Inquiry(sheet, source, settings, labels, names, claimed, given >= 1).rows()


def restored(runs: pa.Table, rows: np.ndarray, candidates: pa.Table) -> pa.Table:
    """`runs` with the digits that a spreadsheet cut off, from the candidates in their `rows`."""
    columns = dict(zip(runs.column_names, runs.columns, strict=True))
    for name in [field.name for field in runs.schema if field.type == pa.float64()]:
        values, typed = candidates[name].to_numpy(), runs[name].to_numpy()
        slack = np.minimum(_ROUNDING * np.abs(values[rows]), _SHARE_OF_RANGE * np.ptp(values))
        is_same = (rows >= 0) & (np.abs(typed - values[rows]) <= slack)
        columns[name] = np.where(is_same, values[rows], typed)
    return pa.table(columns)


class _Inquiry:
    """Weighs the clues of a sheet in which they do not all agree.

    `names` are those `labels` that identify a candidate. `claimed` has each run's `row` from 0,
    and `is_numbered` says whether it has one, even beyond the last candidate.
    """

    def __init__(
        self,
        sheet: Sheet,
        source: Sheet,
        settings: list[_Clue],
        labels: list[_Clue],
        names: list[_Clue],
        claimed: np.ndarray,
        is_numbered: np.ndarray,
    ) -> None:
        self.sheet, self.source, self.settings, self.labels = sheet, source, settings, labels
        self.claimed, self.is_numbered = claimed, is_numbered
        self.named, self.clues = [(clue, _agreeing([clue])) for clue in names], settings + labels
        runs = np.arange(len(sheet))
        self.alike = list(map(_agreeing(settings), range(len(sheet))))
        share = np.mean([clue.agrees(runs, claimed) for clue in settings], axis=0) * (claimed >= 0)
        is_found = np.array([len(rows) > 0 for rows in self.alike], bool)
        is_elsewhere = is_numbered & is_found & (share < 1)
        # One run may have been corrected to another candidate's settings, but not most of them.
        self.is_stale = is_elsewhere.sum() > max(1, (is_numbered & is_found).sum() / 2) or bool(
            (is_elsewhere & (share == 0)).any() and len(settings) > 1
        )
        self.is_disputed, self.is_confirmed = is_elsewhere.any(), (share == 1).sum() > 1
        # Runs from elsewhere, with round settings, fit no candidate or several.
        singles = sum(len(rows) == 1 for rows in self.alike)
        self.is_run_sheet = not is_numbered.any() and singles >= max(2, len(sheet) / 2)
        self.taken = set(claimed[share == 1].tolist())

    def rows(self) -> np.ndarray:
        found = np.full(len(self.sheet), UNKNOWN)
        for run in range(len(found)):
            found[run] = self._row(run)
            self.taken.add(found[run])
        return found

    def _row(self, run: int) -> int:
        claim, alike = self.claimed[run], self.alike[run]
        named = [(clue.name, rows) for clue, find in self.named if len(rows := find(run))]
        if named:
            return self._by_name(run, named)
        # A name that no candidate has: the sample is a new one, or was taken off the list.
        is_foreign = any(np.isfinite(clue.runs[run]) for clue, _ in self.named)
        if len(alike) and (claim in alike or self.is_stale or not self.is_numbered[run]):
            return self._by_settings(run, alike, is_foreign)
        if not len(alike) and (row := self._corrected(run, is_foreign)) != UNKNOWN:
            return row
        if is_foreign or not self.is_numbered[run]:
            return UNKNOWN
        if claim < 0 and len(alike):
            return self._by_settings(run, alike, is_foreign)
        other = f"those of row {alike[0] + 1}" if len(alike) else "not those of that row"
        raise self._doubt(run, f"it has a row number, but its settings are {other}")

    def _by_name(self, run: int, named: list[tuple[str, np.ndarray]]) -> int:
        claim, alike, (name, rows) = self.claimed[run], self.alike[run], named[0]
        for other, more in named[1:]:
            if not len(rows := np.intersect1d(rows, more)):
                raise self._doubt(run, f"its {name!r} and {other!r} belong to different rows")
        if len(both := np.intersect1d(rows, alike)):
            return self._by_settings(run, both, is_foreign=False)
        if claim in rows:
            return claim
        is_near = any(clue.agrees(run, rows).any() for clue in self.settings)
        if claim not in alike and (is_near or not len(alike)):
            return self._nearest(run, rows)
        problem = f"its {name!r} is that of row {rows[0] + 1}, but its settings are those of row"
        raise self._doubt(run, f"{problem} {(claim if claim in alike else alike[0]) + 1}")

    def _by_settings(self, run: int, rows: np.ndarray, is_foreign: bool) -> int:
        """Among `rows`, which all fit the settings as they are written."""
        claim = self.claimed[run]
        score = sum((clue.agrees(run, rows) for clue in self.labels), np.zeros(len(rows)))
        rows = rows[score == score.max()]
        if claim in rows and not self.is_stale:
            return claim
        equal = np.all([clue.candidates[rows] == clue.runs[run] for clue in self.settings], axis=0)
        rows = rows[equal] if equal.any() else rows
        if not any(np.ptp(clue.candidates[rows]) for clue in self.settings):
            free = (row for row in rows.tolist() if row not in self.taken)
            return claim if claim in rows else next(free, rows[0])
        if is_foreign or not (self.is_numbered[run] or self.is_run_sheet):
            return UNKNOWN
        raise self._doubt(run, f"its rounded settings fit rows {rows[0] + 1} and {rows[1] + 1}")

    def _corrected(self, run: int, is_foreign: bool) -> int:
        """The candidate of a run whose settings are those of none."""
        claim, enough = self.claimed[run], 2 if self.is_numbered[run] or self.is_run_sheet else 3
        if len(self.clues) >= enough:
            # A candidate that misses only one clue agrees with all in one of the two halves.
            rows = np.union1d(*(find(run) for find in self._halves))
            close = rows[sum(~clue.agrees(run, rows) for clue in self.clues) <= 1]
            if len(close) == 1 and close[0] == self._nearest(run, np.arange(len(self.source))):
                return close[0]
        if claim < 0 or self.is_disputed:
            return UNKNOWN
        misses = sum(not clue.agrees(run, claim) for clue in self.settings)
        is_small = max(clue.gaps(run, claim) for clue in self.settings) <= _SMALL_CORRECTION
        is_trusted = self.is_confirmed and misses == 1 and not is_foreign
        return claim if is_small or is_trusted else UNKNOWN

    @cached_property
    def _halves(self) -> list[Callable[[int], np.ndarray]]:
        return [_agreeing(self.clues[::2]), _agreeing(self.clues[1::2])]

    def _nearest(self, run: int, rows: np.ndarray) -> int:
        return int(rows[np.argmin(sum(clue.gaps(run, rows) for clue in self.settings))])

    def _doubt(self, run: int, problem: str) -> ValueError:
        return ValueError(
            f"{self.sheet.source}, {self.sheet.place(run)}: it is not certain which sample of "
            f"{self.source.source} was run, because {problem}. Correct its row number or name, "
            "write its settings with more digits, or give both tables a column that names each "
            "sample. If it is none of the candidates, clear its row number."
        )


def _agreeing(clues: list[_Clue]) -> Callable[[int], np.ndarray]:
    """A function from a run to the candidates that agree with it in all the `clues`."""
    key = max(clues, key=lambda clue: len(np.unique(clue.runs)))
    order = np.argsort(key.candidates)
    values = key.candidates[order]
    starts = np.searchsorted(values, key.runs - 2 * key.slack)
    stops = np.searchsorted(values, key.runs + 2 * key.slack, "right")

    def find(run: int) -> np.ndarray:
        rows = order[starts[run] : stops[run]] if np.isfinite(key.runs[run]) else order[:0]
        for clue in clues:
            rows = rows[clue.agrees(run, rows)]
        return np.sort(rows)

    return find


def _setting(name: str, sheet: Sheet, runs: pa.ChunkedArray, candidates: pa.ChunkedArray) -> _Clue:
    """A factor. A number may be off by half of its last written digit."""
    if pa.types.is_dictionary(runs.type):
        return _coded(name, runs.cast(pa.string()), candidates.cast(pa.string()))
    parts = pc.extract_regex(pc.utf8_trim_whitespace(sheet.column(name)), _DIGITS).to_pylist()
    last = [int(part["exponent"] or 0) - len(part["decimals"]) if part else 0 for part in parts]
    ours, theirs = runs.to_numpy(), candidates.to_numpy()
    rounding = np.minimum(
        0.5 * 10.0 ** np.clip(last, -300, 300), _SMALL_CORRECTION * (np.ptp(theirs) or 1)
    )
    return _Clue(name, theirs, ours, rounding + _FLOAT32 * np.abs(ours))


def _label(name: str, sheet: Sheet, source: Sheet) -> _Clue:
    """A column that is no factor. A spreadsheet saves 007 as 7, and people change letter case."""

    def keys(table: Sheet) -> pa.ChunkedArray:
        text = pc.utf8_lower(pc.utf8_trim(table.column(name), " \t'"))
        values = table.numbers(name)
        numbers = pa.array(values, mask=~(np.abs(values) < 1e15)).cast(pa.string())
        return pc.coalesce(numbers, pc.if_else(pc.equal(text, ""), None, text))

    return _coded(name, keys(sheet), keys(source))


def _coded(name: str, runs: pa.ChunkedArray, candidates: pa.ChunkedArray) -> _Clue:
    """Texts by their position among the runs' own. A blank, or any other text, is NaN."""
    known = runs.drop_null().unique()
    ours, theirs = (
        np.asarray(pc.index_in(cells, known).cast(pa.float64())) for cells in (runs, candidates)
    )
    return _Clue(name, theirs, ours, np.zeros(len(ours)))


def _is_identifier(source: Sheet, name: str) -> bool:
    """Whether a column tells most rows apart, and is no measurement with decimals."""
    cells = source.column(name)
    is_measured = matches(cells[:1000], r"^[-+]?\d*[.,]\d*[1-9]").mean() > 0.5
    return not is_measured and 2 * len(cells.unique()) > len(cells)
