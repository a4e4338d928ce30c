"""A formula's left side: the response, perhaps transformed, as in log(y) ~ a."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jaxdoe.data.expression import Node, Reader

_INVERSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log": np.exp,
    "log10": lambda values: 10**values,
    "log2": np.exp2,
    "log1p": np.expm1,
    "exp": lambda values: np.log(values.clip(0)),
    "sqrt": lambda values: values.clip(0) ** 2,
    "tanh": lambda values: np.arctanh(values.clip(-1, 1)),
    "negative": np.negative,
}


@dataclass(frozen=True)
class LeftSide:
    """An expression in which the response, `name`, stands once."""

    node: Node
    name: str

    @property
    def is_plain(self) -> bool:
        return self.node.kind == "column"

    def applied(self, y: np.ndarray) -> np.ndarray:
        """The responses on the model's scale. Blanks stay blank."""
        values = np.asarray(self.node.evaluate(lambda _: y), float)
        size = np.nanmax(np.abs(y), initial=0)
        fine = np.isfinite(values) & np.isclose(self.undone(values), y, 1e-6, 1e-9 * size)
        if (bad := ~fine & ~np.isnan(y)).any():
            raise ValueError(
                f"The formula's left side {self.node} is not finite, or cannot be undone, in row "
                f"{bad.argmax()} (counting from 0), where {self.name} is {y[bad.argmax()]:g}."
            )
        return values

    def undone(self, values: np.ndarray) -> np.ndarray:
        """Values on the model's scale, in the response's units."""
        node = self.node
        with np.errstate(all="ignore"):
            while node.kind != "column":
                values, node = _undo(node, values)
        return values


def read_left_side(formula: str) -> LeftSide | None:
    """What stands before the ~, if anything does."""
    reader = Reader(formula, None, "formula")
    text = reader.text.rpartition("~")[0]
    if not text.strip():
        return None
    node = reader.node(reader.parse(text))
    names, steps = list(node.columns()), node
    while len(names) == 1 and steps.kind in (*_INVERSES, *"+-*/^"):
        steps = next(part for part in steps.parts if any(part.columns()))
    if len(names) != 1 or steps.kind != "column":
        raise reader.error(
            "its left side must name the response once, in a way that can be undone, as in "
            "log(y) or 1/y. For anything else, transform the response yourself."
        )
    return LeftSide(node, names[0])


def _undo(node: Node, values: np.ndarray) -> tuple[np.ndarray, Node]:
    """The part of `node` that holds the response, and its values, given those of `node`."""
    if node.kind in _INVERSES:
        return _INVERSES[node.kind](values), node.parts[0]
    is_first = any(node.parts[0].columns())
    inner, other = node.parts if is_first else node.parts[::-1]
    number = float(other.evaluate(np.asarray))
    match node.kind, is_first:
        case "+", _:
            return values - number, inner
        case "-", _:
            return values + number if is_first else number - values, inner
        case "*", _:
            return values / number, inner
        case "/", _:
            return values * number if is_first else 1 / (values / number).clip(0), inner
        case _, True:
            return values.clip(0) ** np.divide(1, number), inner
    return np.log(values.clip(0)) / np.log(number), inner
