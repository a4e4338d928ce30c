"""The `criterion` argument, as a core criterion and as the value that a user reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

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
from jaxdoe.model.model import Model
from jaxdoe.problem.estimability import spanning_rows, typical_runs
from jaxdoe.problem.problem import Problem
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


CriterionLike = str | Callable[[jax.Array], ArrayLike]
"""A letter, or a JAX function of the information matrix."""


def criterion_name(criterion: CriterionLike) -> str:
    """The criterion's letter, or "custom" for a function."""
    if callable(criterion):
        return "custom"
    if not isinstance(criterion, str) or criterion.upper() not in CRITERIA:
        raise ValueError(
            f"There is no criterion {criterion!r}. Choose from {listing(CRITERIA)}, or give a JAX "
            "function of the information matrix."
        )
    return criterion.upper()


@dataclass(frozen=True)
class Objective:
    """A criterion on a problem. A design is given by its `basis` T, with M⁻¹ = TTᵀ.

    A user's function is about the coefficients, as A is. Block effects are a nuisance, so
    every criterion is about the model's own terms.
    """

    given: CriterionLike
    problem: Problem

    @cached_property
    def name(self) -> str:
        return criterion_name(self.given)

    @property
    def title(self) -> str:
        return "Bayesian " * self.problem.has_prior + f"{self.name}-optimal"

    @property
    def kind(self) -> Kind:
        return CRITERIA["A" if callable(self.given) else self.name]

    @property
    def model(self) -> Model:
        return self.problem.candidates.model

    @property
    def degree(self) -> int:
        """What to divide a loss by, so that 0.01 of it is 1% of efficiency."""
        return len(self.model.names) if self.name == "D" else 1

    def near(self, basis: np.ndarray, watched: np.ndarray) -> tuple[Criterion, np.ndarray]:
        """A criterion that is exact for this design, and the rows of the region to watch next.

        Only G on a long region is not the same for all designs. It is taken over this design's
        worst rows, and over those that were `watched` because they were worst for others.
        """
        region, stack = self.problem.region, self.model.stack
        if self.name != "G" or region.points.count <= (size := self._most_rows):
            return self._whole, watched
        variances = region.variances(region.points, basis)
        worst = leading(variances, size // 32) if not stack else variances.max(2).argmax(0)
        if stack:
            variances = (variances.max(2) / variances.max((0, 2))).max(1)
        watched = np.concatenate([worst, watched])
        watched = watched[np.sort(np.unique(watched, return_index=True)[1])][: size // 2]
        variances[watched] = 2 * variances.max()
        return self._over_rows(leading(variances, size)), watched

    def loss(self, criterion: Criterion, basis: np.ndarray) -> float:
        loss = float(_loss(criterion, basis))
        if loss == -np.inf and self.kind.over_region:
            raise ValueError("Every term of the model is zero all over the region.")
        return loss if np.isfinite(loss) else np.inf

    def value(self, basis: np.ndarray) -> float:
        """The criterion's value as `Report.criteria` defines it; over draws, its geometric mean."""
        if callable(self.given):
            values = [self.given(jnp.asarray(matrix)) for matrix in self._information(basis)]
            return float(np.mean(np.asarray(values, float)))
        if self.name == "D":
            root = np.linalg.qr(basis[..., : len(self.model.names), :].mT, mode="r")
            logs = np.log(np.abs(np.diagonal(root, axis1=-2, axis2=-1)))
            runs = self.problem.n + len(self.problem.existing)
            with np.errstate(over="ignore"):
                return float(np.exp(self.model.log_volume / self.degree - 2 * logs.mean()) / runs)
        loss = Watchlist(self).at(basis)[1]
        return float(np.exp(-loss if self.kind.higher_is_better else loss))

    @cached_property
    def _whole(self) -> Criterion:
        problem = self.problem
        if self.name == "G":
            return self._over_rows(np.arange(problem.region.points.count))
        targets = problem.region.root if self.kind.over_region else self.model.coefficients
        targets = problem.blocking.widened(targets)
        if not callable(self.given):
            return self._averaged(self.kind.build(targets))
        basis = problem.basis(typical_runs(problem, spanning_rows(problem)))
        assert basis is not None
        return self._averaged(_calibrated(self.given, targets, self._information(basis)[0]))

    @property
    def _most_rows(self) -> int:
        stack, count = self.model.stack, self.problem.region.points.count
        return bucket(2 * stack[0], _ACTIVE[0]) if stack else _ACTIVE[count > _ACTIVE[0]]

    def _over_rows(self, rows: np.ndarray) -> Criterion:
        region = self.problem.region
        terms = by_draw(padded(region.candidates.terms_of(rows, region.points), self._most_rows, 0))
        return self._averaged(self.kind.build(self.problem.blocking.widened(terms)))

    def _averaged(self, criterion: Criterion) -> Criterion:
        return Averaged(criterion) if self.model.stack else criterion

    def _information(self, basis: np.ndarray) -> np.ndarray:
        """Draws × terms × terms."""
        targets = self.problem.blocking.widened(self.model.coefficients)
        root = np.linalg.inv(np.linalg.qr((targets @ basis).mT, "r"))
        return (root @ root.mT).reshape(-1, *root.shape[-2:])


class Watchlist:
    """One search's memory for `Objective.near`. It changes how a search goes, but never a loss."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.rows = objective, np.empty(0, int)

    def at(self, basis: np.ndarray) -> tuple[Criterion, float]:
        """The criterion to search with near this design, and the design's loss."""
        criterion, self.rows = self.objective.near(basis, self.rows)
        return criterion, self.objective.loss(criterion, basis)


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
