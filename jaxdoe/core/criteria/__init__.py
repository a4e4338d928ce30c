"""Optimality criteria, one to a module."""

from jaxdoe.core.criteria.base import Criterion
from jaxdoe.core.criteria.determinant import Determinant

__all__ = ["Criterion", "Determinant"]
