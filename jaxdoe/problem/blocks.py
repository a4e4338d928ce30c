"""Runs made in batches: each block shifts the response by an unknown amount."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.data.levels import MOST_LEVELS, contrasts


@dataclass(frozen=True)
class Blocking:
    """`labels` gives each new run's block, and a row of `effects` each block's extra terms.

    The effects sum to zero, so the model's own terms describe the average block. Existing runs
    were made at another time, so their blocks follow the new ones. Without blocks there is one
    row and no column.
    """

    labels: np.ndarray
    effects: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, earlier: int = 0) -> "Blocking":
        """With `earlier` more blocks for the existing runs."""
        count = int(labels.max(initial=0)) + 1
        if count > MOST_LEVELS:
            raise ValueError(f"blocks makes {count:,} blocks, and the most is {MOST_LEVELS}.")
        return cls(labels, contrasts(count + earlier))

    @classmethod
    def none(cls, n: int) -> "Blocking":
        return cls.of(np.zeros(n, int))

    @property
    def count(self) -> int:
        """How many blocks the new runs fill."""
        return int(self.labels.max()) + 1

    @property
    def width(self) -> int:
        """How many unknown effects there are."""
        return self.effects.shape[1]

    def attach(self, terms: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The model's terms, then the effects of each row's block."""
        return np.hstack([terms, self.effects[labels]]) if self.effects.size else terms

    def levelled(self, residuals: np.ndarray) -> np.ndarray:
        """Residuals as they would be in the average block."""
        means = np.bincount(self.labels, residuals) / np.bincount(self.labels)
        return residuals - (means - means.mean())[self.labels]

    def widened(self, matrix: np.ndarray) -> np.ndarray:
        """A matrix about the model's terms, with zeros for the block effects."""
        return np.pad(matrix, [(0, 0)] * (matrix.ndim - 1) + [(0, self.width)])


def planned_blocks(blocks: int | Sequence[int] | None, n: int, earlier: int) -> Blocking:
    """From the `blocks` argument: none, a number of blocks, or a list of their sizes."""
    if blocks is None:
        return Blocking.none(n)
    if not np.iterable(blocks):
        count = whole_number(blocks, "blocks")
        if count > n:
            raise ValueError(f"blocks is {count}, but n is only {n}: a block needs a run.")
        sizes = [n // count + (block < n % count) for block in range(count)]
    else:
        sizes = [whole_number(size, "Each size in blocks") for size in blocks]
        if sum(sizes) != n:
            raise ValueError(f"The sizes in blocks add up to {sum(sizes)}, but n is {n}.")
    return Blocking.of(np.repeat(np.arange(len(sizes)), sizes), earlier)
