"""Designs during a search, and how candidates score against them."""

from dataclasses import dataclass

import numpy as np

from jaxdoe.core.criteria import Criterion
from jaxdoe.problem.criteria import Objective, Watchlist
from jaxdoe.runtime.chunks import Chunks
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.search.exchange import kernels

_SLOTS = (32, 48, 64, 96, 128)
_PAIRS = 256


@dataclass(frozen=True, eq=False)
class DesignState:
    """A design, with the basis in which its own information is the identity.

    `design` holds candidates' numbers and `runs` their rows of X. Rows of X times `basis` are in
    that basis, and `criterion` expects them so. Working there keeps every update well conditioned.
    """

    design: np.ndarray
    runs: np.ndarray
    basis: np.ndarray
    criterion: Criterion
    loss: float


class SwapScorer:
    """Measures designs and swaps for one problem and objective."""

    def __init__(self, objective: Objective) -> None:
        problem, self.watchlist = objective.problem, Watchlist(objective)
        self.problem, self.objective, self.blocking = problem, objective, problem.blocking
        self.labels = problem.blocking.labels
        self.block_slots = self.slots_for(int(np.bincount(self.labels).max()))
        # Rounding in the data makes equivalent designs differ by about this much.
        self.least_gain = float(np.clip(1024 * problem.candidates.noise, 1e-10, 1e-6))

    def slots_for(self, runs: int) -> int:
        """The padded length of a design, so that another `n` seldom compiles anything."""
        sizes = (8, 16, *_SLOTS) if self.problem.candidates.is_stacked else _SLOTS
        return next((slots for slots in sizes if slots >= runs), bucket(runs, _SLOTS[-1]))

    def state(self, design: np.ndarray, runs: np.ndarray) -> DesignState | None:
        """None if the design is singular."""
        basis = self.problem.basis(runs)
        if basis is None:
            return None
        criterion, loss = self.watchlist.at(basis)
        return DesignState(design, runs, basis, criterion.rebased(basis), loss)

    def changed(
        self, state: DesignState, slots: np.ndarray | slice, rows: np.ndarray, runs: np.ndarray
    ) -> DesignState:
        """`state` with other candidates in some slots; itself, if that would be singular."""
        design, matrix = state.design.copy(), state.runs.copy()
        design[slots], matrix[slots] = rows, runs
        same = np.array_equal(design, state.design)
        return state if same else self.state(design, matrix) or state

    def best_of(self, *states: DesignState) -> DesignState:
        """The first state that no other clearly beats."""
        least = min(state.loss for state in states)
        return next(state for state in states if state.loss <= least + self.least_gain)

    def helps(self, gains: np.ndarray) -> np.ndarray:
        return gains > 1 + 4 * self.least_gain

    def fitted(self, chunks: Chunks) -> Chunks:
        return self.problem.candidates.for_width(chunks, self.block_slots)

    def sensitivity(self, state: DesignState, chunks: Chunks) -> Values:
        """Rows × blocks."""
        views = [self.view(state, block) for block in range(self.blocking.count)]
        return _columns([chunks.scores(kernels.sensitivity, v, state.criterion) for v in views])

    def best_gains(self, state: DesignState, chunks: Chunks) -> Values:
        """The gain of each row's best swap into each block: rows × blocks."""
        swaps = [self.swaps_into(state, block) for block in range(self.blocking.count)]
        return _columns([chunks.scores(kernels.best_gains, *into) for into in swaps])

    def paired(self, state: DesignState, entering: np.ndarray, leaving: np.ndarray) -> np.ndarray:
        """The exact gain of each swap, given by rows of X."""
        pairs = np.concatenate([entering @ state.basis, leaving @ state.basis], axis=-1)
        return Chunks.of(pairs, _PAIRS).map(kernels.paired, state.criterion)

    def swaps_into(
        self, state: DesignState, block: int
    ) -> tuple[kernels.View, Criterion, np.ndarray]:
        """What a kernel needs to try rows in the place of this block's runs."""
        leaving = padded(state.runs[self.labels == block] @ state.basis, self.block_slots)
        return self.view(state, block), state.criterion, leaving

    def view(self, state: DesignState, block: int) -> kernels.View:
        candidates = self.problem.candidates
        own, effects = np.split(state.basis, [len(candidates.model.names)], axis=-2)
        shift, scale = self.blocking.effects[block] @ effects, self.blocking.scales(np.array(block))
        return kernels.View(candidates.reader, scale * own, scale * shift[..., None, :])


def best_block(scores: Values) -> Values:
    """Each row's highest score in any block."""
    return scores[:, 0] if scores.shape[1] == 1 else scores.max(1)


def _columns(parts: list[Values]) -> Values:
    return parts[0][:, None] if len(parts) == 1 else parts[0].__array_namespace__().stack(parts, 1)
