"""What the text in a cell means: a number, a date, a level or a formula."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
NUMBER_LIKE = r"^[-+−(<>≤≥~$€£ ]*[.,]?\d[\d.,'\xa0\x{202f} ]*([eE][-+]?\d+)?[-)%$€£ ]*$"
_WIDE = r"^[\x{ff0b}-\x{ff19}]+$"
NUMBER_LIKE += f"|{_WIDE}"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d\d?:\d\d:\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d+|{_MONTH} \d\d?,? \d+)($|[ T.,])"
)
_THOUSAND = r"^[-+]?[1-9]\d{0,2}%s\d{3}$"
"""A number such as 1,234, whose mark may be a decimal one or separate thousands."""

UNCOMPUTED = "#UNCOMPUTED!"
"""Stands for a workbook's formula that no spreadsheet has computed yet."""

_FORMULA = r"\s*([=@]|[-+]\s*\S)"
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers. Unless the user `declared` it, the other mark is in doubt."""

    decimal: str = "."
    declared: bool = False

    @classmethod
    def of(cls, sample: pa.ChunkedArray, separator: str, declared: str | None) -> Self:
        """The notation that a sample of cells shows. Semicolons suggest decimal commas."""
        if declared:
            return cls("," if declared == "comma" else ".", declared=True)
        numbers = sample.filter(matches(sample, NUMBER))
        clear = numbers.filter(~matches(numbers, _THOUSAND % "[.,]"))
        commas = matches(clear, ",").sum() > matches(clear, r"\.").sum()
        return cls(
            "," if commas or (separator == ";" and not matches(numbers, r"\.").any()) else "."
        )

    def numbers(self, cells: pa.ChunkedArray) -> np.ndarray:
        """Each cell's number, correctly rounded, or NaN where it has none for certain."""
        other = "," if self.decimal == "." else "."
        with suppress(pa.ArrowInvalid):
            if self.decimal == ".":
                return cells.cast(pa.float64()).to_numpy()
            if not pc.any(pc.match_substring(cells, other)).as_py():
                return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy()
        text = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
        if (wide := matches(text, _WIDE)).any():
            text = pc.if_else(wide, pc.utf8_normalize(text, "NFKC"), text)
        # 1,234 is in doubt, unless its column has a number like 1,234.5.
        marks, fraction = rf"[ '\xa0\x{{202f}}{other}]", rf"([{self.decimal}]\d*)"
        grouped = matches(text, rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+{fraction}?$")
        if grouped.any() and not self.declared:
            doubtful = grouped & matches(text, f"[{other}]")
            grouped &= ~doubtful | (doubtful & matches(text, fraction)).any()
        if grouped.any():
            text = pc.if_else(grouped, pc.replace_substring_regex(text, marks, ""), text)
        certain = matches(text, NUMBER) & ~matches(text, _THOUSAND % f"[{other}]")
        text = pc.if_else(certain, pc.replace_substring(text, ",", "."), None)
        return text.cast(pa.float64()).to_numpy()

    def text(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Cells of any type, as a CSV file would hold them."""
        if pa.types.is_floating(cells.type):
            text = cells.cast(pa.string())
            text = pc.if_else(pc.equal(text, "nan"), None, text).fill_null("")
            return pc.replace_substring(text, ".", self.decimal)
        if not pa.types.is_duration(cells.type):
            with suppress(pa.ArrowException):
                return cells.cast(pa.string()).fill_null("")
        return pa.chunked_array([list(map(written, cells.to_pylist()))], pa.string())


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells match, spaces around them aside."""
    found = pc.match_substring_regex(pc.utf8_trim_whitespace(cells), pattern)
    return found.to_numpy(zero_copy_only=False)


def sample_of(columns: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
    """The first cells of these text columns, as one."""
    heads = (column[:_SAMPLE_ROWS].cast(pa.string()) for column in columns)
    return pa.chunked_array([chunk for head in heads for chunk in head.chunks], pa.string())


def written(value: Any, decimal: str = ".") -> str:
    """A value as text, and a number as the shortest that reads back the same.

    >>> [written(value, ",") for value in (300.0, 0.1, "v1.0", None)]
    ['300', '0,1', 'v1.0', '']
    """
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return "" if value is None else str(value)


def label(cell: str) -> str:
    """The name or level in a cell, without stray spaces or the apostrophe that `inert` adds."""
    text = re.sub(rf"^'(?={_FORMULA})", "", cell.strip())
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """What stays the same when someone types a label again."""
    return unicodedata.normalize("NFKC", label(text)).casefold().removesuffix(".").replace("_", " ")


def inert(cells: pa.Array) -> pa.Array:
    """Each cell, behind an apostrophe if a spreadsheet would run it as a formula.

    >>> inert(pa.array(["=A1", "-1,5", "+", "-Cl"])).to_pylist()
    ["'=A1", '-1,5', '+', "'-Cl"]
    """
    is_number = matches(cells, rf"{NUMBER}|^[-+]\d[\d.,' \xa0\x{{202f}}]*$")
    is_formula = matches(cells, f"^{_FORMULA}") & ~is_number
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
