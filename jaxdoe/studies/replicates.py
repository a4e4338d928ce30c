"""The test errors of random designs, a tile of replicates at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.regression import Adaptive
from jaxdoe.core.replicates import (
    Bowl,
    nested_errors,
    posterior_errors,
    process_errors,
    random_design,
)
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.devices import Values
from jaxdoe.runtime.rank import has_full_rank, square_root
from jaxdoe.studies.scheduling import tile_size
from jaxdoe.studies.trial import Trial, replicate_keys

# Rank-one updates keep their digits if the prior is within this factor of one typical run.
_MODERATE = 1e3
_ACCURACY = 1e-11

TileErrors = Callable[[jax.Array], np.ndarray | jax.Array]
"""From a tile's designs to their squared errors."""

Process = tuple[Callable[..., jax.Array], float, Values, Values, Values]
"""The kernel, the noise, the candidates' and the test rows' places, and the test rows' weights."""


@dataclass(frozen=True)
class Method:
    """A way to get the errors of these `estimators`, `tile` replicates at a time."""

    function: Callable[[Trial, tuple[str, ...], np.ndarray, np.ndarray], TileErrors]
    estimators: tuple[str, ...]
    tile: int

    is_threaded: bool = True


def methods(trial: Trial, estimators: tuple[str, ...]) -> list[Method]:
    """The fastest that give the figures of `fit`."""
    posterior, n = trial.posterior, int(trial.sizes[-1])
    terms, found = len(posterior.mean), []
    nested = ["least-squares"] * ("least-squares" in estimators)
    if "transfer" in estimators:
        spectrum = np.linalg.svd(posterior.root @ _basis(posterior.terms), compute_uv=False) ** 2
        if not posterior.is_adaptive and spectrum[0] < _MODERATE and spectrum[-1] > 1 / _MODERATE:
            nested.insert(0, "transfer")
        else:
            found.append(
                Method(_direct, ("transfer",), tile_size(len(trial.sizes) * terms**2 // 4))
            )
    if nested:
        found.append(Method(_nested, tuple(nested), tile_size(terms * (terms + 1))))
    if "gp" in estimators and posterior.error is not None:
        found.append(Method(_direct, ("gp",), tile_size(n * (n + trial.tests) // 8)))
    elif "gp" in estimators:
        found.append(Method(_one_by_one, ("gp",), 1, trial.averages("gp")))
    return found


def random_errors(trial: Trial, method: Method, split: int, starts: range) -> np.ndarray:
    """Estimators × sizes × replicates of test RMSE, for the tiles that begin at `starts`."""
    candidates, test = trial.split(split)
    errors = method.function(trial, method.estimators, candidates, test)
    key, n = trial.key(split), int(trial.sizes[-1])
    tiles = [errors(drawn(key, start, len(candidates), method.tile, n)) for start in starts]
    return np.sqrt(np.concatenate(tiles, axis=-1))


@partial(compiled, style="thorough", static_argnums=(3, 4))
def drawn(key: jax.Array, first: int, count: int, tile: int, n: int) -> jax.Array:
    """Runs × replicates of positions among `count` candidates."""
    return jax.vmap(lambda key: random_design(key, count, n), 0, 1)(
        replicate_keys(key, first, tile)
    )


def principal(root: np.ndarray) -> tuple[np.ndarray, Bowl]:
    """The rotation of the terms to a test set's axes, and its error there, from its root."""
    left, scales, axes = np.linalg.svd(root[:-1, :-1])
    return axes.T, Bowl(scales, root[:-1, -1] @ left, root[-1, -1] ** 2)


def _basis(terms: np.ndarray) -> np.ndarray:
    """Makes the terms' mean square the identity, as far as they vary."""
    sample = terms[scattered(len(terms), 4096)]
    return np.linalg.inv(square_root(sample / np.sqrt(len(sample)), 1e-4 * np.eye(terms.shape[1])))


def _rows(trial: Trial, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [trial.posterior.terms[rows] @ basis, trial.posterior.residuals[rows, None]], -1
    )


def _nested(
    trial: Trial, estimators: tuple[str, ...], candidates: np.ndarray, test: np.ndarray
) -> TileErrors:
    posterior, plain = trial.posterior, "least-squares" in estimators
    basis = _basis(posterior.terms)
    axes, bowl = principal(square_root(_rows(trial, test, basis)) / np.sqrt(len(test)))
    basis = basis @ axes
    prior = posterior.root @ basis if "transfer" in estimators else np.eye(len(basis))
    shared = jax.device_put((_rows(trial, candidates, basis), prior, bowl))

    def errors(designs: jax.Array) -> np.ndarray:
        found = np.asarray(_nested_tile(designs, *shared, plain))[:, trial.sizes - 1]
        if plain:
            _refit(trial, found[1], candidates[np.asarray(designs)], basis, bowl)
        return found[-len(estimators) :]

    return errors


@partial(compiled, style="lanes", static_argnums=4)
def _nested_tile(
    designs: jax.Array, data: jax.Array, prior: jax.Array, test: Bowl, plain: bool
) -> jax.Array:
    return nested_errors(data[designs].swapaxes(1, 2), prior, test, plain, _ACCURACY)


def _refit(
    trial: Trial, errors: np.ndarray, designs: np.ndarray, basis: np.ndarray, test: Bowl
) -> None:
    """Fill in the few least-squares errors that updates could not give, unless they are singular.

    The nearly singular fits have the largest errors, so they decide the mean.
    """
    posterior, missing = trial.posterior, np.isnan(errors) & (trial.sizes >= len(basis))[:, None]
    for size in np.flatnonzero(missing.any(1))[::-1]:
        lanes = np.flatnonzero(missing[size])
        rows = designs[: trial.sizes[size], lanes].T
        regular = has_full_rank(posterior.terms[rows], posterior.candidates.noise)
        missing[:, lanes[~regular]] = False
        folded = np.asarray(np.linalg.qr(_rows(trial, rows[regular], basis), "r"))[:, : len(basis)]
        coefficients = np.linalg.solve(folded[..., :-1], folded[..., -1:])
        errors[size, lanes[regular]] = test(coefficients[..., 0].T)


def _direct(
    trial: Trial, estimators: tuple[str, ...], candidates: np.ndarray, test: np.ndarray
) -> TileErrors:
    """In units where the prior is N(0, I)."""
    posterior = trial.posterior
    basis = np.sqrt(posterior.variance) * np.linalg.inv(posterior.root)
    data, rows = _rows(trial, candidates, basis), _rows(trial, test, basis)
    ratio = (posterior.prior and posterior.prior.adaptive) or 1.0
    if estimators == ("transfer",):
        data, root = data / np.sqrt(posterior.variance), square_root(rows) / np.sqrt(len(test))
        return lambda designs: _posterior_tile(designs, data, trial.sizes, root, ratio)
    assert posterior.error is not None
    placed = posterior.error.placed(posterior.candidates.factors)
    places = [placed.places(posterior.runs[part]) for part in (candidates, test)]
    process = placed.kernel, posterior.error.noise, *places, np.full(len(test), 1 / len(test))
    return lambda designs: _process_tile(designs, data, trial.sizes, rows, ratio, process)


@partial(compiled, style="thorough")
def _posterior_tile(
    designs: jax.Array, data: jax.Array, sizes: jax.Array, test: jax.Array, ratio: float | Adaptive
) -> jax.Array:
    errors = jax.vmap(lambda rows: posterior_errors(data[rows], sizes, test, ratio), 1, 1)
    return errors(designs)[None]


@partial(compiled, style="thorough")
def _process_tile(
    designs: jax.Array,
    data: jax.Array,
    sizes: jax.Array,
    test: jax.Array,
    ratio: float | Adaptive,
    process: Process,
) -> jax.Array:
    def errors(rows: jax.Array) -> jax.Array:
        return kriged_errors(data[rows], rows, sizes, test, ratio, process)

    return jax.vmap(errors, 1, 1)(designs)[None]


def kriged_errors(
    runs: jax.Array,
    rows: jax.Array,
    sizes: jax.Array,
    test: jax.Array,
    ratio: float | Adaptive,
    process: Process,
) -> jax.Array:
    """The Gaussian process's test error after each of `sizes` of the runs."""
    kernel, noise, places, test_places, weights = process
    covariance = kernel(places[rows], places[rows]) + noise * jnp.eye(len(rows))
    shared = kernel(places[rows], test_places)
    return process_errors(runs, sizes, test, ratio, covariance, shared, weights)


def _one_by_one(
    trial: Trial, estimators: tuple[str, ...], candidates: np.ndarray, test: np.ndarray
) -> TileErrors:
    """Each fit finds a kernel of its own."""

    def errors(designs: jax.Array) -> np.ndarray:
        rows = candidates[np.asarray(designs)[:, 0]]
        return np.square([[[trial.rmse(rows[:n], test, "gp")] for n in trial.sizes]])

    return errors
