"""Pure JAX kernels: arrays in, arrays out, in the dtype that they are given."""

from jaxdoe.core.criteria import (
    Criterion,
    Custom,
    Determinant,
    Eigenvalue,
    Maximum,
    Screened,
    Trace,
)
from jaxdoe.core.farthest import kennard_stone_order
from jaxdoe.core.information import inverse_factor

__all__ = [
    "Criterion",
    "Custom",
    "Determinant",
    "Eigenvalue",
    "Maximum",
    "Screened",
    "Trace",
    "inverse_factor",
    "kennard_stone_order",
]
