"""A model: its terms' names, how to compute them, and how they relate to the user's units.

`Model` is the one interface to every kind of term. It serves a user's function as it is, and
`ProductModel` and `NonlinearModel` change what differs for formulas and for nonlinear models.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxdoe.core.information import by_draw
from jaxdoe.core.numerics import matmul
from jaxdoe.core.pytree import Pytree
from jaxdoe.data.checks import nearest_name
from jaxdoe.data.factors import Factors
from jaxdoe.model.coding import Coding
from jaxdoe.model.formula import MOST_TERMS, parse_formula
from jaxdoe.model.monomials import Expression, Products, Span, picks_of
from jaxdoe.model.named import NAMED, named_terms
from jaxdoe.model.nonlinear import Jacobian, Nonlinear, differentiates_twice
from jaxdoe.model.response import LeftSide, read_left_side
from jaxdoe.runtime.traced import TracedFunction

ModelLike = str | Callable[[jax.Array], ArrayLike | Sequence[ArrayLike]] | Nonlinear | None
"""A name, a formula, a JAX function from one run to its terms, or a `Nonlinear` model."""


class Function(Pytree):
    """Turns rows of factors into rows of terms, by a user's function of one run."""

    scale: np.ndarray
    function: TracedFunction = field(metadata={"static": True})

    def __call__(self, rows: jax.Array) -> jax.Array:
        terms = jax.vmap(lambda run: jnp.asarray(self.function(run), rows.dtype))(rows)
        return terms.reshape(len(rows), len(self.scale)) / self.scale


@dataclass(frozen=True)
class Model:
    """`terms` computes the coded terms: the user's own, in a basis that is better conditioned.

    `given` is the argument that it was built from, and `effects` names the written term that each
    column comes from. For a model that `is_named`, the coded terms are those of factors on [-1, 1],
    and the A and E criteria refer to them. `stack` is (draws, outputs) if a run has more than one
    row of terms.
    """

    given: ModelLike
    label: str
    names: tuple[str, ...]
    effects: tuple[str, ...]
    terms: Any
    is_named: bool = False
    stack: tuple[int, ...] = ()
    left_side: LeftSide | None = None

    is_linear = True
    """In its coefficients, so that responses can be fitted."""
    is_cheap = False
    """Whether terms are computed anew each time. A function may solve an ODE, so its are stored."""

    @property
    def is_polynomial(self) -> bool:
        """Whether the terms are sure to be finite, and of order 1 over the candidates."""
        return False

    @property
    def intercept(self) -> int | None:
        """Its position among the terms."""
        return None

    @property
    def shifts_with_blocks(self) -> bool:
        """Whether a block's effect is simply one more term."""
        return True

    @cached_property
    def to_coded(self) -> np.ndarray:
        """The matrix C with coded terms = the user's terms · C."""
        return np.eye(len(self.names)) / self.terms.scale

    @property
    def coefficients(self) -> np.ndarray:
        """The matrix that turns the coded terms' coefficients into those that A and E refer to."""
        return np.eye(len(self.names)) if self.is_named else self.to_coded

    @property
    def log_volume(self) -> float:
        """What to add to log det M in coded terms to get it in the user's."""
        return 2 * float(np.log(self.terms.scale).sum(-1).mean())

    def to_effects(self, runs: np.ndarray) -> np.ndarray:
        """The matrix that turns the coded terms' coefficients into the effects of these runs."""
        return self.to_coded

    def rescaled(self, sizes: np.ndarray) -> Self:
        """The model with each atom, or each term of a function, divided by its size."""
        scale = self.terms.scale * np.where(sizes > 0, sizes, 1)
        return replace(self, terms=replace(self.terms, scale=scale))

    def is_power(self, term: int) -> bool:
        """Whether a term multiplies a factor by itself."""
        return False

    def typical(self, runs: np.ndarray) -> np.ndarray:
        """The terms of runs as plain rows, even if each run is a stack."""
        return runs

    def has_slopes(self, factors: int) -> bool:
        """Whether autodiff gives the terms' slopes in the factors."""
        return True

    def separated(self, groups: Sequence[int]) -> list[Self] | None:
        """Models whose terms multiply to these, each on one group of the factors, if there are."""
        return None

    def mean_function(self) -> "LinearMean | NonlinearMean":
        """The predictor of one run, as a function of the coefficients in the user's units."""
        return LinearMean(self.terms, np.linalg.inv(self.to_coded))


