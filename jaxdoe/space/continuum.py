"""The continuous coordinates of some runs, as a polytope for gradient steps."""

from dataclasses import field

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.coordinates import Ladder, Polytope
from jaxdoe.core.pytree import Pytree
from jaxdoe.data.expression import Node
from jaxdoe.runtime.padding import bucket
from jaxdoe.space import spacing
from jaxdoe.space.axis import nearest
from jaxdoe.space.domain import Domain

_CLEARANCE = 1e-6
_SNAPPING, _DIGITS = 1e-4, 6


class _Curves(Pytree):
    """The excess of each curved rule, for runs given by their coordinates."""

    origin: np.ndarray
    scale: np.ndarray
    excesses: tuple[Node, ...] = field(metadata={"static": True})
    names: tuple[str, ...] = field(metadata={"static": True})

    def __call__(self, coordinates: jax.Array) -> jax.Array:
        columns = dict(zip(self.names, (self.origin + self.scale * coordinates).T, strict=True))
        return jnp.stack([node.evaluate(columns.__getitem__) for node in self.excesses], axis=1)


class Continuum:
    """Each run may move through its ranges, but keeps its levels and avoids what is forbidden.

    A run is `origin` + `scale` × its coordinates. Those span 1 over what the rules leave of a
    range, so that steps suit a narrow region too, and are 0 for a level.
    """

    def __init__(self, domain: Domain, runs: np.ndarray) -> None:
        self.domain, self.runs, feasible = domain, runs, domain.feasible_set
        least, self.scale = domain.reach()
        self.origin = np.where(feasible.is_range, least, runs)
        self.start = (runs - self.origin) / self.scale
        self._low, self._high = self._bounds()
        self._ladders = []
        for k, made in domain.kept_apart.items():
            axis, ends = feasible.axes[k], (self._low[:, k], self._high[:, k])
            ranks, self._low[:, k], self._high[:, k] = spacing.room(axis, runs[:, k], made, *ends)
            sizes = np.bincount(ranks, minlength=bucket(ranks.max() + 1, 16))
            self._ladders.append(Ladder(k, ranks, sizes, spacing.least_gap(axis) / self.scale[k]))

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each factor in each run, in the user's units."""
        feasible, runs = self.domain.feasible_set, self.runs
        is_held = ~feasible.is_range | (feasible.is_counted & (runs == 0))
        low = np.where(is_held, runs, feasible.low)
        high = np.where(is_held, runs, [axis.high for axis in feasible.axes])
        for rule in feasible.forbidden:
            # One factor is enough to keep a run out. A level that does so leaves the ranges free.
            columns = sorted(
                (feasible.columns[name] for name in rule.terms), key=feasible.is_range.item
            )
            exposed = np.ones(len(runs), bool)
            for k in columns:
                axis, at = feasible.axes[k], runs[:, k]
                guards = exposed & ~rule.covers(axis, at)
                exposed &= ~guards
                if axis.is_range:
                    (start, stop), clearance = rule.terms[axis.name][0], _CLEARANCE * axis.width
                    under, over = guards & (at < start), guards & (at > stop)
                    high[under, k] = np.clip(start - clearance, at, high[:, k])[under]
                    low[over, k] = np.clip(stop + clearance, low[:, k], at)[over]
        return low, high

    def polytope(self) -> Polytope:
        feasible = self.domain.feasible_set
        lower, upper = ((ends - self.origin) / self.scale for ends in (self._low, self._high))
        matrix, bound, is_equality = feasible.system
        slopes = matrix * self.scale * feasible.is_range
        lengths = np.where(slopes.any(axis=1), np.linalg.norm(slopes, axis=1), np.inf)
        ceiling = (bound - self.origin @ matrix.T) / lengths
        floor = np.where(is_equality, ceiling, -np.inf)
        excesses = tuple(rule.excess for rule in feasible.curved)
        curves = _Curves(self.origin, self.scale, excesses, tuple(feasible.columns))
        walls = slopes / lengths[:, None], floor, ceiling
        frame = None if self._ladders else self.domain.frame()
        bent = curves if excesses else None
        return Polytope(lower, upper, *walls, bent, tuple(self._ladders), frame)

    def settings(self, coordinates: np.ndarray) -> list[np.ndarray]:
        """Feasible runs for these coordinates, from the neatest to the most exact.

        A run that did not end up feasible stays where it was. If that breaks a spacing, all do.
        """
        feasible, domain = self.domain.feasible_set, self.domain
        exact = feasible.closest(
            (self.origin + self.scale * coordinates).clip(self._low, self._high)
        )
        if feasible.curved:
            beyond = ~domain.feasible(exact)
            exact[beyond] = feasible.crossing(self.runs[beyond], exact[beyond])
        exact = np.where(domain.feasible(exact)[:, None], exact, self.runs)
        exact, found = domain.dials.snap(exact)
        exact[~found] = self.runs[~found]
        rounded, marked, touched = exact.copy(), exact.copy(), exact.copy()
        for k in np.flatnonzero(feasible.is_range & (domain.dials.steps == 0)).tolist():
            axis = feasible.axes[k]
            digits = _DIGITS - int(np.log10(self.scale[k]) // 1)
            rounded[:, k] = axis.closest(exact[:, k].round(digits))
            marks = axis.marks[nearest(axis.marks, exact[:, k])]
            close = np.abs(marks - exact[:, k]) < _SNAPPING * self.scale[k]
            marked[:, k] = np.where(close, marks, rounded[:, k])
            touched[:, k] = np.where(close, marks, exact[:, k])
        # Rounding takes a run off a curve, which costs too much. The marks may still be had.
        tidied = [marked, rounded, touched] if feasible.curved else [marked, rounded]
        neater = [np.where(domain.feasible(runs)[:, None], runs, exact) for runs in tidied]
        options = [*neater, exact]
        for k, made in domain.kept_apart.items():
            options = [x for x in options if spacing.are_apart(feasible.axes[k], x[:, k], made)]
        return options or [self.runs]
