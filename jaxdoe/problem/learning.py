"""A model error that the user did not give: learnt from responses, or else a default."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxdoe.core.covariance import Matern32, Matern52, Runs, Stationary
from jaxdoe.core.likelihood import Settings, learn
from jaxdoe.data.factors import Factors
from jaxdoe.data.levels import indicator_layout, indicators
from jaxdoe.problem.discrepancy import Discrepancy, Origin
from jaxdoe.problem.remoteness import Bulk, Growth, remoteness_of
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.rank import significant, square_root

LEARNT_FAMILY = Matern52
NOISE_SHARE = 0.2
"""The default noise's part of the variance about the model."""

MOST_ROWS = 512
# Length scales, in deviations times √factors. The default's designs do well over a wide range of
# true ones. Learning starts longer, from where the likelihood has a slope in every factor.
_DEFAULT_LENGTH, _FIRST_LENGTH = 0.4, 0.8
_GROWTH, _REACH = 0.25, 0.99
_DOUBT = 1.5

_learn = compiled(learn, "thorough", static_argnums=0)


def default_error(
    family: Any,
    factors: Factors,
    rows: np.ndarray,
    total: float,
    to_learn: bool,
) -> Discrepancy:
    """An error of variance `total`, noise included, on a region like these rows.

    Typical rows are √(2·factors) deviations apart, so length scales grow with that root.
    """
    from scipy.special import chdtri

    sources, levels = indicator_layout(factors)
    deviations = np.sqrt(np.bincount(sources, indicators(rows, sources, levels).var(0)))
    usual, length = (LEARNT_FAMILY, _FIRST_LENGTH) if to_learn else (Matern32, _DEFAULT_LENGTH)
    lengths = length * np.sqrt(np.count_nonzero(deviations)) * deviations
    variance = (1 - NOISE_SHARE) * total
    kernel = (family or usual)(variance, np.where(lengths > 0, lengths, np.inf))
    # With no responses to go by, a row is remote if a normal cloud would seldom reach it.
    numeric = max(len(factors.names) - len(factors.levels), 1)
    growth = Growth.through([chdtri(numeric, 1 - _REACH) / numeric], [0], _GROWTH * total)
    noise = NOISE_SHARE * total
    return Discrepancy(
        kernel, factors.names, variance, noise, Origin.DEFAULT, Origin.DEFAULT, growth
    )


def suffice(observed: int, unknown_terms: int, factors: Factors) -> bool:
    """Whether so many responses can tell a kernel's settings."""
    return observed - unknown_terms >= len(factors.names) + 8


def learnt_error(
    guess: Discrepancy,
    free: tuple[bool, bool],
    factors: Factors,
    data: tuple[np.ndarray, np.ndarray, np.ndarray],
    prior_rows: np.ndarray,
    origin: Origin,
) -> Discrepancy:
    """`guess`, with its kernel and its noise fitted to `data` if they are `free`.

    `data` is rows, their terms, and their responses less the prior's mean. The prior's rows have
    noise of variance 1.
    """
    assert isinstance(guess.kernel, Stationary)
    chosen = scattered(len(data[0]), MOST_ROWS)
    rows, terms, y = (part[chosen] for part in data)
    count, size, total = len(rows), bucket(len(rows), 64), guess.variance + guess.noise
    sources, levels = indicator_layout(factors)
    remoteness = np.asarray(remoteness_of(padded(rows, size), Bulk.of(rows, factors)))[:count]

    # The terms are made orthonormal, and a direction that nothing informs gets a unit prior.
    stacked = np.concatenate([terms / np.sqrt(total), prior_rows])
    axes, singular, _ = np.linalg.svd(stacked, full_matrices=False)
    informed = significant(singular / singular[0])
    axes *= informed
    known = square_root(axes[count:], np.diag(1.0 * ~informed))
    real, length = 1.0 * (np.arange(size) < count), size + len(known)
    runs = Runs(
        padded(indicators(rows, sources, levels), size),
        real,
        np.concatenate([padded(axes[:count], size, 0), known]),
        np.where(np.arange(length) < count, 1e-8, 1),
    )
    # Remote rows get a noise of their own, or a few wild ones would bend the kernel.
    parts = padded(np.column_stack([np.ones(count), (remoteness - 1).clip(0) ** 2]), length, 0)
    noise = np.array([guess.noise / total, _GROWTH * free[0]])
    start = Settings(guess.variance / total, guess.kernel.lengthscale, noise)
    doubt = Settings(
        2 * _DOUBT * free[0],
        np.full(len(factors.names), _DOUBT * free[0]),
        2 * _DOUBT * np.array(free[::-1], float),
    )
    scores = padded(y / np.sqrt(total), length, 0)
    variance, lengths, noise = map(
        np.asarray, _learn(type(guess.kernel), runs, scores, parts, sources, start, doubt)
    )
    error = guess
    if free[0]:
        kernel = replace(guess.kernel, variance=float(total * variance), lengthscale=lengths)
        error = replace(error, kernel=kernel, variance=kernel.variance, origin=origin)
    return replace(error, noise=float(total * noise[0]), noise_origin=origin) if free[1] else error
