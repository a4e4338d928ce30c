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
    Of each further mixture, the last component is left out, since the others settle it.
    """
    degree = SCHEFFE.get(name, 1 if name == "linear" else 2)
    if comb(len(factors.names), degree) > MOST_TERMS:
        raise ValueError(
            f"The {name} model of {len(factors.names):,} factors has more than {MOST_TERMS:,} "
            "terms. Use fewer factors, or a formula."
        )
    further = [mixture.components for mixture in factors.mixtures[1:]]
    settled = {*factors.fixed, *(components[-1] for components in further)}
    used = [k for k in range(len(factors.names)) if k not in settled]
    numeric = [k for k in used if k not in factors.levels]
    parts = (
        list(factors.mixtures[0].components) if factors.mixtures else numeric * (name in SCHEFFE)
    )
    others = [k for k in used if k not in parts]

    terms: list[tuple[int, ...]] = [(k,) for k in parts] or [()]
    if degree == 1 or not parts:
        terms += [(k,) for k in others]
    if degree > 1:
        terms += combinations(parts + others, 2)
        curved = [k for k in numeric if name != "interaction" or any(k in c for c in further)]
        terms += [(k, k) for k in others if k in curved and k not in factors.two_valued]
    if degree > 2:
        terms += combinations(parts, 3)
    label = f"Scheffé {name.removeprefix('scheffe-')}" if parts else name
    return label, [tuple(Node("column", (factors.names[k],)) for k in term) for term in terms]


def has_squares(model: object) -> bool:
    """Whether `model` names one that squares its numeric factors."""
    return model in ("quadratic", "scheffe-quadratic", "scheffe-special-cubic")
