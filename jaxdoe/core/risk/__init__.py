"""The integrated quadratic risk of a design, when the model has a Gaussian-process error."""

from jaxdoe.core.risk.base import Nodes, Risk, Sites
from jaxdoe.core.risk.linear import LinearRisk
from jaxdoe.core.risk.process import ProcessRisk

__all__ = ["LinearRisk", "Nodes", "ProcessRisk", "Risk", "Sites"]
