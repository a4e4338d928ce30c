"""A table with responses, and its splits into candidates and test rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.analysis.predictor import solved
from jaxdoe.problem.posterior import Posterior, posterior_of
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.rank import has_full_rank


class ExecutorLike(Protocol):
    """A Dask client, or an executor from `concurrent.futures`."""

    def submit(self, function: Callable[..., object], /, *arguments: object) -> object: ...


ESTIMATORS = ("least-squares", "transfer", "gp")


@dataclass(frozen=True)
class Trial:
    """What every task of a study shares. `posterior` holds all the rows.

    `given` is the user's table without the responses.
    """

    posterior: Posterior
    prior: Prior | None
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

    def table(self, rows: np.ndarray) -> Any:
        """These rows' factors, as a verb takes them."""
        return self.posterior.candidates.factors.to_frame(self.posterior.runs[rows])

    def keywords(self, estimator: str) -> dict[str, Any]:
        """Those of `fit` and `robust`."""
        prior = None if estimator == "least-squares" else self.prior
        kind = "gp" if estimator == "gp" else "linear"
        return {"model": self.posterior.candidates.model.given, "prior": prior, "estimator": kind}

    def can_fit(self, rows: np.ndarray, estimator: str) -> bool:
        has_prior = self.keywords(estimator)["prior"] is not None
        return has_prior or bool(
            has_full_rank(self.posterior.terms[rows], self.posterior.candidates.noise)
        )

    def rmse(self, rows: np.ndarray, test: np.ndarray, estimator: str) -> float:
        """The test error of `fit` on these rows; NaN if they cannot be fitted."""
        if not self.can_fit(rows, estimator):
            return np.nan
        # The whole table's coding, since a few rows may lack a level or hide a mixture.
        whole, keywords = self.posterior, self.keywords(estimator)
        made = PastRuns.of(whole.runs[rows], whole.y[rows])
        own = posterior_of(whole.candidates, keywords["prior"] and whole.prior, made)
        _, predictor = solved(own, keywords["estimator"])
        predicted = predictor.chunks(whole.runs[test]).map(predictor.mean)
        return float(np.sqrt(np.mean((predicted - whole.y[test]) ** 2)))


def replicate_keys(key: Any, first: Any, count: int) -> jax.Array:
    """The keys of the replicates from number `first` on."""
    numbers = (first + jnp.arange(count)).astype(jnp.uint32)
    return jax.vmap(jax.random.fold_in, (None, 0))(
        jax.random.wrap_key_data(key, impl="threefry2x32"), numbers
    )
