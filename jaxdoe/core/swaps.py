"""What exchanging one run for another does to the inverse information matrix.

With V = M⁻¹, a row f entering and a row g leaving, two rank-one updates give

    V' = V − [(1 − gᵀVg) VffᵀV + fᵀVg (VfgᵀV + VgfᵀV) − (1 + fᵀVf) VggᵀV] / ratio,

where ratio = det M' / det M = (1 + fᵀVf)(1 − gᵀVg) + (fᵀVg)² is Fedorov's.
"""

from typing import NamedTuple

from jaxtyping import Array, Float

from jaxdoe.core.numerics import matmul

SINGULAR = 1e-7
"""A swap that shrinks the determinant by this factor counts as making the design singular."""


class Pivots(NamedTuple):
    """fᵀVf, fᵀVg and gᵀVg for some swaps, in shapes that broadcast together."""

    entering: Array
    cross: Array
    leaving: Array

    @property
    def ratio(self) -> Array:
        """det M' / det M."""
        return (1 + self.entering) * (1 - self.leaving) + self.cross * self.cross

    def fall(self, entering: Array, cross: Array, leaving: Array) -> Array:
        """tr(LV) − tr(LV') for a symmetric L, given fᵀVLVf, fᵀVLVg and gᵀVLVg."""
        return (
            (1 - self.leaving) * entering + 2 * self.cross * cross - (1 + self.entering) * leaving
        ) / self.ratio


class Swaps(NamedTuple):
    """Every exchange of a `leaving` run for an `entering` candidate; `pivots` are candidates × runs."""

    inverse: Float[Array, "terms terms"]
    entering: Float[Array, "candidates terms"]
    leaving: Float[Array, "runs terms"]
    pivots: Pivots


def all_swaps(
    inverse: Float[Array, "terms terms"],
    entering: Float[Array, "candidates terms"],
    variance: Float[Array, " candidates"],
    leaving: Float[Array, "runs terms"],
) -> Swaps:
    """The swaps between two sets of rows, given the entering rows' `variance` fᵀVf."""
    solved = matmul(leaving, inverse)
    pivots = Pivots(variance[:, None], matmul(entering, solved.T), (solved * leaving).sum(1))
    return Swaps(inverse, entering, leaving, pivots)
