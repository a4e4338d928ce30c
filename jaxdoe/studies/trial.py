"""A table with responses, its splits into candidates and test rows, and the designs tried on it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import narwhals as nw
import numpy as np

from jaxdoe.analysis.predictor import Predictor, solved
from jaxdoe.analysis.process import ProcessPredictor
from jaxdoe.data.checks import suggestion
from jaxdoe.data.types import SupportsArray
from jaxdoe.designs.design import Design
from jaxdoe.designs.kennard_stone import kennard_stone
from jaxdoe.designs.optimal import optimal
from jaxdoe.designs.robust import robust
from jaxdoe.designs.space_filling import space_filling
from jaxdoe.problem.posterior import Posterior, posterior_of
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.process import surrogate_of
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.rank import has_full_rank


class ExecutorLike(Protocol):
    """A Dask client, or an executor from `concurrent.futures`."""

    def submit(self, function: Callable[..., object], /, *arguments: object) -> object: ...


ESTIMATORS = ("least-squares", "transfer", "gp")


@dataclass(frozen=True)
class Trial:
    """What every task of a study shares. `posterior` holds all the rows.

    `given` is the user's table without the responses. If "gp" averages over kernels, `averaged` is
    the table as it reads it, with any factors that the prior's source lacks.
    """

    posterior: Posterior
    prior: Prior | None
    averaged: Problem | None
    given: Any
    sizes: np.ndarray
    tests: int
    seed: int

    def split(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the candidates and of the test rows, each ascending."""
        order = np.random.default_rng([self.seed, number]).permutation(len(self.posterior.y))
        return np.sort(order[self.tests :]), np.sort(order[: self.tests])

    def key(self, split: int) -> np.ndarray:
        """The data of the key that a split's replicates fold their numbers into."""
        return np.random.SeedSequence([self.seed, split, 1]).generate_state(2)

    def averages(self, estimator: str) -> bool:
        return estimator == "gp" and self.averaged is not None

    def table(self, rows: np.ndarray, estimator: str = "least-squares") -> Any:
        """These rows' factors, as a verb takes them."""
        if self.averaged is not None and self.averages(estimator):
            return self.averaged.candidates.factors.to_frame(self.averaged.existing.rows[rows])
        return self.posterior.candidates.factors.to_frame(self.posterior.runs[rows])

    def keywords(self, estimator: str) -> dict[str, Any]:
        """Those of `fit` and `robust`."""
        prior = None if estimator == "least-squares" else self.prior
        kind = "gp" if estimator == "gp" else "linear"
        return {"model": self.posterior.candidates.model.given, "prior": prior, "estimator": kind}

    def has_prior(self, estimator: str) -> bool:
        """On the linear model's coefficients."""
        return estimator != "least-squares" and self.prior is not None and len(self.prior.mean) > 0

    def can_fit(self, rows: np.ndarray, estimator: str) -> bool:
        has_prior = self.has_prior(estimator)
        return has_prior or bool(
            has_full_rank(self.posterior.terms[rows], self.posterior.candidates.noise)
        )

    def rmse(self, rows: np.ndarray, test: np.ndarray, estimator: str) -> float:
        """The test error of `fit` on these rows; NaN if they cannot be fitted."""
        if self.averaged is not None and self.averages(estimator):
            table, source = self.averaged.existing, self.prior.source if self.prior else None
            made = PastRuns.of(table.rows[rows], table.y[rows])
            process = ProcessPredictor.of(surrogate_of(self.averaged.candidates, source, made))
            return _rmse(process, table, test)
        if not self.can_fit(rows, estimator):
            return np.nan
        # The whole table's coding, since a few rows may lack a level or hide a mixture.
        whole, keywords = self.posterior, self.keywords(estimator)
        made = PastRuns.of(whole.runs[rows], whole.y[rows])
        own = posterior_of(whole.candidates, keywords["prior"] and whole.prior, made)
        _, predictor = solved(own, keywords["estimator"])
        return _rmse(predictor, whole.made, test)


def _rmse(predictor: Predictor, table: PastRuns, test: np.ndarray) -> float:
    predicted = predictor.chunks(table.rows[test]).map(predictor.mean)
    return float(np.sqrt(np.mean((predicted - table.y[test]) ** 2)))


