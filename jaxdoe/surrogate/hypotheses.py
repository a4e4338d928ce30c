"""What the estimator believes about the kernel's weights before it has seen any run.

Each weight is log-normal. A table below gives its median and the deviation of its logarithm.
Variances are relative to the source's, or to the responses' own, and one overall scale is learnt.
"each precision" is a factor's own multiplier on "precision", and "source's noise" is the share of
the source's noise that is added to the median of "noise".
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from jaxdoe.core.gp.features import Embedding
from jaxdoe.core.gp.inference import Hypothesis
from jaxdoe.core.gp.kernel import Components
from jaxdoe.surrogate.embedding import profile

Medians = Mapping[str, tuple[float, float]]

NOISY: Medians = {
    "plane": (0.1, 1.2),
    "warped": (0.1, 1.2),
    "rank": (0.05, 1.2),
    "bend": (0.03, 1.2),
    "whitened": (0.04, 1.5),
    "spectrum": (1, 1.2),
    "levels": (0.25, 1.2),
    "extra": (0.3, 1.5),
    "matern": (0.2, 1.3),
    "rbf": (0.1, 1.5),
    "precision": (0.7, 0.8),
    "each precision": (1, 0.8),
    "noise": (0.07, 1.3),
    "remote": (0.005, 1.5),
}
"""A measured response, with no source."""

EXACT: Medians = {
    **NOISY,
    "plane": (0.03, 2),
    "warped": (0.003, 2),
    "rank": (1e-4, 2.5),
    "bend": (1e-5, 2.5),
    "whitened": (0.01, 2),
    "matern": (1e-4, 3.5),
    "rbf": (20, 2),
    "precision": (0.3, 1.5),
    "each precision": (1, 2.5),
    "noise": (1e-5, 3),
    "remote": (1e-8, 2),
}
"""A smooth response with little or no noise, as from a simulator."""

RELATED: Medians = {
    "plane": (0.008, 1.2),
    "warped": (0.008, 1.2),
    "rank": (0.008, 1.2),
    "bend": (0.003, 1.2),
    "whitened": (0.007, 1.5),
    "spectrum": (0.05, 1.5),
    "levels": (0.024, 1.2),
    "extra": (0.03, 2),
    "matern": (0.015, 1.4),
    "rbf": (0.005, 1.5),
    "precision": (0.7, 0.8),
    "each precision": (1, 0.8),
    "noise": (0.04, 0.9),
    "remote": (0.02, 1.3),
    "scale": (0.08, 1.2),
    "disagreement": (0.25, 1.1),
    "gain": (0.012, 0.9),
    "gain above the floor": (0.003, 0.8),
    "gain in the middle": (0.06, 1.6),
    "local disagreement": (0.2, 1.1),
    "source's kernel": (0.08, 1.2),
    "source's doubt": (0.3, 1.1),
    "disagreement as noise": (0.25, 1.2),
    "faded": (0.3, 1.2),
    "source's noise": (0.7, 0),
}
"""The change from a source's surface."""

UNRELATED: Medians = {
    **{name: (median / 300, spread) for name, (median, spread) in RELATED.items()},
    **NOISY,
    "scale": (0.01, 2),
}
"""A response that its source says little about."""

# The deviation of the logarithm of each factor's own multipliers: one on its slopes, and one that
# its slopes share with its precision.
_OWN = 0.7
_FROM_A_SOURCE = {
    "linear": ["scale", *["disagreement"] * 3],
    "local": ["gain", "gain above the floor", "gain in the middle", *["local disagreement"] * 3],
    "inherited": ["source's kernel", "source's doubt"],
    "noise": ["disagreement as noise", "faded"],
}


class Hints(NamedTuple):
    """What a source says of each input of the new embedding, and its own noise variance.

    `importance` is 1 on average, and `novel` marks the factors and levels that it never saw vary.
    """

    importance: np.ndarray
    novel: np.ndarray
    noise: float


def hypotheses_of(
    embedding: Embedding, variances: np.ndarray, hints: Hints | None
) -> tuple[Components, Hypothesis]:
    """Weights of the right shapes, and the two hypotheses side by side.

    They are `NOISY` and `EXACT` without a source, and `RELATED` and `UNRELATED` with one.
    `variances` are those of the embedding's principal components.
    """
    inputs = len(embedding.positions)
    neutral = Hints(np.ones(inputs), np.zeros(inputs, bool), 0.0)
    if hints is None:
        tables = (NOISY, neutral), (EXACT, neutral)
        rest = {"share": [0, 0], "strength": [1, 1], "anchored": [0, 0], "odds": [0, -1]}
    else:
        # After a source with next to no noise, the new noise may be anything down to none.
        (floor, spread), exact = RELATED["noise"], 0.005 / (hints.noise + 0.005)
        noise = floor * (1.01 - exact) + RELATED["source's noise"][0] * hints.noise
        tables = ({**RELATED, "noise": (noise, spread + 1.5 * exact)}, hints), (UNRELATED, neutral)
        rest = {"share": [1, 0], "strength": [4, 1], "anchored": [1, 0], "odds": [0, -1]}
    built = [_weights(embedding, variances, *table).arrays() for table in tables]
    shapes, centres, loadings = zip(*built, strict=True)
    others = {name: np.array(pair, float) for name, pair in rest.items()}
    return shapes[0], Hypothesis(np.array(centres), np.array(loadings), **others)


