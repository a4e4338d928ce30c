"""What the user can say about a file. The docstrings are part of every command's `--help`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

STANDARD_STREAM = Path("-")
_LAST_LINE = 10**9


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Which of a table's columns are factors.

    Attributes:
        ignore: A column that is no factor. Repeat it for more, or write `a,b` or `'x_*'`.
        factors: A column that is a factor; the others then are not. Repeat it for more.
        categorical: A factor whose values are levels, whatever they look like.
    """

    ignore: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()

    def spelled_out(self, known: Sequence[str]) -> "Columns":
        """With lists between commas and patterns with `*` replaced by the `known` names in them."""
        # Only now, so that `--help` does not wait for Arrow.
        from jaxdoe.files.cells import folded

        spellings = {name: folded(name) for name in known}

        def names(given: str) -> list[str]:
            if folded(given) in spellings.values():
                return [given]
            if len(parts := given.split(",")) > 1:
                return [name for part in parts for name in names(part.strip())]
            pattern = folded(given)
            return [name for name, own in spellings.items() if _fits(own, pattern)] or [given]

        return Columns(
            **{
                key: tuple(n for each in given for n in names(each))
                for key, given in vars(self).items()
            }
        )


def _fits(name: str, pattern: str) -> bool:
    """Only `*` is special: names often have a unit in square brackets."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What settles an ambiguous file.

    Attributes:
        sheet: The sheet of the main table, by name or number. Any table can be `book.xlsx:NAME`.
        header: The line of the main table that has the column names, or 0 if none has.
        skip: Lines to leave out: `2`, `2,40-42` or `40-` in the main table, `old.csv:2` in any.
        separator: The character between cells, or `tab`. Default: detected.
        decimal: The decimal mark; the other one then separates thousands. Default: detected.
        encoding: The encoding of files that are not UTF-8 or UTF-16. Default: cp1252.
    """

    sheet: str | None = None
    header: int | None = None
    skip: tuple[str, ...] = ()
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "cp1252"

    def skipped(self, source: str) -> list[range]:
        """The lines to leave out of `source`, which is a file or a workbook's sheet."""
        spans = []
        for given in self.skip:
            file, _, lines = given.rpartition(":")
            for part in lines.split(","):
                if not (span := re.fullmatch(r" *(\d{1,9})(-(\d{0,9}))? *", part)):
                    raise ValueError(f"--skip must be like 2 or 2,40-42 or 40-, not {given!r}.")
                if not file or is_source(file, source):
                    last = span[3] or _LAST_LINE if span[2] else span[1]
                    spans.append(range(int(span[1]), int(last) + 1))
        return spans


def is_source(file: str, source: str) -> bool:
    """Whether the user's name for a `file` means this `source`."""
    return str(Path(file)) in (source, source.rpartition(":")[0])


ALL_COLUMNS, DETECTED = Columns(), Reading()
