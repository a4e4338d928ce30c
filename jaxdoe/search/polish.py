"""Moving a design's runs through a space together, down the gradient of any loss."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import jax
import numpy as np

from jaxdoe.core.coordinates import Descent, Polytope, descend, differenced
from jaxdoe.core.pytree import Pytree
from jaxdoe.problem.candidates import Candidates
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import padded
from jaxdoe.space import Domain
from jaxdoe.space.continuum import Continuum

if TYPE_CHECKING:
    from optax import GradientTransformation


class Loss(Pytree, ABC):
    """What to lower. It is worked out from `features`, which each run has on its own."""

    style: ClassVar[str] = "thorough"

    def features(self, points: jax.Array) -> jax.Array:
        return points

    def is_smooth(self) -> bool:
        """Whether autodiff gives the features' slopes. If not, they are found by differences."""
        return True

    def optimizer(self) -> "GradientTransformation":
        """A short memory, so that steps do not shrink with the gradient near the optimum."""
        import optax

        return optax.adam(1.0, b1=0.7, b2=0.9, eps=1e-12)

    @abstractmethod
    def __call__(self, features: jax.Array, step: jax.Array, rate: jax.Array) -> jax.Array:
        """The loss at this step, whose size is `rate`."""


def polish(
    loss: Loss,
    candidates: Candidates,
    runs: np.ndarray,
    slots: int,
    rates: np.ndarray,
    optimizer: "GradientTransformation | None" = None,
) -> list[np.ndarray]:
    """The runs near a local optimum, from the neatest settings to the most exact.

    The loss sees them padded to `slots`. There is a step for each of the `rates`.
    """
    assert candidates.domain is not None
    settings, failed = polished(loss, candidates.domain, runs, slots, rates, optimizer)
    # If the model was NaN somewhere on the way, this says where.
    candidates.model_matrix(failed, "the space")
    return settings


def polished(
    loss: Loss,
    domain: Domain,
    runs: np.ndarray,
    slots: int,
    rates: np.ndarray,
    optimizer: "GradientTransformation | None" = None,
) -> tuple[list[np.ndarray], np.ndarray]:
    """The same with no model, and also the last runs tried whose loss was not finite."""
    continuum = Continuum(domain, padded(runs, slots))
    coordinates = continuum.origin, continuum.scale, continuum.start
    ended, failed = _DESCENTS[loss.style](loss, coordinates, continuum.polytope(), rates, optimizer)
    settings = [points[: len(runs)] for points in continuum.settings(np.asarray(ended))]
    return settings, continuum.origin + continuum.scale * np.asarray(failed)


def _descend(
    loss: Loss,
    coordinates: tuple[jax.Array, jax.Array, jax.Array],
    walls: Polytope,
    rates: jax.Array,
    optimizer: "GradientTransformation | None",
) -> Descent:
    origin, scale, start = coordinates

    def features(at: jax.Array) -> jax.Array:
        return loss.features(origin + scale * at)

    def value(at: jax.Array, step: jax.Array) -> jax.Array:
        return loss(
            (features if loss.is_smooth() else differenced(features, walls))(at), step, rates[step]
        )

    return descend(value, start, walls, optimizer or loss.optimizer(), rates)


_DESCENTS = {style: compiled(_descend, style, static_argnums=4) for style in ("quick", "thorough")}
