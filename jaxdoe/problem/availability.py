"""How often each candidate may be used."""

import numpy as np

from jaxdoe.data.copies import copies_before, first_copies, repetition
from jaxdoe.runtime.chunks import Chunks


class Availability:
    """`counts[row]` is how many runs may be made at a row.

    Copies of one row would crowd out the others in a search, so the first stands for them all.
    They are looked for only if a sample has some, since a few do no harm.
    """

    def __init__(self, chunks: Chunks, available: np.ndarray, n: int, replicates: bool) -> None:
        if not replicates and n > (left := np.count_nonzero(available)):
            used = "" if available.all() else " left after the existing runs"
            raise ValueError(
                f"n is {n:,}, but there are only {left:,} candidates{used}, and replicates are "
                "off. Lower n, add candidates, or set replicates=True."
            )
        self.available, self.replicates = available, replicates
        self.counts: np.ndarray = available.astype(np.int32)
        self.first: np.ndarray | None = None
        if repetition(chunks):
            self.first = first_copies(np.asarray(chunks.values)[: chunks.count])
            self.counts = np.bincount(self.first[available], minlength=chunks.count)
        if replicates:
            self.counts = n * (self.counts > 0)

    def representatives(self, rows: np.ndarray) -> np.ndarray:
        """The rows that stand for `rows` in the search."""
        return np.unique(rows if self.first is None else self.first[rows])

    def sample(
        self, spanning: np.ndarray, count: int, least: int, random: np.random.Generator
    ) -> np.ndarray:
        """About `count` rows that are left, ascending: the `spanning` ones, and `least` others."""
        spanning = self.representatives(spanning)
        spanning = spanning[self.counts[spanning] > 0]
        others = random.choice(
            np.flatnonzero(self.counts), max(count - len(spanning), least), False
        )
        return np.union1d(spanning, others)

    def indices(self, design: np.ndarray) -> np.ndarray:
        """The table's rows for a finished design: of equal rows, the lowest that are available."""
        if self.first is None or self.replicates:
            return design
        rows = np.flatnonzero(self.available & np.isin(self.first, design))
        rows = rows[np.argsort(self.first[rows], kind="stable")]
        return rows[self.first[rows].searchsorted(design) + copies_before(design)]
