"""Runs made in batches: each block shifts the response by an unknown amount."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.data.levels import MOST_LEVELS, contrasts


@dataclass(frozen=True)
class Blocking:
    """`labels` gives each new run's block, and a row of `effects` each block's extra terms.

    The effects sum to zero, so the model's own terms describe the average block. Existing runs
    were made at another time, so they are one more block, the last. Without blocks there is one
    row and no column.
    """

    labels: np.ndarray
    effects: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, with_existing: bool = False) -> "Blocking":
        count = int(labels.max()) + 1
        if count > MOST_LEVELS:
            raise ValueError(f"blocks makes {count:,} blocks, and the most is {MOST_LEVELS}.")
        return cls(labels, contrasts(count + with_existing))

    @property
    def count(self) -> int:
        """How many blocks the new runs fill."""
        return int(self.labels.max()) + 1

    def attach(self, terms: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The model's terms, then the effects of each row's block."""
        return np.hstack([terms, self.effects[labels]]) if self.effects.size else terms

    def widened(self, matrix: np.ndarray) -> np.ndarray:
        """A matrix about the model's terms, with zeros for the block effects."""
        return np.pad(matrix, [(0, 0)] * (matrix.ndim - 1) + [(0, self.effects.shape[1])])


def planned_blocks(blocks: Any, n: int, has_existing: bool) -> Blocking:
    """From the `blocks` argument: none, a number of blocks, or a list of their sizes."""
    if blocks is None:
        return Blocking.of(np.zeros(n, int))
    if np.ndim(blocks) == 0:
        count = whole_number(blocks, "blocks")
        if count > n:
            raise ValueError(f"blocks is {count}, but n is only {n}: a block needs a run.")
        sizes = [n // count + (block < n % count) for block in range(count)]
    else:
        sizes = [whole_number(size, "Each size in blocks") for size in blocks]
        if sum(sizes) != n:
            raise ValueError(f"The sizes in blocks add up to {sum(sizes)}, but n is {n}.")
    return Blocking.of(np.repeat(np.arange(len(sizes)), sizes), has_existing)
