"""Runs that keep apart in a space. Exchange sets their levels, and gradient steps their ranges."""

import numpy as np

from jaxdoe.runtime.limits import require_memory
from jaxdoe.runtime.progress import Progress, portion
from jaxdoe.search.filling.annealing import annealed
from jaxdoe.search.filling.exchange import Spreader, distinct
from jaxdoe.search.filling.survey import Survey
from jaxdoe.space import Domain

_SAMPLE, _LISTED = 2048, 2**14
_SWEEPS, _MOST_TRIES, _GAPS_OF_TRIES = 3, 12, 100_000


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
    if domain.spacing:
        # A design that keeps the spacing by itself is better than one on a lattice that must.
        lattice, request = domain.spaced(existing, existing[:0]), (n, existing, name, scale, random)
        runs, value = _search(domain, *request, portion(progress, 0, 0.5))
        if not domain.broken_by(runs, existing):
            return runs, value
        return _search(lattice, *request, portion(progress, 0.5, 1))
    return _search(domain, n, existing, name, scale, random, progress)


def _search(
    domain: Domain,
    n: int,
    existing: np.ndarray,
    name: str,
    scale: bool,
    random: np.random.Generator,
    progress: Progress,
) -> tuple[np.ndarray, float | None]:
    sample = domain.sample(max(_SAMPLE, 4 * n), random)
    survey = Survey(domain, sample, n + len(existing))
    gaps = n * (n + len(existing)) * (len(survey.columns) + 4)
    require_memory(f"A space-filling design of {n:,} runs", 12 * gaps, "Ask for fewer runs.")
    search = Spreader(survey, name, scale, existing)
    has_ties = bool(survey.levels) or survey.offsets.any() or not len(survey.columns)
    pool = _pool(domain, sample, existing, n, random) if has_ties else sample
    if not len(survey.columns) or n + len(existing) == 1:
        return pool[:1], None
    # Small packings have many local optima, and are quick to find.
    tries = 1 if search.is_maxpro else int(np.clip(_GAPS_OF_TRIES // gaps, 1, _MOST_TRIES))
    # Gradient steps change no level, and take no run past a forbidden range or a crowd of others.
    is_open = survey.is_box and not has_ties and not len(existing)
    designs = []
    for attempt in range(tries):
        report = portion(progress, attempt / tries, (attempt + 1) / tries)
        pool = random.permutation(pool) if attempt else pool
        runs = pool[:n] if is_open and not attempt % 2 else search.swept(pool, n)
        runs = search.traded(domain, runs)
        if survey.is_moving.any():
            settings = annealed(search.criterion, domain, survey, runs, existing, random, report)
            runs = search.first_good(settings)
        for _ in range(_SWEEPS if has_ties or len(distinct(runs, existing)) < n else 0):
            near = random.permutation(domain.neighbours(runs, random))[: 4 * len(sample)]
            before, runs = runs, search.swept(np.concatenate([near, pool]), n, runs)
            if domain.kept_apart and domain.broken_by(runs, existing):
                # The polish had taken the runs off the pool's lattice.
                runs = before if len(distinct(before, existing)) == n else search.swept(pool, n)
                break
            if np.array_equal(before, runs):
                break
            runs = search.traded(domain, runs)
        designs.append(runs)
    runs = search.first_good(designs) if tries > 1 else runs
    return runs, search.value(runs)


def _pool(
    domain: Domain, sample: np.ndarray, existing: np.ndarray, n: int, random: np.random.Generator
) -> np.ndarray:
    """At least `n` distinct points that have not been run, in a random order."""
    is_listed = domain.is_finite and domain.grid_size(2) <= _LISTED
    pool = distinct(random.permutation(domain.grid(2)) if is_listed else sample, existing)
    if len(pool) < n and not is_listed:
        more = 16 * (len(sample) + 4 * len(existing))
        parts = pool, domain.sample(more, random), domain.scatter(more // 4, random)
        pool = distinct(np.concatenate(parts), existing)
    if len(pool) < n:
        left = " that are not among the existing runs" * bool(len(existing))
        raise ValueError(
            f"n is {n:,}, but the space has only {len(pool):,} points{left}, and a space-filling "
            "design takes each once. Lower n, or allow more levels, finer steps or less spacing."
        )
    return pool
