"""The columns that the commands add to a table, and how they are found when it comes back."""

import re
from collections.abc import Sequence

from jaxdoe.files.cells import folded
from jaxdoe.files.sheet import Sheet

ADDED = ("row", "block", "whole_plot", "unit_row")
"""Those that may begin a run sheet, in their order."""


def free_name(wanted: str, header: Sequence[str]) -> str:
    """A name for an added column. The user's own keeps theirs, since it may be a factor."""
    taken = set(map(folded, header))
    while folded(wanted) in taken:
        wanted = f"jaxdoe_{wanted}"
    return wanted


def added_name(sheet: Sheet, wanted: str) -> str:
    """The name that `free_name` may have given to a column, or "" if the sheet has none such."""
    names = (name for name in sheet.names if re.fullmatch(f"(jaxdoe_)*{wanted}", name))
    return max(names, key=len, default="")


def added_columns(sheet: Sheet) -> dict[str, str]:
    """The names of those `ADDED` columns that the sheet has.

    Unless the sheet records its factors, a plain name counts only where the commands write it.
    """
    found: dict[str, str] = {}
    for wanted in ADDED:
        name = added_name(sheet, wanted)
        is_placed = name != wanted or name in sheet.names[len(found) :][:1]
        if name and (name not in sheet.plan.factors if sheet.plan else is_placed):
            found[wanted] = name
    return found
