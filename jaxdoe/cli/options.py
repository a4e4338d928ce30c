"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

STANDARD_STREAM = Path("-")

Count = Annotated[int, Parameter(name="-n", help="How many new runs to choose.")]
Existing = Annotated[
    Path | None, Parameter(help="A table of runs already made, such as an earlier output.")
]
Output = Annotated[
    Path, Parameter(name=["--output", "-o"], help="The file to write.", show_default=False)
]
Model = Annotated[
    str,
    Parameter(
        help="linear, interaction, quadratic, or a formula such as `'a + b + a:b + log(c)'`.",
        allow_leading_hyphen=True,
    ),
]
Region = Annotated[
    Path | None,
    Parameter(help="Where predictions matter: a table or a .toml space. Default: the candidates."),
]


@Parameter(name="*", group=Group("Columns", sort_key=1), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Columns:
    """Which of the candidates' columns are factors.

    Attributes:
        ignore: A column that is no factor. Repeat it for more.
        factors: A column that is a factor; the others then are not. Repeat it for more.
        categorical: A factor whose values are levels, whatever they look like.
    """

    ignore: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


@Parameter(name="*", group=Group("Reading files", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """What settles an ambiguous file.

    Attributes:
        header: The line of the candidates that has the column names, or 0 if none has.
        separator: The character between cells, or `tab`. Default: detected.
        decimal: The decimal mark; the other one then separates thousands. Default: detected.
        encoding: The encoding of files that are not UTF-8 or UTF-16.
    """

    header: int | None = None
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "cp1252"


ALL_COLUMNS, DETECTED = Columns(), Reading()
