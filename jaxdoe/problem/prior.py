"""What is believed about the coefficients before the new runs."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxdoe.core.regression import Adaptive
from jaxdoe.data.checks import listing, whole_number
from jaxdoe.data.factors import Factors
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.model_error import Discrepancy
from jaxdoe.runtime.archive import Saveable
from jaxdoe.surrogate.surface import Surface


@dataclass(frozen=True)
class CodedPrior:
    """In some candidates' coded terms: `mean`, with information rootᵀroot / `variance`.

    A prior from older data is `worth` so many runs, and knows the model's `error`. If it is
    `adaptive`, responses revise it.
    """

    root: np.ndarray
    mean: np.ndarray
    variance: float
    worth: float | None = None
    adaptive: Adaptive | None = None
    error: Discrepancy | None = None

    def recoded(self, anchors: Candidates, candidates: Candidates) -> Self:
        """From the coded terms of `anchors`, whose rows span the model, to those of `candidates`.

        A way through the user's units would lose the digits that centring keeps.
        """
        if candidates.model is anchors.model:
            return self
        own, other, rows = anchors.factors, candidates.factors, np.asarray(anchors.table.values)
        moved = np.tile(other.low, (len(rows), 1))
        for k, name in enumerate(own.names):
            to = other.names.index(name)
            moved[:, to] = rows[:, k]
            if k in own.levels:
                positions = np.array([other.levels[to].index(level) for level in own.levels[k]])
                moved[:, to] = positions[rows[:, k].astype(int)]
        theirs = candidates.model_matrix(moved, "the earlier runs")
        change = np.linalg.lstsq(anchors.model_matrix(rows, "the earlier runs"), theirs, rcond=0)[0]
        return replace(self, root=self.root @ change, mean=np.linalg.solve(change, self.mean))


class Source(NamedTuple):
    """Older data, as the surface of their response. Their table also had the `spare` columns."""

    surface: Surface
    factors: Factors
    spare: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Prior(Saveable):
    """Coefficients β ~ N(mean, covariance), for responses with independent noise.

    The coefficients are in the user's units and in the model's order: the intercept, the factors,
    their products, their squares. A design then has information XᵀX + noise_variance·covariance⁻¹.

    Args:
        mean: One number for each term.
        covariance: A terms × terms matrix; or one variance for each term, or one for all.
        noise_variance: The variance σ² of a response about the model.

    >>> Prior([0, 0], [4, 1], noise_variance=0.25).root
    array([[0.25, 0.  ],
           [0.  , 0.5 ]])
    """

    mean: np.ndarray
    covariance: np.ndarray
    noise_variance: float
    root: np.ndarray = field(init=False, repr=False)
    """A matrix R with RᵀR = noise_variance·covariance⁻¹: runs that the prior is worth."""
    source: Source | None = field(default=None, init=False, repr=False)
    anchors: Candidates | None = field(default=None, init=False, repr=False)
    """For a prior that brings its own model and factors, a few runs with those."""

    def __post_init__(self) -> None:
        mean = np.atleast_1d(_finite(self.mean, "mean"))
        covariance = _finite(self.covariance, "covariance")
        noise = _finite(self.noise_variance, "noise_variance")
        terms = len(mean)
        if mean.ndim != 1 or not terms:
            raise ValueError(f"The prior's mean needs one number a term, not shape {mean.shape}.")
        if covariance.shape in ((), (terms,)):
            covariance = np.diag(np.broadcast_to(covariance, terms))
        if covariance.shape != (terms, terms):
            raise ValueError(
                f"The prior's mean has {terms} terms, so its covariance must be {terms} × {terms}, "
                f"not shape {covariance.shape}."
            )
        if noise.ndim or noise <= 0:
            raise ValueError(f"The prior's noise_variance must be a positive number, not {noise}.")
        root = np.sqrt(noise) * _precision_root(covariance)
        for name, value in {"mean": mean, "covariance": covariance, "root": root}.items():
            value.setflags(write=False)
            object.__setattr__(self, name, value)
        object.__setattr__(self, "noise_variance", float(noise))

    def sample(self, n: int, seed: int = 0) -> np.ndarray:
        """`n` draws of the coefficients, a row each."""
        random = np.random.default_rng(whole_number(seed, "seed", 0))
        normal = random.standard_normal((len(self.mean), whole_number(n, "n")))
        return self.mean + np.sqrt(self.noise_variance) * np.linalg.solve(self.root, normal).T

    def coded(self, candidates: Candidates) -> CodedPrior:
        """The prior in the coded terms of these candidates."""
        model = candidates.model
        if len(self.mean) != len(model.names):
            raise ValueError(
                f"The prior has {len(self.mean)} terms, but the {model.label} model has "
                f"{len(model.names)}: {listing(model.names)}."
                + " A level that no row has counts only in a column of categorical type."
                * bool(candidates.factors.levels)
            )
        mean = np.linalg.solve(model.to_coded, self.mean[:, None])[..., 0]
        return CodedPrior(self.root @ model.to_coded, mean, self.noise_variance)


def _finite(value: Any, name: str) -> np.ndarray:
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The prior's {name} must be numbers: {error}") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"The prior's {name} has a missing (NaN) or infinite value.")
    return numbers


def _precision_root(covariance: np.ndarray) -> np.ndarray:
    """Checked as a correlation matrix, so that the terms' units do not matter."""
    variances = np.diag(covariance)
    if variances.min() <= 0:
        term = int(variances.argmin())
        raise ValueError(
            f"The prior's covariance is not positive definite: term {term} (counting from 0) has "
            f"variance {variances[term]:g}. Every variance must be above 0."
        )
    deviations = np.sqrt(variances)
    correlation = covariance / deviations / deviations[:, None]
    lopsided = np.abs(correlation - correlation.T)
    if lopsided.max() > 1e-6:
        row, column = np.unravel_index(lopsided.argmax(), lopsided.shape)
        raise ValueError(
            f"The prior's covariance is not symmetric: entries ({row}, {column}) and "
            f"({column}, {row}) differ."
        )
    correlation = (correlation + correlation.T) / 2
    smallest = np.linalg.eigvalsh(correlation)[0]
    if smallest <= 4 * len(correlation) * np.finfo(float).eps:
        raise ValueError(
            "The prior's covariance is not positive definite: scaled to a unit diagonal, its "
            f"smallest eigenvalue is {smallest:.3g}. Weaken the correlations."
        )
    return np.linalg.inv(np.linalg.cholesky(correlation)) / deviations
