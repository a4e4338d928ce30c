"""A source's surface, and the prior over a new response with or without one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxdoe.core.gp.features import DEPTH, Embedding, Forest, Learners, Locator, summarise
from jaxdoe.core.gp.inference import MOST_LEARNT, learn_weights
from jaxdoe.core.gp.kernel import Place, SumKernel
from jaxdoe.data.factors import Factors
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.surrogate.embedding import embedding_of, inputs_of, rewired, standardising
from jaxdoe.surrogate.hypotheses import Hints, hypotheses_of
from jaxdoe.surrogate.process import ProcessPrior, observed, places_of

_MOST_ROWS, _ANCHORS, _ECHO, _TREES, _STEPS = 2048, 512, 128, 32, 14

_learn = compiled(learn_weights, static_argnums=4)
_summarise = compiled(summarise, static_argnums=(4, 5))


class Surface(NamedTuple):
    """What a source knows, as plain arrays. It belongs with the source's `Factors`.

    `centre` and `unit` are the mean and deviation of its response. `importance` is that of each
    input's factor, 1 on average, and 0 for a number that never varied or a level that never came.
    """

    learners: Learners
    centre: np.ndarray
    unit: np.ndarray
    importance: np.ndarray


@guarded()
def learn_surface(rows: np.ndarray, y: np.ndarray, factors: Factors) -> Surface:
    """The surface of a source. A long one is sampled."""
    order = np.random.default_rng(0).permutation(scattered(len(y), _MOST_ROWS))
    rows, (centre, scale) = rows[order], standardising(y[order])
    if not scale:
        raise ValueError(
            "The source's response never varies, so it has no surface to transfer. "
            "Give a source with at least two different responses, or fit without a prior."
        )
    prior, y = process_prior(factors, rows), (y[order] - centre) * scale
    embedding, places = prior.locator.embedding, places_of(prior.locator, rows)

    sample = observed(places[:MOST_LEARNT], y[:MOST_LEARNT])
    no_draws = np.zeros((_STEPS, 1, prior.hypotheses.loadings.shape[-1]))
    kernel = jax.device_get(_learn(prior.kernel, prior.hypotheses, sample, no_draws, 0)[0].kernel)
    runs, noise = observed(places, y), kernel.weights.noise[0]
    anchors = min(len(runs.y), _ANCHORS)
    coefficients, hearing = _summarise(kernel, *runs, anchors, min(anchors, _ECHO))

    place = kernel.split(places)
    coordinates = np.asarray(place.coordinates)
    # A spectrum's small components often matter most, so its plane is shrunk far less.
    shrinkage = min(10, len(y) / 20) * (0.02 if embedding.is_wide else 1)
    slopes = _ridge(coordinates, y, shrinkage * np.mean(embedding.reach**2) or 1)
    # Trees and a plane guard against the process's mistakes, unless it makes next to none.
    others = noise / (noise + 0.005) / 3
    # The plane lacks part of the surface, so the blend is scaled up to keep the source's range.
    lacking = max(1 - np.var(coordinates @ slopes) / max(1 - noise, 0.1), 0)
    learners = Learners(
        embedding,
        kernel.weights,
        runs.places[:anchors],
        coefficients,
        hearing,
        _forest(coordinates, y),
        slopes,
        -coordinates.mean(0) @ slopes,
        np.array([1 - 2 * others, others, others]) / (1 - others * lacking),
        np.quantile(y, [0.02, 0.98]) + np.array([-0.01, 0.01]),
    )
    seen = [(rows[:, k] == level).any() or level < 0 for k, level in inputs_of(embedding)]
    importance = _importance(embedding, place, y) * seen * (embedding.scale > 0)
    return jax.tree.map(np.array, Surface(learners, centre, 1 / scale, importance))


def process_prior(
    factors: Factors, typical: np.ndarray, source: tuple[Surface, Factors] | None = None
) -> ProcessPrior:
    """The prior over a response of these factors, on rows like `typical`, with or without a source.

    Columns of `typical` after the factors' are extra regressors, which every later row needs too.
    """
    embedding, variances = embedding_of(typical[scattered(len(typical), _MOST_ROWS)], factors)
    if source is None:
        weights, hypotheses = hypotheses_of(embedding, variances, None)
        return ProcessPrior(Locator(embedding, None), SumKernel(weights), hypotheses, 0.0, 1.0)
    (learners, centre, unit, importance), old = source
    learners = learners._replace(embedding=rewired(learners.embedding, old, factors))
    known = dict(zip(inputs_of(learners.embedding), importance, strict=True))
    importance = np.array([known.get(key, 0) for key in inputs_of(embedding)])
    novel = (importance == 0) & (embedding.scale > 0) & (embedding.positions < len(factors.names))
    hints = Hints(np.where(importance > 0, importance, 1), novel, float(learners.weights.noise[0]))
    weights, hypotheses = hypotheses_of(embedding, variances, hints)
    locator, kernel = Locator(embedding, learners), SumKernel(weights, learners.weights)
    return ProcessPrior(locator, kernel, hypotheses, float(centre), float(unit))


def forest_of(trees: Sequence[Any]) -> Forest:
    """The `tree_` of each of scikit-learn's regression trees, as a `Forest`."""
    ends = np.cumsum([0, *(tree.node_count for tree in trees)], dtype=np.int32)
    parts = []
    for start, tree in zip(ends, trees, strict=False):
        children = np.column_stack([tree.children_left, tree.children_right])
        children = start + np.where(children < 0, np.arange(len(children))[:, None], children)
        feature = tree.feature.clip(0).astype(np.int32)
        parts.append((feature, tree.threshold, children.astype(np.int32), tree.value.ravel()))
    size = bucket(int(ends[-1]), 4096)
    fields = (padded(np.concatenate(field), size, 0) for field in zip(*parts, strict=True))
    return Forest(ends[:-1], *fields)


def _forest(points: np.ndarray, y: np.ndarray) -> Forest:
    from sklearn.ensemble import ExtraTreesRegressor

    # Sums of numbers on a grid are exact, so the units' rounding cannot decide between two splits.
    points, y = (np.round(values * 2**14) / 2**14 for values in (points, y))
    model = ExtraTreesRegressor(
        _TREES, max_depth=DEPTH, min_samples_leaf=2, max_features=0.7, random_state=0
    )
    return forest_of([each.tree_ for each in model.fit(points, y).estimators_])


def _ridge(columns: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    centred = columns - columns.mean(0)
    return np.linalg.solve(centred.T @ centred + penalty * np.eye(columns.shape[1]), centred.T @ y)


def _importance(embedding: Embedding, place: Place, y: np.ndarray) -> np.ndarray:
    """For each input, the variance of its factor's main effect, shrunk towards the mean of 1."""
    owners, numeric = embedding.positions, len(embedding.axes)
    if embedding.is_wide:
        return np.ones(len(owners))
    # After the offset come five shapes of each numeric factor, and last the levels' indicators.
    columns = np.asarray(place.columns)
    indicators = columns[:, columns.shape[1] - len(embedding.levels) :]
    columns = np.column_stack([columns[:, 1 : 1 + 5 * numeric], indicators])
    owned = np.append(np.tile(owners[:numeric], 5), owners[numeric:])[:, None] == np.unique(owners)
    variances = (columns * _ridge(columns, y, 20) @ owned).var(0)
    relative = variances / (variances.mean() or 1) + 0.1 + 10 / len(y)
    return (relative / relative.mean())[owners]
