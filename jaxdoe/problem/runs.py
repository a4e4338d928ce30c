"""Runs that have been made, and all that they bring with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxdoe.data.factors import Layout
from jaxdoe.data.matching import Identified, spent_rows
from jaxdoe.data.table import Table
from jaxdoe.data.types import HoldsRuns
from jaxdoe.model.model import ModelLike
from jaxdoe.runtime.devices import fetched


class Planned(HoldsRuns):
    """Runs that were chosen for a `model`, at `points` in the factors of `layout`."""

    indices: np.ndarray | None
    blocks: np.ndarray | None
    model: ModelLike
    estimator: str | None
    layout: Layout
    points: np.ndarray


@dataclass(frozen=True)
class PastRuns:
    """Their factors, and for each its response on the model's scale, or NaN.

    `blocks` counts from 0. `spent` has each run's position in the candidates, or -1. The
    responses are called `response`, and equal the `response_columns` of their table.
    """

    rows: np.ndarray
    y: np.ndarray
    blocks: np.ndarray
    spent: np.ndarray
    response: str | None = None
    response_columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: np.ndarray, y: np.ndarray | None = None) -> "PastRuns":
        """In one block, and none of them a candidate."""
        y = np.full(len(rows), np.nan) if y is None else y
        return cls(rows, y, np.zeros(len(rows), int), np.full(len(rows), -1))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def block_count(self) -> int:
        return int(self.blocks.max(initial=-1)) + 1

    def observed(self) -> "PastRuns":
        """Those that have a response."""
        if (seen := ~np.isnan(self.y)).all():
            return self
        blocks = np.unique(self.blocks[seen], return_inverse=True)[1]
        return PastRuns(self.rows[seen], self.y[seen], blocks, self.spent[seen], self.response)

    def available(self, count: int) -> np.ndarray:
        """A mask of the candidates that have not been run."""
        mask = np.ones(count, bool)
        mask[self.spent[self.spent >= 0]] = False
        return mask

    def counted(self) -> str:
        """How many runs are learnt from, for a title."""
        blank = np.count_nonzero(np.isnan(self.y))
        return f"{len(self) - blank:,} runs" + f", leaving out {blank:,} with no response" * bool(
            blank
        )

    def summary(self, are_candidates: bool) -> dict[str, str]:
        """If they `are_candidates` as a rule, it counts those that match none."""
        counts = {
            "in {:,} blocks": self.block_count * (self.block_count > 1),
            "{:,} with a response": np.count_nonzero(~np.isnan(self.y)),
            "{:,} matching no candidate": are_candidates * np.count_nonzero(self.spent < 0),
        }
        notes = [text.format(count) for text, count in counts.items() if count]
        return {"existing": ", ".join([f"{len(self):,} runs", *notes])} if len(self) else {}


def positions_in(table: Table, rows: np.ndarray, given: Any, frame: Any) -> np.ndarray:
    """`PastRuns.spent` for `rows`, which were read from `given` by way of `frame`."""
    known = np.array(given.rows) if isinstance(given, Identified) else None
    if isinstance(given, Planned) and (at := given.indices) is not None:
        # A design's own positions hold for as long as the table has its runs there.
        fits = len(at) == len(rows) and at.max() < len(table)
        known = at if fits and np.array_equal(fetched(table.values, at), given.points) else None
    return spent_rows(table, rows, frame, known)
