"""A table that the commands wrote, coming back from a spreadsheet."""

import re

import numpy as np
import pyarrow as pa

from jaxdoe.files.cells import folded
from jaxdoe.files.sheet import Sheet

# A spreadsheet saves as few as six digits. A setting that someone has changed moves further.
_ROUNDING, _SHARE_OF_RANGE = 1e-5, 1e-3


def free_name(wanted: str, header: tuple[str, ...]) -> str:
    """A name for an added column. The user's own keeps theirs, since it may be a factor."""
    taken = set(map(folded, header))
    while folded(wanted) in taken:
        wanted = f"jaxdoe_{wanted}"
    return wanted


def added_columns(sheet: Sheet) -> dict[str, str]:
    """The names that the leading "row" and "block" columns have, if the sheet has them."""
    found: dict[str, str] = {}
    for wanted in ("row", "block"):
        for name in sheet.names[len(found) :][:1]:
            if re.fullmatch(f"(jaxdoe_)*{wanted}", name):
                found[wanted] = name
    return found


def candidate_rows(sheet: Sheet, count: int) -> np.ndarray:
    """The position that each run claims among `count` candidates, or -1."""
    name = added_columns(sheet).get("row")
    rows = np.zeros(len(sheet)) if name is None else sheet.numbers(name)
    return np.where((rows >= 1) & (rows <= count), rows, 0).astype(int) - 1


def restored(runs: pa.Table, rows: np.ndarray, candidates: pa.Table) -> pa.Table:
    """`runs` with the digits that a spreadsheet cut off, from the candidates in their `rows`."""
    numeric = [field.name for field in runs.schema if field.type == pa.float64()]
    exact, is_same = {}, rows >= 0
    for name in numeric:
        values = candidates[name].to_numpy()
        exact[name] = values[rows]
        slack = np.minimum(_ROUNDING * np.abs(values[rows]), _SHARE_OF_RANGE * np.ptp(values))
        is_same &= np.abs(runs[name].to_numpy() - exact[name]) <= slack
    columns = dict(zip(runs.column_names, runs.columns, strict=True))
    columns |= {name: np.where(is_same, exact[name], runs[name].to_numpy()) for name in numeric}
    return pa.table(columns)
