"""Least squares with one random effect: Var y = σ²I + τZZᵀ, where Z marks each run's whole plot.

A rotation makes the runs independent. Contrasts within plots have the variance σ², and the mean of
a plot of k runs, times √k, has σ² + kτ. Everything here is weighted least squares on those rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxdoe.core.pytree import Pytree
from jaxdoe.runtime.rank import has_full_rank, square_root

_RATIOS = np.r_[0, np.geomspace(1e-4, 1e4, 17), np.geomspace(1e6, 1e16, 6)]
_ZERO = 1e-9


class Wald(NamedTuple):
    """An F test. Its denominator has `freedom` degrees of freedom."""

    statistic: float
    freedom: float
    p: float


class MixedModel(Pytree):
    """Generalised least squares at the variances σ² = `noise_variance` and τ = `plot_variance`.

    `slopes` are the derivatives of `covariance` in σ² and τ, and `uncertainty` is the covariance of
    the estimates of those two. If the runs cannot tell the variances apart, whatever depends on
    that is NaN. `blind` then holds the derivative of `known`, the covariance before it is masked,
    along the change in the variances that the runs cannot see.
    """

    coefficients: np.ndarray
    noise_variance: float
    plot_variance: float
    known: np.ndarray
    slopes: np.ndarray
    uncertainty: np.ndarray
    blind: np.ndarray

    @property
    def ratio(self) -> float:
        """τ/σ², as the coefficients were estimated with it."""
        return self.plot_variance / self.noise_variance if self.plot_variance > 0 else 0.0

    @property
    def covariance(self) -> np.ndarray:
        """Of the coefficients."""
        return self.covariance_of(np.eye(len(self.known)))

    def covariance_of(self, contrasts: np.ndarray) -> np.ndarray:
        """Of the combinations of coefficients that are the rows of `contrasts`."""
        covariance = contrasts @ self.known @ contrasts.T
        scale = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        is_blind = np.abs(contrasts @ self.blind @ contrasts.T) > _ZERO * scale
        return np.where(is_blind, np.nan, covariance)

    def freedoms(self, contrasts: np.ndarray | None = None) -> np.ndarray:
        """Satterthwaite's degrees of freedom for the t test of each row, or of each coefficient."""
        rows = np.eye(len(self.known)) if contrasts is None else np.atleast_2d(contrasts)
        slopes = (rows @ self.slopes * rows).sum(-1)
        spread = (self.uncertainty @ slopes * slopes).sum(0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * np.diag(self.covariance_of(rows)) ** 2 / spread

    def joint_freedom(self, contrasts: np.ndarray) -> float:
        """The denominator's, for the F test that all these independent rows are zero.

        The test is a sum of independent squared t's, and the F is the one with the same mean.
        """
        axes = np.linalg.eigh(contrasts @ self.known @ contrasts.T)[1]
        each = self.freedoms(axes.T @ contrasts)
        if not np.ptp(each) > 1e-8 * each.max():
            return float(each.mean())
        if each.min() <= 2:
            return 2.0
        mean = (each / (each - 2)).sum()
        return float(2 * mean / (mean - len(each)))

    def test(self, contrasts: np.ndarray) -> Wald:
        """The F test that all these independent combinations of the coefficients are zero."""
        from scipy.special import fdtrc

        rows = np.atleast_2d(contrasts)
        if np.isnan(freedom := self.joint_freedom(rows)):
            return Wald(np.nan, np.nan, np.nan)
        values = rows @ self.coefficients
        statistic = values @ np.linalg.solve(rows @ self.known @ rows.T, values) / len(rows)
        return Wald(float(statistic), freedom, float(fdtrc(len(rows), freedom, statistic)))


def reml(matrix: np.ndarray, y: np.ndarray, plots: np.ndarray) -> MixedModel:
    """Fit `y` on the columns of `matrix` by restricted maximum likelihood. `plots` labels the runs.

    As in R's lmerTest, the degrees of freedom come from the observed information, and are those of
    ordinary least squares if the plots' variance is estimated as zero.
    """
    from scipy.optimize import brentq

    strata = _Strata.of(matrix, y, plots)
    if strata.freedom < 1:
        raise ValueError(
            f"The model has {matrix.shape[1]} terms and there are {len(y)} responses, which leaves "
            "none to estimate the variances. Add runs, or choose a smaller model."
        )
    ratios = [0.0]
    if not strata.unseen().any() and not strata.is_exact():
        # The likelihood of unbalanced plots can have several peaks.
        slopes = np.array([strata.profile(ratio)[1] for ratio in _RATIOS])
        for k in np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0)):
            ratios.append(brentq(lambda r: strata.profile(r)[1], *_RATIOS[k : k + 2], xtol=1e-14))
        ratios += [_RATIOS[-1]] * bool(slopes[-1] < 0)
    ratio = min(ratios, key=lambda r: strata.profile(r)[0]) if len(ratios) > 1 else 0.0
    return strata.model(ratio, True)


