"""Optimality criteria, one to a module."""

from jaxdoe.core.criteria.averaged import Averaged
from jaxdoe.core.criteria.base import Criterion, Screened
from jaxdoe.core.criteria.custom import Custom
from jaxdoe.core.criteria.determinant import Determinant
from jaxdoe.core.criteria.eigenvalue import Eigenvalue
from jaxdoe.core.criteria.maximum import Maximum
from jaxdoe.core.criteria.trace import Trace

__all__ = [
    "Averaged",
    "Criterion",
    "Custom",
    "Determinant",
    "Eigenvalue",
    "Maximum",
    "Screened",
    "Trace",
]
