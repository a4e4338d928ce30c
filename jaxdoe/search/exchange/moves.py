"""Moves that the chains cannot make or vouch for: between blocks, screened, or off the lattice."""

from collections import deque
from collections.abc import Callable
from dataclasses import field

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.criteria import Criterion
from jaxdoe.core.information import factor_of, information, weighted
from jaxdoe.core.numerics import matmul
from jaxdoe.data.copies import first_copies
from jaxdoe.runtime.chunks import leading
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.padding import padded
from jaxdoe.search.exchange import kernels
from jaxdoe.search.exchange.scoring import DesignState, SwapScorer
from jaxdoe.search.exchange.sources import CandidateSource, Pool, SpaceSource
from jaxdoe.search.polish import Loss, polish

_AT_ONCE = 8192
_PATIENCE, _MEMORY = 12, 3
_STEPS, _FIRST_RATE, _LAST_RATE = 400, 0.02, 1e-7
# Less than this is not worth giving up round numbers for.
_WORTHWHILE = 1e-8


def interchange(scorer: SwapScorer, source: CandidateSource, state: DesignState) -> DesignState:
    """Let runs trade blocks, going on for a while past a local optimum.

    When runs x and y trade blocks a and b, M gains deᵀ + edᵀ for d = x − y and e = b − a. That is
    a swap of the row (d − e)/√2 for (d + e)/√2. Within a real block, they trade how often they are
    made, which is a swap of one for the other. Only runs with the same hard settings trade.
    """
    if scorer.blocking.count == 1:
        return state
    labels, terms = scorer.labels, len(scorer.problem.candidates.model.names)
    scales, plots = scorer.blocking.scales(labels), scorer.blocking.plots
    trades = (labels[:, None] < labels) & ((scales[:, None] == scales) | (plots[:, None] == plots))
    if scorer.problem.hard:
        settings = first_copies(source.settings(state.design))
        trades &= settings[:, None] == settings
    first, second = np.nonzero(trades)
    best, recent, idle = state, deque[int](maxlen=2 * _MEMORY), 0
    while idle < _PATIENCE:
        gains = np.empty(len(first))
        for start in range(0, len(first), _AT_ONCE):
            at = slice(start, start + _AT_ONCE)
            x, y, ratios = state.runs[first[at]], state.runs[second[at]], scales[first[at]]
            leaving = (x - y) / np.sqrt(2)
            entering = leaving * np.where(np.arange(leaving.shape[-1]) < terms, 1, -1)
            # A block's runs come before its repeated ones, so the second has more copies.
            ratios = ratios / scales[second[at]]
            uneven, more = ratios < 1, np.sqrt(1 - ratios**2)
            entering[uneven] = weighted(x[uneven], (more / ratios)[uneven])
            leaving[uneven] = weighted(y[uneven], more[uneven])
            gains[at] = scorer.paired(state, entering, leaving)
        barred = (state.design[first] == state.design[second]) | (
            (np.isin(first, recent) | np.isin(second, recent))
            & ~scorer.helps(gains * np.exp(best.loss - state.loss))
        )
        gains[barred] = 0
        if not gains.any():
            break
        slots = np.array([part[leading(gains, 1)[0]] for part in (first, second)])
        traded = weighted(state.runs[slots[::-1], ..., :terms], 1 / scales[slots[::-1]])
        runs = scorer.blocking.attach(traded, labels[slots])
        state = scorer.changed(state, slots, state.design[slots[::-1]], runs)
        recent.extend(slots.tolist())
        best, before = scorer.best_of(best, state), best
        idle = idle + 1 if best is before else 0
    return best


def confirm(
    scorer: SwapScorer, source: CandidateSource, state: DesignState, pool: Pool
) -> DesignState:
    """A better design one swap away, or `state` if there is none.

    For a screened criterion, whose chains measure only the swaps that they rank highest.
    """
    for block in range(scorer.blocking.count):
        slots = np.flatnonzero(scorer.labels == block)
        hopeful = pool.chunks.map(kernels.may_improve, *scorer.swaps_into(state, block))
        positions, at = np.nonzero(hopeful[:, : len(slots)])
        for start in range(0, len(at), _AT_ONCE):
            rows = pool.numbers(positions[start : start + _AT_ONCE])
            into = slots[at[start : start + _AT_ONCE]]
            allowed = source.may_enter(rows, state.design, into)
            found = _first_better(scorer, source, state, rows[allowed], into[allowed])
            if found is not state:
                return found
    return state


