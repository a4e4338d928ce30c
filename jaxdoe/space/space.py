"""The user's description of the runs that are possible."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.runtime.limits import require_memory
from jaxdoe.space.declaration import lookup, read_feasible_set
from jaxdoe.space.domain import Domain
from jaxdoe.space.file import read_arguments

if TYPE_CHECKING:
    import pandas as pd

MOST_GRID_POINTS = 10_000_000
GRID_LEVELS = 3
_MOST_SHOWN = 12

Settings = Collection[float | str]
"""A tuple (low, high) for a range. Any other collection lists levels."""


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Space:
    """Factors, and the rules that every run keeps.

    Args:
        factors: For each name, a tuple (low, high) for a continuous range, or a list of levels:
            numbers for a discrete factor, text for a categorical one. One level fixes a factor.
        mixture: The names of ranges, or of fixed amounts, that sum to `total`.
        total: The sum of the mixture.
        constraints: Comparisons of numeric factors, such as "0.2 <= a + 2*b <= 0.8" or "a*b <= 4".
        forbidden: Combinations that must not occur. Each is a dict from a factor to a level, a
            list of levels, or a range (low, high) that includes its ends.
        steps: For a range that can be set only in steps from its low end, their size.
        at_most: Pairs (k, names): at most k of these factors are non-zero in a run.
        spacing: For a range, the least distance between its different values in a design.

    >>> space = Space(
    ...     {"temperature": (300, 400), "catalyst": ["A", "B"]},
    ...     forbidden=[{"catalyst": "B", "temperature": (340, 400)}],
    ... )
    >>> space.grid()
       temperature catalyst
    0        300.0        A
    1        300.0        B
    2        350.0        A
    3        400.0        A
    """

    domain: Domain

    def __init__(
        self,
        factors: Mapping[str, Settings],
        *,
        mixture: Sequence[str] | None = None,
        total: float = 1.0,
        constraints: Sequence[str] = (),
        forbidden: Sequence[Mapping[str, Settings | float | str]] = (),
        steps: Mapping[str, float] | None = None,
        at_most: Sequence[tuple[int, Sequence[str]]] = (),
        spacing: Mapping[str, float] | None = None,
    ) -> None:
        declared = read_feasible_set(
            factors, mixture, total, constraints, forbidden, steps, at_most, spacing
        )
        object.__setattr__(self, "domain", Domain(declared))

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Space":
        """The space in a TOML file whose keys are the arguments, with ranges as { low, high }."""
        try:
            return cls(**read_arguments(path))
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None

    def grid(self, levels: int | Mapping[str, int] = GRID_LEVELS) -> "pd.DataFrame":
        """Every feasible grid point, for a grid of up to 10 million.

        `levels` is the number of evenly spaced values of each range, or a dict of those that
        differ from 3. A mixture is a simplex lattice with `levels - 1` divisions of what its
        lower bounds leave.
        """
        counts = self._counts(levels)
        if (size := self.domain.grid_size(counts)) > MOST_GRID_POINTS:
            raise ValueError(
                f"The grid has up to {size:,} points, and the limit is {MOST_GRID_POINTS:,}. Use "
                "fewer levels or space.sample(n), or give optimal the space itself."
            )
        points = self.domain.grid(counts)
        if not len(points):
            raise ValueError(
                f"The space is not empty, but with levels={levels!r} no grid point is within its "
                "bounds and constraints. Use more levels, or space.sample(n)."
            )
        return self.domain.to_frame(points)

    def sample(self, n: int, seed: int = 0) -> "pd.DataFrame":
        """`n` random points, uniform over the feasible region."""
        rng = np.random.default_rng(whole_number(seed, "seed", least=0))
        n, factors = whole_number(n, "n"), len(self.domain.factors.names)
        require_memory(f"A sample of {n:,} points", 32 * n * factors, "Take a smaller one.")
        return self.domain.to_frame(self.domain.sample(n, rng))

    def __repr__(self) -> str:
        return "\n  ".join([self._title(), *(": ".join(line) for line in self._lines())])

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{escape(a)}</th><td>{escape(b)}</td></tr>" for a, b in self._lines())
        return f"<table><caption>{self._title()}</caption>{''.join(rows)}</table>"

    def _title(self) -> str:
        count = len(self.domain.declared.axes)
        return f"Space of {count} factor{'s' * (count > 1)}"

    def _lines(self) -> list[tuple[str, str]]:
        declared = self.domain.declared
        factors = [(axis.name, str(axis)) for axis in declared.axes]
        rules = list(dict.fromkeys(("subject to", rule.label) for rule in declared.rules))
        for lines, kind in (factors, "factors"), (rules, "rules"):
            if len(lines) > _MOST_SHOWN + 1:
                lines[_MOST_SHOWN:] = [("...", f"{len(lines) - _MOST_SHOWN} more {kind}")]
        return factors + rules

    def _counts(self, levels: int | Mapping[str, int]) -> list[int]:
        """The number of grid levels for each factor. Only those of ranges are used."""
        declared = self.domain.declared
        if not isinstance(levels, Mapping):
            return [whole_number(levels, "levels", least=2)] * len(declared.axes)
        axes, given = {axis.name: axis for axis in declared.axes}, {}
        for name, count in levels.items():
            if len(lookup(name, axes, "levels").levels) > 1:
                raise ValueError(f"Factor {name!r} has its own levels. Leave it out of levels.")
            given[declared.columns[name]] = whole_number(count, f"levels[{name!r}]", least=2)
        components = declared.mixture.components if declared.mixture else ()
        shared = {given[column] for column in components if column in given}
        if len(shared) > 1:
            raise ValueError("A mixture has one lattice. Give its components the same levels.")
        given |= dict.fromkeys(components, max(shared, default=GRID_LEVELS))
        return [given.get(column, GRID_LEVELS) for column in range(len(axes))]
