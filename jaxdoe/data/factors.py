"""What a model needs to know about the factors, whether they come from a table or a space."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas


class Mixture(NamedTuple):
    """Factors, by position, whose values sum to `total` in every run."""

    components: tuple[int, ...]
    total: float


@dataclass(frozen=True)
class Factors:
    """The columns of a run. A categorical factor is stored as the position of its level.

    `levels` maps the position of each categorical factor to the names of its levels.
    """

    names: tuple[str, ...]
    levels: dict[int, tuple[str, ...]]
    low: np.ndarray
    high: np.ndarray
    mixture: Mixture | None = None

    def to_frame(self, rows: np.ndarray) -> "pandas.DataFrame":
        """Stored rows as a user would give them."""
        import pandas

        columns: dict[str, Any] = dict(zip(self.names, rows.T, strict=True))
        for k, levels in self.levels.items():
            columns[self.names[k]] = pandas.Categorical.from_codes(rows[:, k].astype(int), levels)
        return pandas.DataFrame(columns)
