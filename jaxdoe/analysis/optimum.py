"""The settings at which fitted responses best meet their goals."""

from collections.abc import Sequence
from dataclasses import field, replace
from numbers import Real
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import narwhals as nw
import numpy as np

from jaxdoe.analysis.fitted import FittedModel, predicted
from jaxdoe.analysis.predictor import Predictor
from jaxdoe.core.pytree import Pytree
from jaxdoe.data.checks import listing, positive_number
from jaxdoe.data.copies import first_copies
from jaxdoe.data.factors import Factors
from jaxdoe.data.table import as_frame, read_once
from jaxdoe.data.types import TableLike
from jaxdoe.model.response import LeftSide
from jaxdoe.problem.specification import Specification
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.compiling import compiled
from jaxdoe.search.polish import Loss, polish
from jaxdoe.space import Domain, Space

Goal = Literal["max", "min"] | float
"""The largest prediction, the smallest, or the nearest to a target."""

_LISTED, _SAMPLE, _STARTS, _LEADERS, _ROUNDS = 2**18, 4096, 64, 8, 20
_RATES = np.geomspace(0.05, 1e-8, 700)
# Below this desirability its logarithm goes on as a line, so that the worst points still differ.
_LEAST = 1e-6
_TIE = 1e-10


class _Desirability(Pytree):
    """Each response falls short by signs · y, or by |y − targets| where its sign is 0.

    Its desirability goes from 1 at the `best` shortfall to 0 at the `worst`.
    """

    signs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    best: np.ndarray
    worst: np.ndarray

    def shortfalls(self, y: Any) -> Any:
        return self.signs * y + (self.signs == 0) * abs(y - self.targets)

    def spanning(self, y: np.ndarray) -> Self:
        """With the best and the worst of these predictions, where they are finite."""
        is_finite = np.isfinite(y)
        short = self.shortfalls(np.where(is_finite, y, 0))
        best = short.min(0, where=is_finite, initial=np.finfo(float).max)
        return replace(self, best=best, worst=np.where(is_finite, short, best).max(0))

    def loss(self, y: jax.Array) -> jax.Array:
        """Minus the log of the weighted geometric mean. A negative weight seeks the worst."""
        short = jnp.where(self.signs == 0, abs(y - self.targets), self.signs * y)
        share = (short - self.best) / jnp.where(self.worst > self.best, self.worst - self.best, 1)
        if len(self.weights) == 1:
            return share[:, 0]
        wanted = jnp.where(self.weights > 0, 1 - share, share)
        logs = jnp.log(jnp.maximum(wanted, _LEAST)) + jnp.minimum(wanted / _LEAST - 1, 0)
        return -jnp.where(self.weights == 0, 0, abs(self.weights) * logs).sum(1)

    def losses(self, y: np.ndarray) -> np.ndarray:
        losses = Chunks.over(y, chunk_rows(*y.shape)).map(_losses, self)
        return np.where(np.isnan(losses), np.inf, losses)


@compiled
def _losses(y: jax.Array, desirability: _Desirability) -> jax.Array:
    return desirability.loss(y)


class _InSpace(Pytree):
    """A predictor on a space's points. Its factors are in `columns`, and `codes` renames levels."""

    predictor: Predictor
    columns: np.ndarray
    codes: dict[int, np.ndarray]
    left: LeftSide | None = field(metadata={"static": True})

    @classmethod
    def of(cls, fitted: FittedModel, space: Factors) -> Self:
        own, codes = fitted.reader.factors, {}
        if missing := [name for name in own.names if name not in space.names]:
            raise ValueError(f"The space lacks these factors of the fit: {listing(missing)}.")
        columns = [space.names.index(name) for name in own.names]
        for k, column in enumerate(columns):
            known, levels = own.levels.get(k, ()), space.levels.get(column, ())
            if bool(known) != bool(levels) or not set(levels) <= set(known):
                raise ValueError(
                    f"The space gives {own.names[k]!r} {listing(levels) or 'numbers'}, but the "
                    f"fit knows only {listing(known) or 'numbers'}. Change the space."
                )
            if levels:
                codes[k] = np.array([known.index(level) for level in levels], float)
        return cls(fitted.predictor, np.array(columns), codes, fitted.reader.model.left_side)

    def rows(self, points: Any) -> Any:
        xp = points.__array_namespace__()
        columns = list(points[:, self.columns].T)
        for k, codes in self.codes.items():
            columns[k] = xp.asarray(codes)[columns[k].astype(int)]
        return xp.stack(columns, axis=1)


class _GoalLoss(Loss):
    """The runs are separate starts, so one that fails must not stop the others."""

    parts: list[_InSpace]
    desirability: _Desirability

    def __call__(self, features: jax.Array, step: jax.Array, rate: jax.Array) -> jax.Array:
        y = [predicted(part.predictor, part.left, part.rows(features)) for part in self.parts]
        losses = self.desirability.loss(jnp.column_stack(y))
        return jnp.where(jnp.isfinite(losses), losses, 0).sum()