def _first_better(
    scorer: SwapScorer,
    source: CandidateSource,
    state: DesignState,
    rows: np.ndarray,
    slots: np.ndarray,
) -> DesignState:
    if not len(rows):
        return state
    runs = scorer.blocking.attach(source.terms_of(rows), scorer.labels[slots])
    waiting, seen = np.arange(len(rows)), state
    while len(waiting):
        gains = scorer.paired(seen, runs[waiting], state.runs[slots[waiting]])
        waiting, gains = waiting[scorer.helps(gains)], gains[scorer.helps(gains)]
        if not len(waiting):
            break
        best = waiting[leading(gains, 1)[0]]
        found = scorer.best_of(state, scorer.changed(state, slots[best], rows[best], runs[best]))
        if found is not state:
            return found
        # G was misled by watching only part of its region. It now watches the rows at fault too.
        waiting, seen = waiting[waiting != best], scorer.state(state.design, state.runs) or state
    return state


class _CriterionLoss(Loss):
    """In a state's basis. `shifts` holds each run's block effects, and `live` its copies.

    With `ties`, the `hard` factors of a run count as that mean over the runs of its whole plot.
    They all get the same slope, and so move as one. A run with no ties keeps them as they are.
    """

    criterion: Criterion
    terms: Callable[[jax.Array], jax.Array]
    basis: Values
    shifts: Values
    live: Values
    base: Values
    ties: Values | None
    hard: Values
    has_slopes: bool = field(metadata={"static": True})

    style = "quick"

    def features(self, points: jax.Array) -> jax.Array:
        if self.ties is not None:
            kept = jax.lax.stop_gradient(points)
            points = jnp.where(self.hard, kept + matmul(self.ties, points - kept), points)
        return self.terms(points)

    def is_smooth(self) -> bool:
        return self.has_slopes

    def __call__(self, features: jax.Array, step: jax.Array, rate: jax.Array) -> jax.Array:
        runs, base = matmul(features, self.basis) + self.shifts, self.base
        factor = factor_of(matmul(base.mT, base) + information(runs, self.live))
        # The state's M is the identity, so this only scales the criterion.
        unit = self.criterion.unit(jnp.broadcast_to(jnp.eye(base.shape[-1]), base.shape))
        return unit.relaxed(factor, 3 * rate)


def leave_lattice(scorer: SwapScorer, source: SpaceSource, state: DesignState) -> DesignState:
    """`state` with its continuous factors at a nearby optimum; itself if that is no better."""
    candidates, n = scorer.problem.candidates, len(state.design)
    model, slots = candidates.model, scorer.slots_for(n)
    # G watches only part of its region, which has to be renewed as the runs move. And what is not
    # a polynomial may have its optimum on a scale that the first steps jump over.
    passes = 3 if scorer.objective.kind.is_kinked else 1 if model.is_polynomial else 2
    blocking, hard = scorer.blocking, scorer.problem.hard
    plots, ties = blocking.plots, None
    if hard:
        ties = (plots[:, None] == plots) & ~np.isin(plots, list(scorer.problem.held))
        ties = np.pad(ties / ties.sum(1, keepdims=True).clip(1), (0, slots - n))
    for turn in range(passes):
        own, effects = np.split(state.basis, [len(model.names)], axis=-2)
        shifts = np.array([(row @ effects)[..., None, :] for row in blocking.effects])
        shifts = shifts[padded(scorer.labels, slots)]
        loss = _CriterionLoss(
            state.criterion,
            model.terms,
            own,
            shifts if candidates.is_stacked else shifts[:, 0],
            padded(blocking.scales(scorer.labels) ** 2, slots, 0),
            scorer.problem.base @ state.basis,
            ties,
            np.isin(range(len(candidates.factors.names)), hard),
            model.has_slopes(len(candidates.factors.names)),
        )
        rates = np.geomspace(_FIRST_RATE / 30 ** (turn / max(passes - 1, 1)), _LAST_RATE, _STEPS)
        options, start = [state], source.points(state.design)
        for points in polish(loss, candidates, start, slots, rates):
            rows = source.enrol(_in_plots(source, points, start) if hard else points)
            if (source.left(rows, rows) >= 0).all():
                runs = scorer.blocking.attach(source.terms_of(rows), scorer.labels)
                options.append(scorer.changed(state, slice(None), rows, runs))
        least = min(option.loss for option in options)
        state = next(option for option in options if option.loss <= least + _WORTHWHILE)
    return state


def _in_plots(source: SpaceSource, points: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Polished runs with one hard setting a plot, which a rule that ties it to others can upset.

    A plot takes its first run's setting if all its runs can, else its old one, else its old runs.
    """
    problem, result = source.scorer.problem, start.copy()
    plots, hard = problem.blocking.plots, np.isin(range(start.shape[1]), problem.hard)
    first = first_copies(plots[:, None])
    for settings in start, np.where(np.isin(plots, list(problem.held))[:, None], start, points):
        moved = np.where(hard, settings[first], points)
        fine = ~np.isin(plots, plots[~source.domain.feasible(moved)])
        result[fine] = moved[fine]
    return result
