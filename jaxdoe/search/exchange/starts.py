"""The designs that a search sets out from."""

import numpy as np

from jaxdoe.core.numerics import LEVEL
from jaxdoe.problem.estimability import singular_designs, typical_runs
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.progress import Progress
from jaxdoe.search.exchange import kernels
from jaxdoe.search.exchange.chains import supply
from jaxdoe.search.exchange.scoring import DesignState, SwapScorer
from jaxdoe.search.exchange.sources import CandidateSource
from jaxdoe.search.kennard_stone.kernels import kennard_stone_order

_TERMS = 16
_SLOTS_A_CALL = 512


class Starts:
    """Builds non-singular designs from a few hundred candidates, among them `spanning`."""

    def __init__(self, scorer: SwapScorer, source: CandidateSource, spanning: np.ndarray) -> None:
        self.scorer, self.source = scorer, source
        n = scorer.problem.n
        typical = scorer.state(spanning, typical_runs(scorer.problem, spanning))
        if typical is None:
            raise singular_designs(scorer.problem)
        self.basis = typical.basis
        self.rows = source.start_rows(typical, max(256, 2 * n))
        if (most := int(source.limits(self.rows).sum())) < n:
            raise ValueError(
                f"n is {n:,}, but only {most:,} different runs were found. Lower n, or set "
                "replicates=True."
            )
        self.terms = source.terms_of(self.rows)

    def draw(
        self, random: np.random.Generator, number: int, kennard_stone: bool, progress: Progress
    ) -> list[DesignState]:
        """Random designs, the first perhaps Kennard-Stone's; every second one ends greedily."""
        scorer, rows, labels = self.scorer, self.rows, self.scorer.labels
        n, count, terms = len(labels), scorer.blocking.count, self.terms.shape[-1]
        # The slots are filled in a random order, or the first block would get the first picks.
        order = random.permutation(n)
        proposals = random.integers(len(rows), size=(number, n))
        if kennard_stone:
            picks = min(n, len(rows))
            whitened = (self.terms @ self.basis[..., :terms, :]).reshape(len(rows), -1)
            points = padded(_widened(whitened[:, : self.basis.shape[-1]]), bucket(len(rows), 512))
            spread = kennard_stone_order(points, picks, len(rows), tolerance=LEVEL)
            proposals[0, :picks] = np.asarray(spread)[:picks]
        proposals = proposals * count + labels[order]
        proposals[1::2, 1 + min(n, terms) // 4 :] = -1

        positions, blocks = np.divmod(np.arange(len(rows) * count), count)
        runs = scorer.blocking.attach(self.terms[positions], blocks)
        size, slots = bucket(len(runs), 512), bucket(n, 64)
        offered = padded(_widened(runs @ self.basis), size)
        base = _widened(_widened(scorer.problem.base @ self.basis).mT).mT
        stock = supply(
            self.source.limits(rows)[positions], self.source.items(rows)[positions], blocks, size
        )
        proposals, slotted = padded(proposals.T, slots, -1).T, padded(labels[order], slots)
        filled, parts = None, []
        for first in range(0, n, _SLOTS_A_CALL):
            at = slice(first, first + _SLOTS_A_CALL)
            filled, part = kernels.complete(
                offered, base, proposals[:, at], slotted[at], stock, filled
            )
            parts.append(np.asarray(part))
            progress(min(at.stop / n, 1))
        chosen = np.hstack(parts)[:, np.argsort(order)]
        states = [scorer.state(rows[positions[choices]], runs[choices]) for choices in chosen]
        if not any(states):
            raise singular_designs(scorer.problem)
        return [state for state in states if state]


def _widened(rows: np.ndarray) -> np.ndarray:
    """With terms of zeros, which change no start, so that models of like size share a program."""
    spare = -rows.shape[-1] % _TERMS if rows.ndim == 2 else 0
    return np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, spare)])
