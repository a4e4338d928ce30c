"""Runs that keep apart in a space. Exchange sets their levels, and gradient steps their ranges."""

from collections.abc import Iterator

import jax
import numpy as np

from jaxdoe.core.filling.separation import Maximin, MaxPro, Separation
from jaxdoe.data.copies import first_copies
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.limits import require_memory
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.progress import Progress, portion
from jaxdoe.search.filling.annealing import annealed
from jaxdoe.search.filling.survey import Survey
from jaxdoe.space import Domain

_SAMPLE, _LISTED = 2048, 2**14
_GAPS_AT_ONCE, _BLOCK = 2**21, 128
_SWEEPS = 4
# For MaxPro, one run too many at a level costs this much in the log of a run's terms.
_IMBALANCE = 10.0
_LEAST_GAP, _POWER = 1e-9, 50
_NEATNESS = 1e-3


def spread_in(
    domain: Domain,
    n: int,
    existing: np.ndarray,
    name: str,
    scale: bool,
    random: np.random.Generator,
    progress: Progress,
) -> tuple[np.ndarray, float | None]:
    """`n` distinct runs, and the criterion's value for them with the `existing` ones."""
    sample = domain.sample(max(_SAMPLE, 4 * n), random)
    survey = Survey(domain, sample, n + len(existing))
    gaps = n * (n + len(existing)) * (len(survey.columns) + 4)
    require_memory(f"A space-filling design of {n:,} runs", 12 * gaps, "Ask for fewer runs.")
    search = _Exchange(survey, name, scale, existing)
    has_ties = bool(survey.levels) or survey.offsets.any() or not len(survey.columns)
    pool = _pool(domain, sample, existing, n, random) if has_ties else sample
    if not len(survey.columns) or n + len(existing) == 1:
        return pool[:1], None
    runs = search.swept(pool, n) if has_ties else sample[:n]
    progress(0.1)
    if survey.is_moving.any():
        moving = portion(progress, 0.1, 0.9)
        runs = search.neatest(
            annealed(search.criterion, domain, survey, runs, existing, random, moving)
        )
    if has_ties or len(_distinct(runs, existing)) < n:
        for _ in range(_SWEEPS):
            near = random.permutation(domain.neighbours(runs, random))[: 4 * len(sample)]
            before, runs = runs, search.swept(np.concatenate([near, pool]), n, runs)
            if np.array_equal(before, runs):
                break
    return runs, search.value(runs)


def _pool(
    domain: Domain, sample: np.ndarray, existing: np.ndarray, n: int, random: np.random.Generator
) -> np.ndarray:
    """At least `n` distinct points that have not been run, in a random order."""
    is_listed = domain.is_finite and domain.grid_size(2) <= _LISTED
    pool = _distinct(random.permutation(domain.grid(2)) if is_listed else sample, existing)
    if len(pool) < n and not is_listed:
        more = 16 * (len(sample) + 4 * len(existing))
        parts = pool, domain.sample(more, random), domain.scatter(more // 4, random)
        pool = _distinct(np.concatenate(parts), existing)
    if len(pool) < n:
        left = " that are not among the existing runs" * bool(len(existing))
        raise ValueError(
            f"n is {n:,}, but the space has only {len(pool):,} points{left}, and a space-filling "
            "design takes each once. Lower n, or allow more levels or finer steps."
        )
    return pool


def _first_equal(points: np.ndarray) -> np.ndarray:
    """For each point, the first that differs from it only by rounding."""
    digits, powers = np.frexp(points)
    return first_copies(np.ldexp(np.rint(digits * 2.0**44), powers - 44))


def _distinct(points: np.ndarray, existing: np.ndarray) -> np.ndarray:
    first = _first_equal(np.concatenate([existing, points]))[len(existing) :]
    return points[first == len(existing) + np.arange(len(points))]


class _Exchange:
    """Replaces each run in turn by the point of a pool that is least close to the other runs."""

    def __init__(self, survey: Survey, name: str, scale: bool, existing: np.ndarray) -> None:
        self.survey, self.existing, self.is_maxpro = survey, existing, name == "maxpro"
        categorical = survey.is_categorical if survey.is_categorical.any() else None
        units = np.where(survey.is_categorical | scale, 1, survey.width)
        self.unit = units.max(initial=0)
        self.criterion: Separation = Maximin(categorical, units / self.unit)
        if self.is_maxpro:
            self.criterion = MaxPro(categorical, survey.offsets if survey.offsets.any() else None)
        self.softness = _LEAST_GAP if self.is_maxpro else 1 / _POWER

    def swept(self, pool: np.ndarray, n: int, runs: np.ndarray | None = None) -> np.ndarray:
        """The `runs` after a sweep, or else `n` greedy picks. All differ, and none has been run."""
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
        table, picks = padded(coded, bucket(len(coded), _SAMPLE)), np.empty(n, int)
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

    def neatest(self, settings: list[np.ndarray]) -> np.ndarray:
        """The first of these designs that is about as good as the best."""
        sums = np.array([np.logaddexp.reduce(self._pairs(runs)) for runs in settings])
        return settings[np.argmax(sums <= sums.min() + _NEATNESS)]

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
