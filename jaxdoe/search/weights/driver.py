"""Optimal weights on a table of any length.

Few candidates end up with weight. Optax finds roughly which, on a pool of thousands; Newton's
method then solves for a working set of hundreds exactly. After each solve a pass over all the
candidates gives the bound, and those that violate the equivalence theorem most join the set.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.core.criteria import Criterion
from jaxdoe.runtime.devices import fetched
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.weights.measure import Measure, Relaxation, contenders
from jaxdoe.search.weights.solvers import Newton, by_gradient

if TYPE_CHECKING:
    from optax import GradientTransformation

_POOL = 4095
_SIZES = (64, 256, 512, 768, 1024, 1536, 2048, 3072)
_ROUGH = 0.01
_PATIENCE = 4
# A gap within this many times a solve's goal is the solve's doing, not that of missing rows.
_SET_SUFFICES = 300


@dataclass(frozen=True)
class Schedule:
    """Up to `gradient_rounds` of `steps` optax steps, then up to `newton_rounds` Newton solves.

    Those are on at most `largest` candidates. `sparse` spends one more on clearing tiny weights.
    """

    optimizer: "GradientTransformation | None" = None
    steps: int = 40
    gradient_rounds: int = 1
    newton_rounds: int = 40
    largest: int = _SIZES[-1]
    sparse: bool = True


def solve(
    relaxation: Relaxation,
    state: Measure,
    tol: float,
    schedule: Schedule,
    progress: Progress = silent,
) -> tuple[Measure, float]:
    """The weights with the smallest gap, from `state` on; and the highest floor that was proven."""
    search = _WeightSearch(relaxation, state, tol, progress)
    needs_pool = schedule.optimizer is not None or not (schedule.newton_rounds and search.is_small)
    for _ in range(schedule.gradient_rounds * needs_pool):
        if search.goes_on:
            search.gradient_round(schedule)
    search.idle = 0
    for _ in range(schedule.newton_rounds):
        if search.goes_on:
            search.newton_round(schedule)
    return search.best, search.floor


class _WeightSearch:
    def __init__(
        self, relaxation: Relaxation, state: Measure, tol: float, progress: Progress
    ) -> None:
        self.relaxation, self.tol, self.progress = relaxation, tol, progress
        self.state = self.best = self.start = state
        self.floor, self.idle, self.size = state.floor, 0, 0
        self.usable = np.count_nonzero(relaxation.caps)
        # Newton's method can then take all candidates at once.
        self.is_small = self.usable < _SIZES[1]
        self.support: np.ndarray | None = None
        self.random = np.random.default_rng(0)

    @property
    def goes_on(self) -> bool:
        return self.best.gap > self.tol and self.idle < _PATIENCE

    def gradient_round(self, schedule: Schedule) -> None:
        capacity = 1 / self.relaxation.caps[self.relaxation.caps > 0].min()
        size = max(_POOL, int(3 * capacity))
        rows = self._filled(self._heaviest(size // 2), size)
        softness = min(0.05, self.best.gap / 3)
        weights = by_gradient(
            self.relaxation, self.state, rows, schedule.optimizer, schedule.steps, softness
        )
        self._record(self.relaxation.measure(rows, weights, softness))

    def newton_round(self, schedule: Schedule) -> None:
        state, caps, largest = self.state, self.relaxation.caps, schedule.largest
        if self.support is None:
            terms = state.basis.shape[-1]
            count = min(int(1 / (state.weights**2).sum()), terms * (terms + 1) // 2)
            wanted = max(1.5 * count, 4 * terms, 2 / caps[caps > 0].min())
        else:
            wanted = max(4 / 3 * len(self.support), self.size + (self.idle > 0))
        if not self.relaxation.problem.candidates.is_stacked:
            # Steps on the second size are still cheap, and it would be compiled soon anyway.
            wanted = max(wanted, _SIZES[1])
        wanted = self.usable + 1 if self.is_small else min(wanted, self.usable + 1)
        self.size = min(next((size for size in _SIZES if size >= wanted), largest), largest)
        room = 3 * self.size // 4
        kept = self._heaviest(room) if self.support is None else self.support[:room]
        rows = self._filled(kept, self.size - 1)
        if self.relaxation.problem.basis(self.relaxation.runs(rows)) is None:
            rows = np.union1d(rows, self.start.rows)
            self.size = next((size for size in _SIZES if size > len(rows)), 0)
        if not self.size or np.minimum(caps[rows], 1).sum() < 1 - 1e-9:
            self.idle = _PATIENCE
            return

        self._record(self._solved(rows, schedule.sparse))

    def _solved(self, rows: np.ndarray, sparse: bool) -> Measure | None:
        relaxation, kinked = self.relaxation, self.relaxation.objective.kind.is_kinked
        newton = Newton(relaxation, self.state, rows, self.size)
        fine = max(self.tol / (10 if kinked else 300), 1e-14)
        # There is no point in solving exactly on a set that still lacks much of the support.
        rough = 0 if len(rows) == self.usable else min(self.best.gap, 1) ** 2 / 100
        for goal in (rough, fine) if rough > fine else (fine,):
            weights, used, dual = newton.solve(goal)
            found = relaxation.measure(rows, weights, goal)
            if found is not None and kinked:
                found = self._with_dual(found, *dual)
            if found is None or not self.tol < found.gap < _SET_SUFFICES * goal:
                break
        order = np.argsort(-weights)
        self.support = rows[order[used[order]]]
        if sparse and found is not None and found.gap <= self.tol:
            return self._sparse(found, used, goal)
        return found

    def _with_dual(
        self, state: Measure, criterion: Criterion, basis: np.ndarray, softness: float
    ) -> Measure:
        scores, slack = self.relaxation.dual(criterion, basis, softness)
        floor = self.relaxation.objective.loss(criterion, basis) - slack
        return replace(state, scores=scores, floor=max(floor, self.floor))

    def _sparse(self, state: Measure, used: np.ndarray, goal: float) -> Measure:
        """Without the traces of weight that an interior point leaves, if the bound still holds."""
        rows = state.rows[used]
        if used.all() or np.minimum(self.relaxation.caps[rows], 1).sum() <= 1 - 1e-9:
            return state
        weights = Newton(self.relaxation, state, rows, self.size).solve(goal).weights
        found = self.relaxation.measure(rows, weights, _ROUGH)
        if found is not None and self.relaxation.objective.kind.is_kinked:
            found = replace(found, floor=state.floor)
        return found if found is not None and found.gap <= self.tol else state

    def _record(self, state: Measure | None) -> None:
        if state is None:
            self.idle = _PATIENCE
            return
        self.idle = 0 if state.gap < 0.7 * self.best.gap else self.idle + 1
        self.state, self.floor = state, max(self.floor, state.floor)
        self.best = state if state.gap < self.best.gap else self.best
        done = np.log(max(self.best.gap, self.tol) / self.start.gap) / np.log(
            self.tol / self.start.gap
        )
        self.progress(float(done))

    def _heaviest(self, count: int) -> np.ndarray:
        """Rows drawn in proportion to their weights, so that every heavy orbit has its share."""
        weights = self.state.weights
        keys = np.log(weights + 1e-300) + self.random.gumbel(size=len(weights))
        order = np.argsort(-keys)[:count]
        return self.state.rows[order[weights[order] > 1e-9 * weights.max()]]

    def _filled(self, kept: np.ndarray, size: int) -> np.ndarray:
        """`kept` and the most sensitive others, ascending."""
        others = np.setdiff1d(contenders(self.state.scores, size), kept, assume_unique=True)
        # On a grid whole orbits tie. Taking the lowest indices would take one corner of each.
        scores = fetched(self.state.scores, others) * (1 + 1e-11 * self.random.random(len(others)))
        return np.union1d(kept, others[np.argsort(-scores)[: size - len(kept)]])
