"""Two ways to improve the weights on a working set: optax for thousands, Newton for hundreds."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from jaxdoe.core.criteria import Criterion
from jaxdoe.core.information import weighted
from jaxdoe.core.newton import Iterate, newton_step
from jaxdoe.core.relaxation import relax
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.rank import square_root
from jaxdoe.search.weights.measure import Measure, Relaxation

if TYPE_CHECKING:
    from optax import GradientTransformation

_MOST_STEPS = 120
_NO_CAP = 2.0
_SOFTEST = 0.1

_newton_step = compiled(newton_step)


@partial(compiled, static_argnames=("optimizer", "steps"))
def _relax(
    *arguments: Any, optimizer: "GradientTransformation | None", steps: int, **options: Any
) -> jax.Array:
    if optimizer is None:
        import optax

        optimizer = optax.adam(optax.linear_schedule(0.5, 0.1, steps), b1=0.7, b2=0.9, eps=1e-14)
    return relax(*arguments, optimizer, steps, **options)  # type: ignore[call-arg]


def _working_set(
    relaxation: Relaxation, state: Measure, rows: np.ndarray, size: int
) -> tuple[Criterion, np.ndarray, np.ndarray, np.ndarray]:
    """In the basis of `state`. The padding is rows of zeros, on which weight is simply lost."""
    return (
        state.criterion.rebased(state.basis),
        padded(relaxation.runs(rows) @ state.basis, size, 0),
        relaxation.problem.base @ state.basis,
        padded(np.where(relaxation.caps[rows] < 1, relaxation.caps[rows], _NO_CAP), size, _NO_CAP),
    )


def _feasible(weights: np.ndarray, caps: np.ndarray) -> np.ndarray:
    """Give what the padding took back to the rows, as far as their caps allow."""
    if caps.min() >= 1:
        return weights / weights.sum()
    room = np.minimum(caps, 1) - weights
    return weights + room * min(1, (1 - weights.sum()) / room.sum()) if room.any() else weights


def by_gradient(
    relaxation: Relaxation,
    state: Measure,
    rows: np.ndarray,
    optimizer: "GradientTransformation | None",
    steps: int,
    softness: float,
) -> np.ndarray:
    """Weights on `rows`, which ascend, from the weights of `state` mixed with equal ones."""
    size = bucket(len(rows) + 1, 256)
    criterion, runs, base, caps = _working_set(relaxation, state, rows, size)
    start = np.full(len(rows), min(0.5, state.gap) / len(rows) + 1e-300)
    kept = np.isin(state.rows, rows)
    start[rows.searchsorted(state.rows[kept])] += state.weights[kept]
    capped = caps.min() < 1
    weights = _relax(
        criterion,
        runs,
        optimizer=optimizer,
        steps=steps,
        weights=padded(start, size, start.min() * (1 if capped else 1e-20) + 1e-300),
        base=base,
        caps=caps if capped else None,
        softness=softness,
    )
    return _feasible(np.asarray(weights)[: len(rows)], caps[: len(rows)])


class Solution(NamedTuple):
    """Weights on a working set, and a mask of their support.

    `dual` is the criterion, basis and softness of the last iterate: for a criterion with a kink,
    the dual is good only exactly there.
    """

    weights: np.ndarray
    used: np.ndarray
    dual: tuple[Criterion, np.ndarray, float]


class Newton:
    """Follows the central path on `rows`, padded to `size`. Each `solve` goes on from the last."""

    def __init__(self, relaxation: Relaxation, state: Measure, rows: np.ndarray, size: int) -> None:
        self.state, self.count, self.kinked = state, len(rows), relaxation.objective.kind.is_kinked
        self.problem = _working_set(relaxation, state, rows, size)
        self.softness, weights = _SOFTEST, np.full(size, 1 / size)
        pressure, caps = self.softness / size, self.problem[-1]
        self.iterate: Any = Iterate(weights, pressure / weights, pressure / (caps - weights))

    def solve(self, goal: float) -> Solution:
        """Weights within about `goal` of the best on these rows."""
        self._follow(goal)
        _, runs, base, caps = self.problem
        weights, lower, _ = map(np.asarray, self.iterate)
        factor = np.linalg.inv(square_root(base, weighted(runs, np.sqrt(weights))))
        return Solution(
            _feasible(weights[: self.count], caps[: self.count]),
            (weights > lower / 10)[: self.count],
            (self.state.criterion, self.state.basis @ factor, self.softness),
        )

    def _follow(self, goal: float) -> None:
        arguments, kinked, before = jax.device_put(self.problem), self.kinked, np.inf
        for _ in range(_MOST_STEPS):
            after, promise = _newton_step(*arguments, self.iterate, self.softness)
            if not np.isfinite(promise := float(promise)):
                return
            self.iterate = after
            if self.softness > goal:
                # A kink's multipliers are no variables of their own, so it must stay near the path.
                if promise < self.softness * (0.05 if kinked else 3):
                    self.softness = max(goal, self.softness * (0.2 if kinked else 0.05))
            elif promise < goal * (1e-9 if kinked else 0.01) or before <= promise < 1e-4 * goal:
                return
            before = promise
