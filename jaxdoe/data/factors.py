"""What a model needs to know about the factors, whether they come from a table or a space."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxdoe.data.checks import shortened

if TYPE_CHECKING:
    import pandas


class Mixture(NamedTuple):
    """Factors, by position, whose values sum to `total` in every run."""

    components: tuple[int, ...]
    total: float


@dataclass(frozen=True)
class Layout:
    """The columns of a run. A categorical factor is stored as the position of its level.

    `levels` maps the position of each categorical factor to the names of its levels.
    """

    names: tuple[str, ...]
    levels: dict[int, tuple[str, ...]]

    def described(self) -> str:
        """The factors for a summary; a categorical one with its number of levels."""
        levels = {k: f" ({len(names)} levels)" for k, names in self.levels.items()}
        names = [name + levels.get(k, "") for k, name in enumerate(self.names)]
        return f"{len(names):,}: {shortened(names)}"

    def to_frame(self, rows: np.ndarray) -> "pandas.DataFrame":
        """Stored rows as a user would give them."""
        import pandas

        columns: dict[str, Any] = dict(zip(self.names, rows.T, strict=True))
        for k, levels in self.levels.items():
            columns[self.names[k]] = pandas.Categorical.from_codes(rows[:, k].astype(int), levels)
        return pandas.DataFrame(columns)


@dataclass(frozen=True)
class Factors(Layout):
    """A layout with each factor's range.

    A named model has no term for a factor that is `fixed`, and no square of a `two_valued` one.
    """

    low: np.ndarray
    high: np.ndarray
    mixtures: tuple[Mixture, ...] = ()
    fixed: tuple[int, ...] = ()
    two_valued: tuple[int, ...] = ()
