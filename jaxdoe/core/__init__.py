"""Pure JAX kernels for your own `jit`, `vmap` and `grad`.

They follow their inputs' dtype, take any key explicitly, and report failure as NaN.
"""

from jaxdoe.core.coordinates import Polytope, descend
from jaxdoe.core.covariance import RBF, Matern32, Matern52, Runs, Stationary
from jaxdoe.core.criteria import (
    Averaged,
    Criterion,
    Custom,
    Determinant,
    Eigenvalue,
    Maximum,
    Screened,
    Trace,
)
from jaxdoe.core.exact import exact_design
from jaxdoe.core.farthest import kennard_stone_order
from jaxdoe.core.filling.energy import energy_distance
from jaxdoe.core.filling.separation import maximin, maxpro
from jaxdoe.core.information import factor_of, information, inverse_factor
from jaxdoe.core.relaxation import efficiency_bound, relax
from jaxdoe.core.responses import RESPONSES, linearise
from jaxdoe.core.risk import LinearRisk, Nodes, ProcessRisk, Risk
from jaxdoe.core.utility import Experiment, information_gain, quadratic_loss, utilities

__all__ = [
    "RBF",
    "RESPONSES",
    "Averaged",
    "Criterion",
    "Custom",
    "Determinant",
    "Eigenvalue",
    "Experiment",
    "LinearRisk",
    "Matern32",
    "Matern52",
    "Maximum",
    "Nodes",
    "Polytope",
    "ProcessRisk",
    "Risk",
    "Runs",
    "Screened",
    "Stationary",
    "Trace",
    "descend",
    "efficiency_bound",
    "energy_distance",
    "exact_design",
    "factor_of",
    "information",
    "information_gain",
    "inverse_factor",
    "kennard_stone_order",
    "linearise",
    "maximin",
    "maxpro",
    "quadratic_loss",
    "relax",
    "utilities",
]