class LinearMean(Pytree):
    terms: Any
    coding: np.ndarray
    response = "normal"

    def __call__(self, run: jax.Array, parameters: jax.Array) -> jax.Array:
        return matmul(self.terms(run[None])[0], matmul(jnp.asarray(self.coding), parameters))

    def named(self, parameters: jax.Array) -> Any:
        return parameters


class NonlinearMean(Pytree):
    terms: Jacobian

    @property
    def response(self) -> str:
        return self.terms.response

    def __call__(self, run: jax.Array, parameters: jax.Array) -> jax.Array:
        return self.terms.predictor(run, parameters)

    def named(self, parameters: jax.Array) -> Any:
        return self.terms.predictor.named(parameters)


@dataclass(frozen=True)
class ProductModel(Model):
    """A named model or a formula."""

    coding: Coding = field(kw_only=True)
    is_cheap = True

    @property
    def is_polynomial(self) -> bool:
        return not any(isinstance(atoms, Expression) for atoms in self.terms.derived)

    @property
    def intercept(self) -> int | None:
        return self.coding.monomials.index(()) if () in self.coding.monomials else None

    @cached_property
    def to_coded(self) -> np.ndarray:
        span = Span(self.coding.monomials, next(iter(self.coding.factors.mixtures), None))
        return span.expansion(-self.terms.centre / self.terms.scale, 1 / self.terms.scale)

    @property
    def log_volume(self) -> float:
        return 2 * float(np.log(np.append(self.terms.scale, 1))[self.terms.picks].sum())

    def to_effects(self, runs: np.ndarray) -> np.ndarray:
        """Factors and expressions span 2, about 0 if that leaves the model the same.

        The components of a mixture are proportions, and contrasts are as they are.
        """
        factors, old = self.coding.factors, self.terms
        ends = dict(enumerate(zip(factors.low, factors.high, strict=True)))
        first = len(ends)
        for atoms in old.derived:
            if is_numeric := isinstance(atoms, Expression):
                values = np.asarray(atoms(jnp.asarray(runs)))
                ends[first] = values.min(), values.max()
            first += 1 if is_numeric else 2 * atoms.size - 1
        mixture = next(iter(factors.mixtures), None)
        span = Span(self.coding.monomials, mixture and mixture._replace(total=1.0))
        centre, scale, shiftable = np.zeros(first), np.ones(first), span.shiftable()
        for k, (low, high) in ends.items():
            if mixture and k in mixture.components:
                scale[k] = mixture.total
            else:
                centre[k], scale[k] = (k in shiftable) * (low + high) / 2, (high - low) / 2 or 1
        return span.expansion((centre - old.centre) / old.scale, scale / old.scale)

    def is_power(self, term: int) -> bool:
        return len(set(self.coding.monomials[term])) < len(self.coding.monomials[term])

    def separated(self, groups: Sequence[int]) -> list[Self] | None:
        homes = [{groups[k] for k in reads} for reads in self.coding.reads]
        if any(len(home) > 1 for home in homes):
            return None
        picks = self.terms.picks
        home_of = np.array([*map(min, homes), -1])[picks]
        parts = [np.where(home_of == group, picks, -1) for group in range(max(groups) + 1)]
        return [replace(self, terms=replace(self.terms, picks=part)) for part in parts]


class NonlinearModel(Model):
    """Its terms are the derivatives in the parameters, at a guess or at each of several draws."""

    is_linear = False

    @property
    def shifts_with_blocks(self) -> bool:
        return not self.stack and self.terms.response == "normal"

    def typical(self, runs: np.ndarray) -> np.ndarray:
        """A row for each output, at the draw nearest the mean."""
        if not self.stack:
            return runs
        draws, spread = self.terms.draws, self.terms.draws.std(0)
        distances = (((draws - draws.mean(0)) / np.where(spread > 0, spread, 1)) ** 2).sum(1)
        return by_draw(runs)[distances.argmin()]

    def has_slopes(self, factors: int) -> bool:
        return differentiates_twice(self.terms, factors)

    def at(self, parameters: np.ndarray) -> Self:
        """The model with these parameters as its one guess, and with unscaled terms."""
        old = self.given
        assert isinstance(old, Nonlinear)
        given = Nonlinear(old.predictor.function, old.predictor.named(parameters), old.response)
        terms = replace(self.terms, scale=np.ones(len(parameters)), draws=given.draws)
        stack = (1, self.stack[1]) if self.stack[1:] > (1,) else ()
        name = getattr(old.predictor.function, "__name__", "function").strip("<>")
        label = f"{name} ({old.response})"
        return replace(self, given=given, label=label, terms=terms, stack=stack)

    def mean_function(self) -> NonlinearMean:
        return NonlinearMean(self.terms)


