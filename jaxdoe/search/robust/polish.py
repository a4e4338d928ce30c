"""Moving a batch's runs through a space together, by the gradient of their risk."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.coordinates import Descent, Polytope, descend
from jaxdoe.core.risk import Risk
from jaxdoe.data.copies import first_copies
from jaxdoe.problem.candidates import Candidates
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.search.robust.objective import Features, RiskObjective
from jaxdoe.space.continuum import Continuum

_RATES = np.geomspace(0.02, 1e-5, 250)
# Less than this is not worth giving up round numbers for.
_WORTHWHILE = 1e-6


def polish(
    objective: RiskObjective, candidates: Candidates, runs: np.ndarray, avoided: np.ndarray | None
) -> np.ndarray:
    """The runs at a nearby optimum. With `avoided`, they must differ from those and each other."""
    assert candidates.space is not None
    n, slots = len(runs), bucket(len(runs), 16)
    continuum = Continuum(candidates.space.domain, padded(runs, slots))
    ended, failed = _descend(
        objective.features,
        objective.searched,
        1.0 * (np.arange(slots) < n),
        (continuum.origin, continuum.scale, continuum.start),
        continuum.polytope(),
    )
    candidates.model_matrix(continuum.origin + continuum.scale * np.asarray(failed), "the space")
    options = [runs, *(points[:n] for points in continuum.settings(np.asarray(ended)))]
    if avoided is not None:
        own = len(avoided) + np.arange(n)
        options = [x for x in options if (first_copies(np.vstack([avoided, x]))[own] == own).all()]
    risks = np.nan_to_num([objective.value(points) for points in options], nan=np.inf)
    return options[int(np.argmax(risks <= risks.min() * (1 + _WORTHWHILE)))]


@partial(compiled, style="thorough")
def _descend(
    features: Features,
    risk: Risk,
    live: jax.Array,
    coordinates: tuple[jax.Array, jax.Array, jax.Array],
    region: Polytope,
) -> Descent:
    import optax

    origin, scale, start = coordinates

    def loss(at: jax.Array, _: jax.Array) -> jax.Array:
        return jnp.log(risk(risk.sites(*features(origin + scale * at)), live))

    optimizer = optax.adam(1.0, b1=0.7, b2=0.9, eps=1e-12)
    return descend(loss, start, region, optimizer, jnp.asarray(_RATES))
