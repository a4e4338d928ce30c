"""Units that bring their own covariates, as one table of every kind of unit with every setting."""

from bisect import bisect
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.data.checks import listing
from jaxdoe.data.copies import copies_before, first_copies
from jaxdoe.data.table import as_frame, as_table, column_names
from jaxdoe.data.types import TableLike
from jaxdoe.model.model import ModelLike, columns_used
from jaxdoe.runtime.limits import require_memory
from jaxdoe.space import Space

if TYPE_CHECKING:
    import pandas as pd

LABEL = "unit"
_ROWS, _FEWEST_SETTINGS, _MOST_SETTINGS = 2**15, 256, 4096


@dataclass(frozen=True)
class Units:
    """The user's `table`, with a column that labels the units, and its covariates by name.

    Units of one kind have equal covariates. `settings` are the candidates, with their `positions`.
    """

    table: "pd.DataFrame"
    names: list[str]
    kinds: np.ndarray
    settings: "pd.DataFrame"
    positions: np.ndarray | None

    @classmethod
    def of(cls, covariates: TableLike, candidates: TableLike | Space, model: ModelLike) -> "Units":
        if isinstance(covariates, Space):
            raise ValueError("covariates must be a table with a row for each unit, not a Space.")
        table = _frame(covariates, "covariates", "z")
        settings = _settings(candidates, "candidates", len(table))
        if shared := [name for name in table if name in settings]:
            raise ValueError(
                f"covariates and candidates both have {listing(shared)}. A column belongs either "
                "to the units or to the settings, so drop or rename one."
            )
        used = columns_used(model, [*settings, *table])
        names = [
            k for k in table if (k in used if used else k != LABEL and not _is_label(table[k]))
        ]
        kinds = np.zeros(len(table), int)
        if names:
            read = as_table(table, "covariates", names)
            read.require_finite()
            kinds = np.unique(first_copies(np.asarray(read.values)), return_inverse=True)[1]
        if LABEL not in table and LABEL not in settings:
            table.insert(0, LABEL, table.index.to_flat_index())
        read = as_table(settings, "candidates", used and ({*used} & {*settings} or None))
        read.require_finite()
        at = np.unique(first_copies(np.asarray(read.values)))
        positions = None if isinstance(candidates, Space) else at
        return cls(table.reset_index(drop=True), names, kinds, settings.iloc[at], positions)

    def crossed(self, settings: "pd.DataFrame | None" = None) -> "pd.DataFrame":
        """Each kind of unit with each of the settings, which vary fastest."""
        settings = self.settings if settings is None else settings
        kinds = self.table[self.names].iloc[np.unique(self.kinds, return_index=True)[1]]
        cells = len(kinds) * len(settings) * (len(self.names) + settings.shape[1])
        require_memory("Every unit with every setting", 32 * cells, "Use fewer of either.")
        return kinds.merge(settings, how="cross")[[*settings, *self.names]]

    def region(self, region: TableLike | Space | None) -> TableLike | Space | None:
        """A region that says nothing of the covariates is taken with every kind of unit."""
        if region is None:
            return None
        settings = _settings(region, "region", len(self.table))
        return region if {*self.names} & {*settings} else self.crossed(settings)

    def left(self, existing: TableLike | None) -> np.ndarray:
        """Which units no existing run has used. A run used one that equals it in their columns."""
        if existing is None or as_frame(existing) is None:
            return np.ones(len(self.table), bool)
        import pandas as pd

        made = _frame(existing, "existing", "x")
        if not (shared := [name for name in self.table if name in made]):
            return np.ones(len(self.table), bool)
        both = pd.concat([self.table[shared], made[shared]]).astype(object)
        codes = both.groupby(shared, dropna=False, sort=False).ngroup().to_numpy()
        ours, theirs = np.split(codes, [len(self.table)])
        return copies_before(ours) >= np.bincount(theirs, minlength=codes.max() + 1)[ours]

    def stock(self, left: np.ndarray, n: int) -> np.ndarray:
        """How many units of each kind are `left`, which must be enough for `n` runs."""
        if n > left.sum():
            used = "" if left.all() else " left after the existing runs"
            raise ValueError(
                f"n is {n:,}, but covariates has only {left.sum():,} units{used}, and each is used "
                "at most once. Lower n, or add units."
            )
        return np.bincount(self.kinds[left], minlength=self.kinds.max() + 1)

    def assigned(
        self, rows: np.ndarray, left: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None, "pd.DataFrame"]:
        """For rows of `crossed`: a random unit of each one's kind, its candidate, and the runs."""
        kinds, at = np.divmod(rows, len(self.settings))
        units = random.permutation(np.flatnonzero(left))
        units = units[np.argsort(self.kinds[units], kind="stable")]
        units = units[self.kinds[units].searchsorted(kinds) + copies_before(kinds)]
        ours, theirs = self.table.iloc[units], self.settings.iloc[at]
        runs = ours.reset_index(drop=True).join(theirs.reset_index(drop=True))
        return units, None if self.positions is None else self.positions[at], runs


def has_covariates(candidates: TableLike | Space, units: "pd.DataFrame") -> bool:
    """Whether the candidates already have columns of these units."""
    names = (
        candidates.domain.factors.names
        if isinstance(candidates, Space)
        else column_names(candidates, "candidates")
    )
    return bool({*names} & {*units} - {LABEL})


def _frame(data: TableLike, role: str, prefix: str) -> "pd.DataFrame":
    """A pandas copy of a table. An array's columns are numbered after the `prefix`."""
    import pandas as pd

    if (frame := as_frame(data)) is not None:
        table = frame.to_pandas().rename(columns=str)
    else:
        names = [f"{prefix}{k + 1}" for k in range(len(column_names(data, role)))]
        table = pd.DataFrame(np.array(as_table(data, role).values), columns=names)
    if table.empty and role != "existing":
        raise ValueError(f"{role} has no {'columns' if len(table) else 'rows'}.")
    return table.copy()


def _is_label(column: "pd.Series") -> bool:
    """Whether it is text that differs in every row."""
    return column.dtype.kind not in "biuf" and column.is_unique


def _settings(candidates: TableLike | Space, role: str, units: int) -> "pd.DataFrame":
    """A table as it is. A space as a grid of modest size, and a scatter if it has rules."""
    if not isinstance(candidates, Space):
        return _frame(candidates, role, "x")
    domain, levels = candidates.domain, (3, 5, 7, 13, 21)
    most = int(np.clip(_ROWS // units, _FEWEST_SETTINGS, _MOST_SETTINGS))
    fitting = bisect(levels, _MOST_SETTINGS if domain.is_finite else most, key=domain.grid_size)
    parts = [domain.grid(levels[fitting - 1])] if fitting else []
    if not fitting or (domain.feasible_set.rules and not domain.is_finite):
        parts.append(domain.scatter(most, np.random.default_rng(0)))
    return domain.to_frame(np.vstack(parts))
