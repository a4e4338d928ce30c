"""The continuous coordinates of some runs, as a polytope for gradient steps."""

import numpy as np

from jaxdoe.core.coordinates import Polytope
from jaxdoe.space.axis import nearest
from jaxdoe.space.domain import Domain

_CLEARANCE = 1e-6
_SNAPPING, _DIGITS = 1e-4, 6


class Continuum:
    """Each run may move through its ranges, but keeps its levels and avoids what is forbidden.

    A run is `origin` + `scale` × its coordinates, which span 1 for a range and are 0 for a level.
    """

    def __init__(self, domain: Domain, runs: np.ndarray) -> None:
        self.domain, self.runs, feasible = domain, runs, domain.feasible_set
        self.origin = np.where(feasible.is_range, feasible.low, runs)
        self.scale = feasible.width
        self.start = (runs - self.origin) / self.scale

    def polytope(self) -> Polytope:
        feasible, factors = self.domain.feasible_set, len(self.scale)
        lower, upper = (
            np.zeros(self.runs.shape),
            np.tile(1.0 * feasible.is_range, (len(self.runs), 1)),
        )
        for rule in feasible.forbidden:
            # One factor is enough to keep a run out. A level that does so leaves the ranges free.
            columns = sorted(
                (feasible.columns[name] for name in rule.terms), key=feasible.is_range.item
            )
            exposed = np.ones(len(self.runs), bool)
            for k in columns:
                guards = exposed & ~rule.covers(feasible.axes[k], self.runs[:, k])
                exposed &= ~guards
                if feasible.is_range[k]:
                    low, high = (
                        rule.terms[feasible.axes[k].name][0] - feasible.low[k]
                    ) / self.scale[k]
                    at = self.start[:, k]
                    under, over = guards & (at < low), guards & (at > high)
                    upper[under, k] = np.minimum(upper[:, k], np.maximum(low - _CLEARANCE, at))[
                        under
                    ]
                    lower[over, k] = np.maximum(lower[:, k], np.minimum(high + _CLEARANCE, at))[
                        over
                    ]
        matrix, floor, ceiling, _ = (part[factors:] for part in feasible.walls)
        taken = (self.origin - feasible.low) / self.scale @ matrix.T
        return Polytope(lower, upper, matrix * feasible.is_range, floor - taken, ceiling - taken)

    def settings(self, coordinates: np.ndarray) -> list[np.ndarray]:
        """Feasible runs for these coordinates, from the neatest to the most exact.

        A run that did not end up feasible stays where it was.
        """
        feasible, domain = self.domain.feasible_set, self.domain
        exact = feasible.closest(self.origin + self.scale * coordinates)
        exact = np.where(domain.feasible(exact)[:, None], exact, self.runs)
        exact, found = domain.dials.snap(exact)
        exact[~found] = self.runs[~found]
        rounded, marked = exact.copy(), exact.copy()
        for k in np.flatnonzero(feasible.is_range & (domain.dials.steps == 0)):
            axis = feasible.axes[k]
            rounded[:, k] = axis.closest(
                exact[:, k].round(_DIGITS - int(np.log10(axis.width) // 1))
            )
            marks = axis.marks[nearest(axis.marks, exact[:, k])]
            close = np.abs(marks - exact[:, k]) < _SNAPPING * axis.width
            marked[:, k] = np.where(close, marks, rounded[:, k])
        neater = [
            np.where(domain.feasible(runs)[:, None], runs, exact) for runs in (marked, rounded)
        ]
        return [*neater, exact]
