"""Moves that need no gradient: a run for a point of a pool, and a level for another run's."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.filling.separation import Maximin, MaxPro, Separation
from jaxdoe.data.copies import first_copies
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.search.filling.survey import Survey
from jaxdoe.space import Domain

_GAPS_AT_ONCE, _BLOCK, _LEAST_POOL = 2**21, 128, 2048
# For MaxPro, one run too many at a level costs this much in the log of a run's terms.
_IMBALANCE = 10.0
_LEAST_GAP, _POWER = 1e-9, 50
_NEATNESS = 1e-3
_PARTNERS, _PASSES = 4, 4


def _first_equal(points: np.ndarray) -> np.ndarray:
    """For each point, the first that differs from it only by rounding."""
    digits, powers = np.frexp(points)
    return first_copies(np.ldexp(np.rint(digits * 2.0**44), powers - 44))


def distinct(points: np.ndarray, existing: np.ndarray) -> np.ndarray:
    first = _first_equal(np.concatenate([existing, points]))[len(existing) :]
    return points[first == len(existing) + np.arange(len(points))]


class Spreader:
    """Measures and improves runs by the criterion `name`, beside the `existing` ones."""

    def __init__(self, survey: Survey, name: str, scale: bool, existing: np.ndarray) -> None:
        self.survey, self.existing, self.is_maxpro = survey, existing, name == "maxpro"
        categorical = jnp.asarray(survey.is_categorical) if survey.is_categorical.any() else None
        units = np.where(survey.is_categorical | scale, 1, survey.width)
        self.unit = units.max(initial=0)
        self.criterion: Separation = Maximin(categorical, jnp.asarray(units / self.unit))
        if self.is_maxpro:
            offsets = jnp.asarray(survey.offsets) if survey.offsets.any() else None
            self.criterion = MaxPro(categorical, offsets)
        self.softness = _LEAST_GAP if self.is_maxpro else 1 / _POWER

    def swept(self, pool: np.ndarray, n: int, runs: np.ndarray | None = None) -> np.ndarray:
        """Each run in turn replaced by the best point of the pool, or else `n` greedy picks.

        They all differ, and none of them has been run.
        """
        survey, made = self.survey, len(self.existing)
        points = np.concatenate([self.existing, pool[:0] if runs is None else runs, pool])
        first, coded = _first_equal(points), survey.code(points)
        uses = np.bincount(first[: len(points) - len(pool)], minlength=len(points))
        uses += first != np.arange(len(points))
        codes, shares = survey.level_codes(points), survey.shares
        counts = np.bincount(codes[: len(points) - len(pool)].ravel(), minlength=len(shares))
        # Sums over the runs before and after a slot need no subtraction, which would cancel.
        before = self._crowding(coded, coded[:made])
        later = self._later(coded, coded[made : made + (0 if runs is None else n)])
        table, picks = padded(coded, bucket(len(coded), _LEAST_POOL)), np.empty(n, int)
        for slot in range(n):
            cost = before
            if runs is not None:
                uses[first[made + slot]] -= 1
                counts[codes[made + slot]] -= 1
                cost = np.logaddexp(before, next(later))
            cost = np.maximum(cost, -1e6)
            if self.is_maxpro:
                due = shares * (made + (slot + 1 if runs is None else n))
                cost = cost + _IMBALANCE * (counts - due)[codes].sum(1)
            cost[uses > 0] = np.inf
            picks[slot] = pick = np.argmax(cost <= cost.min() + 1e-9)
            uses[pick] += 1
            counts[codes[pick]] += 1
            terms = _closeness(self.criterion, coded[[pick]], table, self.softness)
            before = np.logaddexp(before, np.asarray(terms)[0, : len(coded)])
        return points[picks]

    def traded(self, domain: Domain, runs: np.ndarray) -> np.ndarray:
        """For MaxPro, runs trade levels. Unlike a sweep, that keeps the levels' counts."""
        made, survey = len(self.existing), self.survey
        points = np.concatenate([self.existing, runs])
        for k in list(survey.levels) * _PASSES * self.is_maxpro:
            coded = survey.code(points)
            values, codes = np.unique(coded[:, k], return_inverse=True)
            gaps = np.abs(values[:, None] - values)
            own = ((gaps > 0 if survey.is_categorical[k] else gaps) + survey.offsets[k]) ** -2.0
            # A pair's term is this factor's part, `own`, times the `rest`, which no trade changes.
            terms = self._terms(coded[made:], coded)
            np.fill_diagonal(terms[:, made:], -np.inf)
            rest = np.exp(terms - terms.max()) / own[codes[made:, None], codes]
            costs, codes, rest = rest @ own[codes], codes[made:], rest[:, made:]
            slots, runs = np.arange(len(runs)), points[made:]
            for i in slots:
                u, now = codes[i], costs[slots, codes]
                gains = now[i] + now - costs[i, codes] - costs[:, u]
                gains += 2 * rest[i] * (own[u, u] - own[u, codes])
                hopeful = np.flatnonzero(gains > 1e-9 * now.max())
                for j in hopeful[np.argsort(-gains[hopeful], kind="stable")[:_PARTNERS]]:
                    pair = runs[[i, j]]
                    pair[:, survey.columns[k]] = runs[[j, i], survey.columns[k]]
                    is_run = np.isclose(pair[:, None], points, rtol=1e-13, atol=0).all(2).any()
                    if not is_run and domain.feasible(pair).all():
                        costs += np.outer(rest[:, i] - rest[:, j], own[codes[j]] - own[u])
                        runs[[i, j]], codes[[i, j]] = pair, codes[[j, i]]
                        break
        return points[made:]

    def first_good(self, designs: list[np.ndarray]) -> np.ndarray:
        """The first of these designs that is about as good as the best."""
        sums = np.array([np.logaddexp.reduce(self._pairs(runs)) for runs in designs])
        return designs[np.argmax(sums <= sums.min() + _NEATNESS)]

    def value(self, runs: np.ndarray) -> float:
        """Over the pairs that have one of the `runs`."""
        terms = self._pairs(runs)
        if not self.is_maxpro:
            return float(self.unit * np.exp(-terms.max() / _POWER))
        mean = np.logaddexp.reduce(terms) - np.log(len(terms))
        return float(np.exp(mean / len(self.survey.columns)))

    def _pairs(self, runs: np.ndarray) -> np.ndarray:
        coded, made = self.survey.code(np.concatenate([self.existing, runs])), len(self.existing)
        return self._terms(coded[made:], coded)[np.tri(len(runs), len(coded), made - 1, bool)]

    def _terms(self, runs: np.ndarray, others: np.ndarray) -> np.ndarray:
        table = padded(others, bucket(len(others), 128))
        size = min(bucket(1 + _GAPS_AT_ONCE // table.size, 1), 128)
        parts = [padded(runs[k : k + size], size) for k in range(0, len(runs), size)]
        terms = [_closeness(self.criterion, part, table, self.softness) for part in parts]
        return np.concatenate(terms)[: len(runs), : len(others)]

    def _crowding(self, points: np.ndarray, runs: np.ndarray) -> np.ndarray:
        """For each point, the log of the sum of its terms with the `runs`."""
        total = np.full(len(points), -np.inf)
        for start in range(0, len(runs), _BLOCK):
            terms = self._terms(runs[start : start + _BLOCK], points)
            most = terms.max(0)
            total = np.logaddexp(total, most + np.log(np.exp(terms - most).sum(0)))
        return total

    def _later(self, points: np.ndarray, runs: np.ndarray) -> Iterator[np.ndarray]:
        """For each run, the `_crowding` by those after it. It is held a block at a time."""
        blocks = np.split(runs, range(_BLOCK, len(runs), _BLOCK))
        sums = [self._crowding(points, block) for block in [runs[:0], *blocks[:0:-1]]]
        for block, beyond in zip(blocks, np.logaddexp.accumulate(sums)[::-1], strict=True):
            terms = np.vstack([beyond, self._terms(block, points)[:0:-1]])
            yield from np.logaddexp.accumulate(terms)[::-1]


@compiled
def _closeness(
    criterion: Separation, runs: jax.Array, others: jax.Array, softness: float
) -> jax.Array:
    return criterion.closeness(runs, others, softness)
