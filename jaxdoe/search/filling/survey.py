"""What a sample tells about a space: how far its factors reach, and which of them have levels."""

import numpy as np

from jaxdoe.space import Domain
from jaxdoe.space.axis import nearest

_ROWS_A_LEVEL = 16


class Survey:
    """For a design of `n` runs in all. It covers only the `columns` that vary, coded to [0, 1].

    `offsets` is the chance that two random points share a factor's value. `levels` has the values
    of each factor that has few of them, and the share of the runs that is due to each.
    """

    def __init__(self, domain: Domain, sample: np.ndarray, n: int) -> None:
        factors, feasible = domain.factors, domain.feasible_set
        self.columns = np.flatnonzero(factors.high > factors.low)
        self.low, self.width = factors.low[self.columns], (factors.high - factors.low)[self.columns]
        self.is_categorical = np.isin(self.columns, list(factors.levels))
        free = [columns[0] for columns, part in feasible.split() if not part.rules]
        self.is_box = not feasible.rules
        self.offsets, self.extent = np.zeros(len(self.columns)), np.ones(len(self.columns))
        self.levels: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.is_moving = feasible.is_range[self.columns]
        for k, (column, coded) in enumerate(zip(self.columns, self.code(sample).T, strict=True)):
            values, counts = np.unique(coded, return_counts=True)
            self.extent[k] = np.ptp(values) or 1
            self.offsets[k] = counts @ (counts - 1) / (len(coded) * (len(coded) - 1))
            shares = counts / len(coded)
            if column in free and _ROWS_A_LEVEL * len(values) <= len(coded):
                self.offsets[k] = shares[:] = 1 / len(values)
            if not self.is_moving[k] or (len(values) <= n and self.offsets[k]):
                self.levels[k], self.is_moving[k] = (values, shares), False

    def code(self, points: np.ndarray) -> np.ndarray:
        return (points[:, self.columns] - self.low) / self.width

    def level_codes(self, points: np.ndarray) -> np.ndarray:
        """Points × factors with levels: positions in `shares`."""
        codes, start, coded = np.empty((len(points), len(self.levels)), int), 0, self.code(points)
        for column, (k, (values, _)) in enumerate(self.levels.items()):
            codes[:, column] = start + nearest(values, coded[:, k])
            start += len(values)
        return codes

    @property
    def shares(self) -> np.ndarray:
        """Those of all the factors' levels, end to end."""
        return np.concatenate([np.empty(0), *(shares for _, shares in self.levels.values())])
