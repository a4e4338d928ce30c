"""Runs pushed apart by noisy gradient steps, while the criterion hardens and the noise dies."""

import math
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxdoe.core.filling.separation import MaxPro, Separation
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.progress import Progress
from jaxdoe.search.filling.survey import Survey
from jaxdoe.search.polish import Loss, polished
from jaxdoe.space import Domain
from jaxdoe.space.continuum import Continuum

if TYPE_CHECKING:
    from optax import GradientTransformation

_NOISES = 61
_GAPS_A_CALL = 4e9
# The share of the steps after which the runs only settle.
_ANNEALING = 0.72


class Cooling(NamedTuple):
    """Each step's size and noise, the criterion's softness, and the least gap in a range."""

    rate: Values
    heat: Values
    softness: Values
    gap: Values


class Crowding(Loss):
    """`pairs` says which runs meet which runs and `existing` ones. The others are padding.

    `reach` is how far each factor can move, and 0 for one that keeps its levels. The optimiser's
    coordinates, times `stretch`, plus `shift`, are the features.
    """

    criterion: Separation
    columns: Values
    low: Values
    width: Values
    reach: Values
    stretch: Values
    shift: Values
    existing: Values
    pairs: Values
    noise: Values
    schedule: Cooling

    def features(self, points: jax.Array) -> jax.Array:
        return ((points[:, self.columns] - self.low) / self.width).astype(jnp.float32)

    def __call__(self, features: jax.Array, step: jax.Array, rate: jax.Array) -> jax.Array:
        """Each run's slope has the criterion's direction, but no close pair drowns out the rest."""
        others = jnp.concatenate([lax.stop_gradient(features), self.existing])
        terms = self.criterion.closeness(features, others, self.schedule.softness[step])
        return jax.nn.logsumexp(jnp.where(self.pairs, terms, -1e30), axis=1).sum()

    def optimizer(self) -> "GradientTransformation":
        import optax

        def update(change: jax.Array, step: jax.Array, at: jax.Array) -> tuple[jax.Array, ...]:
            rate, heat, _, gap = (values[step] for values in self.schedule)
            change = rate * self.reach * (change + heat * self.noise[step % _NOISES])
            change += lax.cond(gap > 0, self._parted, lambda at, _: 0 * at, at + change, gap)
            return change, step + 1

        stepping = optax.GradientTransformation(lambda _: jnp.zeros((), int), update)
        return optax.chain(optax.adam(1.0, b1=0.5, b2=0.93, eps=1e-12), stepping)

    def _parted(self, at: jax.Array, gap: jax.Array) -> jax.Array:
        """A push on values that are within `gap`. MaxPro alone would pile them up at the walls."""
        runs = (at[:, self.columns].clip(0, 1) * self.stretch + self.shift).astype(jnp.float32)
        gaps = runs.T[:, :, None] - jnp.concatenate([runs, self.existing]).T[:, None, :]
        least = (gap * self.reach[self.columns] * self.stretch).astype(jnp.float32)[:, None, None]
        is_above = (gaps > 0) | ((gaps == 0) & jnp.tril(self.pairs))
        pushes = jnp.where(is_above, least, -least) - gaps
        pushes = jnp.where(self.pairs & (jnp.abs(gaps) < least), pushes, 0).sum(2)
        return jnp.zeros_like(at).at[:, self.columns].set(0.5 * pushes.T / self.stretch)


def annealed(
    criterion: Separation,
    domain: Domain,
    survey: Survey,
    runs: np.ndarray,
    existing: np.ndarray,
    random: np.random.Generator,
    progress: Progress,
) -> list[np.ndarray]:
    """The runs with their ranges moved, from the neatest settings to the most exact."""
    n, factors = runs.shape
    slots, past = _padded_size(n), _padded_size(len(existing))
    pairs = np.zeros((slots, slots + past), bool)
    pairs[:n, :n] = pairs[:n, slots : slots + len(existing)] = True
    np.fill_diagonal(pairs, False)
    continuum, reach = Continuum(domain, runs), np.zeros(factors)
    stretch, shift = (
        continuum.scale[survey.columns] / survey.width,
        survey.code(continuum.origin)[0],
    )
    reach[survey.columns] = survey.extent * survey.is_moving / stretch
    made = padded(survey.code(existing).astype(np.float32), past, 0)
    fixed = criterion, survey.columns, survey.low, survey.width, reach, stretch, shift, made, pairs
    # In many factors MaxPro has few barriers between its optima, and settles sooner.
    length = 256 if isinstance(criterion, MaxPro) and factors > 5 else 384
    schedule = _schedule(criterion, n + len(existing), survey.extent, length)
    # A long search is cut into calls, so that it can report and be stopped.
    calls = min(bucket(math.ceil(length * pairs.size * factors / _GAPS_A_CALL), 1), 32)
    for steps in np.split(np.arange(length), calls):
        noise = random.standard_normal((_NOISES, slots, factors), np.float32)
        loss = Crowding(*fixed, noise, Cooling(*(values[steps] for values in schedule)))
        *_, runs = settings = polished(loss, domain, runs, slots, np.ones(len(steps)))[0]
        progress((steps[-1] + 1) / length)
    return settings


def _schedule(criterion: Separation, count: int, extent: np.ndarray, length: int) -> Cooling:
    """For `count` runs in all, whose values in a range are about 1 / count apart."""
    time = np.linspace(0, 1, length)

    def through(*values: float) -> np.ndarray:
        return np.exp(np.interp(time, [0, _ANNEALING, 1], np.log(values)))

    rate = through(0.03, 0.12 / count, 0.006 / count)
    heat = np.interp(time, [_ANNEALING, 1], [1, 0])
    if not isinstance(criterion, MaxPro):
        return Cooling(rate, heat, 1 / through(8, 40, 400), 0 * time)
    softness = np.outer(through(0.13, 0.35 / count, 0.007 / count), extent)
    return Cooling(rate, heat, softness, (time > _ANNEALING) * 0.3 / count)


def _padded_size(n: int) -> int:
    """The work is quadratic in it, so the sizes are close together."""
    return n + -n % max(bucket(n, 1) // 32, 16)
