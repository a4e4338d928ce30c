"""Arithmetic that a user typed, as a tree of known operations. It is never run as Python."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxdoe.data.checks import suggestion

MOST_CHARACTERS = 20_000
MOST_NESTING = 50

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "negative": operator.neg,
}
_FUNCTIONS = ("abs", "cos", "exp", "log", "log10", "log1p", "log2", "sin", "sqrt", "tan", "tanh")


class Node(NamedTuple):
    """`kind` is "number", "column", an operator (+ - * / ^ negative) or a function's name.

    A number's one part is its value, and a column's is its name. Other parts are nodes.
    """

    kind: str
    parts: tuple[Any, ...]

    def columns(self) -> Iterator[str]:
        """The names of the columns that it reads."""
        if self.kind == "column":
            yield self.parts[0]
        elif self.kind != "number":
            for part in self.parts:
                yield from part.columns()

    def evaluate(self, column: Callable[[str], Any], arrays: ModuleType = jnp) -> Any:
        """Its value, computed by the library `arrays`."""
        if self.kind == "number":
            return arrays.asarray(self.parts[0])
        if self.kind == "column":
            return column(self.parts[0])
        if self.kind == "^" and (power := self.parts[1].whole_number()) is not None:
            # An integer power has a finite gradient at zero, and is defined below it.
            return self.parts[0].evaluate(column, arrays) ** power
        function = _ARITHMETIC.get(self.kind) or getattr(arrays, self.kind)
        return function(*(part.evaluate(column, arrays) for part in self.parts))

    def fixing(self, values: Mapping[str, float]) -> "Node":
        """With these numbers in the place of their columns."""
        if self.kind == "column" and self.parts[0] in values:
            return Node("number", (float(values[self.parts[0]]),))
        if self.kind in ("column", "number"):
            return self
        return Node(self.kind, tuple(part.fixing(values) for part in self.parts))

    def whole_number(self) -> int | None:
        is_whole = self.kind == "number" and self.parts[0].is_integer() and self.parts[0] < 1e3
        return int(self.parts[0]) if is_whole else None

    def __str__(self) -> str:
        if self.kind == "number":
            return f"{self.parts[0]:.12g}"
        if self.kind == "column":
            return self.parts[0]
        if self.kind in _FUNCTIONS:
            return f"{self.kind}({self.parts[0]})"
        parts = [f"({part})" if part.kind in _ARITHMETIC else str(part) for part in self.parts]
        if self.kind == "negative":
            return f"-{parts[0]}"
        return (f" {self.kind} " if self.kind in "+-" else self.kind).join(parts)


class Reader:
    """Reads text about these columns, or about any. `role` says what the text is, for messages.

    A name that is not a plain word goes between backticks. `text` has stand-ins for those, and
    `**` for `^`, so that Python's grammar and formulaic's can both parse it.
    """

    def __init__(self, text: str, names: Sequence[str] | None, role: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise ValueError(f"The {role} is longer than {MOST_CHARACTERS:,} characters.")
        self.names, self._known = names or (), None if names is None else set(names)
        self.subject = f"{role} {text if len(text) < 80 else text[:77] + '...'!r}"
        self._quoted: dict[str, str] = {}
        # Dotted words, as R writes them, and keywords such as `yield` are names too.
        self.text = re.sub(r"`([^`]*)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*\()", self._stand_in, text)
        self.text = re.sub(r"(?<=\w) (?=\()", "", " ".join(self.text.replace("^", "**").split()))

    def error(self, reason: str) -> ValueError:
        return ValueError(f"Cannot read the {self.subject}: {reason}")

    def original(self, word: str) -> str:
        """The name that a stand-in in `self.text` replaces."""
        return self._quoted.get(word, word)

    def column(self, word: str) -> Node:
        name = self.original(word)
        if self._known is not None and name not in self._known:
            advice = suggestion(name, self.names)
            if not all(known.isidentifier() for known in self.names):
                advice += " A name with spaces or signs goes between backticks."
            raise self.error(f"there is no column {name!r}. {advice}")
        return Node("column", (name,))

    def parse(self, text: str) -> ast.expr:
        """Python's syntax tree for a piece of `self.text`."""
        try:
            return ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.error("it is not valid arithmetic.") from None

    def node(self, tree: ast.expr, depth: int = 0) -> Node:
        """The tree as known operations on columns and numbers; anything else is refused."""
        if depth > MOST_NESTING:
            raise self.error(f"it is nested more than {MOST_NESTING} deep.")
        match tree:
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return Node("number", (float(value),))
            case ast.Name(word):
                return self.column(word)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                parts = self.node(left, depth + 1), self.node(right, depth + 1)
                return Node(_OPERATORS[type(sign)], parts)
            case ast.UnaryOp(ast.USub(), inner):
                return Node("negative", (self.node(inner, depth + 1),))
            case ast.UnaryOp(ast.UAdd(), inner) | ast.Call(ast.Name("I"), [inner], []):
                return self.node(inner, depth + 1)
            case ast.Call(ast.Name(function), [inner], []) if function in _FUNCTIONS:
                return Node(function, (self.node(inner, depth + 1),))
            case ast.Call(ast.Name(function)) if function not in ("I", *_FUNCTIONS):
                known = ", ".join(_FUNCTIONS)
                raise self.error(
                    f"there is no function {function!r}. It knows I, {known}. A column name with "
                    "brackets goes between backticks."
                )
        raise self.error("it may hold only columns, numbers, + - * / ^ and functions of one value.")

    def _stand_in(self, match: re.Match[str]) -> str:
        word = f"_q{len(self._quoted)}"
        self._quoted[word] = match[2] or match[1]
        return f" {word} "
