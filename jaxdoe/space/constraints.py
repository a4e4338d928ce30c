"""Constraints that a user typed, as rules. They are never run as Python."""

import ast
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from jaxdoe.data.expression import Node, Reader
from jaxdoe.space.axis import Axis
from jaxdoe.space.feasible import Curved, Linear

_EXAMPLE = "'a + 2*b <= 1'"


def read_constraint(text: Any, axes: Sequence[Axis]) -> Iterator[Linear | Curved]:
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
            sides = [(side, _affine(side, reader)) for side in (tree.left, *tree.comparators)]
    except RecursionError:
        raise reader.error("it is nested too deeply.") from None
    if not all(np.isfinite(affine).all() for _, affine in sides if affine is not None):
        raise reader.error("it divides by zero, or holds a number that is not finite.")

    label = f"the {reader.subject}"
    for sign, pair in zip(tree.ops, pairwise(sides), strict=True):
        if not isinstance(sign, ast.LtE | ast.GtE | ast.Eq):
            raise reader.error(advice)
        (small, left), (large, right) = pair[::-1] if isinstance(sign, ast.GtE) else pair
        if left is not None and right is not None:
            *slopes, constant = left - right
            terms = {name: k for name, k in zip(reader.names, slopes, strict=True) if k}
            _require_numeric(terms, axes, reader)
            yield Linear(label, terms, 0.0 - constant, isinstance(sign, ast.Eq))
            continue
        excess = Node("-", (reader.node(small), reader.node(large)))
        names = tuple(dict.fromkeys(excess.columns()))
        _require_numeric(names, axes, reader)
        yield Curved(label, names, excess)
        if isinstance(sign, ast.Eq):
            if any(axis.is_range for axis in axes if axis.name in names):
                raise reader.error(
                    "an equality of ranges must be linear. Allow a band, as in "
                    "'3.9 <= a*b <= 4.1', or leave out the factor that the others settle."
                )
            yield Curved(label, names, Node("negative", (excess,)))


def _require_numeric(names: Collection[str], axes: Sequence[Axis], reader: Reader) -> None:
    if not names:
        raise reader.error("it depends on no factor. Leave it out.")
    for axis in axes:
        if axis.is_categorical and axis.name in names:
            raise reader.error(f"{axis.name!r} is categorical. List its levels in forbidden.")


def _affine(tree: ast.expr, reader: Reader) -> np.ndarray | None:
    """The coefficient of each factor in `tree`, then its constant. None if it is not linear."""
    total = np.zeros(len(reader.names) + 1)
    # A sum leans left, as deep as it is long, so a loop reads it.
    while isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub):
        if (summand := _affine(tree.right, reader)) is None:
            return None
        total += summand * (1 if isinstance(tree.op, ast.Add) else -1)
        tree = tree.left
    match tree:
        case ast.UnaryOp(ast.USub(), inner):
            return None if (negated := _affine(inner, reader)) is None else total - negated
        case ast.BinOp(left, ast.Mult() | ast.Div() as sign, right):
            first, second = _affine(left, reader), _affine(right, reader)
            if first is None or second is None:
                return None
            if not second[:-1].any():
                scaled = first / second[-1] if isinstance(sign, ast.Div) else first * second[-1]
                return total + scaled
            if isinstance(sign, ast.Mult) and not first[:-1].any():
                return total + first[-1] * second
    node = reader.node(tree)
    if node.kind == "column":
        total[reader.names.index(node.parts[0])] += 1
    elif any(node.columns()):
        return None
    else:
        total[-1] += node.evaluate(np.asarray, np)
    return total