def anticipated(matrix: np.ndarray, plots: np.ndarray, ratio: float) -> MixedModel:
    """What to expect of `reml` before the runs are made, if σ² is 1 and τ is `ratio`."""
    return _Strata.of(matrix, np.zeros(len(matrix)), plots).model(ratio, False)


@dataclass(frozen=True)
class _Strata:
    """Independent `rows` of X beside y, each with the variance σ² + τ · its size.

    Rows of one size are condensed. A row stands for `counts` of them, the others being zero.
    """

    rows: np.ndarray
    sizes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, y: np.ndarray, plots: np.ndarray) -> "_Strata":
        table = np.column_stack([matrix, y]).astype(float)
        _, labels, sizes = np.unique(plots, return_inverse=True, return_counts=True)
        means = np.column_stack([np.bincount(labels, column) / sizes for column in table.T])
        parts = [(table - means[labels], 0, len(table) - len(sizes))]
        parts += [(means[sizes == k] * np.sqrt(k), k, (sizes == k).sum()) for k in np.unique(sizes)]
        width = table.shape[1]
        rows = np.concatenate([square_root(part) for part, _, _ in parts])
        lengths = np.linalg.norm(rows[:, :-1], axis=0)
        if not has_full_rank(rows[:, :-1] / np.where(lengths > 0, lengths, 1)):
            raise ValueError("The model's terms are aliased over the runs. Leave some out.")
        _, size, count = zip(*parts, strict=True)
        return cls(rows, np.repeat(size, width), np.repeat(count, width) / width)

    @property
    def freedom(self) -> int:
        return round(self.counts.sum()) - self.rows.shape[1] + 1

    def solved(self, ratio: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's variance over σ², and Q and R of the weighted rows."""
        variances = 1 + ratio * self.sizes
        return variances, *np.linalg.qr(self.rows / np.sqrt(variances)[:, None])

    def is_exact(self) -> bool:
        """Whether the residuals are only rounding."""
        root = self.solved(0)[2]
        return bool(abs(root[-1, -1]) <= 1e-14 * np.linalg.norm(root[:, -1]))

    def profile(self, ratio: float) -> tuple[float, float]:
        """−2 log likelihood with σ² at its best, and its derivative in the ratio τ/σ²."""
        variances, q, root = self.solved(ratio)
        logs = 2 * np.log(np.abs(np.diag(root)).clip(1e-300))
        deviance = self.counts @ np.log(variances) + logs[:-1].sum() + self.freedom * logs[-1]
        left = self.counts - (q[:, :-1] ** 2).sum(1) - self.freedom * q[:, -1] ** 2
        return float(deviance), float(left @ (self.sizes / variances))

    def information(self, ratio: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At σ² = 1: the expected and the observed information on (σ², τ), and each Qᵀ V̇ Q."""
        variances, q, _ = self.solved(ratio)
        rates = np.array([np.ones(len(variances)), self.sizes]) / variances
        q, residuals = q[:, :-1], q[:, -1] * np.sqrt(max(self.freedom, 0))
        forms = q.T * rates[:, None] @ q
        own = rates * (self.counts - 2 * (q**2).sum(1)) @ rates.T
        expected = (own + np.einsum("aij,bij->ab", forms, forms)) / 2
        moved = rates * residuals
        return expected, moved @ moved.T - moved @ q @ (moved @ q).T - expected, forms

    def unseen(self) -> np.ndarray:
        """As columns, the changes in (σ², τ) that leave the likelihood as it is."""
        spectrum, axes = np.linalg.eigh(self.information(0)[0])
        return axes[:, spectrum <= _ZERO * max(spectrum[-1], 1)]

    def model(self, ratio: float, is_observed: bool) -> MixedModel:
        root, unseen = self.solved(ratio)[2], self.unseen()
        expected, observed, forms = self.information(ratio)
        factor = np.linalg.inv(root[:-1, :-1])
        noise = float(root[-1, -1] ** 2 / self.freedom) if is_observed else 1.0
        slopes = factor @ forms @ factor.T
        # Only the variances that are estimated add to the uncertainty.
        free = np.eye(2)[:, : 2 - unseen.shape[1] if ratio or not is_observed else 1]
        is_peak = is_observed and 0 < ratio < _RATIOS[-1]
        seen = free.T @ (observed if is_peak else expected) @ free
        is_lost = is_observed & (np.abs(unseen).sum(1) > _ZERO)
        variances = np.where(is_lost, np.nan, [noise, noise * ratio])
        return MixedModel(
            factor @ root[:-1, -1],
            float(variances[0]),
            float(variances[1]),
            noise * factor @ factor.T,
            slopes,
            noise**2 * free @ np.linalg.inv(seen) @ free.T,
            noise * (np.tensordot(unseen[:, 0], slopes, 1) if unseen.size else 0 * slopes[0])
            if unseen.shape[1] < 2
            else factor @ factor.T,
        )