class _Weights:
    """Log-normal weights, listed in the order of the parts of a place."""

    def __init__(self, medians: Medians) -> None:
        self.medians = medians
        self.fields: dict[str, list[tuple[float, dict[Hashable, float]]]] = defaultdict(list)

    def add(self, field: str, name: str, share: float = 1.0, **scores: tuple[int, float]) -> None:
        """A weight with a `share` of the median. Each score is a number and a loading."""
        median, spread = self.medians[name]
        own: dict[Hashable, float] = {(kind, k): loading for kind, (k, loading) in scores.items()}
        self.fields[field].append((median * share, {name: spread, **own}))

    def arrays(self) -> tuple[Components, np.ndarray, np.ndarray]:
        """The medians, their logarithms in one row, and the loadings on the scores."""
        listed = [weight for field in Components._fields for weight in self.fields[field]]
        columns: dict[Hashable, int] = {}
        cells = [
            (row, columns.setdefault(score, len(columns)), loading)
            for row, (_, scores) in enumerate(listed)
            for score, loading in scores.items()
        ]
        loadings = np.zeros((len(listed), len(columns)))
        for row, column, loading in cells:
            loadings[row, column] = loading
        medians = [np.array([m for m, _ in self.fields[field]]) for field in Components._fields]
        return Components._make(medians), np.log(np.concatenate(medians).clip(1e-30)), loadings


def _weights(
    embedding: Embedding, variances: np.ndarray, medians: Medians, hints: Hints
) -> _Weights:
    """The weights of the columns that `Embedding` and `Learners` make, in their order."""
    weights, owners, reach = _Weights(medians), embedding.positions, embedding.reach**2
    numeric, bases = len(embedding.axes), len(embedding.shares)
    numbers, sourced = len(owners) - len(embedding.levels), "scale" in medians
    # A factor or level that is new to the source is as free as it would be without one.
    boost = np.where(hints.novel, NOISY["plane"][0] / medians["plane"][0], hints.importance)

    def effect(name: str, k: int, share: float) -> None:
        own = owners[k], _OWN
        weights.add("linear", name, share * boost[k], slope=own, relevance=own)

    def precision(owner: int, share: float) -> None:
        own = owner, medians["each precision"][1]
        weights.add("precision", "precision", share, length=own, relevance=(owner, _OWN))

    # The offset is all but free.
    weights.fields["linear"].append((30, {}))
    if embedding.is_wide:
        _spectrum(weights, variances, numeric)
        for k in range(bases):
            precision(-1 - k, 0.5)
    else:
        for name in ("plane", "warped", "rank", "bend", "bend"):
            for k in range(numeric):
                effect(name, k, reach[k])
        for share in profile(variances, 0.35):
            weights.add("linear", "whitened", share * reach[:numeric].sum())
        for k in range(numeric):
            precision(owners[k], hints.importance[k])
    for k in range(numeric, numbers):
        weights.add("linear", "extra", 1 / (numbers - numeric), slope=(owners[k], 1.5))
    for k in range(numbers, len(owners)):
        effect("levels", k, reach[k - numbers + bases])
        precision(owners[k], hints.importance[k])

    for name in ("matern", "rbf"):
        weights.add("smooth", name, 1 + boost[hints.novel].sum() / len(owners))
    # A spectrum usually accounts for nearly all of its response.
    for name in ("noise", "remote"):
        weights.add("noise", name, 0.05 if embedding.is_wide and not hints.noise else 1)
    for field, names in _FROM_A_SOURCE.items() if sourced else ():
        for name in names:
            weights.add(field, name)
    return weights


def _spectrum(weights: _Weights, variances: np.ndarray, channels: int) -> None:
    """Slopes on principal components. How fast they fall with the variance is learnt too."""
    shares, live = profile(variances, 0.4, 20), variances > 0
    logs = np.log(variances, out=np.zeros_like(variances), where=live)
    tilts = 0.15 * (logs - shares @ logs) * live
    for k, (share, tilt) in enumerate(zip(shares, tilts, strict=True)):
        own = -1 - k, _OWN
        weights.add("linear", "spectrum", share, tilt=(0, tilt), slope=own, relevance=own)
    # A direction that the components leave out gets the slope variance of the last of them.
    last = live.sum() - 1
    for _ in range(channels):
        weights.add("linear", "spectrum", shares[last] / variances[last], tilt=(0, tilts[last]))