def best_settings(
    fits: Sequence[FittedModel],
    candidates: TableLike | Space,
    goals: Sequence[Goal],
    weights: Sequence[float],
    columns: Sequence[str],
) -> Any:
    """One row, with the largest weighted geometric mean of the responses' desirabilities.

    A desirability is 1 at the best prediction that the candidates offer, 0 at the worst, and
    linear between them. The predictions are added as `columns`.
    """
    wanted = _read_goals(goals, weights)
    if isinstance(candidates, Space):
        row, y = _best_in_space(fits, candidates.domain, wanted)
    else:
        row, y = _best_in_table(fits, read_once(candidates), wanted)
    frame = nw.from_native(row, eager_only=True)
    for name, value in zip(columns, y, strict=True):
        while name in frame.columns:
            name += "_"
        frame = frame.with_columns(nw.lit(float(value)).alias(name))
    return frame.to_native()


def _read_goals(goals: Sequence[Goal], weights: Sequence[float]) -> _Desirability:
    pairs = []
    for goal in goals:
        if isinstance(goal, str) and goal in ("max", "min"):
            pairs.append((-1.0 if goal == "max" else 1.0, 0.0))
        elif isinstance(goal, Real) and not isinstance(goal, bool) and np.isfinite(float(goal)):
            pairs.append((0.0, float(goal)))
        else:
            raise ValueError(f'goal must be "max", "min" or a number to aim at, not {goal!r}.')
    shares = np.array([positive_number(weight, "A goal's weight") for weight in weights])
    signs, targets = np.array(pairs).T
    return _Desirability(signs, targets, shares / shares.sum(), 0 * signs, 0 * signs)


def _best_in_table(
    fits: Sequence[FittedModel], data: Any, wanted: _Desirability
) -> tuple[Any, np.ndarray]:
    role = "candidates"
    y = np.column_stack([f.in_units(f.at(f.read(data, role), role=role)[0]) for f in fits])
    if not len(y):
        raise ValueError("candidates has no rows.")
    best = int(wanted.spanning(y).losses(y).argmin())
    if (frame := as_frame(data)) is not None:
        return frame[[best]].to_native(), y[best]
    row = fits[0].read(np.asarray(data)[[best]])
    return fits[0].reader.factors.to_frame(row).set_axis([best]), y[best]


def _best_in_space(
    fits: Sequence[FittedModel], domain: Domain, wanted: _Desirability
) -> tuple[Any, np.ndarray]:
    parts, random = [_InSpace.of(each, domain.factors) for each in fits], np.random.default_rng(0)
    space = Specification(None, None).on_space(domain, None, "the space")
    if is_whole := domain.is_finite and domain.grid_size(2) <= _LISTED:
        points = domain.grid(2)
    else:
        points = np.vstack([domain.scatter(_SAMPLE, random), domain.sample(_SAMPLE, random)])
    for each in fits:
        each.read(domain.to_frame(points[-_SAMPLE:]), "the space")

    def predict(points: np.ndarray) -> np.ndarray:
        pairs = zip(fits, parts, strict=True)
        return np.column_stack(
            [f.in_units(f.at(part.rows(points), role="the space")[0]) for f, part in pairs]
        )

    def search(aim: _Desirability) -> np.ndarray:
        """Gradient steps, in turn with moves to other levels and steps, until neither helps."""

        def ranked(found: np.ndarray) -> np.ndarray:
            found = found[first_copies(found) == np.arange(len(found))]
            return found[np.argsort(aim.losses(predict(found)) // _TIE, kind="stable")]

        # Half of the starts are the best points, and half are spread over the better ones.
        order = ranked(points)
        spread = order[: len(order) // 2 : len(order) // _STARTS + 1]
        found, least = np.vstack([order[: _STARTS // 2], spread])[:_STARTS], np.inf
        for _ in range(_ROUNDS if space.is_continuous else _ROUNDS * 10):
            if space.is_continuous:
                moved = polish(_GoalLoss(parts, aim), space, found, _STARTS, _RATES)
                found = ranked(np.vstack([*moved, found]))
            if not (loss := aim.losses(predict(found[:1]))[0]) < least - _TIE:
                break
            near = domain.neighbours(found[:_LEADERS], None)
            found, least = ranked(np.vstack([found[:_LEADERS], near]))[:_STARTS], loss
        return found[:1]

    wanted = wanted.spanning(predict(points))
    if not is_whole:
        if len(fits) > 1:
            alone = np.vstack([np.eye(len(fits)), -np.eye(len(fits))])
            points = np.vstack([points, *(search(replace(wanted, weights=w)) for w in alone)])
            wanted = wanted.spanning(predict(points))
        else:
            # A response may span many powers of ten, so its best points say what counts as a tie.
            y = predict(points)
            leading = np.unique(wanted.losses(y), return_index=True)[1][:_STARTS]
            wanted = wanted.spanning(y[leading])
        points = search(wanted)
    best = wanted.losses(y := predict(points)).argmin()
    return domain.to_frame(points[[best]]), y[best]