def replicate_keys(key: Any, first: Any, count: int) -> jax.Array:
    """The keys of the replicates from number `first` on."""
    numbers = (first + jnp.arange(count)).astype(jnp.uint32)
    return jax.vmap(jax.random.fold_in, (None, 0))(
        jax.random.wrap_key_data(key, impl="threefry2x32"), numbers
    )


Strategy = str | Callable[..., Design | SupportsArray | Sequence[int]]
"""A name, or a function of the candidates and n that returns a `Design` or positions."""

Strategies = Strategy | Iterable[Strategy] | Mapping[str, Strategy]


def _kennard_stone(trial: Trial, rows: np.ndarray, n: int, estimator: str) -> Design:
    return kennard_stone(trial.table(rows), n)


def _space_filling(trial: Trial, rows: np.ndarray, n: int, estimator: str) -> Design:
    return space_filling(trial.table(rows), n, seed=trial.seed)


def _optimal(trial: Trial, rows: np.ndarray, n: int, estimator: str) -> Design:
    model, prior = (
        trial.keywords(estimator)["model"],
        trial.prior if trial.has_prior(estimator) else None,
    )
    return optimal(trial.table(rows), n, model=model, prior=prior, seed=trial.seed)


def _robust(trial: Trial, rows: np.ndarray, n: int, estimator: str) -> Design:
    return robust(trial.table(rows, estimator), n, **trial.keywords(estimator), seed=trial.seed)


BUILT_IN = {
    "kennard-stone": _kennard_stone,
    "optimal": _optimal,
    "robust": _robust,
    "space-filling": _space_filling,
}
DESIGNS = ("random", "kennard-stone", "optimal", "robust")
"""Those that a study compares by default."""


def read_strategies(given: Strategies, known: tuple[str, ...], role: str) -> dict[str, Strategy]:
    """Names and functions by their labels, from one of them, a list or a dict."""
    given = [given] if isinstance(given, str) or callable(given) else given
    if isinstance(given, Mapping):
        pairs = [(str(label), each) for label, each in given.items()]
    else:
        pairs = [(str(getattr(each, "__name__", each)).strip("<>"), each) for each in given]
    for _, each in pairs:
        if not callable(each) and each not in known:
            raise ValueError(f"{role} has no choice {each!r}. {suggestion(each, known)}")
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError(f"{role} needs at least one entry, and each under a name of its own.")
    return dict(pairs)


def chosen_errors(
    trial: Trial, strategy: Strategy, split: int, n: int, estimators: tuple[str, ...]
) -> list[tuple[np.ndarray | None, float]]:
    """For each estimator, the design as positions in the table, and its test RMSE."""
    candidates, test = trial.split(split)
    own = candidates[_picks(strategy, trial, candidates, n)] if callable(strategy) else None
    found: list[tuple[np.ndarray | None, float]] = []
    for estimator in estimators:
        is_hopeless = not trial.can_fit(candidates, estimator) or (
            not trial.has_prior(estimator) and n < len(trial.posterior.mean)
        )
        is_hopeless &= strategy == "optimal" or not trial.averages(estimator)
        rows = own
        if isinstance(strategy, str) and not is_hopeless:
            rows = candidates[BUILT_IN[strategy](trial, candidates, n, estimator).indices]
        found.append((rows, np.nan if rows is None else trial.rmse(rows, test, estimator)))
    return found


def _picks(strategy: Callable[..., Any], trial: Trial, rows: np.ndarray, n: int) -> np.ndarray:
    table = trial.given[rows]
    table = table.to_native() if isinstance(table, nw.DataFrame) else table
    return checked_picks(strategy(table, n), n, len(rows))


def checked_picks(result: Any, n: int, count: int) -> np.ndarray:
    """What a user's function returned for `n` of `count` candidates, as positions."""
    picks = np.asarray(result.indices if isinstance(result, Design) else result)
    if (
        picks.shape != (n,)
        or picks.dtype.kind not in "iu"
        or ((picks < 0) | (picks >= count)).any()
    ):
        raise ValueError(
            f"A design function must return a Design, or n = {n} positions from 0 to "
            f"{count - 1} in its candidates, not {result!r}."
        )
    return picks
