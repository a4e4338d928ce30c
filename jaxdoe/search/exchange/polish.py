"""Moving a design's runs off the lattice of a space, by gradient."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.coordinates import Descent, Polytope, descend, differenced
from jaxdoe.core.criteria import Criterion
from jaxdoe.core.information import factor_of, information
from jaxdoe.core.numerics import matmul
from jaxdoe.model.nonlinear import differentiates_twice
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import padded
from jaxdoe.search.exchange.scoring import DesignState, SwapScorer
from jaxdoe.search.exchange.sources import SpaceSource
from jaxdoe.space.continuum import Continuum

_STEPS, _FIRST_RATE, _LAST_RATE = 400, 0.02, 1e-7
# Less than this is not worth giving up round numbers for.
_WORTHWHILE = 1e-8


def polish(scorer: SwapScorer, source: SpaceSource, state: DesignState) -> DesignState:
    """`state` with its continuous factors at a nearby optimum; itself if that is no better."""
    # G watches only part of its region, which has to be renewed as the runs move. And what is not
    # a polynomial may have its optimum on a scale that the first steps jump over.
    passes = (
        3 if scorer.objective.kind.is_kinked else 1 if scorer.objective.model.is_polynomial else 2
    )
    for turn in range(passes):
        rates = np.geomspace(_FIRST_RATE / 30 ** (turn / max(passes - 1, 1)), _LAST_RATE, _STEPS)
        state = _once(scorer, source, state, rates)
    return state


def _once(
    scorer: SwapScorer, source: SpaceSource, state: DesignState, rates: np.ndarray
) -> DesignState:
    n, candidates = len(state.design), scorer.problem.candidates
    slots = scorer.slots_for(n)
    continuum = Continuum(source.domain, padded(source.points(state.design), slots))
    views = [scorer.view(state, block) for block in range(scorer.blocking.count)]
    shifts = np.array([view.shift for view in views])[padded(scorer.labels, slots)]
    ended, failed = _descend(
        state.criterion,
        candidates.model.terms,
        views[0].basis,
        shifts if candidates.is_stacked else shifts[:, 0],
        1.0 * (np.arange(slots) < n),
        scorer.problem.base @ state.basis,
        (continuum.origin, continuum.scale, continuum.start),
        continuum.polytope(),
        rates,
        differentiates_twice(candidates.model.terms, len(continuum.scale)),
    )
    # If the model was NaN somewhere on the way, this says where.
    candidates.model_matrix(continuum.origin + continuum.scale * np.asarray(failed), "the space")
    options = [state]
    for points in continuum.settings(np.asarray(ended)):
        rows = source.enrol(points[:n])
        if (source.left(rows, rows) >= 0).all():
            runs = scorer.blocking.attach(source.terms_of(rows), scorer.labels)
            options.append(scorer.changed(state, slice(None), rows, runs))
    least = min(option.loss for option in options)
    return next(option for option in options if option.loss <= least + _WORTHWHILE)


@partial(compiled, static_argnames="by_autodiff")
def _descend(
    criterion: Criterion,
    terms: Callable[[jax.Array], jax.Array],
    basis: jax.Array,
    shifts: jax.Array,
    real: jax.Array,
    base: jax.Array,
    coordinates: tuple[jax.Array, jax.Array, jax.Array],
    region: Polytope,
    rates: jax.Array,
    by_autodiff: bool,
) -> Descent:
    import optax

    origin, scale, start = coordinates
    known = matmul(base.mT, base)

    def terms_at(at: jax.Array) -> jax.Array:
        return terms(origin + scale * at)

    def factor(at: jax.Array) -> jax.Array:
        runs = (
            matmul((terms_at if by_autodiff else differenced(terms_at, region))(at), basis) + shifts
        )
        return factor_of(known + information(runs, real))

    # The state's M is the identity, so this only scales the criterion.
    criterion = criterion.unit(jnp.broadcast_to(jnp.eye(base.shape[-1]), base.shape))

    def loss(at: jax.Array, step: jax.Array) -> jax.Array:
        return criterion.relaxed(factor(at), 3 * rates[step])

    # A short memory, so that steps do not shrink with the gradient near the optimum.
    return descend(loss, start, region, optax.adam(1.0, b1=0.7, b2=0.9, eps=1e-12), rates)
