"""How close an exact design is to the best of its size."""

from dataclasses import dataclass, replace

import numpy as np

from jaxdoe.data.checks import shortened
from jaxdoe.data.copies import first_copies
from jaxdoe.problem.criteria import Objective
from jaxdoe.problem.estimability import singular_designs, spanning_rows, whole_plot_terms
from jaxdoe.problem.problem import Problem
from jaxdoe.runtime.guard import guarded
from jaxdoe.search.weights.driver import Schedule, solve
from jaxdoe.search.weights.measure import Measure, Relaxation

_ROUGH = 0.01
_ROUNDS = 100


def relaxation_of(objective: Objective) -> tuple[Relaxation, Measure]:
    """The problem of weights on listed candidates, and weights to start from.

    Every design of n runs is such weights, so none can beat the best of them.
    """
    problem = objective.problem
    availability, n = problem.availability(), problem.n
    relaxation = Relaxation(objective, availability.counts / n)
    rows = availability.representatives(spanning_rows(problem))
    rows = rows[availability.counts[rows] > 0]
    if availability.counts[rows].sum() < n:
        rows = np.union1d(rows, np.flatnonzero(availability.counts)[:n])
    weights = np.minimum(relaxation.caps[rows], 1)
    start = relaxation.measure(rows, weights / weights.sum(), _ROUGH)
    if start is None:
        raise singular_designs(problem)
    return relaxation, start


@dataclass(frozen=True, eq=False)
class Proof:
    """What it takes to bound the efficiency of `runs`, whose criterion has this `value`.

    Blocks only take information away, so the best design without them bounds the best with them.
    Whole plots are sure to take away a part, which tightens that bound.
    """

    problem: Problem
    criterion: str
    runs: np.ndarray
    value: float

    def result(self) -> tuple[float, str]:
        """The bound, and a line that says it and what it covers."""
        with guarded():
            candidates, scope, is_whole = self.problem.candidates.listed(self.runs)
            problem = self.problem.unblocked(len(self.runs)).among(candidates)
            # Between listed points there are others, so a ban on replicates binds nothing there.
            problem = replace(problem, replicates=problem.replicates or not is_whole)
            bound = (
                self._bound(Objective(self.criterion, problem)) if 0 < self.value < np.inf else 0.0
            )
        shown = np.floor(bound * 1e4 + 1e-6) / 100
        rivals = f"the best {len(self.runs):,} runs by {self.criterion}"
        if hard := [self.problem.candidates.factors.names[k] for k in self.problem.hard]:
            scope += f", with {shortened(hard)} fixed in each whole plot"
        return bound, f"at least {shown:.2f}% of {rivals} from {scope}"

    def _bound(self, objective: Objective) -> float:
        (relaxation, start), candidates = relaxation_of(objective), objective.problem.candidates
        ratio = self.value / objective.value(start.basis)
        loss = start.loss + np.log(ratio) * (-1 if objective.kind.higher_is_better else 1)

        # The design's own tangent often proves enough, above all for a long design.
        basis = relaxation.problem.basis(candidates.model_matrix(self.runs, "runs"))
        floor = start.floor
        if basis is not None:
            criterion, own = relaxation.watchlist.at(basis)
            scores, slack = relaxation.dual(criterion, basis, _ROUGH)
            floor = max(floor, own / objective.degree - slack)
            start = replace(start, scores=scores) if floor > start.floor else start
        if loss - floor > 1e-6:
            large = start.basis.shape[-1] > 30 or relaxation.caps.max() < 1 / 256
            schedule = Schedule(
                gradient_rounds=3 * large,
                newton_rounds=8 if large else 16,
                largest=1024,
                sparse=False,
            )
            tol = float(np.clip((loss - floor) / 500, 1e-6, 1e-3 if large else 1e-4))
            floor = max(floor, solve(relaxation, start, tol, schedule)[1])
        return float(np.exp(min(self._raised(floor, objective) - loss, 0)))

    def _raised(self, floor: float, objective: Objective) -> float:
        """The least loss in whole plots, given that of independent runs.

        Let W be the columns of X that are constant in each plot, and k the least size of a plot.
        V is at least I + ratio · k · W(WᵀW)⁻¹Wᵀ, so the covariance of the estimates is at least
        (XᵀX)⁻¹, plus ratio · k · (WᵀW)⁻¹ in those terms.
        """
        problem, own = self.problem, whole_plot_terms(self.problem)
        if not problem.blocking.ratio or not len(own) or problem.has_prior or len(problem.existing):
            return floor
        spread = problem.blocking.ratio * np.bincount(problem.blocking.labels).min()
        if self.criterion == "D":
            return floor + len(own) * np.log1p(spread) / objective.degree
        candidates, kind = objective.problem.candidates, objective.kind
        if kind.is_kinked:
            return floor
        points = np.asarray(candidates.table.values)[:, problem.hard]
        settings = np.unique(first_copies(points)) if problem.hard else np.zeros(1, int)
        targets = (
            objective.problem.region.root if kind.over_region else objective.model.coefficients
        )
        least = _least_trace(candidates.terms_of(settings)[:, own], targets[:, own])
        return np.log(np.exp(floor) + spread / problem.n * least)


def _least_trace(rows: np.ndarray, targets: np.ndarray) -> float:
    """A lower bound on tr(K M⁻¹ Kᵀ) over all weights on `rows`, from the equivalence theorem."""
    weights, least = np.full(len(rows), 1 / len(rows)), 0.0
    for _ in range(_ROUNDS):
        solved = np.linalg.pinv(rows.T * weights @ rows, hermitian=True) @ targets.T
        slopes = ((rows @ solved) ** 2).sum(1)
        if not slopes.any():
            break
        least = max(least, np.trace(targets @ solved) ** 2 / slopes.max())
        weights *= np.sqrt(slopes)
        weights /= weights.sum()
    return least
