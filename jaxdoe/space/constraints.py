"""Constraints that a user typed, as linear rules. They are never run as Python."""

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.data.expression import Reader
from jaxdoe.space.axis import Axis
from jaxdoe.space.feasible import Linear

_EXAMPLE = "'a + 2*b <= 1'"


def read_constraint(text: Any, axes: Sequence[Axis]) -> Iterator[Linear]:
    """One rule for each comparison in `text`."""
    if not isinstance(text, str):
        raise ValueError(f"A constraint is text such as {_EXAMPLE}, not {text!r}.")
    reader = Reader(text, [axis.name for axis in axes], "constraint")
    advice = f"it must compare with <=, >= or ==, as in {_EXAMPLE}."
    if not any(sign in reader.text for sign in ("<=", ">=", "==")):
        raise reader.error(advice)
    tree = reader.parse(reader.text)
    if not isinstance(tree, ast.Compare):
        raise reader.error("it must be one comparison. Give several as a list.")
    try:
        with np.errstate(all="ignore"):
            sides = [_affine(side, reader) for side in (tree.left, *tree.comparators)]
    except RecursionError:
        raise reader.error("it is nested too deeply.") from None
    if not np.isfinite(sides).all():
        raise reader.error("it divides by zero, or holds a number that is not finite.")

    for sign, (left, right) in zip(tree.ops, pairwise(sides), strict=True):
        if not isinstance(sign, ast.LtE | ast.GtE | ast.Eq):
            raise reader.error(advice)
        excess = right - left if isinstance(sign, ast.GtE) else left - right
        terms = {axis: value for axis, value in zip(axes, excess[:-1], strict=True) if value}
        if not terms:
            raise reader.error("it depends on no factor. Leave it out.")
        for axis in terms:
            if axis.is_categorical:
                raise reader.error(f"{axis.name!r} is categorical. List its levels in forbidden.")
        named = {axis.name: coefficient for axis, coefficient in terms.items()}
        yield Linear(f"the {reader.subject}", named, 0.0 - excess[-1], isinstance(sign, ast.Eq))


def _affine(tree: ast.expr, reader: Reader) -> np.ndarray:
    """The coefficient of each factor in `tree`, then its constant."""
    total = np.zeros(len(reader.names) + 1)
    # A sum leans left, as deep as it is long, so a loop reads it.
    while isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub):
        total += _affine(tree.right, reader) * (1 if isinstance(tree.op, ast.Add) else -1)
        tree = tree.left
    match tree:
        case ast.UnaryOp(ast.USub(), inner):
            return total - _affine(inner, reader)
        case ast.BinOp(left, ast.Mult() | ast.Div() as sign, right):
            first, second = _affine(left, reader), _affine(right, reader)
            if not second[:-1].any():
                scaled = first / second[-1] if isinstance(sign, ast.Div) else first * second[-1]
                return total + scaled
            if isinstance(sign, ast.Mult) and not first[:-1].any():
                return total + first[-1] * second
    node = reader.node(tree)
    if node.kind == "column":
        total[reader.names.index(node.parts[0])] += 1
    elif node.kind == "number":
        total[-1] += node.parts[0]
    elif not any(node.columns()):
        with jax.enable_x64(True):
            total[-1] += float(node.evaluate(jnp.asarray))
    else:
        raise reader.error(
            f"{node} is not linear in the factors. Rewrite it (a/b <= 2 is a <= 2*b for positive "
            "b), or filter the rows of space.grid() and use those as the candidates."
        )
    return total
