"""A model: its terms' names, how to compute them, and how they relate to the user's units."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.data.checks import suggestion
from jaxdoe.data.factors import Factors
from jaxdoe.model.coding import Coding
from jaxdoe.model.formula import MOST_TERMS, parse_formula
from jaxdoe.model.monomials import Expression, Products, Span, picks_of
from jaxdoe.model.named import NAMED, named_terms
from jaxdoe.model.nonlinear import Jacobian, Nonlinear
from jaxdoe.runtime.traced import TracedFunction

ModelArgument = str | Callable[[jax.Array], Any] | Nonlinear | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Function:
    """Turns rows of factors into rows of terms, by a user's function of one run."""

    scale: np.ndarray
    function: Callable[[jax.Array], Any] = field(metadata={"static": True})

    def __call__(self, rows: jax.Array) -> jax.Array:
        terms = jax.vmap(lambda run: jnp.asarray(self.function(run), rows.dtype))(rows)
        return terms.reshape(len(rows), -1) / self.scale


@dataclass(frozen=True)
class Model:
    """`terms` computes the coded terms: the user's own, in a basis that is better conditioned.

    `effects` names the written term that each column comes from. For a model that `is_named`, the
    coded terms are those of factors on [-1, 1], and the A and E criteria refer to them. `stack`
    is (draws, outputs) if a run has more than one row of terms.
    """

    label: str
    names: tuple[str, ...]
    effects: tuple[str, ...]
    terms: Products | Function | Jacobian
    is_named: bool = False
    coding: Coding | None = None
    stack: tuple[int, ...] = ()

    @property
    def shifts_with_blocks(self) -> bool:
        """Whether a block's effect is simply one more term."""
        weighted = isinstance(self.terms, Jacobian) and self.terms.response != "normal"
        return not (self.stack or weighted)

    @property
    def is_polynomial(self) -> bool:
        """Whether the terms are sure to be finite, and of order 1 over the candidates."""
        terms = self.terms
        return isinstance(terms, Products) and not any(
            isinstance(atoms, Expression) for atoms in terms.derived
        )

    @cached_property
    def to_coded(self) -> np.ndarray:
        """The matrix C with coded terms = the user's terms · C."""
        if self.coding is None or not isinstance(self.terms, Products):
            return np.eye(len(self.names)) / self.terms.scale
        span = Span(self.coding.monomials, self.coding.factors.mixture)
        return span.expansion(-self.terms.centre / self.terms.scale, 1 / self.terms.scale)

    @property
    def coefficients(self) -> np.ndarray:
        """The matrix that turns the coded terms' coefficients into those that A and E refer to."""
        return np.eye(len(self.names)) if self.is_named else self.to_coded

    @property
    def log_volume(self) -> float:
        """What to add to log det M in coded terms to get it in the user's."""
        if isinstance(self.terms, Products):
            return 2 * float(np.log(np.append(self.terms.scale, 1))[self.terms.picks].sum())
        return 2 * float(np.log(self.terms.scale).sum(-1).mean())

    def rescaled(self, sizes: np.ndarray) -> Self:
        """The model with each atom, or each term of a function, divided by its size."""
        scale = self.terms.scale * np.where(sizes > 0, sizes, 1)
        return replace(self, terms=replace(self.terms, scale=scale))


def columns_used(model: Any, names: Sequence[str]) -> set[str] | None:
    """The columns that a formula reads; None for a model that takes them all."""
    if not isinstance(model, str) or model in NAMED:
        return None
    try:
        terms = parse_formula(model, names)
    except ValueError:
        if not set(model) & set("+:*^(") and (advice := suggestion(model, NAMED)).startswith("Did"):
            raise ValueError(f"There is no model {model!r}. {advice}") from None
        raise
    return {name for term in terms for node in term for name in node.columns()}


def build_model(model: Any, factors: Factors) -> Model:
    """The model that the `model` argument describes, on these factors."""
    model = "linear" if model is None else model
    if isinstance(model, Nonlinear):
        return _from_nonlinear(model, factors)
    if callable(model):
        return _from_function(model, factors)
    if not isinstance(model, str):
        raise ValueError(f"model must be a name, a formula or a function, not {model!r}.")
    is_named = model in NAMED
    if is_named:
        label, terms = named_terms(model, factors)
    else:
        columns_used(model, factors.names)
        label, terms = repr(model), parse_formula(model, factors.names)
    coding = Coding(terms, factors)

    centre, scale = np.zeros(len(coding.labels)), np.ones(len(coding.labels))
    mixture = factors.mixture if is_named else None
    shiftable = Span(coding.monomials, mixture).shiftable()
    for k, (low, high) in enumerate(zip(factors.low, factors.high, strict=True)):
        if mixture and k in mixture.components:
            scale[k], coding.reads[k] = mixture.total, mixture.components
        elif k in shiftable:
            centre[k], scale[k] = (low + high) / 2, (high - low) / 2 or abs(low) or 1
        else:
            scale[k] = max(-low, high) or 1
    products = Products(centre, scale, picks_of(coding.monomials), tuple(coding.derived), mixture)
    return Model(label, tuple(coding.names), tuple(coding.effects), products, is_named, coding)


def _traced_shape(function: Callable[..., Any], factors: Factors, *more: Any) -> tuple[int, ...]:
    count = len(factors.names)
    arguments = np.ones(count), *more

    def checked(*arguments: Any) -> jax.Array:
        return jnp.asarray(function(*arguments), float)

    try:
        shape = jax.eval_shape(checked, *arguments).shape
        # JAX clamps an index that is out of range, where NumPy says so.
        with suppress(AttributeError, TypeError, ValueError), np.errstate(all="ignore"):
            jax.eval_shape(lambda: checked(*arguments))
        return shape
    except (TypeError, ValueError, LookupError) as error:
        raise ValueError(
            f"model must be a JAX function of one run, an array of {count} factors. "
            f"Calling it raised {type(error).__name__}: {error}"
        ) from error


def _from_nonlinear(model: Nonlinear, factors: Factors) -> Model:
    draws = model.draws
    shape = _traced_shape(model.predictor, factors, draws[0])
    stack = (len(draws), int(np.prod(shape)))
    given, run = model.predictor, np.ones(len(factors.names))
    traced = replace(given, function=TracedFunction.of(given.function, run, given.named(draws[0])))
    terms = Jacobian(np.ones(draws.shape[1]), draws, traced, model.response)
    return Model(repr(model), model.names, model.names, terms, stack=stack * (stack != (1, 1)))


def _from_function(function: Callable[[jax.Array], Any], factors: Factors) -> Model:
    shape = _traced_shape(function, factors)
    size = int(np.prod(shape))
    if len(shape) > 1 or not 1 <= size <= MOST_TERMS:
        raise ValueError(f"model must return 1 to {MOST_TERMS:,} terms in 1-D, not shape {shape}.")
    names = tuple(f"term{k + 1}" for k in range(size))
    traced = TracedFunction.of(function, np.ones(len(factors.names)))
    label = getattr(function, "__name__", "function").strip("<>")
    return Model(label, names, names, Function(np.ones(size), traced))
