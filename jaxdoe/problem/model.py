"""A model: its terms' names, how to compute them, and how they relate to the user's units."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from jaxdoe.problem.checks import suggestion
from jaxdoe.problem.columns import Columns
from jaxdoe.problem.monomials import Monomial, Products, expansion, picks_of
from jaxdoe.problem.table import Table

NAMED = ("linear", "interaction", "quadratic")


@dataclass(frozen=True)
class Model:
    """`terms` computes the terms from factors coded to [-1, 1], which keeps them well conditioned."""

    label: str
    names: tuple[str, ...]
    terms: Products
    monomials: list[Monomial]

    @cached_property
    def to_coded(self) -> np.ndarray:
        """The matrix C with coded terms = the user's terms · C."""
        return expansion(self.monomials, -self.terms.centre / self.terms.scale, 1 / self.terms.scale)

    @property
    def log_volume(self) -> float:
        """What to add to log det M in coded terms to get it in the user's."""
        return 2 * float(np.log(np.append(self.terms.scale, 1))[self.terms.picks].sum())


def build_model(model: Any, table: Table, columns: Columns) -> Model:
    """The model that the `model` argument describes, on this table."""
    model = "linear" if model is None else model
    if model not in NAMED:
        raise ValueError(f"There is no model {model!r}. {suggestion(model, NAMED)}")
    factors = range(len(table.names))
    monomials: list[Monomial] = [(), *((k,) for k in factors)]
    if model != "linear":
        monomials += combinations(factors, 2)
    if model == "quadratic":
        monomials += [(k, k) for k in factors]
    half = np.where(columns.varies, (columns.high - columns.low) / 2, 1)
    terms = Products((columns.low + columns.high) / 2, half, picks_of(monomials), ())
    return Model(model, tuple(":".join(table.names[k] for k in m) for m in monomials), terms, monomials)
