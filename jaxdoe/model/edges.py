"""A nonlinear model's terms at runs where the arithmetic fails, but the terms have limits.

The slope of (x/e)^b in b is (x/e)^b log(x/e). At x = 0 that is 0 × ∞, and its limit is 0. Such a
run is approached in ever smaller steps, and terms that do not settle stay NaN.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

Values = Float[Array, "runs draws outputs terms+1"]
"""The terms, then the predictor."""

Evaluate = Callable[[Array, Array], Values]

# Which way to step from a setting of 0, and from any other. The first is the run itself.
_SIDES = np.array([(0, 0), (1, 0), (1, -1), (1, 1), (-1, -1), (-1, 1)], float)
# The steps from 0, and relative to any other setting, that show on which side the model is finite.
_TRIAL = 1e-4, 1e-9
_STEPS = 10.0 ** -np.r_[1:13, 14, 16, 24, 32, 48, 64, 96, 128, 192, 256]
_SETTLED, _STILL, _ROUNDING = 1e-3, 1e-6, 1e-11


class _Approach(NamedTuple):
    """Of the values on the way: the `last` finite ones, the `peak` size, and their `limit` so far.

    `early` are those at the step where the predictor first stood still. A limit that `is_sure`
    stands until the predictor moves again, since squares overflow on the last steps.
    """

    last: Values
    peak: Values
    limit: Values
    early: Values
    is_sure: Bool[Array, "runs draws outputs 1"]

    def after(self, values: Values) -> "_Approach":
        size, before, change = jnp.abs(values), jnp.abs(self.last), jnp.abs(values - self.last)
        noise = _ROUNDING * self.peak[..., -1:]
        vanishes = ((size <= _SETTLED * self.peak) & (size < before)) | (size <= noise)
        limit = jnp.where(change <= _SETTLED * size, values, jnp.where(vanishes, 0, jnp.nan))
        stands = self.is_sure & (change[..., -1:] <= noise)
        limit = jnp.where(stands, self.limit, limit)
        is_sure = stands | _all((change <= _STILL * size) | (size <= noise))
        is_still = (change < _STILL * size)[..., -1:] & _all(size <= (1 + _SETTLED) * before)
        early = jnp.where(is_still & jnp.isnan(self.early), values, self.early)
        updated = _Approach(values, jnp.maximum(self.peak, size), limit, early, is_sure)
        return jax.tree.map(partial(jnp.where, _all(jnp.isfinite(values))), updated, self)

    def completed(self, exact: Values) -> Values:
        """`exact`, with limits where it is not finite. A model that jumps there has none."""
        predictor, peak, limit = exact[..., -1:], self.peak[..., -1:], self.limit[..., -1:]
        # A 0/0 such as (1 − exp(−x))/x loses its digits on the way, after it has stood still.
        cancels = ~(jnp.abs(limit - self.early[..., -1:]) <= _SETTLED * jnp.abs(limit))
        cancels &= jnp.isfinite(self.early) & jnp.isnan(predictor)
        jumps = jnp.isnan(limit) | (jnp.abs(limit - predictor) > _SETTLED * peak)
        limits = jnp.where(jumps, jnp.nan, self.limit)
        return jnp.where(jnp.isfinite(exact), exact, jnp.where(cancels, self.early, limits))


_State = tuple[Array, Array, Array, Values, _Approach]


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def with_limits(evaluate: Evaluate, held: tuple[int, ...], runs: Array, draws: Array) -> Values:
    """`evaluate(runs, draws)`, with limits in the factors that are not `held`."""
    return _approached(evaluate, held, runs, draws)[0]


@with_limits.defjvp
def _slopes(
    evaluate: Evaluate, held: tuple[int, ...], at: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Values, Values]:
    """At an edge, the slopes are those just inside it."""
    runs, draws = at
    values, signs = _approached(evaluate, held, *map(lax.stop_gradient, at))
    return values, jax.jvp(evaluate, (_moved(runs, signs, (1e-18, 1e-9)), draws), tangents)[1]


def _approached(
    evaluate: Evaluate, held: tuple[int, ...], runs: Array, draws: Array
) -> tuple[Values, Float[Array, "runs factors"]]:
    """The values, and the way in which each setting had to move, if at all.

    One loop does it all, so that the model is compiled once, and run once if all is finite. It
    tries each of the sides, then whether each factor can stay where it is, then the steps.
    """
    factors = runs.shape[1]
    is_free = ~np.isin(np.arange(factors), held)
    first_step = len(_SIDES) + factors
    sizes = jnp.array([_TRIAL] * first_step + [(step, step) for step in _STEPS], runs.dtype)

    def goes_on(state: _State) -> Array:
        turn, _, _, exact, _ = state
        return (turn < len(sizes)) & ~jnp.isfinite(exact).all()

    def attempt(state: _State) -> _State:
        turn, signs, has_side, exact, approach = state
        sides = jnp.asarray(_SIDES, runs.dtype).at[turn].get(mode="fill", fill_value=0)
        fewer = signs * (jnp.arange(factors) != turn - len(_SIDES))
        tried = jnp.where(has_side, fewer, jnp.where(runs == 0, *sides) * is_free)
        values = evaluate(_moved(runs, tried, sizes[turn]), draws)
        works = jnp.isfinite(values).all((1, 2, 3))[:, None]
        return (
            turn + 1,
            jnp.where(works, tried, signs),
            has_side | works,
            jnp.where(turn == 0, values, exact),
            approach.after(jnp.where(turn >= first_step, values, jnp.nan)),
        )

    blank = jnp.full(jax.eval_shape(evaluate, runs, draws).shape, jnp.nan, runs.dtype)
    approach = _Approach(blank, jnp.zeros_like(blank), blank, blank, _all(blank == 0))
    start = jnp.zeros((), int), jnp.zeros_like(runs), jnp.zeros((len(runs), 1), bool)
    _, signs, _, exact, approach = lax.while_loop(goes_on, attempt, (*start, blank, approach))
    return approach.completed(exact), signs


def _moved(runs: Array, signs: Array, sizes: Array | tuple[float, float]) -> Array:
    return runs + signs * jnp.where(runs == 0, sizes[0], sizes[1] * jnp.abs(runs))


def _all(mask: Array) -> Bool[Array, "... 1"]:
    return mask.all(-1, keepdims=True)
