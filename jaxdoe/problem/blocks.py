"""Runs made in batches: each block shifts the response by an unknown amount."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxdoe.core.information import weighted
from jaxdoe.data.checks import whole_number
from jaxdoe.data.levels import MOST_LEVELS, contrasts


@dataclass(frozen=True)
class Blocking:
    """`labels` gives each new run's block, and a row of `effects` each block's extra terms.

    The effects sum to zero, so the model's own terms describe the average block. Existing runs
    were made at another time, so their blocks follow the new ones. Without blocks there is one
    row and no column.

    With a `ratio`, the blocks are whole plots. Their effects are random, with that variance over
    the noise's: each has a column and the prior N(0, σ²).

    To a search, a block's repeated runs are a block of their own. `copies` then says how often each
    block's runs are made, and `homes` which real block it is a part of.
    """

    labels: np.ndarray
    effects: np.ndarray
    ratio: float | None = None
    copies: np.ndarray | None = None
    homes: np.ndarray | None = None

    @classmethod
    def of(cls, labels: np.ndarray, earlier: int = 0) -> "Blocking":
        """With `earlier` more blocks for the existing runs."""
        count = int(labels.max(initial=0)) + 1
        if count > MOST_LEVELS:
            raise ValueError(f"blocks makes {count:,} blocks, and the most is {MOST_LEVELS}.")
        return cls(labels, contrasts(count + earlier))

    @classmethod
    def random(cls, labels: np.ndarray, ratio: float) -> "Blocking":
        if (count := int(labels.max()) + 1) > MOST_LEVELS:
            raise ValueError(f"whole_plots makes {count:,} plots, and the most is {MOST_LEVELS}.")
        return cls(labels, np.sqrt(ratio) * np.eye(count), ratio)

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

    @property
    def plots(self) -> np.ndarray:
        """Each new run's real block."""
        return self.labels if self.homes is None else self.homes[self.labels]

    def scales(self, labels: np.ndarray) -> np.ndarray:
        """What rows of X in these blocks are multiplied by, to count each of their copies."""
        return np.ones(np.shape(labels)) if self.copies is None else np.sqrt(self.copies[labels])

    def attach(self, terms: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Rows of X: the model's terms, then the effects of each row's block."""
        rows = np.hstack([terms, self.effects[labels]]) if self.effects.size else terms
        return rows if self.copies is None else weighted(rows, self.scales(labels))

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
    return Blocking.of(block_labels(blocks, n, "blocks", "block"), earlier)


def block_labels(blocks: int | Sequence[int], n: int, role: str, kind: str) -> np.ndarray:
    """Each run's block, from a number of them or their sizes, which came in the argument `role`."""
    if not np.iterable(blocks):
        count = whole_number(blocks, role)
        if count > n:
            raise ValueError(f"{role} is {count}, but n is only {n}: a {kind} needs a run.")
        sizes = [n // count + (block < n % count) for block in range(count)]
    else:
        sizes = [whole_number(size, f"Each size in {role}") for size in blocks]
        if sum(sizes) != n:
            raise ValueError(f"The sizes in {role} add up to {sum(sizes)}, but n is {n}.")
    return np.repeat(np.arange(len(sizes)), sizes)


def whitened(rows: np.ndarray, plots: np.ndarray, ratio: float) -> np.ndarray:
    """V^(−1/2) · rows, for the covariance V = I + ratio · ZZᵀ of runs in these whole plots."""
    sizes = np.bincount(plots, minlength=1).clip(1)
    sums = np.zeros((len(sizes), rows.shape[1]))
    np.add.at(sums, plots, rows)
    return rows - weighted(sums, (1 - (1 + ratio * sizes) ** -0.5) / sizes)[plots]
