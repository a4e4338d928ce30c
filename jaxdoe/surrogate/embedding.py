"""How the factors are coded, which is learnt from typical rows and needs no responses."""

import numpy as np

from jaxdoe.core.gp.features import Embedding
from jaxdoe.data.factors import Factors
from jaxdoe.runtime.padding import padded

_COMPONENTS = 40
# The warps to choose from, as the shift and the width of an asinh. The last is nearly straight.
_WARPS = np.array(
    [(c, s) for c in (-3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3) for s in (0.3, 1, 3)]
    + [(0, 99)]
)


def embedding_of(typical: np.ndarray, factors: Factors) -> tuple[Embedding, np.ndarray]:
    """The embedding for rows like these, and the variance of each of its principal components.

    Columns after the factors' are extra regressors. A number that never varies is ignored.
    """
    count = len(factors.names)
    numeric = [k for k in range(count) if k not in factors.levels]
    numbers = [*numeric, *range(count, typical.shape[1])]
    centre, scale = standardising(typical[:, numbers])
    standard = ((typical[:, numbers] - centre) * scale)[:, : len(numeric)]
    varies = scale[: len(numeric)] > 0
    axes, variances = _components(standard)

    pairs = [(k, level) for k, names in factors.levels.items() for level in range(len(names))]
    positions, levels = np.array(sorted(pairs), int).reshape(-1, 2).T
    share = 1 / np.array([len(factors.levels[k]) for k in positions])

    deviations = np.sqrt(np.where(variances > 0, variances, np.inf))
    if _is_wide(varies.sum(), variances):
        warp, tail = np.zeros((4, 0)), (axes * np.sqrt(variances)).T
        relevance, shares = profile(variances, 0.25, 12), _normalised(1.0 * (variances > 0))
    else:
        warp, tail = _warp(standard[:512]), np.zeros((len(variances), 0))
        relevance = shares = _normalised(1.0 * varies)
    # Each factor has one vote in a distance, but a wide table's channels have ten in all.
    votes = min(varies.sum(), 10 if tail.size else np.inf)
    relevance = np.append(votes * relevance, np.ones(len(share)))
    embedding = Embedding(
        np.append(numbers, positions).astype(int),
        levels,
        np.append(centre, share),
        np.append(scale, 1 / np.sqrt(1 - share + (share == 1))),
        axes / deviations,
        warp,
        tail,
        np.sqrt(relevance / max(votes + len(factors.levels), 1)),
        shares,
    )
    return embedding, variances


def inputs_of(embedding: Embedding) -> list[tuple[int, int]]:
    """Each input's column in a row, and its level, which is -1 for a number."""
    numbers = [-1] * (len(embedding.positions) - len(embedding.levels))
    return list(zip(embedding.positions, [*numbers, *embedding.levels], strict=True))


def rewired(embedding: Embedding, old: Factors, new: Factors) -> Embedding:
    """A source's embedding, made to read rows of the new factors. Factors and levels go by name."""
    columns = {name: k for k, name in enumerate(new.names)}
    for k, name in enumerate(old.names):
        if name not in columns:
            raise ValueError(
                f"The source's factor {name!r} is missing. Add it, or leave it out of the source."
            )
        if (k in old.levels) != (columns[name] in new.levels):
            raise ValueError(
                f"Factor {name!r} is categorical in only one of the source and the new rows. "
                "Give it the same type in both."
            )
    codes = {(k, name): code for k in new.levels for code, name in enumerate(new.levels[k])}
    moved = [columns[name] for name in old.names]
    # No row holds -2, which stands for a level that the new factor lacks.
    levels = [
        codes.get((moved[k], old.levels[k][level]), -2)
        for k, level in inputs_of(embedding)
        if level >= 0
    ]
    return embedding._replace(
        positions=np.array(moved)[embedding.positions], levels=np.array(levels, int)
    )


def standardising(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and one over its deviation, or 0 if it varies by rounding only."""
    shifted = values - values[0]
    size = np.abs(shifted).max(0)
    varies = size > 4 * np.finfo(float).eps * np.abs(values[0])
    deviation = size * (shifted / np.where(varies, size, 1)).std(0)
    return values[0] + shifted.mean(0), varies / np.where(varies, deviation, 1)


def profile(variances: np.ndarray, power: float, cut: float = np.inf) -> np.ndarray:
    """Shares for principal components: a power of their variance, which fades from rank `cut`."""
    ranks = np.arange(len(variances))
    return _normalised((variances > 0) * variances**power / (1 + (ranks / cut) ** 4))


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / (weights.sum() or 1)


def _components(standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading axes, as columns, and their variances, which are 0 beyond the rank."""
    rows, width = standard.shape
    count = min(width, _COMPONENTS)
    if not standard.any():
        return np.zeros((width, count)), np.zeros(count)
    if rows < width:
        variances, scores = np.linalg.eigh(standard @ standard.T / rows)
        axes = standard.T @ scores / np.sqrt(rows * variances.clip(1e-300))
    else:
        variances, axes = np.linalg.eigh(standard.T @ standard / rows)
    kept = np.flatnonzero(variances > 1e-11 * variances[-1])[::-1][:count]
    # An axis's sign is arbitrary, so it is fixed by a sum that no symmetry cancels.
    axes = axes[:, kept].T
    axes *= np.where(axes @ np.sqrt(np.arange(2, width + 2)) < 0, -1, 1)[:, None]
    return padded(axes, count, 0).T, padded(variances[kept], count, 0)


def _is_wide(factors: int, variances: np.ndarray) -> bool:
    """Whether the factors are channels of one signal, or too many to take one at a time."""
    return factors > 128 or (factors > 16 and variances[:5].sum() > 0.95 * factors)


def _warp(standard: np.ndarray) -> np.ndarray:
    """For each column, the asinh under which it looks most like a normal sample."""
    shifts, widths = _WARPS.T
    inner = (standard[:, :, None] - shifts) / widths
    variance = np.arcsinh(inner).var(0) + 1e-12
    likelihood = -np.log(variance * widths**2) / 2 - np.log1p(inner**2).mean(0) / 2
    # A warp has to earn its place. Two values fit any warp, and keep the straight one.
    likelihood[:, -1] += 0.02 + 2 / len(standard)
    likelihood[(np.diff(np.sort(standard, 0), axis=0) > 0).sum(0) < 2, -1] = np.inf
    # Rounding must not choose between the mirror images that a symmetric column fits equally.
    best = (likelihood >= likelihood.max(1, keepdims=True, initial=-np.inf) - 1e-7).argmax(1)
    warped = np.arcsinh((standard - shifts[best]) / widths[best])
    deviation = np.where(standard.any(0), warped.std(0), 1)
    return np.array([shifts[best], widths[best], warped.mean(0), deviation])
