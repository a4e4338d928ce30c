"""Simulated campaigns, a tile of replicates at a time."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.campaign import Opening, campaign, opening
from jaxdoe.core.covariance import Runs
from jaxdoe.core.pytree import Pytree
from jaxdoe.core.replicates import nested_errors
from jaxdoe.core.risk import Nodes
from jaxdoe.problem.posterior import Posterior
from jaxdoe.problem.region import Quadrature
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.rank import square_root
from jaxdoe.studies.replicates import Process, kriged_errors, principal
from jaxdoe.studies.scheduling import tile_size
from jaxdoe.studies.trial import replicate_keys

Plan = str | list[np.ndarray]
""""random" or "conditioned"; or a sequence of runs that all sizes share, or a design a size."""

_opening = compiled(opening)


class Rehearsal(Pytree):
    """`data` is [terms, truth] for the candidates and then the first runs.

    `test` is the same for the region; for the linear estimator, which has no `process`, a `Bowl`.
    """

    start: Opening
    data: Values
    test: Any
    process: Process | None
    deviation: float
    key: Values
    steps: int = field(metadata={"static": True})
    tile: int = field(metadata={"static": True})

    @partial(compiled, style="thorough")
    def chances(self, first: int) -> tuple[jax.Array, jax.Array]:
        """For each replicate of a tile, the noise of its runs in order, and random candidates."""
        count = len(self.start.places)

        def draw(key: jax.Array) -> tuple[jax.Array, jax.Array]:
            keys = jax.random.split(key)
            noise = jax.random.normal(keys[0], (len(self.data) - count + self.steps,), float)
            return self.deviation * noise, jax.random.randint(keys[1], (self.steps,), 0, count, int)

        return jax.vmap(draw)(replicate_keys(self.key, first, self.tile))

    @partial(compiled, style="thorough")
    def conditioned(self, noise: jax.Array) -> jax.Array:
        truth, first = jnp.split(self.data[:, -1], [len(self.start.places)])
        return jax.vmap(
            lambda noise: campaign(
                self.start, first + noise[: len(first)], truth, noise[len(first) :]
            )
        )(noise)

    @partial(compiled, style="thorough")
    def linear_errors(self, picks: jax.Array, noise: jax.Array) -> jax.Array:
        """The IQE after 0 to `steps` of the picks, for each replicate."""
        runs, _ = self._runs(picks, noise)
        unit = jnp.eye(runs.shape[-1] - 1)
        _, without_prior = nested_errors(runs.transpose(1, 2, 0), unit, self.test, True)
        return without_prior[-1 - self.steps :]

    @partial(compiled, style="thorough")
    def process_errors(self, picks: jax.Array, noise: jax.Array) -> jax.Array:
        """The same for the Gaussian process."""
        process = self.process
        assert process is not None
        sizes = len(self.data) - len(self.start.places) + jnp.arange(self.steps + 1)
        return jax.vmap(
            lambda runs, rows: kriged_errors(runs, rows, sizes, self.test, 0.0, process), 0, 1
        )(*self._runs(picks, noise))

    def _runs(self, picks: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Each replicate's runs with their noisy responses, and their rows in `data`."""
        first = jnp.arange(len(self.start.places), len(self.data))
        rows = jnp.hstack([jnp.tile(first, (self.tile, 1)), picks])
        return self.data[rows].at[..., -1].add(noise), rows

    def picks(self, plan: Plan, noise: jax.Array, random: jax.Array) -> list[Values]:
        """Replicates × steps of candidates, for each design of the plan."""
        if isinstance(plan, str):
            return [random if plan == "random" else self.conditioned(noise)]
        return [np.tile(np.resize(design, self.steps), (self.tile, 1)) for design in plan]


def campaign_errors(rehearsal: Rehearsal, plan: Plan, starts: range) -> np.ndarray:
    """(Steps + 1) × replicates of IQE, for the tiles that begin at `starts`."""
    rehearsal, tiles = jax.device_put(rehearsal), []
    score = rehearsal.linear_errors if rehearsal.process is None else rehearsal.process_errors
    for start in starts:
        noise, random = rehearsal.chances(start)
        tiles.append([score(picks, noise) for picks in rehearsal.picks(plan, noise, random)])
    errors: np.ndarray = np.concatenate(tiles, axis=-1)
    added = np.arange(rehearsal.steps + 1)
    return errors[(added - 1).clip(0, len(errors) - 1), added]


def rehearsal(
    target: Callable[[np.ndarray], object],
    posterior: Posterior,
    region: Quadrature,
    estimator: str,
    steps: int,
    seed: int,
) -> Rehearsal:
    """Evaluate the target, and work out all that the replicates share."""
    pool, error = posterior.candidates, posterior.error
    assert error is not None
    rows = np.vstack([pool.table.values, posterior.runs, region.points])
    terms, truth = pool.model_matrix(rows, "the candidates or the region"), _truth(target, rows)
    terms = terms @ np.linalg.inv(square_root(terms / np.sqrt(len(terms))))
    placed, count = error.placed(pool.factors), len(pool.table)
    places, runs = placed.places(rows), slice(count + len(posterior.runs))
    first, nodes = slice(count, runs.stop), slice(runs.stop, None)
    ones = np.ones(len(posterior.runs))
    start = _opening(
        placed.kernel,
        Nodes(places[nodes], terms[nodes], region.weights),
        Runs(places[first], ones, terms[first], error.noise * ones),
        places[:count],
        terms[:count],
    )
    # What the model fits exactly changes no choice and no error, but would cost digits.
    data = np.column_stack([terms, truth - terms @ np.linalg.lstsq(terms, truth)[0]])
    axes, bowl = principal(square_root(data[nodes] * np.sqrt(region.weights)[:, None]))
    data[:, :-1] = terms @ axes
    test: Any = bowl
    process = None
    if estimator == "gp":
        test = data[nodes]
        process = placed.kernel, error.noise, places[runs], places[nodes], region.weights
    key, tile = np.random.SeedSequence(seed).generate_state(2), tile_size(count * steps // 4)
    deviation = np.sqrt(error.noise)
    return Rehearsal(jax.device_get(start), data[runs], test, process, deviation, key, steps, tile)


def _truth(target: Callable[[np.ndarray], object], rows: np.ndarray) -> np.ndarray:
    if not callable(target):
        raise ValueError(f"target must be a function of one run, not {target!r}.")
    values = np.array([target(row) for row in rows.copy()], dtype=float).reshape(len(rows), -1)
    if values.shape[1] != 1:
        raise ValueError(f"target must give one number for a run, not {values.shape[1]}.")
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise ValueError(f"target is {values[row, 0]} at the run {rows[row].tolist()}.")
    return values[:, 0]
