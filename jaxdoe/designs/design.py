"""The result of choosing runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxdoe.designs.summary import Summarised


@dataclass(frozen=True, repr=False, eq=False)
class Design(Summarised):
    """The runs to make.

    Attributes:
        indices: Their 0-based positions in the candidate table, in pick order if there is one.
        runs: Those rows, as the kind of table that the candidates were.
        terms: The model's terms by name; empty for a design that has no model.
        value: The criterion's value, for an optimal design.
    """

    indices: np.ndarray
    runs: Any
    title: str
    summary: Mapping[str, str]
    terms: tuple[str, ...] = ()
    value: float | None = None

    def __post_init__(self) -> None:
        self.indices.setflags(write=False)

    def __len__(self) -> int:
        return len(self.runs)
