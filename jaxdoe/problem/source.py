"""What a prior keeps of the data that it was learnt from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdoe.data.checks import listing
from jaxdoe.data.factors import Factors
from jaxdoe.model.model import build_model

if TYPE_CHECKING:
    from jaxdoe.problem.candidates import Candidates
    from jaxdoe.problem.discrepancy import Discrepancy


@dataclass(frozen=True)
class Source:
    """`anchors` holds the model on a few rows of the source that span its terms.

    `coefficients` and `root` are in those coded terms, where they are well conditioned: rootᵀroot
    is the source's mean of ffᵀ. `model` is the argument as the user gave it.
    """

    model: Any
    anchors: "Candidates"
    coefficients: np.ndarray
    root: np.ndarray
    worth: float
    is_fixed: bool
    error: "Discrepancy"

    def require_model(self, model: Any) -> None:
        own = self.anchors.model
        if model is not None and build_model(model, self.anchors.factors).names != own.names:
            raise ValueError(
                f"The prior was learnt for the {own.label} model. Leave model out, or give "
                "transfer the same one."
            )

    def adopted(self, factors: Factors) -> Factors:
        """Other candidates' factors, with the source's mixture.

        A space keeps its own order of factors and levels, and a formula need not use them all.
        """
        own = self.anchors.factors
        ours, theirs = _described(own), _described(factors)
        agree = all(theirs.get(name) == levels for name, levels in ours.items())
        if not isinstance(self.model, str):
            agree &= own.names == factors.names and own.levels == factors.levels
        if not agree or (self.anchors.model.is_named and len(theirs) > len(ours)):
            raise ValueError(
                f"The prior was learnt on the factors {_shown(ours)}, but the space has "
                f"{_shown(theirs)}. They must agree, and for a function also in their order."
            )
        if own.mixture is None:
            return replace(factors, mixture=None)
        parts = sorted(factors.names.index(own.names[k]) for k in own.mixture.components)
        return replace(factors, mixture=own.mixture._replace(components=tuple(parts)))

    def coded_for(self, candidates: "Candidates") -> tuple[np.ndarray, np.ndarray]:
        """The prior's root and mean in the coded terms of other candidates.

        Both codings span one model, so the anchors give the map between them. A way through the
        user's units would lose the digits that centring keeps.
        """
        own, other = self.anchors.factors, candidates.factors
        rows = np.asarray(self.anchors.table.values)
        moved = np.tile(other.low, (len(rows), 1))
        for k, name in enumerate(own.names):
            to = other.names.index(name)
            moved[:, to] = rows[:, k]
            if k in own.levels:
                positions = np.array([other.levels[to].index(level) for level in own.levels[k]])
                moved[:, to] = positions[rows[:, k].astype(int)]
        theirs = candidates.model_matrix(moved, "the source")
        change = np.linalg.lstsq(self.anchors.model_matrix(rows, "the source"), theirs, rcond=0)[0]
        return np.sqrt(self.worth) * self.root @ change, np.linalg.solve(change, self.coefficients)


def _described(factors: Factors) -> dict[str, list[str]]:
    return {name: sorted(factors.levels.get(k, ())) for k, name in enumerate(factors.names)}


def _shown(described: dict[str, list[str]]) -> str:
    return listing(f"{k} ({', '.join(levels)})" if levels else k for k, levels in described.items())
