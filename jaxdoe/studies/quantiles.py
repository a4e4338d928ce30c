"""What is kept of many replicates' errors."""

import numpy as np

FIELDS = ("mean", "standard_error", "estimable", "best", "q05", "median", "q95")
_LEVELS = np.array([0, 0.05, 0.5, 0.95])


def spread_of(errors: np.ndarray) -> np.ndarray:
    """Sizes × `FIELDS`, from sizes × replicates with NaN for a fit that is not estimable."""
    found = np.full((len(errors), len(FIELDS)), np.nan)
    for row, values in zip(found, errors, strict=True):
        values = np.sort(values)
        count = int(values.searchsorted(np.nan))
        row[2] = count / len(values)
        if count:
            values = values[:count]
            row[0] = values.sum() / count
            gaps = values - row[0]
            row[1] = np.sqrt(gaps @ gaps / count / (count - 1)) if count > 1 else np.nan
            row[3:] = np.interp(_LEVELS * (count - 1), np.arange(count), values)
    return found


def over_splits(spreads: np.ndarray) -> np.ndarray:
    """The mean of splits × sizes × `FIELDS`. The standard error is then that between splits."""
    if len(spreads) == 1:
        return spreads[0]
    known = ~np.isnan(spreads)
    with np.errstate(invalid="ignore"):
        means = np.where(known, spreads, 0).sum(0) / known.sum(0)
    means[:, 1] = spread_of(spreads[..., 0].T)[:, 1]
    return means


def shown_sizes(sizes: np.ndarray, most: int = 6) -> np.ndarray:
    """Those that a summary has room for."""
    return np.unique(sizes[np.linspace(0, len(sizes) - 1, most).round().astype(int)])
