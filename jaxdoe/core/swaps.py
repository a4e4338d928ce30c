"""What exchanging one run for another does to the inverse information matrix.

With V = M⁻¹, a row f entering and a row g leaving, two rank-one updates give

    V' = V − [(1 − gᵀVg) VffᵀV + fᵀVg (VfgᵀV + VgfᵀV) − (1 + fᵀVf) VggᵀV] / ratio,

where ratio = det M' / det M = (1 + fᵀVf)(1 − gᵀVg) + (fᵀVg)² is Fedorov's.
"""

from typing import NamedTuple

import jax.numpy as jnp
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

    @property
    def is_null(self) -> Array:
        """Whether the two rows are the same, as far as rounding can tell."""
        same = max(1e-11, 100 * float(jnp.finfo(self.cross.dtype).eps))
        return 2 * self.cross > (1 - same) * (self.entering + self.leaving)

    @property
    def viable(self) -> Array:
        """Whether the swap changes the design, and leaves it clearly non-singular."""
        singular = max(SINGULAR, 1000 * float(jnp.finfo(self.cross.dtype).eps))
        return (self.ratio > singular) & ~self.is_null

    def fall(self, entering: Array, cross: Array, leaving: Array) -> Array:
        """tr(LV) − tr(LV') for a symmetric L, given fᵀVLVf, fᵀVLVg and gᵀVLVg."""
        return self.scaled_fall(entering, cross, leaving) / self.ratio

    def scaled_fall(self, entering: Array, cross: Array, leaving: Array) -> Array:
        """`fall` times `ratio`."""
        return (
            (1 - self.leaving) * entering + 2 * self.cross * cross - (1 + self.entering) * leaving
        )


class Swaps(NamedTuple):
    """Every exchange of a `leaving` run for an `entering` candidate, as candidates × runs."""

    inverse: Float[Array, "terms terms"]
    entering: Float[Array, "candidates terms"]
    leaving: Float[Array, "runs terms"]
    pivots: Pivots

    def fall_of(self, form: Float[Array, "terms terms"]) -> Float[Array, "candidates runs"]:
        """tr(LV) − tr(LV') for each swap, given `form` = VLV."""
        return self.pivots.fall(*_all_pivots(form, self.entering, self.leaving, None))

    def gain_of(self, form: Float[Array, "terms terms"], total: Array) -> Array:
        """tr(LV) / tr(LV') for each swap, given also `total` = tr(LV). It divides only once."""
        scaled = total * self.pivots.ratio
        forms = _all_pivots(form, self.entering, self.leaving, None)
        return scaled / (scaled - self.pivots.scaled_fall(*forms))


def all_swaps(
    inverse: Float[Array, "terms terms"],
    entering: Float[Array, "candidates terms"],
    leaving: Float[Array, "runs terms"],
    variance: Float[Array, " candidates"] | None = None,
) -> Swaps:
    """The swaps between two sets of rows. `variance` is the entering rows' fᵀVf, if known."""
    return Swaps(inverse, entering, leaving, _all_pivots(inverse, entering, leaving, variance))


def paired_pivots(
    inverse: Float[Array, "terms terms"],
    entering: Float[Array, "*swaps terms"],
    leaving: Float[Array, "*swaps terms"],
) -> Pivots:
    """The pivots of each entering row with its own leaving row."""
    f, g = matmul(entering, inverse), matmul(leaving, inverse)
    return Pivots((f * entering).sum(-1), (f * leaving).sum(-1), (g * leaving).sum(-1))


def swapped_inverse(
    inverse: Float[Array, "terms terms"],
    entering: Float[Array, " terms"],
    leaving: Float[Array, " terms"],
) -> Float[Array, "terms terms"]:
    """V' for one swap."""
    f, g = matmul(entering, inverse), matmul(leaving, inverse)
    mixed = (jnp.outer(f, g) + jnp.outer(g, f)) / 2
    pivots = paired_pivots(inverse, entering, leaving)
    return inverse - pivots.fall(jnp.outer(f, f), mixed, jnp.outer(g, g))


def swapped_variance(
    inverse: Float[Array, "terms terms"],
    variance: Float[Array, " candidates"],
    candidates: Float[Array, "candidates terms"],
    entering: Float[Array, " terms"],
    leaving: Float[Array, " terms"],
) -> Float[Array, " candidates"]:
    """Every candidate's variance after one swap, in O(candidates × terms)."""
    f, g = matmul(matmul(jnp.stack([entering, leaving]), inverse), candidates.T)
    return variance - paired_pivots(inverse, entering, leaving).fall(f * f, f * g, g * g)


def _all_pivots(form: Array, entering: Array, leaving: Array, known: Array | None) -> Pivots:
    own = (matmul(entering, form) * entering).sum(1) if known is None else known
    solved = matmul(leaving, form)
    return Pivots(own[:, None], matmul(entering, solved.T), (solved * leaving).sum(1))
