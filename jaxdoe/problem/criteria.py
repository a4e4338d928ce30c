"""The `criterion` argument, as a core criterion and as the value that a user reads."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxdoe.core.criteria import (
    Averaged,
    Criterion,
    Custom,
    Determinant,
    Eigenvalue,
    Maximum,
    Trace,
)
from jaxdoe.core.information import by_draw
from jaxdoe.data.checks import listing
from jaxdoe.problem.region import Region
from jaxdoe.problem.regression import Regression
from jaxdoe.runtime.chunks import leading
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.traced import TracedFunction


class Kind(NamedTuple):
    """A built-in criterion. `build` gets the model's coefficients as its targets, or the region."""

    build: Callable[[Any], Criterion]
    over_region: bool = False
    higher_is_better: bool = False
    is_kinked: bool = False


CRITERIA = {
    "D": Kind(lambda _: Determinant(), higher_is_better=True),
    "A": Kind(Trace),
    "E": Kind(Eigenvalue, higher_is_better=True, is_kinked=True),
    "G": Kind(Maximum, over_region=True, is_kinked=True),
    "I": Kind(Trace, over_region=True),
}
_ACTIVE = (128, 1024)

_loss = compiled(lambda criterion, factor: criterion.loss(factor))


def criterion_name(criterion: Any) -> str:
    """The criterion's letter, or "custom" for a function."""
    if callable(criterion):
        return "custom"
    if not isinstance(criterion, str) or criterion.upper() not in CRITERIA:
        raise ValueError(
            f"There is no criterion {criterion!r}. Choose from {listing(CRITERIA)}, or give a JAX "
            "function of the information matrix."
        )
    return criterion.upper()


class Objective:
    """A criterion on a problem. A design is given by its `basis` T, with M⁻¹ = TTᵀ.

    A user's function is about the coefficients, as A is. Block effects are a nuisance, so
    every criterion is about the model's own terms.
    """

    def __init__(self, criterion: Any, problem: Regression, region: Region) -> None:
        self.name, self.region = criterion_name(criterion), region
        self.model = problem.candidates.model
        self.kind = CRITERIA["A" if self.name == "custom" else self.name]
        self._widened = problem.blocking.widened
        self._function = criterion
        self._criterion: Criterion | None = None
        self._watched = np.empty(0, int)

    @property
    def degree(self) -> int:
        """What to divide a loss by, so that 0.01 of it is 1% of efficiency."""
        return len(self.model.names) if self.name == "D" else 1

    def at(self, basis: np.ndarray) -> tuple[Criterion, float]:
        """The criterion to search with near this design, and the design's loss."""
        if self._criterion is None or self.name == "G":
            built = self._worst_rows(basis) if self.name == "G" else self._build(basis)
            self._criterion = Averaged(built) if self.model.stack else built
        return self._criterion, self.loss(self._criterion, basis)

    def loss(self, criterion: Criterion, basis: np.ndarray) -> float:
        loss = float(_loss(criterion, basis))
        if loss == -np.inf and self.kind.over_region:
            raise ValueError("Every term of the model is zero all over the region.")
        return loss if np.isfinite(loss) else np.inf

    def value(self, basis: np.ndarray, runs: int) -> float:
        """The criterion's value as `Report.criteria` defines it; over draws, its geometric mean."""
        if self.name == "custom":
            return float(np.mean([self._function(matrix) for matrix in self._information(basis)]))
        if self.name == "D":
            root = np.linalg.qr(basis[..., : len(self.model.names), :].mT, mode="r")
            logs = np.log(np.abs(np.diagonal(root, axis1=-2, axis2=-1)))
            with np.errstate(over="ignore"):
                return float(np.exp(self.model.log_volume / self.degree - 2 * logs.mean()) / runs)
        loss = self.at(basis)[1]
        return float(np.exp(-loss if self.kind.higher_is_better else loss))

    def _build(self, basis: np.ndarray) -> Criterion:
        targets = self.region.root if self.kind.over_region else self.model.coefficients
        if self.name == "custom":
            return _calibrated(self._function, self._widened(targets), self._information(basis)[0])
        return self.kind.build(self._widened(targets))

    def _information(self, basis: np.ndarray) -> np.ndarray:
        """Draws × terms × terms."""
        root = np.linalg.inv(np.linalg.qr((self._widened(self.model.coefficients) @ basis).mT, "r"))
        return (root @ root.mT).reshape(-1, *root.shape[-2:])

    def _worst_rows(self, basis: np.ndarray) -> Criterion:
        """G over this design's worst rows, and over those that were worst for recent designs."""
        points, stack = self.region.points, self.model.stack
        size = bucket(2 * stack[0], _ACTIVE[0]) if stack else _ACTIVE[points.count > _ACTIVE[0]]
        rows = np.arange(points.count)
        if points.count > size:
            variances = self.region.variances(points, basis)
            worst = leading(variances, size // 32) if not stack else variances.max(2).argmax(0)
            if stack:
                variances = (variances.max(2) / variances.max((0, 2))).max(1)
            watched = np.concatenate([worst, self._watched])
            self._watched = watched[np.sort(np.unique(watched, return_index=True)[1])][: size // 2]
            variances[self._watched] = 2 * variances.max()
            rows = leading(variances, size)
        elif self._criterion is not None:
            return (
                self._criterion.each if isinstance(self._criterion, Averaged) else self._criterion
            )
        terms = self.region.candidates.terms_of(rows, points)
        return self.kind.build(self._widened(by_draw(padded(terms, size, 0))))


def _calibrated(function: Callable[..., Any], targets: Any, information: np.ndarray) -> Custom:
    """Find which way is better, and by how much, from what twice the information does."""
    try:
        function = TracedFunction.of(function, information)
    except TypeError as error:
        raise ValueError(f"criterion must be written in jax.numpy. It raised: {error}") from error
    values = [jnp.asarray(function(jnp.asarray(information * k))) for k in (1, 2, 4)]
    if values[0].shape or not np.isfinite(values).all():
        raise ValueError(
            "criterion must map an information matrix to one finite number, but for a design on "
            f"these candidates it gave {values[0]}."
        )
    once, twice, four_times = map(float, values)
    logarithmic = once * twice > 0 and bool(np.isclose(twice / once, four_times / twice, atol=0))
    if abs(twice - once) <= 1e-9 * abs(once):
        weight, logarithmic = 1 / (abs(once) or 1), False
    else:
        weight = -np.log(2) / (np.log(twice / once) if logarithmic else twice - once)
    return Custom(targets, jnp.full(targets.shape[:-2], weight), function, logarithmic)
