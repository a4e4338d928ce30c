"""The averaged Gaussian process on a problem's factors, terms, blocks and runs."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.pytree import Pytree
from jaxdoe.data.checks import shortened
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.posterior import require_few_runs
from jaxdoe.problem.prior import Source
from jaxdoe.problem.runs import PastRuns
from jaxdoe.surrogate.process import ProcessFit, places_of
from jaxdoe.surrogate.surface import process_prior


class Inputs(Pytree):
    """What the process sees of a row: its factors, the model's `other` terms, and no block."""

    terms: Callable[[jax.Array], jax.Array]
    other: np.ndarray
    no_block: np.ndarray

    def __call__(self, rows: jax.Array) -> jax.Array:
        terms = [self.terms(rows)[:, self.other]] if len(self.other) else []
        return jnp.hstack([rows, *terms, jnp.tile(self.no_block, (len(rows), 1))])


@dataclass(frozen=True)
class Surrogate:
    """The process given the responses. `rows` are the inputs of their runs, with their blocks."""

    candidates: Candidates
    inputs: Inputs
    fit: ProcessFit
    rows: np.ndarray

    @property
    def has_scale(self) -> bool:
        """Whether a source or the responses tell how large the errors are."""
        return self.fit.locator.source is not None or (
            len(self.rows) > 0 and 0 < self.fit.doubt < np.inf
        )

    def places(self, rows: np.ndarray, role: str) -> np.ndarray:
        """Where rows of factors are for the kernel, in the average block."""
        return places_of(self.fit.locator, _inputs_of(self.candidates, self.inputs, rows, role))

    def summary(self, source: Source | None) -> dict[str, str]:
        if source is None:
            return {}
        new, old = self.candidates.factors, source.factors
        known = {old.names[k]: levels for k, levels in old.levels.items()}
        names = [name for name in new.names if name not in old.names]
        for k, levels in new.levels.items():
            name = new.names[k]
            names += [f"{name} = {x}" for x in levels if x not in known.get(name, levels)]
        lines = {"not in the source": shortened(names)} if names else {}
        if len(self.rows) < 2:
            return lines | {"prior": "the source's surface"}
        offset, scale, shape, trust = self.fit.changes(
            _inputs_of(self.candidates, self.inputs, self.rows[:, : len(new.names)], "the runs")
        )
        lines["prior"] = f"the source's surface, related with probability {trust:.2f}"
        change = f"offset {offset:+.3g}, scale {scale:.3g}, new shape with deviation {shape:.3g}"
        return lines | {"change": change}


def surrogate_of(
    candidates: Candidates, source: Source | None, made: PastRuns, typical: np.ndarray | None = None
) -> Surrogate:
    """`typical` rows set the coding of the factors. By default they are the runs."""
    model, seen = candidates.model, made.observed()
    if not model.is_linear:
        raise ValueError('A Nonlinear model has no model error to learn. Give estimator="linear".')
    require_few_runs(made)
    factors, blocking = candidates.factors, Blocking.of(seen.blocks)
    inputs = Inputs(model.terms, _other_terms(candidates), np.zeros(blocking.width))
    rows = _inputs_of(candidates, inputs, seen.rows, "the runs")
    rows[:, rows.shape[1] - blocking.width :] = blocking.effects[blocking.labels]
    usual = rows
    if typical is not None:
        usual = _inputs_of(candidates, inputs, typical, "the candidates")
        usual = np.concatenate([usual, rows]) if blocking.width else usual
    prior = process_prior(
        factors, usual, None if source is None else (source.surface, source.factors)
    )
    y = seen.y
    if blocking.width:
        # Taking out what the source leaves of the blocks' means lets them differ by any amount.
        expected = prior.unit * places_of(prior.locator, rows)[:, 0]
        y = expected + blocking.levelled(y - expected)
    return Surrogate(candidates, inputs, prior.fit(rows, y), rows)


def described_process(candidates: Candidates) -> str:
    """The model, for a summary."""
    count = len(_other_terms(candidates))
    terms = f", and {count:,} more terms from the {candidates.model.label} model" * bool(count)
    return f"a smooth function of the factors{terms}"


def _other_terms(candidates: Candidates) -> np.ndarray:
    """The process has the intercept and every factor's own effect already."""
    model, names = candidates.model, set(candidates.factors.names)
    return np.flatnonzero(
        [e not in names and k != model.intercept for k, e in enumerate(model.effects)]
    )


def _inputs_of(candidates: Candidates, inputs: Inputs, rows: np.ndarray, role: str) -> np.ndarray:
    """`inputs(rows)` on the host, checked to be finite."""
    terms = [candidates.model_matrix(rows, role)[:, inputs.other]] if len(inputs.other) else []
    return np.hstack([rows, *terms, np.tile(inputs.no_block, (len(rows), 1))])
