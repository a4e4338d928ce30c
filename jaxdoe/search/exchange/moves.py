"""Moves that the chains cannot make or cannot vouch for, tried one at a time."""

from collections import deque

import numpy as np

from jaxdoe.runtime.chunks import leading
from jaxdoe.search.exchange import kernels
from jaxdoe.search.exchange.scoring import Frame, Judge
from jaxdoe.search.exchange.sources import Batch, Source

_AT_ONCE = 8192
_PATIENCE, _MEMORY = 12, 3


def interchange(judge: Judge, frame: Frame) -> Frame:
    """Let runs trade blocks, going on for a while past a local optimum.

    When runs x and y trade blocks a and b, M gains deᵀ + edᵀ for d = x − y and e = b − a. That is
    a swap of the row (d − e)/√2 for (d + e)/√2.
    """
    labels, terms = judge.labels, len(judge.problem.candidates.model.names)
    first, second = np.nonzero(labels[:, None] < labels)
    best, recent, idle = frame, deque[int](maxlen=2 * _MEMORY), 0
    while len(first) and idle < _PATIENCE:
        gains = np.empty(len(first))
        for start in range(0, len(first), _AT_ONCE):
            at = slice(start, start + _AT_ONCE)
            leaving = (frame.runs[first[at]] - frame.runs[second[at]]) / np.sqrt(2)
            entering = leaving * np.where(np.arange(leaving.shape[1]) < terms, 1, -1)
            gains[at] = judge.paired(frame, entering, leaving)
        barred = (frame.design[first] == frame.design[second]) | (
            (np.isin(first, recent) | np.isin(second, recent))
            & ~judge.helps(gains * np.exp(best.loss - frame.loss))
        )
        gains[barred] = 0
        if not gains.any():
            break
        slots = np.array([part[leading(gains, 1)[0]] for part in (first, second)])
        runs = judge.blocking.attach(frame.runs[slots[::-1], :terms], labels[slots])
        frame = judge.changed(frame, slots, frame.design[slots[::-1]], runs)
        recent.extend(slots.tolist())
        best, before = judge.best_of(best, frame), best
        idle = idle + 1 if best is before else 0
    return best


def confirm(judge: Judge, source: Source, frame: Frame, batch: Batch) -> Frame:
    """A better design one swap away, or `frame` if there is none.

    For a screened criterion, whose chains measure only the swaps that they rank highest.
    """
    for block in range(judge.blocking.count):
        slots = np.flatnonzero(judge.labels == block)
        hopeful = batch.blocks.map(kernels.may_improve, *judge.swaps_into(frame, block))
        positions, at = np.nonzero(hopeful[:, : len(slots)])
        for start in range(0, len(at), _AT_ONCE):
            rows = batch.numbers(positions[start : start + _AT_ONCE])
            stocked = source.left(rows, frame.design) > 0
            found = _first_better(
                judge, source, frame, rows[stocked], slots[at[start : start + _AT_ONCE][stocked]]
            )
            if found is not frame:
                return found
    return frame


def _first_better(
    judge: Judge, source: Source, frame: Frame, rows: np.ndarray, slots: np.ndarray
) -> Frame:
    if not len(rows):
        return frame
    runs = judge.blocking.attach(source.terms_of(rows), judge.labels[slots])
    waiting, seen = np.arange(len(rows)), frame
    while len(waiting):
        gains = judge.paired(seen, runs[waiting], frame.runs[slots[waiting]])
        waiting, gains = waiting[judge.helps(gains)], gains[judge.helps(gains)]
        if not len(waiting):
            break
        best = waiting[leading(gains, 1)[0]]
        found = judge.best_of(frame, judge.changed(frame, slots[best], rows[best], runs[best]))
        if found is not frame:
            return found
        # G was misled by watching only part of its region. It now watches the rows at fault too.
        waiting, seen = waiting[waiting != best], judge.frame(frame.design, frame.runs) or frame
    return frame
