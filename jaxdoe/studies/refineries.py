"""Simulated data in the shape of the hydrocracking study of Iapteff et al., which is private."""

from typing import TYPE_CHECKING

import numpy as np

from jaxdoe.data.checks import one_of, positive_number, whole_number

if TYPE_CHECKING:
    import pandas

_CATALYSTS = ("old", "new")
_FACTORS, _CORRELATION, _WAVES = 12, 0.7, 8
_SECOND_SHARE, _APART, _NARROWER = 0.35, 3.0, 0.5
_DENSITY, _SIGNAL, _DRIFT = 840.0, 5.0, 1.5


def simulated_refineries(
    rows: int = 1004,
    *,
    catalyst: str = "new",
    heterogeneity: float = 1.0,
    model_error: float = 1.0,
    seed: int = 0,
) -> "pandas.DataFrame":
    """Invented runs from two refineries: factors `x1` to `x12`, and `simulated_density`.

    No number here is a measurement. The density is linear in the correlated factors, plus a smooth
    error, plus noise of variance 1. The new catalyst changes the intercept and the slopes a little.

    Args:
        rows: How many runs.
        catalyst: `"old"` or `"new"`. With one seed, the two belong together.
        heterogeneity: How much the second refinery, a third of the runs, differs in its feed and
            its slopes. At 0 the two are alike.
        model_error: The smooth error's standard deviation, in units of the noise's.
        seed: Decides the process and the runs.

    >>> simulated_refineries(catalyst="old").shape
    (1004, 13)
    """
    import pandas

    one_of(catalyst, _CATALYSTS, "catalyst")
    heterogeneity = positive_number(heterogeneity, "heterogeneity", or_zero=True)
    model_error = positive_number(model_error, "model_error", or_zero=True)
    rows, is_new = whole_number(rows, "rows"), catalyst == "new"
    process = np.random.default_rng(whole_number(seed, "seed", 0))
    directions = process.standard_normal((4 + _WAVES, _FACTORS))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    (slopes, drift, feed, tilt), waves = directions[:4], directions[4:]
    phases = process.uniform(0, 2 * np.pi, _WAVES)

    random = np.random.default_rng([seed, 1 + is_new])
    second = heterogeneity * (random.random((rows, 1)) < _SECOND_SHARE)
    own = random.standard_normal((rows, _FACTORS)) * _NARROWER**second
    state = own + _APART * second * feed
    density = (
        _DENSITY + _SIGNAL * state @ slopes + is_new * _DRIFT * (1 + state @ drift) / np.sqrt(2)
    )
    density += 2 * second[:, 0] * (own @ tilt) + random.standard_normal(rows)
    density += model_error * np.sqrt(2 / _WAVES) * np.cos(state @ waves.T + phases).sum(1)

    lags = np.arange(_FACTORS)
    factors = state @ np.linalg.cholesky(_CORRELATION ** np.abs(lags - lags[:, None])).T
    names = [f"x{k + 1}" for k in lags]
    return pandas.DataFrame(factors, columns=names).assign(simulated_density=density)
