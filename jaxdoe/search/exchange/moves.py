"""Moves that the chains cannot make or cannot vouch for, tried one at a time."""

from collections import deque

import numpy as np

from jaxdoe.runtime.chunks import leading
from jaxdoe.search.exchange import kernels
from jaxdoe.search.exchange.scoring import DesignState, SwapScorer
from jaxdoe.search.exchange.sources import CandidateSource, Pool

_AT_ONCE = 8192
_PATIENCE, _MEMORY = 12, 3


def interchange(scorer: SwapScorer, state: DesignState) -> DesignState:
    """Let runs trade blocks, going on for a while past a local optimum.

    When runs x and y trade blocks a and b, M gains deᵀ + edᵀ for d = x − y and e = b − a. That is
    a swap of the row (d − e)/√2 for (d + e)/√2.
    """
    labels, terms = scorer.labels, len(scorer.problem.candidates.model.names)
    first, second = np.nonzero(labels[:, None] < labels)
    best, recent, idle = state, deque[int](maxlen=2 * _MEMORY), 0
    while len(first) and idle < _PATIENCE:
        gains = np.empty(len(first))
        for start in range(0, len(first), _AT_ONCE):
            at = slice(start, start + _AT_ONCE)
            leaving = (state.runs[first[at]] - state.runs[second[at]]) / np.sqrt(2)
            entering = leaving * np.where(np.arange(leaving.shape[1]) < terms, 1, -1)
            gains[at] = scorer.paired(state, entering, leaving)
        barred = (state.design[first] == state.design[second]) | (
            (np.isin(first, recent) | np.isin(second, recent))
            & ~scorer.helps(gains * np.exp(best.loss - state.loss))
        )
        gains[barred] = 0
        if not gains.any():
            break
        slots = np.array([part[leading(gains, 1)[0]] for part in (first, second)])
        runs = scorer.blocking.attach(state.runs[slots[::-1], :terms], labels[slots])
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
            stocked = source.left(rows, state.design) > 0
            found = _first_better(
                scorer, source, state, rows[stocked], slots[at[start : start + _AT_ONCE][stocked]]
            )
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
