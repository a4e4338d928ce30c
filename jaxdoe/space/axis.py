"""One factor of a space: a range, or levels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jaxdoe.data.checks import listing

TOLERANCE = 1e-9
# How far a computed point keeps from a forbidden range, as a share of the factor's range. A linear
# program has no strict inequalities, and its solver takes anything within 1e-6 of 1 for 1.
CLEARANCE = 1e-5
RANGE_STEPS = 20
# Optimal designs for low-order models keep to the ends and the middle of a range.
LANDMARK_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class Axis:
    """`levels` are sorted and keep the user's type. A range has none, but may have a `step`,
    and a least `spacing` between its different values in a design.

    A fixed factor has one level. A range's `gaps` run from its low end, and from the top of each
    forbidden range, up to the next forbidden range or its high end.
    """

    name: str
    low: float
    high: float
    levels: np.ndarray
    step: float = 0.0
    spacing: float = 0.0
    gaps: tuple[tuple[float, float], ...] = ()

    @property
    def is_range(self) -> bool:
        return not len(self.levels)

    @property
    def is_categorical(self) -> bool:
        return self.levels.dtype == object

    @property
    def width(self) -> float:
        """The unit in which the factor is measured, so it is never 0."""
        return self.high - self.low or abs(self.low) or 1.0

    @cached_property
    def values(self) -> np.ndarray:
        """The levels as points hold them: numbers as they are, and text by position."""
        return (np.arange(len(self.levels)) if self.is_categorical else self.levels).astype(float)

    @cached_property
    def noise(self) -> float:
        """What a few floating-point operations can do to a value."""
        return 1e-13 * self.width + 1e-15 * max(abs(self.low), abs(self.high))

    @cached_property
    def tolerance(self) -> float:
        """How far a value may miss a bound or a level. It is too little to confuse two levels."""
        return TOLERANCE * np.diff(self.values).min(initial=self.width) + self.noise

    @cached_property
    def marks(self) -> np.ndarray:
        """The values that a design prefers: the levels, or a lattice on the range."""
        return self.spaced(RANGE_STEPS + 1)

    @cached_property
    def refuges(self) -> np.ndarray:
        """A value in each gap that is too narrow for the clearance: the range's end, if it can."""
        narrow = (gap for gap in self.gaps if gap[1] - gap[0] < 2.1 * CLEARANCE * self.width)
        return np.array(
            [a if a == self.low else b if b == self.high else (a + b) / 2 for a, b in narrow]
        )

    def refuges_around(self, low: float, high: float) -> tuple[float, float]:
        """The nearest refuge below `low` and above `high`, or infinity."""
        values = self.refuges
        return values[values < low].max(initial=-np.inf), values[values > high].min(initial=np.inf)

    def fixed_at(self, value: float) -> "Axis":
        """The factor with only this value."""
        levels = self.shown(np.array([value]))
        at = 0.0 if self.is_categorical else float(levels[0])
        return replace(self, low=at, high=at, levels=levels, step=0.0, spacing=0.0, gaps=())

    def spaced(self, count: int) -> np.ndarray:
        """The levels, or `count` evenly spaced values of a range."""
        return self.neat(np.linspace(self.low, self.high, count)) if self.is_range else self.values

    def quantile(self, share: np.ndarray) -> np.ndarray:
        """Uniform values, from uniform numbers in [0, 1)."""
        if self.is_range:
            return self.low + self.width * share
        return self.values[(share * len(self.values)).astype(int)]

    def holds(self, values: np.ndarray) -> np.ndarray:
        return np.abs(self.closest(values) - values) <= self.tolerance

    def closest(self, values: np.ndarray) -> np.ndarray:
        """The nearest values that the factor can take."""
        if self.is_range:
            return np.clip(values, self.low, self.high)
        return self.values[nearest(self.values, values)]

    def neat(self, values: np.ndarray, marks: np.ndarray | None = None) -> np.ndarray:
        """Each value as the bound, mark or short decimal that it misses only by rounding noise."""
        digits = min(9 - np.floor(np.log10(self.width)), 300)
        # Powers of ten are exact only above one, so a negative power divides.
        up, down = 10 ** max(digits, 0), 10 ** max(-digits, 0)
        marks = np.array([self.low, self.high]) if marks is None else marks
        for tidy in np.rint(values * up / down) * down / up, marks[nearest(marks, values)]:
            values = np.where(np.abs(tidy - values) <= self.noise, tidy, values)
        return values + 0.0  # Not -0.0.

    def shown(self, values: np.ndarray) -> np.ndarray:
        """The values as the user wrote them."""
        return values if self.is_range else self.levels[nearest(self.values, values)]

    def __str__(self) -> str:
        if self.is_range:
            steps = f" in steps of {self.step:.12g}" * (self.step > 0)
            spacing = f", at least {self.spacing:.12g} apart" * (self.spacing > 0)
            return f"{self.low:.12g} to {self.high:.12g}{steps}{spacing}"
        return listing(self.levels.tolist())


def nearest(marks: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the position of the closest of the sorted `marks`."""
    return np.searchsorted((marks[1:] + marks[:-1]) / 2, values)
