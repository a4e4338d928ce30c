"""The models that have names."""

from itertools import combinations
from math import comb

from jaxdoe.data.expression import Node
from jaxdoe.data.factors import Factors
from jaxdoe.model.formula import MOST_TERMS, Term

POLYNOMIALS = ("linear", "interaction", "quadratic")
SCHEFFE = {"scheffe-linear": 1, "scheffe-quadratic": 2, "scheffe-special-cubic": 3}
NAMED = (*POLYNOMIALS, *SCHEFFE)


def named_terms(name: str, factors: Factors) -> tuple[str, list[Term]]:
    """What to call the model, and its terms.

    The components of a mixture sum to the intercept and their products to their squares, so there
    a polynomial takes Scheffé's form. Other factors then act through products with the components.
    """
    columns = [Node("column", (column,)) for column in factors.names]
    degree = SCHEFFE.get(name, 1 if name == "linear" else 2)
    if comb(len(columns), degree) > MOST_TERMS:
        raise ValueError(
            f"The {name} model of {len(columns):,} factors has more than {MOST_TERMS:,} terms. "
            "Use fewer factors, or a formula."
        )
    if factors.mixture is not None:
        parts = [columns[k] for k in factors.mixture.components]
    else:
        numeric = [column for k, column in enumerate(columns) if k not in factors.levels]
        parts = numeric if name in SCHEFFE else []
    others = [column for column in columns if column not in parts]

    terms: list[Term] = [(column,) for column in parts] or [()]
    if degree == 1 or not parts:
        terms += [(column,) for column in others]
    if degree > 1:
        terms += combinations(parts + others, 2)
    if degree > 1 and name != "interaction":
        categorical = {columns[k] for k in factors.levels}
        terms += [(column, column) for column in others if column not in categorical]
    if degree > 2:
        terms += combinations(parts, 3)
    return f"Scheffé {name.removeprefix('scheffe-')}" if parts else name, terms
