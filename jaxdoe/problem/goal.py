"""The `criterion` argument, as a core criterion and as the value that a user reads."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.criteria import Criterion, Custom, Determinant, Eigenvalue, Maximum, Trace
from jaxdoe.problem.blocks import leading, padded
from jaxdoe.problem.checks import listing
from jaxdoe.problem.region import Region
from jaxdoe.problem.regression import Regression

NAMES = ("D", "A", "E", "G", "I")
_ACTIVE = (128, 1024)

_loss = jax.jit(lambda criterion, factor: criterion.loss(factor))


def criterion_name(criterion: Any) -> str:
    """The criterion's letter, or "custom" for a function."""
    if callable(criterion):
        return "custom"
    if not isinstance(criterion, str) or criterion.upper() not in NAMES:
        raise ValueError(
            f"There is no criterion {criterion!r}. Choose from {listing(NAMES)}, or give a JAX "
            "function of the information matrix."
        )
    return criterion.upper()


class Goal:
    """A criterion on a problem. A design is given by its `basis` T, with M⁻¹ = TTᵀ.

    Block effects are a nuisance, so every criterion is about the model's own terms.
    """

    def __init__(self, criterion: Any, problem: Regression, region: Region) -> None:
        self.name, self.region = criterion_name(criterion), region
        self.model = problem.candidates.model
        self._columns = len(problem.base)
        self._function = criterion
        self._criterion: Criterion | None = None
        self._watched = np.empty(0, int)

    def at(self, basis: np.ndarray) -> tuple[Criterion, float]:
        """The criterion to search with near this design, and the design's loss."""
        if self.name == "G":
            self._criterion = self._worst_rows(basis)
        elif self._criterion is None:
            self._criterion = self._build(basis)
        loss = float(_loss(self._criterion, basis))
        return self._criterion, loss if np.isfinite(loss) else np.inf

    def value(self, basis: np.ndarray, runs: int) -> float:
        """The criterion's value as `Report.criteria` defines it."""
        if self.name == "custom":
            return float(self._function(self._information(basis)))
        if self.name == "D":
            root = np.linalg.qr(basis[: len(self.model.names)].T, mode="r")
            log_determinant = self.model.log_volume - 2 * np.log(np.abs(np.diag(root))).sum()
            with np.errstate(over="ignore"):
                return float(np.exp(log_determinant / len(root)) / runs)
        loss = self.at(basis)[1]
        return float(np.exp(-loss if self.name == "E" else loss))

    def _build(self, basis: np.ndarray) -> Criterion:
        if self.name == "D":
            return Determinant()
        if self.name == "I":
            return Trace(self._widened(self.region.root))
        targets = self._widened(self.model.coefficients)
        if self.name == "custom":
            return _calibrated(self._function, targets, self._information(basis))
        return (Trace if self.name == "A" else Eigenvalue)(targets)

    def _widened(self, targets: np.ndarray) -> Any:
        return np.pad(targets, ((0, 0), (0, self._columns - targets.shape[1])))

    def _information(self, basis: np.ndarray) -> np.ndarray:
        root = np.linalg.inv(np.linalg.qr((self._widened(self.model.coefficients) @ basis).T, "r"))
        return root @ root.T

    def _worst_rows(self, basis: np.ndarray) -> Criterion:
        """G over this design's worst rows, and over those that were worst for recent designs."""
        points = self.region.points
        size = _ACTIVE[points.count > _ACTIVE[0]]
        if points.count <= size and self._criterion is not None:
            return self._criterion
        variances = self.region.variances(points, basis)
        watched = np.concatenate([leading(variances, size // 32), self._watched])
        self._watched = watched[np.sort(np.unique(watched, return_index=True)[1])][: size // 2]
        variances[self._watched] = 2 * variances.max()
        runs = points.take(leading(variances, size))
        terms = self.region.candidates.model_matrix(runs, "the region")
        return Maximum(self._widened(padded(terms, size, 0)))


def _calibrated(function: Callable[..., Any], targets: Any, information: np.ndarray) -> Custom:
    """Find which way is better, and by how much, from what twice the information does."""
    values = [jnp.asarray(function(jnp.asarray(information * k))) for k in (1, 2, 4)]
    if values[0].shape or not np.isfinite(values).all():
        raise ValueError(
            "criterion must map an information matrix to one finite number, but for a design on "
            f"these candidates it gave {values[0]}."
        )
    once, twice, four_times = map(float, values)
    if abs(twice - once) <= 1e-9 * abs(once):
        return Custom(targets, jnp.asarray(1 / (abs(once) or 1)), function, False)
    if once * twice > 0 and np.isclose(twice / once, four_times / twice, atol=0):
        return Custom(targets, jnp.asarray(-np.log(2) / np.log(twice / once)), function, True)
    return Custom(targets, jnp.asarray(-np.log(2) / (twice - once)), function, False)