def is_formula(model: ModelLike) -> bool:
    return isinstance(model, str) and model not in NAMED


def columns_used(model: ModelLike, names: Sequence[str]) -> set[str] | None:
    """The columns that a formula reads as factors; None for a model that takes them all."""
    if not is_formula(model):
        return None
    assert isinstance(model, str)
    try:
        terms = parse_formula(model, names)
    except ValueError:
        if not set(model) & set("+:*^(~") and (close := nearest_name(model, NAMED)):
            raise ValueError(f"There is no model {model!r}. Did you mean {close!r}?") from None
        raise
    # The intercept alone reads no column, but runs are still told apart by their factors.
    left = read_left_side(model)
    used = {name for term in terms for node in term for name in node.columns()}
    return used or set(names) - {left and left.name}


def build_model(model: ModelLike, factors: Factors) -> Model:
    """The model that the `model` argument describes, on these factors."""
    model = "linear" if model is None else model
    if isinstance(model, Nonlinear):
        return _from_nonlinear(model, factors)
    if callable(model):
        return _from_function(model, factors)
    if not isinstance(model, str):
        raise ValueError(f"model must be a name, a formula or a function, not {model!r}.")
    return _from_text(model, factors)


def _from_text(model: str, factors: Factors) -> Model:
    is_named, left = model in NAMED, None
    if is_named:
        label, terms = named_terms(model, factors)
    else:
        columns_used(model, factors.names)
        label, terms, left = repr(model), parse_formula(model, factors.names), read_left_side(model)
    coding = Coding(terms, factors)
    centre, scale = np.zeros(len(coding.labels)), np.ones(len(coding.labels))
    first = factors.mixtures[0] if is_named and factors.mixtures else None
    shiftable = Span(coding.monomials, first).shiftable()
    for k, (low, high) in enumerate(zip(factors.low, factors.high, strict=True)):
        if first and k in first.components:
            scale[k] = first.total
        elif k in shiftable:
            centre[k], scale[k] = (low + high) / 2, (high - low) / 2 or abs(low) or 1
        else:
            scale[k] = max(-low, high) or 1
    parts = np.zeros((len(factors.mixtures), len(factors.names)), bool)
    for is_part, (components, _) in zip(parts, factors.mixtures, strict=True):
        is_part[list(components)] = True
        coding.reads = [(*r, *components) if is_part[list(r)].any() else r for r in coding.reads]
    totals = np.array([mixture.total for mixture in factors.mixtures])
    picks, derived = picks_of(coding.monomials), tuple(coding.derived)
    products = Products(centre, scale, picks, parts, totals, derived)
    names, effects = tuple(coding.names), tuple(coding.effects)
    return ProductModel(model, label, names, effects, products, is_named, (), left, coding=coding)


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
    terms = Jacobian(np.ones(draws.shape[1]), draws, traced, model.response, tuple(factors.levels))
    return NonlinearModel(
        model, repr(model), model.names, model.names, terms, stack=stack * (stack != (1, 1))
    )


def _from_function(function: Callable[[jax.Array], Any], factors: Factors) -> Model:
    shape = _traced_shape(function, factors)
    size = int(np.prod(shape))
    if len(shape) > 1 or not 1 <= size <= MOST_TERMS:
        raise ValueError(f"model must return 1 to {MOST_TERMS:,} terms in 1-D, not shape {shape}.")
    names = tuple(f"term{k + 1}" for k in range(size))
    traced = TracedFunction.of(function, np.ones(len(factors.names)))
    label = getattr(function, "__name__", "function").strip("<>")
    return Model(function, label, names, names, Function(np.ones(size), traced))
